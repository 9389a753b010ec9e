//! Decides how much of the gallery goes on to the re-ranker.
//!
//! Each shard counts its index scores in a [`Histogram`]. The merged histogram and a [`Rule`] give
//! one [`Cutoff`] for all shards, so the shortlist does not depend on how the gallery is divided.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Bits;
use crate::template::Encoded;

/// Gu's `b`: a mate's rank falls more slowly than its false match rate.
const RANK_CORRECTION: f64 = 2.0;

/// The best prints by estimate get exact scores: this many, or this many times the shortlist.
pub const MIN_RESCORED: u64 = 2000;
const RESCORED_A_CANDIDATE: u64 = 3;
/// The best prints by index score, which the re-ranker compares in full whatever its first stages say.
const MIN_THOROUGH: u64 = 500;
/// The best prints by screen score pass: this many, or one in this many of the shortlist.
const MIN_PASSED: u64 = 3000;
const SCREENED_A_PASS: u64 = 8;

/// An index score, rounded down to a step of the histogram.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level(pub u16);

impl Level {
    const PER_BIT: f32 = 256.0;

    #[inline]
    pub fn of(score: Bits) -> Self {
        Self((score.0 * Self::PER_BIT) as u16)
    }

    /// The lowest score at this level.
    pub fn bits(self) -> Bits {
        Bits(f32::from(self.0) / Self::PER_BIT)
    }
}

/// How many prints scored at each level.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    /// By level, with no zero at the end.
    counts: Vec<u64>,
}

impl Encoded for Histogram {}

impl Histogram {
    pub fn from_bins(bins: impl IntoIterator<Item = (Level, u64)>) -> Self {
        let mut histogram = Self::default();
        histogram.add_bins(bins);
        histogram
    }

    #[inline]
    pub fn add(&mut self, score: Bits) {
        self.add_bins([(Level::of(score), 1)]);
    }

    /// Takes out one print with this score, if there is one.
    pub fn remove(&mut self, score: Bits) {
        if let Some(count) = self.counts.get_mut(usize::from(Level::of(score).0)) {
            *count = count.saturating_sub(1);
        }
        while self.counts.last() == Some(&0) {
            self.counts.pop();
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.add_bins(other.bins());
    }

    /// The levels that hold prints, rising, each with its count.
    pub fn bins(&self) -> impl DoubleEndedIterator<Item = (Level, u64)> + '_ {
        let bins = self.counts.iter().enumerate();
        bins.filter(|(_, count)| **count > 0).map(|(level, count)| (Level(level as u16), *count))
    }

    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn at_least(&self, level: Level) -> u64 {
        self.counts.iter().skip(level.0.into()).sum()
    }

    pub fn best(&self) -> Option<Level> {
        self.bins().next_back().map(|(level, _)| level)
    }

    /// The cut-off that exactly the best `prints` pass.
    fn cutoff(&self, prints: u64) -> Cutoff {
        let mut wanted = prints;
        for (level, count) in self.bins().rev() {
            if wanted <= count {
                return Cutoff { level, ties: wanted };
            }
            wanted -= count;
        }
        Cutoff::default()
    }

    #[inline]
    fn add_bins(&mut self, bins: impl IntoIterator<Item = (Level, u64)>) {
        for (level, count) in bins.into_iter().filter(|(_, count)| *count > 0) {
            let level = usize::from(level.0);
            if self.counts.len() <= level {
                self.counts.resize(level + 1, 0);
            }
            self.counts[level] += count;
        }
    }
}

impl FromIterator<Bits> for Histogram {
    fn from_iter<I: IntoIterator<Item = Bits>>(scores: I) -> Self {
        Self::from_bins(scores.into_iter().map(|score| (Level::of(score), 1)))
    }
}

/// A criterion for the length of the shortlist.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Rule {
    /// Gu's variable threshold: the prints that reach the mate's predicted score, or else the best.
    #[default]
    IqThreshold,
    /// Gu's variable rank: as many prints as are expected to outscore the mate.
    IqRank,
    Rank(u64),
    Threshold(Bits),
    /// The prints within this many bits of the best.
    ScoreDifference(Bits),
    /// The prints that reach this share of the best score.
    ScoreRatio(f32),
}

impl Rule {
    /// How many of the best prints the rule keeps. The IQ rules take `margin` off `iq`.
    pub fn keeps(self, scores: &Histogram, iq: Bits, margin: Bits) -> u64 {
        let Some(best) = scores.best().map(Level::bits) else { return 0 };
        let predicted = (iq.0 - margin.0).max(0.0);
        let reaching = |score: f32| scores.at_least(Level::of(Bits(score)));
        match self {
            Self::IqThreshold => reaching(predicted.min(best.0)),
            Self::IqRank => {
                let share = (-f64::from(predicted) / RANK_CORRECTION).exp2();
                (share * scores.total() as f64).ceil() as u64
            }
            Self::Rank(prints) => prints.min(scores.total()),
            Self::Threshold(score) => reaching(score.0),
            Self::ScoreDifference(difference) => reaching(best.0 - difference.0),
            Self::ScoreRatio(share) => reaching(best.0 * share),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is no reduction rule: use iq-threshold, iq-rank, rank:N or threshold:BITS")]
pub struct UnknownRule(String);

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(text: &str) -> Result<Self, UnknownRule> {
        let up_to = |most: f32, value: &str| {
            value.parse().ok().filter(|value| (0.0..=most).contains(value))
        };
        let bits = |value| up_to(f32::MAX, value).map(Bits);
        let rule = match text.split_once(':') {
            None if text == "iq-threshold" => Some(Self::IqThreshold),
            None if text == "iq-rank" => Some(Self::IqRank),
            Some(("rank", prints)) => prints.parse().ok().filter(|n| *n > 0).map(Self::Rank),
            Some(("threshold", score)) => bits(score).map(Self::Threshold),
            Some(("score-difference", difference)) => bits(difference).map(Self::ScoreDifference),
            Some(("score-ratio", share)) => up_to(1.0, share).map(Self::ScoreRatio),
            _ => None,
        };
        rule.ok_or_else(|| UnknownRule(text.to_owned()))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IqThreshold => write!(f, "iq-threshold"),
            Self::IqRank => write!(f, "iq-rank"),
            Self::Rank(prints) => write!(f, "rank:{prints}"),
            Self::Threshold(score) => write!(f, "threshold:{}", score.0),
            Self::ScoreDifference(difference) => write!(f, "score-difference:{}", difference.0),
            Self::ScoreRatio(share) => write!(f, "score-ratio:{share}"),
        }
    }
}

/// What a rule keeps is widened to `min` prints and then cut to `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: u64,
    pub max: u64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { min: 500, max: 20_000 }
    }
}

/// Passes every print above `level`, and of those at it, the `ties` with the lowest ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cutoff {
    pub level: Level,
    pub ties: u64,
}

/// The prints that candidates are drawn from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortlist {
    /// What the rule kept, before the bounds.
    pub kept: u64,
    /// How many prints pass the cut-off.
    pub size: u64,
    /// The upper bound cut what the rule kept.
    pub truncated: bool,
    pub cutoff: Cutoff,
    /// Below this level a print must pass the re-ranker's screen and its quick comparison.
    pub thorough: Level,
    /// The lowest screen score that passes.
    pub min_screen_score: Level,
}

impl Shortlist {
    pub fn new(kept: u64, bounds: Bounds, scores: &Histogram) -> Self {
        let size = kept.max(bounds.min).min(bounds.max).min(scores.total());
        let thorough = scores.cutoff(bounds.min.max(MIN_THOROUGH)).level;
        let (truncated, cutoff) = (kept > bounds.max, scores.cutoff(size));
        Self { kept, size, truncated, cutoff, thorough, min_screen_score: Level(0) }
    }

    /// Of a shortlist that was drawn from `estimates`: the level from which to score exactly.
    pub fn rescored(&self, estimates: &Histogram) -> Level {
        estimates.cutoff(self.size.saturating_mul(RESCORED_A_CANDIDATE).max(MIN_RESCORED)).level
    }

    /// Of a shortlist that was drawn from `estimates`: the level above which to screen, if it is long
    /// enough to need that. Exact scores move the cut-off a little, so this lies below it.
    pub fn screened(&self, estimates: &Histogram) -> Option<Level> {
        // The screen takes longer than it saves unless it stops some thousands.
        let is_long = self.size > estimates.at_least(self.thorough) + self.passed() * 3 / 2;
        is_long.then(|| estimates.cutoff(self.size + self.size / 16).level)
    }

    /// Sets the screen's bar from the screen scores of the whole gallery.
    pub fn with_screen_scores(self, screen_scores: &Histogram) -> Self {
        Self { min_screen_score: screen_scores.cutoff(self.passed()).level, ..self }
    }

    fn passed(&self) -> u64 {
        (self.size / SCREENED_A_PASS).max(MIN_PASSED)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn histogram(scores: &[f32]) -> Histogram {
        scores.iter().copied().map(Bits).collect()
    }

    #[test]
    fn each_rule_keeps_what_its_definition_says() {
        let scores = histogram(&[0.0, 0.0, 1.0, 2.0, 4.0, 6.0, 9.0, 10.0]);
        let keeps = |rule: &str, iq| {
            let parsed: Rule = rule.parse().unwrap();
            assert_eq!(parsed.to_string(), rule);
            parsed.keeps(&scores, Bits(iq), Bits(3.0))
        };
        assert_eq!(keeps("iq-threshold", 7.0), 4);
        assert_eq!(keeps("iq-threshold", 30.0), 1, "the best print always stays");
        assert_eq!(keeps("iq-threshold", 1.0), 8);
        assert_eq!(keeps("iq-rank", 7.0), 2);
        assert_eq!(keeps("iq-rank", 60.0), 1);
        assert_eq!(keeps("rank:3", 0.0), 3);
        assert_eq!(keeps("rank:30", 0.0), 8);
        assert_eq!(keeps("threshold:10.5", 0.0), 0);
        assert_eq!(keeps("score-difference:4", 0.0), 3);
        assert_eq!(keeps("score-ratio:0.2", 0.0), 5);
    }

    #[test]
    fn a_rule_with_a_senseless_value_is_refused() {
        for text in ["", "rank", "rank:0", "threshold:nan", "threshold:-1", "score-ratio:2"] {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }

    #[test]
    fn bounds_widen_and_cut_but_report_what_the_rule_kept() {
        let scores = histogram(&[1.0, 2.0, 2.0, 2.0, 5.0]);
        let widened = Shortlist::new(1, Bounds { min: 3, max: 4 }, &scores);
        let cutoff = Cutoff { level: Level::of(Bits(2.0)), ties: 2 };
        let (thorough, min_screen_score) = (Level(0), Level(0));
        let expected =
            Shortlist { kept: 1, size: 3, truncated: false, cutoff, thorough, min_screen_score };
        assert_eq!(widened, expected);
        let cut = Shortlist::new(5, Bounds { min: 500, max: 3 }, &scores);
        assert_eq!(cut, Shortlist { kept: 5, truncated: true, ..expected });
    }

    #[test]
    fn a_longer_shortlist_has_more_prints_rescored_and_a_higher_floor_more_compared_in_full() {
        let scores = Histogram::from_bins((0..1000).map(|level| (Level(level), 100)));
        let passing = |kept, min| {
            let shortlist = Shortlist::new(kept, Bounds { min, max: 20_000 }, &scores);
            [shortlist.rescored(&scores), shortlist.thorough].map(|level| scores.at_least(level))
        };
        assert_eq!(passing(1, 0), [2000, 500]);
        assert_eq!(passing(90_000, 2000), [60_000, 2000]);
    }

    #[test]
    fn only_a_long_shortlist_is_screened_and_a_longer_one_lets_more_pass() {
        let scores = Histogram::from_bins((0..1000).map(|level| (Level(level), 100)));
        let screened_and_passed = |kept, min| {
            let shortlist = Shortlist::new(kept, Bounds { min, max: 80_000 }, &scores);
            let levels = [
                shortlist.screened(&scores)?,
                shortlist.with_screen_scores(&scores).min_screen_score,
            ];
            Some(levels.map(|level| scores.at_least(level)))
        };
        assert_eq!(screened_and_passed(5000, 500), None);
        assert_eq!(screened_and_passed(16_000, 16_000), None);
        assert_eq!(screened_and_passed(16_000, 500), Some([17_000, 3000]));
        assert_eq!(screened_and_passed(90_000, 500), Some([85_000, 10_000]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn the_cutoff_of_merged_shards_passes_exactly_the_shortlist(
            shards in prop::collection::vec(prop::collection::vec(0.0_f32..0.1, 0..40), 1..5),
            kept in 0_u64..100,
        ) {
            let mut merged = Histogram::default();
            shards.iter().for_each(|shard| merged.merge(&histogram(shard)));
            let all = shards.concat();
            prop_assert_eq!(&merged, &histogram(&all));

            let Shortlist { size, cutoff, .. } = Shortlist::new(kept, Bounds { min: 0, max: 90 }, &merged);
            let levels = || all.iter().map(|score| Level::of(Bits(*score)));
            let above = levels().filter(|level| *level > cutoff.level).count() as u64;
            let tied = levels().filter(|level| *level == cutoff.level).count() as u64;
            prop_assert!(cutoff.ties <= tied);
            prop_assert_eq!(above + cutoff.ties, size);
            prop_assert_eq!(size, kept.min(90).min(all.len() as u64));
        }
    }
}
