//! A search: extract the probe, score every shard, cut once for all of them, and re-rank.

use std::collections::BTreeSet;

use futures::stream::{self, StreamExt};
use ridgeline_fingerprint::reduction::Level;
use ridgeline_fingerprint::{Bits, Calibration};
use ridgeline_formats::{Entry as FileEntry, Record};
use ridgeline_node::{Metric, Metrics, blocking};
use ridgeline_proto::v1::probe_result::Outcome;
use ridgeline_proto::v1::{
    Bin, Coverage, File, Markup, Point, Print, ProbeResult, ReportedPrint, SearchOptions,
    SearchRequest, SearchResponse, SearchResult,
};
use ridgeline_proto::{Code, Context, Result, invalid};
use ridgeline_search::person::shift_pairs;
use ridgeline_search::{Plan, Query, search_readings};
use serde_json::{Value, json};

use super::admission::Admission;
use super::moves::Moves;
use super::{intake, slaps};
use crate::access::audit::{Action, AuditEntry, AuditTrail};
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::cluster::shards::{GalleryShards, Shards};
use crate::cluster::workers::Workers;
use crate::metastore::blobs::sha256;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;
use crate::metastore::names;
use crate::metastore::store::Store;

const PARTIAL: Metric =
    Metric("ridgeline_partial_searches_total", "Searches answered with a shard missing.");
/// The probes of one file, or the named subjects of one search, that are in progress at once.
const CONCURRENCY: usize = 4;
const MAX_SUBJECTS: usize = 1000;
/// How many of a search's candidates the audit trail keeps, over all its probes.
const AUDITED_CANDIDATES: usize = 1000;

/// What all the probes of one request share.
struct Search<'a> {
    gallery: &'a Gallery,
    plan: &'a Plan,
    markup: &'a Markup,
    probe_hash: &'a str,
    calibration: Calibration,
}

#[derive(Clone)]
pub struct Searcher {
    pub metadata: Store,
    pub metrics: Metrics,
    pub shards: Shards,
    pub workers: Workers,
    pub admission: Admission,
    pub catalog: Catalog,
    pub audit: AuditTrail,
    pub moves: Moves,
}

impl Searcher {
    pub async fn search(&self, caller: &Caller, request: SearchRequest) -> Result<SearchResponse> {
        let _place = self.admission.search()?;
        let plan = checked_plan(request.options)?;
        let markup = intake::checked_markup(request.markup)?;
        let file = intake::required(request.file)?;
        let gallery = self.catalog.gallery(&request.gallery).await?;
        let content = file.content.clone();
        let probe_hash = blocking(move || Ok(sha256(&content))).await?;

        let settings = audited_settings(&plan, &markup, file.ppi);
        let entry =
            AuditEntry::new(caller, Action::Search, settings).of(&gallery).with_file(&probe_hash);
        let search = async {
            let calibration = gallery.generation.read_calibration(&self.metadata).await?;
            let (gallery, plan, markup, probe_hash) = (&gallery, &plan, &markup, &*probe_hash);
            self.search_file(&Search { gallery, plan, markup, probe_hash, calibration }, file).await
        };
        let probes = self
            .audit
            .record(entry, Context::within(CALL_TIMEOUT, search).await, |probes| audited(probes))
            .await?;
        Ok(SearchResponse { probes, request_id: Context::current().request_id.to_string() })
    }

    async fn search_file(&self, search: &Search<'_>, file: File) -> Result<Vec<ProbeResult>> {
        let entries = intake::probes(file, search.markup).await?;
        let entries = slaps::cut_probes(&self.workers, entries, search.markup).await?;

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
            stream::iter(Vec::from_iter(probes)).buffered(CONCURRENCY).collect().await;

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

    /// Runs a search under which no correction moves a print, or renames one of the plan's subjects.
    pub(super) async fn steadily<T, F>(
        &self,
        gallery: &Gallery,
        plan: &Plan,
        search: impl Fn() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let checked = || async {
            self.check_subjects(gallery, plan).await?;
            search().await
        };
        Box::pin(self.moves.steadily(gallery, checked)).await
    }

    /// A mistyped suspect must not read as a suspect who does not match.
    async fn check_subjects(&self, gallery: &Gallery, plan: &Plan) -> Result<()> {
        if !plan.subjects.is_empty() && !plan.allow_partial {
            self.moves.settle(&gallery.name).await?;
        }
        let lookups = plan
            .subjects
            .iter()
            .map(|subject| async move { (subject, self.shards.prints_of(gallery, subject).await) });
        let mut lookups = stream::iter(Vec::from_iter(lookups)).buffered(CONCURRENCY);
        while let Some((subject, prints)) = lookups.next().await {
            match prints {
                Ok(prints) if prints.is_empty() => {
                    return Err(
                        Code::NotFound.because(format!("the subject {subject:?} is not enrolled"))
                    );
                }
                Err(error) if !plan.allow_partial => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    async fn search_probe(&self, search: &Search<'_>, record: Record) -> Result<SearchResult> {
        let Search { gallery, plan, calibration, .. } = search;

        let minutiae_only = search.markup.minutiae_only || record.source.is_minutiae();
        let request = intake::extract_request(&gallery.generation, &record, search.markup);
        let mut first = self.workers.probe(&gallery.generation, &request).await?;
        let (others, notes) = (std::mem::take(&mut first.others), std::mem::take(&mut first.notes));
        let readings = Vec::from_iter([first].into_iter().chain(others));

        let fingers = plan.fingers_for(&record.markup.fingers);
        let queries = readings.iter().map(|probe| {
            let (iq, ppi, fingers) = (Bits(probe.iq), probe.ppi, fingers.clone());
            let query =
                Query { probe: probe.features.clone(), iq, ppi, fingers, ..Query::default() };
            (probe.reading.clone(), query)
        });
        let (shards, queries) = (GalleryShards(&self.shards, gallery), Vec::from_iter(queries));
        let search_all = || search_readings(&shards, queries.clone(), plan, calibration);
        let (leader, mut found) = self.steadily(gallery, plan, search_all).await?;
        let (probe, shift) = (&readings[leader], slaps::shift(&record));
        found.candidates.iter_mut().for_each(|candidate| shift_pairs(&mut candidate.pairs, shift));
        if !found.missing.is_empty() {
            self.metrics.count(PARTIAL, &[]);
        }

        let bins = found.scores.bins().filter(|_| plan.histogram);
        let reported = found.reported.into_iter().map(|scored| ReportedPrint {
            print: scored.print.map(Print::from),
            index_score: scored.index_score,
            index_rank: found.scores.at_least(Level::of(Bits(scored.index_score))),
        });
        Ok(SearchResult {
            iq: probe.iq,
            candidates: found.candidates,
            coverage: Some(Coverage {
                searched: found.scores.total(),
                complete: found.missing.is_empty(),
                shards: gallery.shard_numbers().end,
                missing_shards: found.missing,
            }),
            shortlist: found.shortlist.kept,
            truncated: found.shortlist.truncated,
            drawn_from: found.shortlist.size,
            compared: found.compared,
            cutoff: found.shortlist.cutoff.level.bits().0,
            iq_margin: calibration.margin(Bits(probe.iq)).0,
            histogram: bins.map(|(level, prints)| Bin { score: level.bits().0, prints }).collect(),
            reported: reported.collect(),
            ppi: probe.ppi,
            ppi_origin: probe.ppi_origin,
            minutiae_only,
            generation: gallery.generation.hash.clone(),
            probe_hash: search.probe_hash.into(),
            fingers,
            readings: readings
                .iter()
                .filter(|_| readings.len() > 1)
                .map(|probe| probe.reading.clone())
                .collect(),
            notes: [record.notes, notes, found.notes].concat(),
        })
    }
}

pub(super) fn checked_plan(options: Option<SearchOptions>) -> Result<Plan> {
    let options = options.unwrap_or_default();
    let (subjects, report_subjects) =
        (checked_subjects(&options.subjects)?, checked_subjects(&options.report_subjects)?);
    Plan::new(SearchOptions { subjects, report_subjects, ..options })
}

fn checked_subjects(given: &[String]) -> Result<Vec<String>> {
    if given.len() > MAX_SUBJECTS {
        return Err(invalid(format!("a search can name up to {MAX_SUBJECTS} subjects")));
    }
    let subjects = given.iter().map(|subject| names::subject(subject));
    Ok(Vec::from_iter(subjects.collect::<Result<BTreeSet<_>>>()?))
}

/// For the audit trail, which counts the marked minutiae but holds no biometric data.
pub(super) fn audited_settings(plan: &Plan, markup: &Markup, ppi: Option<f32>) -> Value {
    let name = |name: &str| name.rsplit_once('_').map(|(_, name)| name.to_lowercase());
    json!({
        "top": plan.top,
        "fingers": plan.fingers,
        "subjects": plan.subjects,
        "report_subjects": plan.report_subjects,
        "where": Vec::from_iter(plan.conditions.iter().map(|it| format!("{}={}", it.name, it.value))),
        "index": name(plan.index.as_str_name()),
        "rerank": plan.rerank,
        "reduce": plan.rule.to_string(),
        "min_shortlist": plan.bounds.min,
        "max_shortlist": plan.bounds.max,
        "allow_partial": plan.allow_partial,
        "ppi": ppi,
        "region": Vec::from_iter(markup.region.iter().map(|Point { x, y }| [x, y])),
        "direction": markup.direction,
        "rotation": markup.rotation,
        "mirror": name(markup.mirror().as_str_name()),
        "minutiae_added": markup.added.len(),
        "minutiae_removed": markup.removed.len(),
        "minutiae_only": markup.minutiae_only,
        "record": markup.record,
        "slap": markup.slap,
    })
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
