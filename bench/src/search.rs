//! One search with the default settings, through the product's own driver.

use std::time::Instant;

use anyhow::{Context, Result};
use rayon::prelude::*;
use ridgeline_fingerprint::matcher::{Effort, Matcher};
use ridgeline_fingerprint::reduction::{Level, Shortlist};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration, Point, Probe, Radians, Template};
use ridgeline_proto::peer::ScoredPrint;
use ridgeline_proto::v1::Candidate;
use ridgeline_search::{Plan, Query};
use ridgeline_worker::{Extractor, Impression, Markup, Models};

use crate::node::Node;
use crate::planted::Planted;

pub const STAGES: [&str; 4] = ["extraction", "scan", "screening", "reranking"];

/// The measurements that are repeated take every so-manyth latent.
pub const SAMPLE_STEP: usize = 4;

pub struct Searcher<'a> {
    pub extractor: &'a Extractor,
    pub calibration: &'a Calibration,
    pub latents: Vec<Latent<'a>>,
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
    pub candidates: Vec<Candidate>,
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
        let start = Instant::now();
        let mut markup = Markup::default();
        if manner == Manner::DirectionGiven {
            markup.direction = latent.direction;
            markup.tolerance.0 = 20_f32.to_radians();
        }
        let probe = self.extractor.probe(latent.impression, &markup)?;
        let extraction = start.elapsed();

        let query =
            Query { probe: probe.encode().into(), iq: probe.iq, ppi: 500.0, ..Query::default() };
        let plan = Plan {
            report_subjects: vec![latent.finger.into()],
            exact: manner == Manner::Exact,
            ..Plan::for_fingers(&[])?
        };
        let ridgeline_search::Outcome { candidates, shortlist, reported, times, .. } =
            ridgeline_search::search(node, query, &plan, self.calibration).await?;
        let [scan, screening, reranking] = times;

        let passes =
            |mate: &ScoredPrint| Level::of(Bits(mate.index_score)) > shortlist.cutoff.level;
        let is_mate = |row: &Candidate| row.print.iter().any(|it| it.subject == latent.finger);
        Ok(Outcome {
            iq: probe.iq,
            stage_ms: [extraction, scan, screening, reranking].map(|time| time.as_secs_f64() * 1e3),
            shortlist,
            keeps_mate: reported.iter().any(passes),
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
