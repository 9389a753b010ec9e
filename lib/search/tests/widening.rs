//! The second cut, against one shard whose scores are given.

use std::sync::atomic::{AtomicBool, Ordering};

use ridgeline_fingerprint::field::{Field, Wave};
use ridgeline_fingerprint::probe::Reading;
use ridgeline_fingerprint::reduction::{Histogram, Level};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration, Detail, Point, Probe, Radians};
use ridgeline_proto::Result;
use ridgeline_proto::peer::{
    PrintRecord, RerankRequest, RerankResponse, RescoreRequest, RescoreResponse, ScoreRequest,
    ScoreResponse, ScoredPrint, ScoredShard,
};
use ridgeline_proto::v1::SearchOptions;
use ridgeline_search::{Plan, Query, Shards};

/// Every impostor's final score. Chance gives it in one search of these 100 prints in 20.
const WEAK_LEAD: f32 = 11.0;

/// Print `n` of 100 has an index score of `n / 4` bits, and a final one of 1 unless it is the mate.
struct Shard {
    mate: u64,
    holds_scores: AtomicBool,
}

fn index_score(print: u64) -> Bits {
    Bits(print as f32 / 4.0)
}

#[async_trait::async_trait]
impl Shards for Shard {
    fn gallery(&self) -> &str {
        "main"
    }

    fn generation(&self) -> u64 {
        1
    }

    fn groups(&self) -> Vec<u64> {
        vec![0]
    }

    fn replicas(&self, _: u32) -> Vec<u64> {
        vec![1]
    }

    async fn score(&self, _: u64, _: ScoreRequest) -> Result<ScoreResponse> {
        assert!(!self.holds_scores.swap(true, Ordering::SeqCst), "one scan serves both cuts");
        Ok(ScoreResponse {
            histogram: Histogram::from_iter((0..100).map(index_score)).encode().into(),
            scored: vec![ScoredShard { prints: 100, ..Default::default() }],
            ..Default::default()
        })
    }

    async fn rescore(&self, _: u64, _: RescoreRequest) -> Result<RescoreResponse> {
        unreachable!("the scan's scores are exact")
    }

    async fn rerank(&self, _: u64, request: RerankRequest) -> Result<RerankResponse> {
        assert!(self.holds_scores.swap(request.keep, Ordering::SeqCst), "the scores were spent");
        let passing = (0..100).filter(|&id| request.level <= Level::of(index_score(id)).0.into());
        let scored = passing.map(|id| ScoredPrint {
            print: Some(PrintRecord { id, ..Default::default() }),
            score: if id == self.mate { 30.0 } else { WEAK_LEAD },
            pairs: vec![4.0, 4.0, 0.0, 0.0],
            ..Default::default()
        });
        Ok(RerankResponse { best: scored.collect(), ..Default::default() })
    }
}

/// A ridge area of one cell. Every print fits the image's top left cell.
fn area(left: f32, mirrored: bool) -> Reading {
    let waves = vec![Wave::new(1.0, Radians(0.0), 0.7, Point::new(1.0, 0.0))];
    let detail =
        Detail::new(Vec::new(), Field { origin: Point::new(left, 0.0), columns: 1, waves });
    Reading { detail, mirrored, direction: Radians::UP, tolerance: Radians(3.2) }
}

async fn search(mate: u64, reduce: &str, min_shortlist: u64) -> (f32, u64) {
    search_areas(vec![area(0.0, false)], mate, reduce, min_shortlist).await
}

/// The best score and the shortlist's length. The first cut is at 20 bits, and the second at 10.
async fn search_areas(
    readings: Vec<Reading>,
    mate: u64,
    reduce: &str,
    min_shortlist: u64,
) -> (f32, u64) {
    let built_in = include_str!("../../../gpu-worker/models/calibration.json");
    let calibration = Calibration {
        iq_margin: Bits(5.0),
        iq_margin_share: 0.0,
        iq_wide_margin: Some((Bits(2.5), 0.5)),
        ..serde_json::from_str(built_in).unwrap()
    };
    let (reduce, min_shortlist) = (reduce.into(), Some(min_shortlist));
    let plan = Plan::new(SearchOptions { reduce, min_shortlist, ..Default::default() }).unwrap();
    let shard = Shard { mate, holds_scores: false.into() };
    let (iq, minutia_query) = (Bits(25.0), Default::default());
    let probe = Probe { iq, hypotheses: Vec::new(), minutia_query, readings };
    let query = Query { probe: probe.encode().into(), iq, ..Query::default() };
    let found = ridgeline_search::search(&shard, query, &plan, &calibration).await.unwrap();
    assert!(!shard.holds_scores.into_inner(), "the scores are freed");
    (found.candidates[0].score, found.shortlist.kept)
}

#[tokio::test]
async fn a_lead_on_the_first_shortlist_ends_the_search() {
    assert_eq!(search(90, "iq-threshold", 0).await, (30.0, 20));
}

#[tokio::test]
async fn a_lead_for_one_mark_does_not_end_the_search_for_another() {
    let two_marks = vec![area(0.0, false), area(300.0, false)];
    assert_eq!(search_areas(two_marks, 90, "iq-threshold", 0).await, (30.0, 60));
    let one_mark_both_ways = vec![area(0.0, false), area(-8.0, true)];
    assert_eq!(search_areas(one_mark_both_ways, 90, "iq-threshold", 0).await, (30.0, 20));
}

#[tokio::test]
async fn a_shortlist_with_no_lead_is_widened_once() {
    assert_eq!(search(50, "iq-threshold", 0).await, (30.0, 60));
    assert_eq!(search(30, "iq-threshold", 0).await, (WEAK_LEAD, 60));
    assert_eq!(
        search(10, "iq-threshold", 70).await,
        (WEAK_LEAD, 60),
        "the bound was wider already"
    );
}

#[tokio::test]
async fn a_fixed_rule_is_obeyed_as_given() {
    assert_eq!(search(50, "rank:20", 0).await, (WEAK_LEAD, 20));
}
