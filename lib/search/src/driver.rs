//! One search, from an extracted probe to its candidates.

use std::time::{Duration, Instant};

use ridgeline_fingerprint::reduction::{Histogram, Shortlist};
use ridgeline_fingerprint::{Bits, Calibration};
use ridgeline_proto::peer::{ScoreRequest, ScoredPrint};
use ridgeline_proto::v1::Candidate;
use ridgeline_proto::{Bytes, Result};

use crate::candidates::{best_rows, ranked};
use crate::fanout::Fanout;
use crate::plan::Plan;
use crate::shards::Shards;

/// An extracted probe, and the prints that it is to be searched against.
#[derive(Clone, Default)]
pub struct Query {
    /// An encoded `Probe`.
    pub probe: Bytes,
    /// The score that its mate is predicted to reach.
    pub iq: Bits,
    /// The resolution of its file, in whose pixels the paired minutiae are given.
    pub ppi: f32,
    /// The fingers that it may be. Empty allows all.
    pub fingers: Vec<u32>,
    /// For each shard, the last row to leave out. Empty searches the whole gallery.
    pub after_rows: Vec<u64>,
}

#[derive(Clone)]
pub struct Outcome {
    pub candidates: Vec<Candidate>,
    pub shortlist: Shortlist,
    /// How many prints of the shortlist the re-ranker compared with the probe.
    pub compared: u64,
    /// The index scores of every print that was searched.
    pub scores: Histogram,
    /// The prints of the plan's `report_subjects`.
    pub reported: Vec<ScoredPrint>,
    /// The shards that were left out, if the plan allows a partial search.
    pub missing: Vec<u32>,
    /// How long the scan, the cut with its exact scores and screen, and the re-ranking took.
    pub times: [Duration; 3],
}

pub async fn search(
    shards: &dyn Shards,
    query: Query,
    plan: &Plan,
    calibration: &Calibration,
) -> Result<Outcome> {
    let curve = plan.curve(calibration)?;
    let request = ScoreRequest {
        probe: query.probe,
        index: plan.index.into(),
        fingers: query.fingers,
        subjects: plan.subjects.clone(),
        report_subjects: plan.report_subjects.clone(),
        after_rows: shards.groups().into_iter().zip(query.after_rows.iter().copied()).collect(),
        estimate: !plan.exact,
        ..ScoreRequest::default()
    };
    let mut fanout = Fanout::new(shards, request, calibration, plan.allow_partial);

    // 1. Every shard estimates an index score for each print, and the histograms are merged.
    let started = Instant::now();
    let estimates = fanout.score().await?;
    let scored = Instant::now();

    // 2. One cut-off is drawn for the whole gallery, so the answer does not depend on sharding.
    let shortlist = cut(&mut fanout, &estimates, plan, query.iq, calibration).await?;
    let shortlisted = Instant::now();

    // 3. Every shard compares its prints above the cut-off in detail, and the lists are merged.
    let found = fanout.rerank(plan.reranking(&shortlist)).await?;
    if query.after_rows.is_empty() {
        fanout.check_not_empty(&found)?;
    }
    let compared = shortlist.size.saturating_sub(found.screened_out(shortlist.cutoff.ties));
    let rows = best_rows(found.best, found.ties, shortlist.cutoff.ties as usize, plan.top as usize);
    Ok(Outcome {
        candidates: ranked(rows, query.ppi, found.scores.total(), curve.measured_to),
        shortlist,
        compared: if plan.rerank { compared } else { 0 },
        scores: found.scores,
        reported: found.reported,
        missing: found.missing,
        times: [scored - started, shortlisted - scored, shortlisted.elapsed()],
    })
}

/// Applies the plan to the estimates, which shows which prints need exact scores and the screen,
/// and then to the scores that result. It may be called again with a plan that keeps more.
async fn cut(
    fanout: &mut Fanout<'_>,
    estimates: &Histogram,
    plan: &Plan,
    iq: Bits,
    calibration: &Calibration,
) -> Result<Shortlist> {
    let provisional = plan.cut(estimates, iq, calibration);
    let (scores, screen_scores) = fanout.rescore(plan.rescoring(&provisional, estimates)).await?;
    Ok(plan.cut(&scores, iq, calibration).with_screen_scores(&screen_scores))
}
