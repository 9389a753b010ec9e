//! The re-ranker: compares two prints in detail, needing no pose.
//!
//! Minutiae with like surroundings give seeds. Each seed grows into an alignment that bends with
//! the skin. The best alignments are then checked against everything else in the overlap, and the
//! score model weighs that evidence. If the best could be a mate, the pair network scores it again.

mod alignment;
mod evidence;
mod landmarks;
mod likeness;
mod pair_map;
mod pair_network;
mod ridges;
mod score_model;
mod screen;
mod seeds;
mod warp;

pub use evidence::{Evidence, FEATURES};
pub use pair_map::PairMap;
pub use pair_network::PairNetwork;
pub use score_model::{ScoreModel, Unit};
pub use screen::Screen;

use alignment::Alignment;
use evidence::PairContext;
use landmarks::Side;
use likeness::{DescriptorBlocks, Likeness};
use ridges::ProbeRidges;

use crate::probe::Reading;
use crate::{Bits, Detail, Point, Pose, Probe, Radians, Template};

/// How far a comparison looks for the right alignment.
#[derive(Clone, Copy, PartialEq)]
pub struct Effort {
    /// How many pairs of minutiae the descriptors choose. Without them, every pair is tried.
    described: usize,
    relaxed: usize,
    grown: usize,
    weighed: usize,
    uses_pair_network: bool,
}

impl Effort {
    /// Enough to dismiss most impostors.
    pub const QUICK: Self =
        Self { described: 48, relaxed: 48, grown: 2, weighed: 1, uses_pair_network: false };
    pub const FULL: Self =
        Self { described: 400, relaxed: 192, grown: 24, weighed: 6, uses_pair_network: true };
    /// What the models before pipeline 3 were calibrated with, in place of [`Self::FULL`].
    const SHALLOW: Self =
        Self { described: 300, relaxed: 160, grown: 12, weighed: 3, ..Self::FULL };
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
    readings: Vec<(&'a Reading, Side<'a>, DescriptorBlocks, ProbeRidges)>,
    score_model: &'a ScoreModel,
}

impl<'a> Matcher<'a> {
    pub fn new(probe: &'a Probe, score_model: &'a ScoreModel) -> Self {
        let prepare = |reading: &'a Reading| {
            let detail = &reading.detail;
            (
                reading,
                Side::of(detail),
                DescriptorBlocks::of(detail),
                ProbeRidges::of(&detail.field),
            )
        };
        Self { readings: probe.readings.iter().map(prepare).collect(), score_model }
    }

    /// `pose` is the print's, and serves only to apply the examiner's limit on rotation. `index` is
    /// its index score, which the score model weighs too.
    pub fn compare(&self, print: &Detail, pose: &Pose, index: Bits, effort: Effort) -> Comparison {
        let network = self.score_model.pair_network.as_ref();
        let comparisons = self.align(print, pose, index, effort, |reading, context, weighed| {
            let best = weighed.into_iter().max_by(|a, b| a.score.total_cmp(&b.score))?;
            let raw = match network {
                Some(network) if effort.uses_pair_network && best.score >= network.bar => {
                    let map = pair_map::draw(&best.alignment.warp, context);
                    network.score(best.score, &best.evidence, &map)
                }
                Some(network) => network.unseen(best.score),
                None => best.score,
            };
            let flip = if reading.mirrored { -1.0 } else { 1.0 };
            let pairs = best.alignment.pairs.iter().map(|pair| {
                let Point { x, y } = context.probe.landmarks[pair.probe].position;
                (Point::new(flip * x, y), context.print.landmarks[pair.print].position)
            });
            Some(Comparison { raw, pairs: pairs.collect(), mirrored: reading.mirrored })
        });
        comparisons.into_iter().flatten().max_by(|a, b| a.raw.total_cmp(&b.raw)).unwrap_or_default()
    }

    /// A full comparison, unless there is a `bar` and the quick comparison stays below it.
    pub fn compare_in_stages(&self, print: &Template, index: Bits, bar: Option<f32>) -> Comparison {
        let compare = |effort| self.compare(&print.detail, &print.pose, index, effort);
        let dismissed = bar.and_then(|bar| Some(compare(Effort::QUICK)).filter(|it| it.raw < bar));
        dismissed.unwrap_or_else(|| compare(Effort::FULL))
    }

    /// What training fits to: the evidence of every alignment of a full comparison, and the map of
    /// each reading's best alignment if it scores `bar` or more.
    pub fn explain(
        &self,
        print: &Detail,
        pose: &Pose,
        index: Bits,
        bar: f32,
    ) -> Vec<(Evidence, Option<PairMap>)> {
        let explained = self.align(print, pose, index, Effort::FULL, |_, context, mut weighed| {
            weighed.sort_by(|a, b| b.score.total_cmp(&a.score));
            Vec::from_iter(weighed.iter().enumerate().map(|(rank, it)| {
                let is_drawn = rank == 0 && it.score >= bar;
                (it.evidence, is_drawn.then(|| pair_map::draw(&it.alignment.warp, context)))
            }))
        });
        explained.into_iter().flatten().collect()
    }

    /// Aligns each reading with the print, and lets `conclude` make a result of its alignments.
    fn align<T>(
        &self,
        print: &Detail,
        pose: &Pose,
        index: Bits,
        effort: Effort,
        conclude: impl Fn(&Reading, &PairContext, Vec<Weighed>) -> T,
    ) -> Vec<T> {
        let (print, descriptors) = (&Side::of(print), &print.descriptors);
        let (gain, effort) = match self.score_model.descriptor_gain {
            Some(gain) => (gain, effort),
            None => (1.0, if effort == Effort::FULL { Effort::SHALLOW } else { effort }),
        };
        let align = |(reading, probe, own, probe_ridges): &(&Reading, Side, _, _)| {
            let likeness = Likeness::of(own, descriptors, gain);
            let context = PairContext { probe, probe_ridges, print, likeness, index };
            let weigh = |alignment| {
                let evidence = Evidence::of(&alignment, &context);
                Weighed { score: self.score_model.score(&evidence), alignment, evidence }
            };
            let allowed = |turn| reading.allows(pose.direction, turn);
            let alignments = best_alignments(&context, effort, allowed);
            conclude(reading, &context, alignments.into_iter().map(weigh).collect())
        };
        self.readings.iter().map(align).collect()
    }
}

struct Weighed {
    alignment: Alignment,
    evidence: Evidence,
    score: f32,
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
