//! A search result for programs and spreadsheets.

use std::collections::BTreeMap;

use ridgeline_proto::v1::{self, SearchResult};
use serde::Serialize;

use super::batch::Searched;
use crate::sheet::cell;
use crate::words;

#[derive(Serialize)]
pub struct Line<'a> {
    probe: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    record: &'a str,
    #[serde(flatten)]
    result: Option<Summary<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a String>,
}

#[derive(Serialize)]
struct Summary<'a> {
    iq: f32,
    searched: u64,
    complete: bool,
    shortlist: u64,
    truncated: bool,
    candidates: Vec<Candidate>,
    drawn_from: u64,
    compared: u64,
    missing_shards: Vec<u32>,
    fingers: &'a [u32],
    ppi: f32,
    ppi_origin: Option<&'a str>,
    minutiae_only: bool,
    request_id: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    readings: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
}

#[derive(Serialize)]
struct Candidate {
    rank: u32,
    subject: String,
    finger: u32,
    print: String,
    score: f32,
    index_score: f32,
    expected_false_matches: f64,
    extrapolated: bool,
    mirrored: bool,
    minutiae_only: bool,
    probe_ppi: f32,
    #[serde(skip_serializing_if = "String::is_empty")]
    reading: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<String, String>,
}

pub fn line<'a>(name: &'a str, probe: &'a Searched) -> Line<'a> {
    Line {
        probe: name,
        record: &probe.record,
        result: probe.outcome.as_ref().ok().map(|result| summary(result, &probe.request_id)),
        error: probe.outcome.as_ref().err(),
    }
}

fn summary<'a>(result: &'a SearchResult, request_id: &'a str) -> Summary<'a> {
    let coverage = result.coverage.clone().unwrap_or_default();
    Summary {
        iq: result.iq,
        searched: coverage.searched,
        complete: coverage.complete,
        shortlist: result.shortlist,
        truncated: result.truncated,
        candidates: result.candidates.iter().map(candidate).collect(),
        drawn_from: result.drawn_from,
        compared: result.compared,
        missing_shards: coverage.missing_shards,
        fingers: &result.fingers,
        ppi: result.ppi,
        ppi_origin: words::origin(result.ppi_origin()),
        minutiae_only: result.minutiae_only,
        request_id,
        readings: &result.readings,
        notes: &result.notes,
    }
}

fn candidate(candidate: &v1::Candidate) -> Candidate {
    let print = candidate.print.clone().unwrap_or_default();
    Candidate {
        rank: candidate.rank,
        subject: print.subject,
        finger: print.finger,
        print: print.id,
        score: candidate.score,
        index_score: candidate.index_score,
        expected_false_matches: candidate.expected_false_matches,
        extrapolated: candidate.extrapolated,
        mirrored: candidate.mirrored,
        minutiae_only: print.minutiae_only,
        probe_ppi: candidate.probe_ppi,
        reading: candidate.reading.clone(),
        attributes: candidate.attributes.clone(),
    }
}

pub const COLUMNS: [&str; 15] = [
    "probe",
    "record",
    "rank",
    "subject",
    "finger",
    "print",
    "score",
    "expected_false_matches",
    "iq",
    "ppi",
    "searched",
    "complete",
    "truncated",
    "minutiae_only",
    "error",
];

/// A row for each candidate. A probe that has none, or that failed, has one row without a rank.
pub fn rows(name: &str, probe: &Searched) -> Vec<[String; COLUMNS.len()]> {
    let line = line(name, probe);
    let result = line.result.as_ref();
    let row = |candidate: Option<&Candidate>| {
        let without_image = candidate.is_some_and(|candidate| candidate.minutiae_only);
        [
            line.probe.to_owned(),
            line.record.to_owned(),
            cell(candidate.map(|candidate| candidate.rank)),
            cell(candidate.map(|candidate| &candidate.subject)),
            cell(candidate.map(|candidate| candidate.finger)),
            cell(candidate.map(|candidate| &candidate.print)),
            cell(candidate.map(|candidate| format!("{:.2}", candidate.score))),
            cell(candidate.map(|candidate| format!("{:.2e}", candidate.expected_false_matches))),
            cell(result.map(|result| format!("{:.2}", result.iq))),
            cell(
                candidate.map(|candidate| candidate.probe_ppi).or(result.map(|result| result.ppi)),
            ),
            cell(result.map(|result| result.searched)),
            cell(result.map(|result| result.complete)),
            cell(result.map(|result| result.truncated)),
            cell(result.map(|result| result.minutiae_only || without_image)),
            cell(line.error),
        ]
    };
    match result.map(|result| &result.candidates).filter(|candidates| !candidates.is_empty()) {
        Some(candidates) => candidates.iter().map(Some).map(row).collect(),
        None => vec![row(None)],
    }
}
