//! `ridgeline search --person`: one list of subjects for all the fingers of a card.

use std::io;

use futures::{StreamExt, stream};
use ridgeline_proto::v1::{
    CardFile, FingerMatch, PersonCandidate, SearchPersonRequest, SearchPersonResponse,
    SearchRequest, SearchedFinger,
};
use ridgeline_proto::{Error, invalid, retry};
use serde_json::{Value, json};

use super::Args;
use super::batch::ends_the_batch;
use super::report::{expectation, limits};
use crate::connection::{Need, PeopleClient};
use crate::inputs::{self, Input};
use crate::output::{Outcome, Output, annotate, complain, printable};
use crate::sheet::Sheet;
use crate::table::{Column, Table};
use crate::{progress, words};

const CARDS_AT_ONCE: usize = 2;
/// The table names the fingers that reach this score.
const NAMED_FROM_BITS: f32 = 14.0;
const COLUMNS: [&str; 9] = [
    "probe",
    "rank",
    "subject",
    "score",
    "expected_false_matches",
    "fingers",
    "searched",
    "complete",
    "error",
];

pub async fn run(args: &Args, request: SearchRequest, output: Output) -> anyhow::Result<Outcome> {
    let gather =
        |path| inputs::gather(std::slice::from_ref(path), args.target.place.data.as_deref());
    let mut cards = Vec::from_iter(args.probes.iter().map(gather).flat_map(inputs::by_subject));
    if args.together && !cards.is_empty() {
        cards = vec![cards.concat()];
    }
    let SearchRequest { gallery, markup, options, .. } = request;
    let request =
        SearchPersonRequest { gallery, markup, options, latent: args.latent, ..Default::default() };
    let connection = args.target.open(Need::Existing).await?;
    let client = connection.people();
    let mut sheet = args.csv.then(|| Sheet::new(io::stdout(), COLUMNS)).transpose()?;

    let bar = progress::bar("Searching", cards.len(), "cards");
    let searches =
        stream::iter(&cards).map(|card| search(&client, card, args.options.ppi, request.clone()));
    let mut answers = searches.buffered(CARDS_AT_ONCE).zip(stream::iter(&cards));
    let (mut failures, mut gap) = (0, "");
    while let Some(((answer, unread), card)) = answers.next().await {
        if let Some(error) = answer.as_ref().err().filter(|error| ends_the_batch(error)) {
            return Err(error.clone().into());
        }
        let name = card[0].subject.clone().unwrap_or_else(|| card[0].name());
        failures += unread + usize::from(answer.is_err());
        bar.suspend(|| {
            answer.iter().for_each(|found| annotate(&name, "", &found.notes));
            if let Some(sheet) = &mut sheet {
                rows(&name, &answer).into_iter().try_for_each(|row| sheet.row(row))?;
            }
            match &answer {
                Ok(found) if output.json => output.line(&line(&name, found)),
                Err(error) if output.json => {
                    output.line(&json!({ "probe": name, "error": error.message }))
                }
                Ok(_) if args.csv => Ok(()),
                Ok(found) => output.text(format_args!(
                    "{}{}",
                    std::mem::replace(&mut gap, "\n"),
                    describe(&name, found)
                )),
                Err(error) => {
                    complain(&name, "", &error.message);
                    Ok(())
                }
            }
        })?;
        bar.inc(1);
    }
    Ok(Outcome::of_failures(failures))
}

/// Also counts the files that could not be opened. The card is searched without them.
async fn search(
    client: &PeopleClient,
    card: &[Input],
    ppi: Option<f32>,
    mut request: SearchPersonRequest,
) -> (Result<SearchPersonResponse, Error>, usize) {
    let mut unread = Vec::new();
    for input in card {
        match input.load().await {
            Ok(mut file) => {
                file.ppi = ppi.or(file.ppi);
                request
                    .files
                    .push(CardFile { file: Some(file), finger: input.finger.map(u32::from) });
            }
            Err(cause) if card.len() == 1 => unread.push(cause),
            Err(cause) => unread.push(format!("{}: {cause}", input.name())),
        }
    }
    if request.files.is_empty() {
        return (Err(invalid(unread.join("; "))), 0);
    }
    let (answer, count) = (
        retry(|| async { client.clone().search_person(request.clone()).await }).await,
        unread.len(),
    );
    let with_unread = |found: SearchPersonResponse| SearchPersonResponse {
        notes: [unread, found.notes.clone()].concat(),
        ..found
    };
    (answer.map(|found| with_unread(found.into_inner())).map_err(Error::from), count)
}

fn line(name: &str, found: &SearchPersonResponse) -> Value {
    let finger = |pair: &FingerMatch| {
        let (probe, print) =
            (pair.probe.clone().unwrap_or_default(), pair.print.clone().unwrap_or_default());
        json!({
            "finger": print.finger, "print": print.id, "score": pair.score, "index_score": pair.index_score,
            "probe": words::place(&probe.file, &probe.record), "probe_finger": probe.finger,
        })
    };
    let candidate = |it: &PersonCandidate| {
        let mut candidate = json!({
            "rank": it.rank, "subject": it.subject, "score": it.score,
            "expected_false_matches": it.expected_false_matches, "fingers": Vec::from_iter(it.fingers.iter().map(finger)),
        });
        if !it.attributes.is_empty() {
            candidate["attributes"] = json!(it.attributes);
        }
        candidate
    };
    let coverage = found.coverage.clone().unwrap_or_default();
    json!({
        "probe": name, "candidates": Vec::from_iter(found.candidates.iter().map(candidate)),
        "searched": coverage.searched, "complete": coverage.complete, "missing_shards": coverage.missing_shards,
        "truncated": found.truncated, "probe_fingers": found.fingers.len(), "latent": is_latent(&found.fingers),
        "search_seconds": found.search_seconds, "request_id": found.request_id, "notes": found.notes,
    })
}

fn is_latent(fingers: &[SearchedFinger]) -> bool {
    fingers.iter().any(|finger| finger.latent)
}

/// The fingers that fit, and those of them that the card has in another place.
fn fitting(candidate: &PersonCandidate) -> String {
    let clear = candidate.fingers.iter().filter(|pair| pair.score >= NAMED_FROM_BITS);
    let mut places = Vec::from_iter(
        clear.filter_map(|it| Some((it.print.as_ref()?.finger, it.probe.as_ref()?.finger))),
    );
    places.sort_unstable();
    let named = places.into_iter().map(|(enrolled, probe)| match probe {
        _ if enrolled == 0 => "unknown".into(),
        _ if probe == 0 || probe == enrolled => enrolled.to_string(),
        _ => format!("{enrolled} (as {probe})"),
    });
    Vec::from_iter(named).join(", ")
}

fn describe(name: &str, found: &SearchPersonResponse) -> String {
    let coverage = found.coverage.clone().unwrap_or_default();
    let fingers = words::count(
        found.fingers.len(),
        if is_latent(&found.fingers) { "latent" } else { "finger" },
    );
    let mut lines = vec![
        printable(name),
        format!("Searched {} with {fingers}.", words::count(coverage.searched, "print")),
    ];
    lines.extend(limits(&coverage, found.truncated));
    let mut table = Table::new([
        Column::Right("Rank"),
        Column::Left("Subject"),
        Column::Right("Bits"),
        Column::Right("False matches expected"),
        Column::Left("Fingers that fit"),
        Column::Left(""),
    ]);
    for it in &found.candidates {
        let (score, expected) =
            (format!("{:.1}", it.score), expectation(it.expected_false_matches));
        table.row([
            it.rank.to_string(),
            it.subject.clone(),
            score,
            expected,
            fitting(it),
            words::attributes(&it.attributes),
        ]);
    }
    lines.push(if found.candidates.is_empty() {
        "No candidates.".into()
    } else {
        table.to_string()
    });
    lines.join("\n")
}

/// A row for each candidate. A card that has none, or that failed, has one row without a rank.
fn rows(name: &str, answer: &Result<SearchPersonResponse, Error>) -> Vec<[String; COLUMNS.len()]> {
    let mut blank: [String; COLUMNS.len()] = Default::default();
    blank[0] = name.into();
    let found = match answer {
        Ok(found) => found,
        Err(error) => {
            blank[8].clone_from(&error.message);
            return vec![blank];
        }
    };
    let coverage = found.coverage.clone().unwrap_or_default();
    (blank[6], blank[7]) = (coverage.searched.to_string(), coverage.complete.to_string());
    let row = |it: &PersonCandidate| {
        let (mut row, expected) = (blank.clone(), format!("{:.2e}", it.expected_false_matches));
        row[1..6].clone_from_slice(&[
            it.rank.to_string(),
            it.subject.clone(),
            format!("{:.2}", it.score),
            expected,
            fitting(it),
        ]);
        row
    };
    if found.candidates.is_empty() {
        vec![blank]
    } else {
        found.candidates.iter().map(row).collect()
    }
}
