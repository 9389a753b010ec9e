//! One search, judged against the truth.

use ridgeline_fingerprint::Bits;
use ridgeline_fingerprint::reduction::{Histogram, Level};
use serde::Serialize;

use crate::criterion::Sweep;

/// The scores, in bits, at which impostors are counted.
pub(crate) const LEVELS: [f32; 2] = [7.0, 10.0];

/// What is known of a probe before it is searched.
#[derive(Clone, Debug, Serialize)]
pub struct Truth {
    pub probe: String,
    /// Which record of the file. Empty for a file that is a single print.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub record: String,
    pub subject: String,
    pub finger: u32,
    /// A mate is in the gallery, or should be but could not be enrolled.
    pub mated: bool,
}

impl Truth {
    /// An unknown finger, on either side, stands for any finger of the subject.
    pub fn is_mate(&self, subject: &str, finger: u32) -> bool {
        subject == self.subject && (finger == self.finger || finger == 0 || self.finger == 0)
    }
}

/// The answer to a search.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub iq: Bits,
    /// What the IQ rules took off it.
    pub iq_margin: Bits,
    /// Of every print that was searched.
    pub index_scores: Histogram,
    /// The index scores of the mates among them.
    pub mates: Vec<Bits>,
    /// How many prints the rule kept, before the bounds.
    pub shortlist: u64,
    /// The whole shortlist, after the bounds, with its final scores.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub score: Bits,
    pub is_mate: bool,
    /// Which of the enrolled manifests lists it.
    pub source: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    #[serde(flatten)]
    pub truth: Truth,
    /// The mate's place among the candidates. `None` when it is not among them.
    pub rank: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(flatten)]
    pub(crate) scores: Option<Scores>,
}

/// What is kept of a search that did not fail.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Scores {
    pub iq: f32,
    pub searched: u64,
    pub shortlist: u64,
    /// The best mate's final score.
    pub score: Option<f32>,
    pub best_impostor: Option<f32>,
    /// The best mate's, before re-ranking: the true IQ.
    pub index_score: Option<f32>,
    pub index_rank: Option<u64>,
    #[serde(skip)]
    pub strong: Strong,
    #[serde(skip)]
    pub with_mate: Sweep,
    #[serde(skip)]
    pub without_mate: Sweep,
}

impl Trial {
    pub fn failed(truth: Truth, error: String) -> Self {
        Self { truth, rank: None, error: Some(error), scores: None }
    }

    pub fn searched(truth: Truth, search: &Search) -> Self {
        let final_scores = |is_mate: bool| {
            let candidates = search.candidates.iter().filter(move |row| row.is_mate == is_mate);
            candidates.map(|row| row.score.0)
        };
        let score = final_scores(true).reduce(f32::max);
        let rank = score.map(|mate| final_scores(false).filter(|&rival| rival >= mate).count() + 1);

        let mut impostors = search.index_scores.clone();
        search.mates.iter().for_each(|&mate| impostors.remove(mate));
        let index_score = search.mates.iter().map(|mate| mate.0).reduce(f32::max);
        let lowered_iq = Bits(search.iq.0 - search.iq_margin.0);
        let scores = Scores {
            iq: search.iq.0,
            searched: search.index_scores.total(),
            shortlist: search.shortlist,
            score,
            best_impostor: final_scores(false).reduce(f32::max),
            index_score,
            index_rank: index_score.map(|mate| impostors.at_least(Level::of(Bits(mate))) + 1),
            strong: Strong::count(&impostors, &search.candidates),
            with_mate: Sweep::over(&search.index_scores, lowered_iq),
            without_mate: Sweep::over(&impostors, lowered_iq),
        };
        Self { truth, rank: rank.map(|rank| rank as u64), error: None, scores: Some(scores) }
    }

    pub(crate) fn index_rank(&self) -> Option<u64> {
        self.scores.as_ref()?.index_rank
    }

    /// Whether the mate is among the best `prints` of the index.
    pub(crate) fn index_keeps(&self, prints: impl Fn(&Scores) -> u64) -> bool {
        let kept = |scores: &Scores| scores.index_rank.is_some_and(|rank| rank <= prints(scores));
        self.scores.as_ref().is_some_and(kept)
    }
}

impl Scores {
    /// The share of the searched prints that this many are.
    pub fn penetration(&self, prints: u64) -> f64 {
        prints as f64 / self.searched.max(1) as f64
    }
}

/// One search's impostors that reach a level.
#[derive(Clone, Debug)]
pub(crate) struct Strong {
    pub impostors: u64,
    pub by_index: [u64; LEVELS.len()],
    /// Those that reach the lowest level with their final score, and the mates.
    pub candidates: Vec<Candidate>,
}

impl Strong {
    pub fn count(impostors: &Histogram, candidates: &[Candidate]) -> Self {
        let counts = |row: &&Candidate| row.is_mate || row.score.0 >= LEVELS[0];
        Self {
            impostors: impostors.total(),
            by_index: LEVELS.map(|level| impostors.at_least(Level::of(Bits(level)))),
            candidates: candidates.iter().filter(counts).copied().collect(),
        }
    }
}
