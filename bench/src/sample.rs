//! Some of the latents, extracted here, for the measurements that are repeated or bypass the server.

use anyhow::Result;
use rayon::prelude::*;
use ridgeline_fingerprint::matcher::{Effort, Matcher};
use ridgeline_fingerprint::{Bits, Calibration, Point, Probe, Radians, Template};
use ridgeline_worker::{Extractor, Markup};

use crate::planted::{Latent, Planted, decode};

const SIZE: usize = 48;

pub struct Sampled<'a> {
    pub latent: &'a Latent,
    /// With no markup.
    pub probe: Probe,
    /// Where its fingertip points.
    pub direction: Radians,
}

/// Evenly spaced latents, less those that the extractor refuses.
pub fn draw<'a>(
    planted: &'a Planted,
    extractor: &Extractor,
    calibration: &Calibration,
) -> Result<Vec<Sampled<'a>>> {
    let extract = |latent: &'a Latent| {
        let probe = match extractor.probe(&decode(&latent.file)?, &Markup::default()) {
            Err(refusal) if refusal.is_input() => return Ok(None),
            extracted => extracted?,
        };
        let mates = planted.prints.iter().filter(|(finger, _)| *finger == latent.finger);
        let direction = direction_by(mates.map(|(_, mate)| mate), &probe, calibration);
        Ok(Some(Sampled { latent, probe, direction }))
    };
    let latents = planted.latents.par_iter().step_by(planted.latents.len().div_ceil(SIZE));
    latents.map(extract).filter_map(Result::transpose).collect()
}

/// Stands in for an examiner: the best mate's direction, turned as their paired minutiae are. Without
/// such pairs it is the probe's likeliest.
fn direction_by<'a>(
    mates: impl Iterator<Item = &'a Template>,
    probe: &Probe,
    calibration: &Calibration,
) -> Radians {
    let matcher = Matcher::new(probe, &calibration.score_model);
    let compared =
        mates.map(|it| (matcher.compare(&it.detail, &it.pose, Bits(0.0), Effort::FULL), it.pose));
    let best =
        compared.filter(|(it, _)| it.pairs.len() > 1).max_by(|a, b| a.0.raw.total_cmp(&b.0.raw));
    best.map_or(probe.hypotheses[0].pose.direction, |(comparison, pose)| {
        let (from, to) = comparison.pairs[0];
        let turns = comparison.pairs.iter().map(|&(a, b)| (b - to).unturned(a - from));
        pose.direction - turns.fold(Point::default(), |sum, turn| sum + turn).angle()
    })
}
