//! `ridgeline search TRANSACTION --reply OUT`: writes the reply that a transaction asks for.

use std::path::Path;

use ridgeline_proto::v1::{AnswerTransactionResponse, CardCandidate, SearchRequest};
use serde_json::{Value, json};

use super::batch::Searched;
use super::{data, report};
use crate::connection::Connection;
use crate::inputs::Input;
use crate::output::{Outcome, Output, annotate, complain, printable, remark};
use crate::transactions::{answer, save};
use crate::words;

/// It prints what a search prints, and adds the replies.
pub async fn run(
    connection: &Connection,
    input: Input,
    search: SearchRequest,
    first: &Path,
    output: Output,
) -> anyhow::Result<Outcome> {
    let name = input.name();
    let answer = answer(connection, &input, search).await.unwrap_or_else(|error| {
        AnswerTransactionResponse { failure: Some(error.into()), ..Default::default() }
    });
    let replies = save(first, answer.replies, Some(&input.path))?;
    let mut probes = Vec::from_iter(
        answer.probes.into_iter().map(|probe| Searched::of(probe, &answer.request_id)),
    );
    probes.extend(answer.failure.map(|failure| Searched::failed(failure.message)));

    annotate(&name, "", &answer.notes);
    let print_line = |mut line: Value| {
        (line["replies"], line["filed"]) = (json!(replies), json!(answer.filed));
        output.line(&line)
    };
    for probe in &probes {
        probe.outcome.iter().for_each(|result| annotate(&name, &probe.record, &result.notes));
        match &probe.outcome {
            // Through text, so that scores keep the digits that `search` prints.
            _ if output.json => print_line(serde_json::from_str(&serde_json::to_string(
                &data::line(&name, probe),
            )?)?)?,
            Err(cause) => complain(&name, &probe.record, cause),
            Ok(result) => {
                output.text(report::describe(&words::place(&name, &probe.record), result))?
            }
        }
    }
    let candidates = (1..).zip(&answer.candidates);
    if probes.is_empty() && output.json {
        let line = |(rank, it): (u32, &CardCandidate)| json!({ "rank": rank, "subject": it.subject, "score": it.score, "hit": it.hit });
        print_line(json!({ "probe": name, "candidates": Vec::from_iter(candidates.map(line)) }))?;
    } else if let Some(best) = answer.candidates.first() {
        let finding = if best.hit { "matches" } else { "has no match; the nearest is" };
        output.text(printable(&format!(
            "{name} {finding} {}, with {:.1} bits.",
            best.subject, best.score
        )))?;
    }
    if !output.json {
        answer
            .filed
            .iter()
            .for_each(|lift| remark(&format!("Put in the unsolved file as lift {lift}.")));
        replies.iter().for_each(|reply| remark(&reply.in_words()));
    }
    Ok(Outcome::of_failures(probes.iter().filter(|probe| probe.outcome.is_err()).count()))
}
