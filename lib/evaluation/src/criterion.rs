//! The reduction rules that are measured, each over a range of settings.

use std::iter::successors;

use ridgeline_fingerprint::Bits;
use ridgeline_fingerprint::reduction::{Histogram, Rule};
use serde::Serialize;

/// A reduction rule with its setting left open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Criterion {
    IqThreshold,
    IqRank,
    Rank,
    Threshold,
    ScoreDifference,
    ScoreRatio,
    /// Knows the mate's score, and keeps just the prints that reach it.
    Ideal,
}

impl Criterion {
    pub(crate) const ALL: [Self; 7] = [
        Self::IqThreshold,
        Self::IqRank,
        Self::Rank,
        Self::Threshold,
        Self::ScoreDifference,
        Self::ScoreRatio,
        Self::Ideal,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::IqThreshold => "IQ threshold",
            Self::IqRank => "IQ rank",
            Self::Rank => "Fixed rank",
            Self::Threshold => "Fixed threshold",
            Self::ScoreDifference => "Score difference",
            Self::ScoreRatio => "Score ratio",
            Self::Ideal => "Ideal",
        }
    }

    /// From the shortest list to the longest. For the IQ rules it is added to the margin.
    pub(crate) fn settings(self) -> Vec<f32> {
        let eighths = |low: i16, high: i16| (8 * low..=8 * high).map(|step| f32::from(step) / 8.0);
        let next_rank = |rank: &f32| (*rank < 1e9).then(|| (rank * 1.04).ceil());
        match self {
            Self::IqThreshold | Self::IqRank => eighths(-32, 48).collect(),
            Self::Rank => successors(Some(1.0), next_rank).collect(),
            Self::Threshold => eighths(0, 48).rev().collect(),
            Self::ScoreDifference => eighths(0, 48).collect(),
            Self::ScoreRatio => (0..=200_u8).rev().map(|step| f32::from(step) / 200.0).collect(),
            Self::Ideal => vec![0.0],
        }
    }

    fn rule(self, setting: f32) -> Option<Rule> {
        match self {
            Self::IqThreshold => Some(Rule::IqThreshold),
            Self::IqRank => Some(Rule::IqRank),
            Self::Rank => Some(Rule::Rank(setting as u64)),
            Self::Threshold => Some(Rule::Threshold(Bits(setting))),
            Self::ScoreDifference => Some(Rule::ScoreDifference(Bits(setting))),
            Self::ScoreRatio => Some(Rule::ScoreRatio(setting)),
            Self::Ideal => None,
        }
    }
}

/// How many prints each rule keeps of one search, at each of its settings.
#[derive(Clone, Debug)]
pub(crate) struct Sweep(pub [Vec<u32>; Criterion::ALL.len()]);

impl Sweep {
    pub fn over(scores: &Histogram, iq: Bits) -> Self {
        Self(Criterion::ALL.map(|criterion| {
            let keeps = |setting| Some(criterion.rule(setting)?.keeps(scores, iq, Bits(setting)));
            criterion.settings().into_iter().filter_map(keeps).map(|kept| kept as u32).collect()
        }))
    }
}
