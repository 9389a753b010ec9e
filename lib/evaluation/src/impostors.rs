//! Whether the bits keep their promise: one impostor in 2^n scores n bits or more.

use ridgeline_fingerprint::Bits;
use serde::Serialize;

use crate::trial::{Candidate, LEVELS, Trial};

/// One of the manifests that make the gallery.
#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub manifest: String,
    pub prints: u64,
    /// Its rows that could not be enrolled.
    pub failed: u64,
}

/// The pairs of probe and impostor that reach a score.
#[derive(Clone, Debug, Serialize)]
pub struct Impostors {
    /// `index` or `final`.
    pub score: &'static str,
    /// The enrolled manifest that the impostors come from, or `None` for the whole gallery.
    pub enrolled: Option<String>,
    pub bits: f32,
    pub count: u64,
    pub pairs: u64,
    /// The share that was counted, over the share that the bits promise.
    pub ratio: f64,
}

impl Impostors {
    pub(crate) fn of(trials: &[Trial], sources: &[Source]) -> Vec<Self> {
        let searches = || trials.iter().filter_map(|trial| Some(&trial.scores.as_ref()?.strong));
        let count = |counts: &dyn Fn(&Candidate) -> bool| {
            searches().flat_map(|strong| &strong.candidates).filter(|row| counts(row)).count()
                as u64
        };
        let pairs = searches().map(|strong| strong.impostors).sum();
        let mut rows = Vec::new();
        for (level, bits) in LEVELS.into_iter().enumerate() {
            let mut add = |score, enrolled, count: u64, pairs: u64| {
                let ratio = count as f64 / Bits(bits).expected_false_matches(pairs);
                rows.push(Self { score, enrolled, bits, count, pairs, ratio });
            };
            let reaches = |row: &Candidate| !row.is_mate && row.score.0 >= bits;
            add("index", None, searches().map(|strong| strong.by_index[level]).sum(), pairs);
            add("final", None, count(&reaches), pairs);
            for (index, source) in sources.iter().enumerate().filter(|_| sources.len() > 1) {
                let mates = count(&|row| row.source == Some(index) && row.is_mate);
                let pairs = (source.prints * searches().count() as u64).saturating_sub(mates);
                let strong = count(&|row| row.source == Some(index) && reaches(row));
                add("final", Some(source.manifest.clone()), strong, pairs);
            }
        }
        rows
    }
}
