//! Grows a seed into a set of paired minutiae, always taking the least likely coincidence next.

use std::f32::consts::TAU;

use super::landmarks::Side;
use super::likeness::Likeness;
use super::seeds::{Anchor, Seed};
use super::warp::{Forecasts, JITTER, Warp};
use crate::vectorised::{LANES, mask_of, vectorised};

/// The variance of the angle between mated minutiae.
const DIRECTION_VARIANCE: f32 = 0.035;
/// A pair that is a little likelier by chance may still lead on to good ones.
const MIN_SURPRISE: f32 = -0.7;
/// What a unit of likeness adds. Neighbours' descriptors overlap, so each counts for little.
const DESCRIPTOR_SURPRISE: f32 = 4.0;

#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub probe: usize,
    pub print: usize,
    /// The log of how much likelier the pair is between mates than by chance.
    pub surprise: f32,
}

pub(super) struct Alignment {
    pub pairs: Vec<Pair>,
    pub warp: Warp,
    pub seed_strength: f32,
}

impl Alignment {
    pub fn grow(seed: &Seed, probe: &Side, print: &Side, likeness: &Likeness) -> Self {
        let anchor = &seed.anchor;
        let mut warp = Warp::rigid(anchor.from, anchor.to, anchor.turn);
        let mut forecasts = Forecasts::new(&warp, &probe.blocks);
        let mut options = options(&warp, &forecasts, probe, print, likeness);
        let mut pairs = Vec::new();
        let mut next = Some(Pair { probe: anchor.probe, print: anchor.print, surprise: 0.0 });
        while let Some(pair) = next.take() {
            pairs.push(pair);
            options.retain(|option| option.probe != pair.probe && option.print != pair.print);
            forecasts.teach(&mut warp, pair.probe, print.landmarks[pair.print].position);

            let (turn, mut best) = (warp.turn(), MIN_SURPRISE);
            for option in &options {
                let ((position, variance), b) =
                    (forecasts.of(option.probe), &print.landmarks[option.print]);
                let miss = b.position - position;
                let bend = 1.0 - probe.landmarks[option.probe].axis.turned(turn).dot(b.axis);
                let bound =
                    option.surprise - miss.dot(miss) / (2.0 * variance) - bend / DIRECTION_VARIANCE;
                // The logarithm is slow, and is never less than that of the jitter.
                if bound - JITTER.ln() > best && bound - variance.ln() > best {
                    best = bound - variance.ln();
                    next = Some(Pair { surprise: best, ..*option });
                }
            }
        }
        Self { pairs, warp, seed_strength: seed.strength }
    }

    pub fn holds(&self, anchor: &Anchor) -> bool {
        self.pairs.iter().any(|pair| (pair.probe, pair.print) == (anchor.probe, anchor.print))
    }

    pub fn surprise(&self) -> f32 {
        self.pairs.iter().map(|pair| pair.surprise).sum()
    }

    /// Decides which alignments are worth checking in full.
    pub fn priority(&self) -> f32 {
        self.surprise() + 0.3 * self.pairs.len() as f32 + 2.0 * self.seed_strength
    }
}

/// The pairs that could join, each with the part of its surprise that no warp changes.
fn options(
    warp: &Warp,
    forecasts: &Forecasts,
    probe: &Side,
    print: &Side,
    likeness: &Likeness,
) -> Vec<Pair> {
    // Which pairs fit cannot be predicted, so neither of the first two loops branches on it.
    let mut masks = vec![(0, 0, 0); probe.landmarks.len() * print.blocks.len()];
    let pairs = vectorised(
        #[inline(always)]
        || {
            let (mut count, mut pairs, turn) = (0, 0, warp.turn());
            for (i, a) in probe.landmarks.iter().enumerate() {
                let ((position, variance), axis) = (forecasts.of(i), a.axis.turned(turn));
                let reach = (9.0 * variance).min(70.0 * 70.0);
                for (number, block) in print.blocks.iter().enumerate() {
                    let fitting = mask_of(|lane| {
                        let miss = block.position(lane) - position;
                        (miss.dot(miss) < reach) & (axis.dot(block.axis(lane)) > 0.75)
                    });
                    masks[count] = (i as u32, number as u16, fitting);
                    count += usize::from(fitting != 0);
                    pairs += fitting.count_ones();
                }
            }
            pairs
        },
    );
    let mut at = 0;
    let mut options = Vec::from_iter((0..pairs).map(|_| {
        let (i, block, mask) = &mut masks[at];
        let print = usize::from(*block) * LANES + mask.trailing_zeros() as usize;
        *mask &= *mask - 1;
        at += usize::from(*mask == 0);
        Pair { probe: *i as usize, print, surprise: 0.0 }
    }));
    for Pair { probe: i, print: j, surprise } in &mut options {
        let (a, b) = (&probe.landmarks[*i], &print.landmarks[*j]);
        let both_real = (a.quality * b.quality).sqrt();
        *surprise = (1.6 * both_real / (TAU * a.density.max(b.density))).ln()
            + DESCRIPTOR_SURPRISE * likeness.excess(*i, *j);
    }
    options
}
