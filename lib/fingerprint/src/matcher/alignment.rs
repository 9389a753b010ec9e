//! Grows a seed into a set of paired minutiae, always taking the least likely coincidence next.

use std::f32::consts::TAU;

use super::landmarks::Side;
use super::likeness::Likeness;
use super::seeds::{Anchor, Seed};
use super::warp::Warp;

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
        let mut options = options(&warp, probe, print, likeness);
        let mut forecasts: Vec<_> =
            probe.landmarks.iter().map(|a| warp.first_forecast(a.position)).collect();
        let mut pairs = Vec::new();
        let mut next = Some(Pair { probe: anchor.probe, print: anchor.print, surprise: 0.0 });
        while let Some(pair) = next.take() {
            pairs.push(pair);
            options.retain(|option| option.probe != pair.probe && option.print != pair.print);
            let lesson = warp.learn(&forecasts[pair.probe], print.landmarks[pair.print].position);
            forecasts.iter_mut().for_each(|forecast| forecast.revise(&lesson));

            let (turn, mut best) = (warp.turn(), MIN_SURPRISE);
            for option in &options {
                let (forecast, b) = (&forecasts[option.probe], &print.landmarks[option.print]);
                let miss = b.position - forecast.position;
                let bend = 1.0 - probe.landmarks[option.probe].axis.turned(turn).dot(b.axis);
                let bound = option.surprise
                    - miss.dot(miss) / (2.0 * forecast.variance)
                    - bend / DIRECTION_VARIANCE;
                if bound > best && bound - forecast.variance.ln() > best {
                    best = bound - forecast.variance.ln();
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
fn options(warp: &Warp, probe: &Side, print: &Side, likeness: &Likeness) -> Vec<Pair> {
    let (mut options, turn) = (Vec::new(), warp.turn());
    for (i, a) in probe.landmarks.iter().enumerate() {
        let (forecast, axis) = (warp.first_forecast(a.position), a.axis.turned(turn));
        let reach = (9.0 * forecast.variance).min(70.0 * 70.0);
        for (j, b) in print.landmarks.iter().enumerate() {
            let miss = b.position - forecast.position;
            if miss.dot(miss) < reach && axis.dot(b.axis) > 0.75 {
                let both_real = (a.quality * b.quality).sqrt();
                let surprise = (1.6 * both_real / (TAU * a.density.max(b.density))).ln()
                    + DESCRIPTOR_SURPRISE * likeness.excess(i, j);
                options.push(Pair { probe: i, print: j, surprise });
            }
        }
    }
    options
}
