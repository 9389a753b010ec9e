//! A search: extract the probe, score every shard, cut once for all of them, and re-rank.

pub mod candidates;
pub mod fanout;
pub mod plan;

use futures::stream::{self, StreamExt};
use ridgeline_fingerprint::reduction::{Level, Shortlist};
use ridgeline_fingerprint::{Bits, Calibration};
use ridgeline_formats::{Entry as FileEntry, Record};
use ridgeline_proto::peer::ScoreRequest;
use ridgeline_proto::v1::probe_result::Outcome;
use ridgeline_proto::v1::{
    Bin, Coverage, File, Markup, ProbeResult, ReportedPrint, Role, SearchRequest, SearchResponse,
    SearchResult,
};
use ridgeline_proto::{Bytes, Code, Context, Result};
use serde_json::{Value, json};

use crate::audit::{Action, Entry};
use crate::blobs::sha256;
use crate::catalog::Gallery;
use crate::intake::{self, invalid};
use crate::node::Metric;
use crate::shards::public_print;
use crate::store::from_json;
use crate::{Caller, Coordinator, LONGEST_CALL, blocking};
use fanout::Fanout;
use plan::Plan;

const PARTIAL: Metric =
    Metric("ridgeline_partial_searches_total", "Searches answered with a shard missing.");
/// The probes of one file, or the named subjects of one search, that are in progress at once.
const AT_ONCE: usize = 4;
/// How many of a search's candidates the audit trail keeps, over all its probes.
const AUDITED_CANDIDATES: usize = 1000;

/// What all the probes of one request share.
struct Search<'a> {
    gallery: &'a Gallery,
    plan: &'a Plan,
    markup: &'a Markup,
    probe_hash: &'a str,
    calibration: Calibration,
    calibration_json: Bytes,
}

impl Coordinator {
    pub async fn search(&self, caller: &Caller, request: SearchRequest) -> Result<SearchResponse> {
        caller.require(Role::Search)?;
        let _place = self.admission.search()?;
        let plan = Plan::new(request.options.unwrap_or_default())?;
        let markup = intake::checked_markup(request.markup)?;
        let file = intake::required(request.file)?;
        let gallery = self.gallery(&request.gallery).await?;
        let content = file.content.clone();
        let probe_hash = blocking(move || Ok(sha256(&content))).await?;

        let settings = plan.settings(&markup, file.ppi);
        let entry =
            Entry::new(caller, Action::Search, settings).of(&gallery).with_file(&probe_hash);
        let search = async {
            let calibration_json = gallery.generation.calibration()?.read(&self.metadata).await?;
            let calibration = from_json(&calibration_json)?;
            let (gallery, plan, markup, probe_hash) = (&gallery, &plan, &markup, &*probe_hash);
            self.search_file(
                &Search { gallery, plan, markup, probe_hash, calibration, calibration_json },
                file,
            )
            .await
        };
        let probes = self
            .record(entry, Context::within(LONGEST_CALL, search).await, |probes| audited(probes))
            .await?;
        Ok(SearchResponse { probes, request_id: Context::current().request_id.to_string() })
    }

    async fn search_file(&self, search: &Search<'_>, file: File) -> Result<Vec<ProbeResult>> {
        let entries = intake::probes(file, search.markup).await?;
        self.check_subjects(search).await?;

        let probes = entries.into_iter().map(|entry| async move {
            match entry {
                FileEntry::Print(record) => {
                    (record.label.clone(), self.search_probe(search, record).await)
                }
                FileEntry::Skipped(skipped) => (skipped.label, Err(invalid(skipped.reason))),
                FileEntry::Refused { label, cause } => (label, Err(invalid(cause))),
            }
        });
        let outcomes: Vec<_> =
            stream::iter(Vec::from_iter(probes)).buffered(AT_ONCE).collect().await;

        let errors: Vec<_> =
            outcomes.iter().filter_map(|(_, outcome)| outcome.as_ref().err()).collect();
        let not_the_files_fault = errors.iter().find(|error| error.code != Code::Invalid);
        if let Some(error) =
            not_the_files_fault.or(errors.first().filter(|_| errors.len() == outcomes.len()))
        {
            return Err((*error).clone());
        }
        let result = |(record, outcome): (String, Result<SearchResult>)| ProbeResult {
            record,
            outcome: Some(
                outcome.map_or_else(|error| Outcome::Failure(error.into()), Outcome::Result),
            ),
        };
        Ok(outcomes.into_iter().map(result).collect())
    }

    /// A mistyped suspect must not read as a suspect who does not match.
    async fn check_subjects(&self, search: &Search<'_>) -> Result<()> {
        let lookups = search.plan.subjects.iter().map(|subject| async move {
            (subject, self.shards.prints_of(search.gallery, subject).await)
        });
        let mut lookups = stream::iter(Vec::from_iter(lookups)).buffered(AT_ONCE);
        while let Some((subject, prints)) = lookups.next().await {
            match prints {
                Ok(prints) if prints.is_empty() => {
                    return Err(
                        Code::NotFound.because(format!("the subject {subject:?} is not enrolled"))
                    );
                }
                Err(error) if !search.plan.allow_partial => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    async fn search_probe(&self, search: &Search<'_>, record: Record) -> Result<SearchResult> {
        let Search { gallery, plan, calibration, .. } = search;
        let curve = plan.curve(calibration)?;
        let minutiae_only = search.markup.minutiae_only || record.source.is_minutiae();
        let request = intake::extract_request(&gallery.generation, &record, search.markup);
        let probe = self.workers.probe(&gallery.generation, &request).await?;

        let fingers = plan.fingers_for(&record.markup.fingers);
        let scoring = ScoreRequest {
            generation: gallery.generation_number(),
            probe: probe.features,
            calibration: search.calibration_json.clone(),
            index: plan.index.into(),
            fingers: fingers.clone(),
            subjects: plan.subjects.clone(),
            report_subjects: plan.report_subjects.clone(),
            ..ScoreRequest::default()
        };
        let mut fanout = Fanout::new(&self.shards, gallery, scoring, plan.allow_partial);
        let shortlist = fanout.shortlist(plan, Bits(probe.iq), calibration).await?;
        let found = fanout.rerank(plan.reranking(&shortlist)).await?;
        let Shortlist { kept, size, truncated, cutoff, .. } = shortlist;

        let searched = found.scores.total();
        if !found.missing.is_empty() {
            self.metrics.count(PARTIAL, &[]);
        }
        let rows =
            candidates::best_rows(found.best, found.ties, cutoff.ties as usize, plan.top as usize);
        let bins = found.scores.bins().filter(|_| plan.histogram);
        let reported = found.reported.into_iter().map(|scored| ReportedPrint {
            print: scored.print.map(public_print),
            index_score: scored.index_score,
            index_rank: found.scores.at_least(Level::of(Bits(scored.index_score))),
        });
        Ok(SearchResult {
            iq: probe.iq,
            candidates: candidates::ranked(rows, probe.ppi, searched, curve.measured_to),
            coverage: Some(Coverage {
                searched,
                complete: found.missing.is_empty(),
                shards: gallery.shard_numbers().end,
                missing_shards: found.missing,
            }),
            shortlist: kept,
            truncated,
            compared: size,
            cutoff: cutoff.level.bits().0,
            iq_margin: calibration.margin(Bits(probe.iq)).0,
            histogram: bins.map(|(level, prints)| Bin { score: level.bits().0, prints }).collect(),
            reported: reported.collect(),
            ppi: probe.ppi,
            ppi_origin: probe.ppi_origin,
            minutiae_only,
            generation: gallery.generation.hash.clone(),
            probe_hash: search.probe_hash.into(),
            fingers,
        })
    }
}

fn audited(probes: &[ProbeResult]) -> Value {
    let describe = |probe: &ProbeResult| match &probe.outcome {
        Some(Outcome::Result(result)) => {
            let candidates = result.candidates.iter().take(AUDITED_CANDIDATES / probes.len());
            let candidates = candidates.filter_map(|candidate| {
                let print = candidate.print.as_ref()?;
                let score = (f64::from(candidate.score) * 100.0).round() / 100.0;
                Some(json!({ "subject": print.subject, "finger": print.finger, "print": print.id, "score": score }))
            });
            let coverage = result.coverage.clone().unwrap_or_default();
            json!({
                "record": probe.record,
                "searched": coverage.searched,
                "complete": coverage.complete,
                "shortlist": result.shortlist,
                "candidates": Vec::from_iter(candidates),
            })
        }
        Some(Outcome::Failure(failure)) => {
            json!({ "record": probe.record, "error": failure.message })
        }
        None => Value::Null,
    };
    json!({ "probes": Vec::from_iter(probes.iter().map(describe)) })
}
