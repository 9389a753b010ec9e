//! One search, through the public API.

use std::time::Instant;

use anyhow::{Result, bail};
use ridgeline_proto::v1::probe_result::Outcome as ProbeOutcome;
use ridgeline_proto::v1::{Markup, SearchOptions, SearchRequest, SearchResult};

use crate::planted::Latent;
use crate::server::Server;

pub struct Search<'a> {
    pub latent: &'a Latent,
    pub markup: Markup,
    pub options: SearchOptions,
}

pub struct Outcome<'a> {
    pub latent: &'a Latent,
    /// From the request to the answer, and the worker's part of that.
    pub total_ms: f64,
    pub extraction_ms: f64,
    /// `None` when the probe was refused.
    pub result: Option<SearchResult>,
}

impl<'a> Search<'a> {
    /// With the default settings.
    pub fn of(latent: &'a Latent) -> Self {
        Self { latent, markup: Markup::default(), options: SearchOptions::default() }
    }

    pub async fn run(self, server: &Server) -> Result<Outcome<'a>> {
        let Self { latent, markup, options } = self;
        let options = SearchOptions { report_subjects: vec![latent.finger.clone()], ..options };
        let (file, markup, options) = (Some(latent.file.clone()), Some(markup), Some(options));
        let request = SearchRequest { file, markup, options, ..SearchRequest::default() };
        let start = Instant::now();
        let answer = server.galleries().search(request).await;
        let [total_ms, extraction_ms] =
            [start.elapsed(), server.worker.take_time()].map(|time| time.as_secs_f64() * 1e3);
        let result = match answer.map(|answer| answer.into_inner().probes.remove(0).outcome) {
            Ok(Some(ProbeOutcome::Result(result))) => Some(result),
            Err(status) if status.code() == tonic::Code::InvalidArgument => None,
            other => bail!("the search for {} failed: {other:?}", latent.file.name),
        };
        Ok(Outcome { latent, total_ms, extraction_ms, result })
    }
}

impl Outcome<'_> {
    /// With the probe's extraction aside.
    pub fn search_ms(&self) -> f64 {
        self.total_ms - self.extraction_ms
    }

    pub fn keeps_mate(&self) -> bool {
        let keeps =
            |it: &SearchResult| it.reported.iter().any(|mate| mate.index_rank <= it.drawn_from);
        self.result.as_ref().is_some_and(keeps)
    }

    pub fn mate_rank(&self) -> Option<u32> {
        let mut candidates = self.result.iter().flat_map(|result| &result.candidates);
        let mate =
            candidates.find(|row| row.print.iter().any(|it| it.subject == self.latent.finger));
        Some(mate?.rank)
    }

    pub fn is_mate_first(&self) -> bool {
        self.mate_rank() == Some(1)
    }
}
