//! The re-ranker: compares two prints in detail, needing no pose.
//!
//! Minutiae with like surroundings give seeds. Each seed grows into an alignment that bends with
//! the skin. The best alignments are then checked against everything else in the overlap, and the
//! score model weighs that evidence.

mod alignment;
mod evidence;
mod landmarks;
mod likeness;
mod ridges;
mod score_model;
mod screen;
mod seeds;
mod warp;

pub use evidence::{Evidence, FEATURES};
pub use score_model::{ScoreModel, Unit};
pub use screen::{DescriptorMatch, Screen};

use alignment::Alignment;
use evidence::PairContext;
use landmarks::Side;
use likeness::{Likeness, Widened};

use crate::probe::Reading;
use crate::{Bits, Detail, Point, Pose, Probe, Radians};

/// How wrong the pose of a gallery print may be.
const POSE_SLACK: f32 = 0.5;

/// How far a comparison looks for the right alignment.
#[derive(Clone, Copy)]
pub struct Effort {
    /// How many pairs of minutiae the descriptors choose. Without them, every pair is tried.
    described: usize,
    relaxed: usize,
    grown: usize,
    weighed: usize,
}

impl Effort {
    /// Enough to dismiss most impostors.
    pub const QUICK: Self = Self { described: 48, relaxed: 48, grown: 2, weighed: 1 };
    pub const FULL: Self = Self { described: 300, relaxed: 160, grown: 12, weighed: 3 };
}

/// How alike a probe and a print are.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// [`crate::Calibration::reranked`] turns it into bits.
    pub raw: f32,
    /// Paired minutiae: in the probe's image as it was given, and in the print's, at 500 ppi.
    pub pairs: Vec<(Point, Point)>,
    /// The probe fits when flipped left to right.
    pub mirrored: bool,
}

impl Default for Comparison {
    /// No alignment at all.
    fn default() -> Self {
        Self { raw: ScoreModel::LOWEST, pairs: Vec::new(), mirrored: false }
    }
}

/// A probe made ready for many comparisons.
pub struct Matcher<'a> {
    readings: Vec<(&'a Reading, Side<'a>, Widened)>,
    score_model: &'a ScoreModel,
}

impl<'a> Matcher<'a> {
    pub fn new(probe: &'a Probe, score_model: &'a ScoreModel) -> Self {
        let prepare = |reading: &'a Reading| {
            (reading, Side::of(&reading.detail), Widened::of(&reading.detail))
        };
        Self { readings: probe.readings.iter().map(prepare).collect(), score_model }
    }

    /// `pose` is the print's, and serves only to apply the examiner's limit on rotation. `index` is
    /// its index score, which the score model weighs too.
    pub fn compare(&self, print: &Detail, pose: &Pose, index: Bits, effort: Effort) -> Comparison {
        let comparisons =
            self.explain(print, pose, index, effort).into_iter().map(|(comparison, _)| comparison);
        comparisons.max_by(|a, b| a.raw.total_cmp(&b.raw)).unwrap_or_default()
    }

    /// Every alignment that was weighed, with its evidence.
    pub fn explain(
        &self,
        print: &Detail,
        pose: &Pose,
        index: Bits,
        effort: Effort,
    ) -> Vec<(Comparison, Evidence)> {
        let (print, descriptors) = (&Side::of(print), Widened::of(print));
        let mut weighed = Vec::new();
        for (reading, probe, own) in &self.readings {
            let likeness = Likeness::of(own, &descriptors);

            let context = PairContext { probe, print, likeness, index };
            let allowed = |turn| allows(reading, pose.direction, turn);
            for alignment in best_alignments(&context, effort, allowed) {
                let evidence = Evidence::of(&alignment, &context);
                let flip = if reading.mirrored { -1.0 } else { 1.0 };
                let pairs = alignment.pairs.iter().map(|pair| {
                    let Point { x, y } = probe.landmarks[pair.probe].position;
                    (Point::new(flip * x, y), print.landmarks[pair.print].position)
                });
                let raw = self.score_model.score(&evidence);
                weighed.push((
                    Comparison { raw, pairs: pairs.collect(), mirrored: reading.mirrored },
                    evidence,
                ));
            }
        }
        weighed
    }
}

/// Whether the examiner's limit lets a reading turn so far, onto a print whose tip points this way.
#[inline]
fn allows(reading: &Reading, tip: Radians, turn: Radians) -> bool {
    turn.distance(tip - reading.direction) <= reading.tolerance.0 + POSE_SLACK
}

fn best_alignments(
    context: &PairContext,
    effort: Effort,
    allowed: impl Fn(Radians) -> bool,
) -> Vec<Alignment> {
    let PairContext { probe, print, likeness, .. } = context;
    let mut alignments: Vec<Alignment> = Vec::new();
    for seed in seeds::ranked(probe, print, likeness, effort, allowed) {
        if alignments.len() == effort.grown {
            break;
        }
        // A second seed in the same alignment is worth a try, as growth is greedy. A third is not.
        if alignments.iter().filter(|alignment| alignment.holds(&seed.anchor)).count() < 2 {
            alignments.push(Alignment::grow(&seed, probe, print, likeness));
        }
    }
    alignments.sort_by(|a, b| b.priority().total_cmp(&a.priority()));
    alignments.truncate(effort.weighed);
    alignments
}
