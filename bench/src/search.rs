//! One search with the default settings, in the coordinator's steps, each of them timed.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use ridgeline_fingerprint::matcher::{Effort, Matcher};
use ridgeline_fingerprint::reduction::{Bounds, Histogram, Level, Rule, Shortlist};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration, Point, Probe, Radians, Template};
use ridgeline_proto::Bytes;
use ridgeline_proto::peer::shards_server::Shards;
use ridgeline_proto::peer::{RerankRequest, RescoreRequest, ScoreRequest, ScoredPrint};
use ridgeline_worker::{Extractor, Impression, Markup, Models};
use tonic::Request;

use crate::node::{GENERATION, Node};
use crate::planted::Planted;

pub const STAGES: [&str; 4] = ["extraction", "scan", "screening", "reranking"];
const TOP: usize = 20;
/// The measurements that are repeated take every so-manyth latent.
pub const SAMPLE_STEP: usize = 4;

pub struct Searcher<'a> {
    pub extractor: &'a Extractor,
    pub calibration: &'a Calibration,
    pub latents: Vec<Latent<'a>>,
    calibration_json: Bytes,
}

pub struct Latent<'a> {
    finger: &'a str,
    impression: &'a Impression,
    /// With no markup.
    pub probe: Probe,
    /// Where its fingertip points.
    direction: Radians,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Default,
    /// To within 20 degrees.
    DirectionGiven,
    /// No estimates, and the whole shortlist is compared in full.
    Exact,
}

#[derive(Clone)]
pub struct Outcome {
    pub iq: Bits,
    pub stage_ms: [f64; STAGES.len()],
    pub shortlist: Shortlist,
    pub keeps_mate: bool,
    pub candidates: Vec<ScoredPrint>,
    pub mate_rank: Option<usize>,
}

impl Outcome {
    pub fn ms(&self) -> f64 {
        self.stage_ms.iter().sum()
    }
}

impl<'a> Searcher<'a> {
    pub fn new(extractor: &'a Extractor, models: &'a Models, planted: &'a Planted) -> Result<Self> {
        let latent = |(finger, impression): &'a (String, Impression)| {
            let probe = extractor.probe(impression, &Markup::default()).context(finger.clone())?;
            let mates =
                planted.prints.iter().filter(|(own, _)| own == finger).map(|(_, mate)| mate);
            let direction = direction_by(mates, &probe, models.calibration());
            Ok(Latent { finger, impression, probe, direction })
        };
        Ok(Self {
            extractor,
            calibration: models.calibration(),
            latents: planted.latents.par_iter().map(latent).collect::<Result<_>>()?,
            calibration_json: serde_json::to_vec(models.calibration())?.into(),
        })
    }

    pub fn sample(&self) -> Vec<&Latent<'a>> {
        self.latents.iter().step_by(SAMPLE_STEP).collect()
    }

    pub async fn search(
        &self,
        node: &Node,
        latent: &Latent<'_>,
        manner: Manner,
    ) -> Result<Outcome> {
        let mut times = vec![Instant::now()];
        let mut markup = Markup::default();
        if manner == Manner::DirectionGiven {
            markup.direction = latent.direction;
            markup.tolerance.0 = 20_f32.to_radians();
        }
        let probe = self.extractor.probe(latent.impression, &markup)?;
        times.push(Instant::now());

        let scoring = ScoreRequest {
            shards: node.shards.clone(),
            generation: GENERATION,
            probe: probe.encode().into(),
            calibration: self.calibration_json.clone(),
            report_subjects: vec![latent.finger.into()],
            estimate: manner != Manner::Exact,
            ..ScoreRequest::default()
        };
        let scored = node.service.score(Request::new(scoring)).await?.into_inner();
        ensure!(scored.failed.is_empty(), "a shard failed: {:?}", scored.failed);
        times.push(Instant::now());

        let cut = |scores: &Histogram| {
            let kept = Rule::default().keeps(scores, probe.iq, self.calibration.margin(probe.iq));
            Shortlist::new(kept, Bounds::default(), scores)
        };
        let estimates = Histogram::decode(&scored.histogram)?;
        let shortlist = cut(&estimates);
        let screened = shortlist.screened(&estimates).filter(|_| manner != Manner::Exact);
        let rescoring = RescoreRequest {
            handle: scored.handle,
            level: shortlist.rescored(&estimates).0.into(),
            screened_level: screened.map(|level| level.0.into()),
        };
        let rescored = node.service.rescore(Request::new(rescoring)).await?.into_inner();
        let screen_scores = rescored.screen_scores.as_deref().map(Histogram::decode).transpose()?;
        let shortlist = cut(&Histogram::decode(&rescored.histogram)?)
            .with_screen_scores(&screen_scores.unwrap_or_default());
        times.push(Instant::now());

        let reranking = RerankRequest {
            handle: rescored.handle,
            level: shortlist.cutoff.level.0.into(),
            ties: shortlist.cutoff.ties,
            thorough_level: if manner == Manner::Exact { 0 } else { shortlist.thorough.0.into() },
            min_screen_score: shortlist.min_screen_score.0.into(),
            top: TOP as u32,
            rerank: true,
            sample: false,
        };
        let found = node.service.rerank(Request::new(reranking)).await?.into_inner();
        let mut candidates = [found.best, found.ties].concat();
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
        candidates.truncate(TOP);
        times.push(Instant::now());

        let passes =
            |mate: &ScoredPrint| Level::of(Bits(mate.index_score)) > shortlist.cutoff.level;
        let is_mate = |row: &ScoredPrint| row.print.iter().any(|it| it.subject == latent.finger);
        Ok(Outcome {
            iq: probe.iq,
            stage_ms: std::array::from_fn(|at| (times[at + 1] - times[at]).as_secs_f64() * 1e3),
            shortlist,
            keeps_mate: rescored.reported.iter().any(passes),
            mate_rank: candidates.iter().position(is_mate).map(|place| place + 1),
            candidates,
        })
    }
}

/// Stands in for an examiner: the best mate's direction, turned as their paired minutiae are. Without
/// such pairs it is the probe's likeliest.
fn direction_by<'a>(
    mates: impl Iterator<Item = &'a Template>,
    probe: &Probe,
    calibration: &Calibration,
) -> Radians {
    let matcher = Matcher::new(probe, &calibration.score_model);
    let compared =
        mates.map(|it| (matcher.compare(&it.detail, &it.pose, Bits(0.0), Effort::FULL), it.pose));
    let best =
        compared.filter(|(it, _)| it.pairs.len() > 1).max_by(|a, b| a.0.raw.total_cmp(&b.0.raw));
    best.map_or(probe.hypotheses[0].pose.direction, |(comparison, pose)| {
        let (from, to) = comparison.pairs[0];
        let turns = comparison.pairs.iter().map(|&(a, b)| (b - to).unturned(a - from));
        pose.direction - turns.fold(Point::default(), |sum, turn| sum + turn).angle()
    })
}
