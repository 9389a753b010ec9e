//! Everything that speaks for or against an alignment, as the numbers that the score model reads.

use super::alignment::Alignment;
use super::landmarks::Side;
use super::likeness::{Likeness, ORDINARY};
use super::ridges::{ProbeRidges, RidgeAgreement};
use crate::Bits;

pub const FEATURES: usize = 35;

/// Past this, an index score says no more of an alignment.
const MAX_INDEX_BITS: f32 = 30.0;

/// Each feature is of the order of 1. Their order is part of a generation's calibration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence(pub [f32; FEATURES]);

/// What holds for every alignment of two prints.
pub(super) struct PairContext<'a> {
    pub probe: &'a Side<'a>,
    pub probe_ridges: &'a ProbeRidges,
    pub print: &'a Side<'a>,
    pub likeness: Likeness,
    pub index: Bits,
}

impl Evidence {
    pub(super) fn of(alignment: &Alignment, context: &PairContext) -> Self {
        let PairContext { probe, probe_ridges, print, likeness, index } = context;
        let Alignment { pairs, warp, seed_strength } = alignment;
        let paired: f32 = (pairs.iter())
            .map(|pair| probe.landmarks[pair.probe].quality * print.landmarks[pair.print].quality)
            .sum();
        let cylinders: f32 = (pairs.iter())
            .map(|pair| {
                probe.surroundings(pair.probe).cylinder_likeness(print.surroundings(pair.print))
            })
            .sum();

        // A sure minutia counts against the alignment where the other print is clear and lacks it.
        let unpaired_in_probe: f32 = (probe.landmarks.iter().enumerate())
            .filter(|(i, _)| pairs.iter().all(|pair| pair.probe != *i))
            .map(|(_, a)| (a.quality * print.field.clarity_at(warp.apply(a.position))).powi(2))
            .sum();
        let unpaired_in_print: f32 = (print.landmarks.iter().zip(warp.undo(&print.blocks)))
            .enumerate()
            .filter_map(|(j, (b, origin))| {
                let clarity = probe.field.at(origin?)?.0.clarity();
                pairs.iter().all(|pair| pair.print != j).then(|| (b.quality * clarity).powi(2))
            })
            .sum();

        let mut alike: Vec<f32> =
            pairs.iter().map(|pair| likeness.at(pair.probe, pair.print)).collect();
        alike.sort_by(|a, b| b.total_cmp(a));

        let ridges = RidgeAgreement::of(warp, probe_ridges, print.field);
        let [near, middle, far] = ridges.coherence;
        let [straight_near, straight_middle, straight_far] = ridges.straightness;
        let richness =
            (probe.landmarks.iter().map(|a| a.quality * a.quality).sum::<f32>() / 5.0).ln_1p();
        let size = (ridges.probe_area / 200.0).ln_1p();
        Self([
            (alignment.surprise().max(0.0) / 10.0).ln_1p(),
            (pairs.len() as f32 / 10.0).ln_1p(),
            (paired / 5.0).ln_1p(),
            (unpaired_in_probe / 5.0).ln_1p(),
            (unpaired_in_print / 5.0).ln_1p(),
            paired / (paired + (unpaired_in_probe + unpaired_in_print) / 2.0 + 1.0),
            cylinders / (pairs.len() as f32 + 2.0),
            *seed_strength,
            (warp.strain() / 10.0).ln_1p(),
            (ridges.overlap / 200.0).ln_1p(),
            ridges.overlap / (ridges.probe_area + 1.0),
            ridges.flow_gap.sqrt(),
            (ridges.phase_overlap / 200.0).ln_1p(),
            ridges.phase_overlap / (ridges.overlap + 1.0),
            ridges.pace_gap * 10.0,
            ridges.register,
            near,
            middle,
            far,
            straight_near,
            straight_middle,
            straight_far,
            alike.iter().sum::<f32>() / (alike.len() as f32 + 2.0),
            alike.iter().take(3).sum::<f32>() / 3.0,
            alike.iter().map(|alike| (alike - ORDINARY).max(0.0)).sum::<f32>().ln_1p(),
            index.0.min(MAX_INDEX_BITS) / 10.0,
            // The next eight are the same for every alignment, and set how high chance can reach.
            probe.trust(),
            richness,
            size,
            f32::from(probe.field.has_phase()),
            f32::from(probe.field.has_phase() && print.field.has_phase()),
            richness * richness / 3.0,
            size * size / 3.0,
            size * richness / 3.0,
            // A large probe can touch a print's rim in many ways, and smooth ridges there agree by chance.
            ((ridges.overlap + 10.0) / (ridges.probe_area + 10.0)).ln(),
        ])
    }
}
