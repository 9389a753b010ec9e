//! The unsolved file, its queue and its links, as tables and as JSON.

use std::io;

use ridgeline_proto::v1::{
    Backlog, Lift, ListLeadsResponse, ListUnsolvedResponse, SearchUnsolvedResponse,
};
use serde_json::{Value, json};

use crate::output::{Output, printable, remark};
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::words;

pub fn lift_line(lift: &Lift) -> Value {
    let mut line = json!({ "lift": lift.id, "case": lift.case, "name": lift.name });
    if let Some(filing) = &lift.filing {
        line["filed"] = json!(filing.filed);
        if !filing.fault.is_empty() {
            line["fault"] = json!(filing.fault);
        }
    }
    line
}

/// To two decimals.
fn bits(score: f32) -> f64 {
    (f64::from(score) * 100.0).round() / 100.0
}

/// Why the queue may not be all that there is to find.
fn caveats(backlog: &Backlog) -> Vec<String> {
    let Backlog { filed, waiting, faulty, paused_until } = backlog;
    let caveats = [
        (
            !paused_until.is_empty(),
            format!("The search of new prints is paused until {paused_until}."),
        ),
        (*waiting > 0, format!("Yet to meet some prints: {waiting} of the {filed} filed.")),
        (
            *faulty > 0,
            format!("Cannot be searched: {faulty} of the {filed} filed; `unsolved list` says why."),
        ),
    ];
    caveats.into_iter().filter_map(|(applies, caveat)| applies.then_some(caveat)).collect()
}

pub fn backlog(backlog: &Backlog, output: Output) -> io::Result<()> {
    let Backlog { filed, waiting, faulty, paused_until } = backlog;
    if output.json {
        let paused_until = Some(paused_until).filter(|until| !until.is_empty());
        return output.line(&json!({ "filed": filed, "waiting": waiting, "faulty": faulty, "paused_until": paused_until }));
    }
    match caveats(backlog) {
        none if none.is_empty() => output.text("The filed latents have met every print."),
        caveats => output.text(caveats.join("\n")),
    }
}

fn note_if_cut(next: &str, total: u64) {
    if !next.is_empty() {
        remark(&format!("There are {total} in all."));
    }
}

pub fn filed(list: ListUnsolvedResponse, output: Output) -> io::Result<()> {
    note_if_cut(&list.next, list.total);
    caveats(&list.backlog.unwrap_or_default()).iter().for_each(|caveat| remark(caveat));
    if output.json {
        return list.lifts.iter().try_for_each(|lift| output.line(&lift_line(lift)));
    }
    if list.lifts.is_empty() {
        return output.text("No latent is filed.");
    }
    let mut table =
        Table::new([Left("Case"), Left("Name"), Left("Lift"), Left("Filed"), Left("By"), Left("")]);
    for lift in list.lifts {
        let filing = lift.filing.unwrap_or_default();
        table.row([lift.case, lift.name, lift.id, filing.filed, filing.filed_by, filing.fault]);
    }
    output.text(table)
}

pub fn queue(queue: ListLeadsResponse, output: Output) -> io::Result<()> {
    caveats(&queue.backlog.unwrap_or_default()).iter().for_each(|caveat| remark(caveat));
    note_if_cut(&queue.next, queue.total);
    let is_empty = queue.leads.is_empty();
    let mut table = Table::new([
        Left("Case"),
        Left("Name"),
        Left("Lift"),
        Left("Print"),
        Left("Subject"),
        Left("Finger"),
        Right("Bits"),
    ]);
    for queued in queue.leads {
        let (lift, lead) = (queued.lift.unwrap_or_default(), queued.lead.unwrap_or_default());
        let candidate = lead.candidate.unwrap_or_default();
        let print = candidate.print.unwrap_or_default();
        if output.json {
            output.line(&json!({
                "case": lift.case, "name": lift.name, "lift": lift.id, "subject": print.subject,
                "finger": print.finger, "print": print.id, "score": bits(candidate.score), "found": lead.found,
            }))?;
        }
        let (finger, score) =
            (words::finger(print.finger).into(), format!("{:.1}", candidate.score));
        table.row([lift.case, lift.name, lift.id, print.id, print.subject, finger, score]);
    }
    match output.json {
        true => Ok(()),
        false if is_empty => output.text("No pair waits for review."),
        false => output.text(table),
    }
}

pub fn links(probe: &str, found: SearchUnsolvedResponse, output: Output) -> io::Result<()> {
    let mut table = Table::new([
        Right("Rank"),
        Left("Case"),
        Left("Name"),
        Left("Lift"),
        Right("Bits"),
        Right("Pairs"),
    ]);
    let mut lines = Vec::new();
    for (rank, link) in (1u32..).zip(found.links) {
        let Lift { id, case, name, .. } = link.lift.unwrap_or_default();
        lines.push(json!({ "rank": rank, "case": case, "name": name, "lift": id, "score": bits(link.score) }));
        table.row([
            rank.to_string(),
            case,
            name,
            id,
            format!("{:.1}", link.score),
            link.pairs.len().to_string(),
        ]);
    }
    let unsearched = found.unsearched.len();
    if output.json {
        return output.line(&json!({ "probe": probe, "searched": found.searched, "unsearched": unsearched, "links": lines }));
    }
    output.text(format_args!(
        "{}\nCompared with {}.",
        printable(probe),
        words::count(found.searched, "filed latent")
    ))?;
    if unsearched > 0 {
        output.text(format_args!("INCOMPLETE: {unsearched} more could not be searched."))?;
    }
    if lines.is_empty() { Ok(()) } else { output.text(table) }
}
