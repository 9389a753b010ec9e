//! One search, from an extracted probe to its candidates.

use std::mem::take;

use ridgeline_fingerprint::probe::Reading;
use ridgeline_fingerprint::reduction::{Histogram, Shortlist};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration, Point, Probe};
use ridgeline_proto::peer::{RerankRequest, ScoreRequest, ScoredPrint};
use ridgeline_proto::v1::Candidate;
use ridgeline_proto::{Bytes, Result, invalid};

use crate::candidates::{best_rows, ranked};
use crate::fanout::{Fanout, Findings};
use crate::plan::Plan;
use crate::shards::Shards;

/// A lead ends the search if chance gives so high a score to this few prints in a search. A false one
/// would hide a mate that the first cut has dropped, so it is ten times as strict as a lead need be.
const MAX_FALSE_LEADS: f64 = 0.01;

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
    /// What the examiner should know about the plan's conditions.
    pub notes: Vec<String>,
}

pub async fn search(
    shards: &dyn Shards,
    query: Query,
    plan: &Plan,
    calibration: &Calibration,
) -> Result<Outcome> {
    let (curve, iq) = (plan.curve(calibration)?, query.iq);
    let areas = Probe::decode(&query.probe).map_err(invalid)?.readings;
    let request = ScoreRequest {
        probe: query.probe,
        index: plan.index.into(),
        fingers: query.fingers,
        subjects: plan.subjects.clone(),
        report_subjects: plan.report_subjects.clone(),
        after_rows: shards.groups().into_iter().zip(query.after_rows.iter().copied()).collect(),
        estimate: true,
        conditions: plan.conditions.clone(),
        scores_excluded: plan.shrinks_with_conditions(),
        ..ScoreRequest::default()
    };
    let mut fanout = Fanout::new(shards, request, calibration, plan.allow_partial);

    // 1. Every shard estimates an index score for each print, and the histograms are merged.
    let estimates = fanout.score().await?;
    let (plan, notes) = (&plan.for_passing(&estimates, fanout.excluded()), fanout.notes());

    // 2. One cut-off is drawn for the whole gallery, so the answer does not depend on sharding.
    let mut shortlist = cut(&mut fanout, &estimates, plan, iq, calibration.margin(iq)).await?;

    // 3. Every shard compares its prints above the cut-off in detail, and the lists are merged.
    let wide_margin = calibration.wide_margin(iq).filter(|_| plan.widens());
    let wide = wide_margin.map(|margin| (margin, plan.cut(&estimates, iq, margin)));
    let keep = wide.is_some_and(|(_, wide)| wide.size > shortlist.size);
    let (mut rows, mut found) = rerank(&mut fanout, plan, &shortlist, keep).await?;
    if query.after_rows.is_empty() {
        fanout.check_not_empty(&found)?;
    }

    // 4. A ridge area with no lead suggests that the IQ was too high, so the cut is drawn lower.
    let is_solved = areas.iter().all(|area| has_lead(area, &rows, found.scores.total()));
    match wide.filter(|_| !is_solved) {
        Some((margin, _)) if keep => {
            shortlist = cut(&mut fanout, &estimates, plan, iq, margin).await?;
            (rows, found) = rerank(&mut fanout, plan, &shortlist, false).await?;
        }
        // The bounds give both cuts the same length.
        Some((_, wide)) => {
            shortlist.kept = shortlist.kept.max(wide.kept);
            shortlist.truncated |= wide.truncated;
        }
        None if keep => fanout.release().await,
        None => {}
    }
    let compared = shortlist.size.saturating_sub(found.screened_out(shortlist.cutoff.ties));
    rows.iter_mut().for_each(|row| plan.hide(row));
    Ok(Outcome {
        candidates: ranked(rows, query.ppi, found.scores.total(), curve.measured_to),
        shortlist,
        compared: if plan.rerank { compared } else { 0 },
        scores: found.scores,
        reported: found.reported,
        missing: found.missing,
        notes,
    })
}

/// Applies the plan to the estimates, which shows which prints need exact scores and the screen,
/// and then to the scores that result. It may be called again with a plan that keeps more.
async fn cut(
    fanout: &mut Fanout<'_>,
    estimates: &Histogram,
    plan: &Plan,
    iq: Bits,
    margin: Bits,
) -> Result<Shortlist> {
    let provisional = plan.cut(estimates, iq, margin);
    let (scores, screen_scores) = fanout.rescore(plan.rescoring(&provisional, estimates)).await?;
    Ok(plan.cut(&scores, iq, margin).with_screen_scores(&screen_scores))
}

/// The best rows of the whole gallery, and what else the shards said. They `keep` their scores if
/// another cut may follow.
async fn rerank(
    fanout: &mut Fanout<'_>,
    plan: &Plan,
    shortlist: &Shortlist,
    keep: bool,
) -> Result<(Vec<ScoredPrint>, Findings)> {
    let mut found = fanout.rerank(RerankRequest { keep, ..plan.reranking(shortlist) }).await?;
    let (best, ties) = (take(&mut found.best), found.ties.clone());
    Ok((best_rows(best, ties, shortlist.cutoff.ties as usize, plan.top as usize), found))
}

/// A photograph may hold the marks of several fingers, and a lead speaks only for the one it fits.
fn has_lead(area: &Reading, rows: &[ScoredPrint], searched: u64) -> bool {
    let is_inside = |&[x, y, ..]: &[f32; 4]| {
        area.detail.field.at(Point::new(if area.mirrored { -x } else { x }, y)).is_some()
    };
    rows.iter()
        .filter(|row| Bits(row.score).expected_false_matches(searched) <= MAX_FALSE_LEADS)
        .any(|row| row.pairs.as_chunks().0.iter().any(is_inside))
}
