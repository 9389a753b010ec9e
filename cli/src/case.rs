//! `ridgeline case`: lists, records and reports. The comparison itself is made in the console.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ridgeline_proto::Error;
use ridgeline_proto::v1::{
    AssessLiftRequest, Case, CaseEntry, CaseRequest, ListCasesRequest, ListWorkRequest,
    ReadCaseResponse, RestrictCaseRequest, Suitability,
};
use serde_json::{Value, json};

use crate::connection::{Need, Target};
use crate::output::{Outcome, Output, printable, remark};
use crate::table::Column::{Left, Right};
use crate::table::Table;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
struct Named {
    /// The case's name
    case: String,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List cases, newest first
    List {
        /// Only those with this text in their name or latest note
        text: Option<String>,
        /// Only those that this person opened
        #[arg(long, value_name = "NAME")]
        opened_by: Option<String>,
        /// Only the closed ones, or only the open ones
        #[arg(long, value_name = "BOOL")]
        closed: Option<bool>,
        /// The most cases shown [default: all]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
        #[command(flatten)]
        target: Target,
    },
    /// Show every entry of a case's record
    Show(Named),
    /// List what waits for you
    Work(Target),
    /// Record whether a lift is of value for comparison
    Assess {
        /// The lift's id
        lift: String,
        #[arg(value_parser = ["of-value", "no-value"])]
        suitability: String,
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Why you change your earlier assessment
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Write the report for court
    Report {
        #[command(flatten)]
        named: Named,
        /// The file to write, which must not exist
        #[arg(value_name = "OUT.pdf")]
        out: PathBuf,
    },
    /// Hide a case from all but its members and the admins; it is opened if there is none
    Restrict {
        #[command(flatten)]
        named: Named,
        /// The examiners who take the place of its present members; you stay one
        #[arg(value_name = "MEMBER", required = true)]
        members: Vec<String>,
    },
    /// Show a restricted case to every examiner of its gallery again
    Unrestrict(Named),
    /// Lock a case in which nothing is left to do
    Close(Named),
    /// Unlock a closed case
    Reopen {
        #[command(flatten)]
        named: Named,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let target = match &args.command {
        Command::List { target, .. } | Command::Work(target) | Command::Assess { target, .. } => {
            target
        }
        Command::Show(named)
        | Command::Restrict { named, .. }
        | Command::Unrestrict(named)
        | Command::Close(named)
        | Command::Report { named, .. }
        | Command::Reopen { named, .. } => &named.target,
    };
    let (connection, gallery) = (target.open(Need::Existing).await?, target.gallery.clone());
    let mut client = connection.casework();
    let about =
        |named: Named, reason| CaseRequest { gallery: gallery.clone(), case: named.case, reason };
    let restriction = |named: Named, members| RestrictCaseRequest {
        gallery: gallery.clone(),
        case: named.case,
        members,
        reason: String::new(),
    };
    match args.command {
        Command::List { text, opened_by, closed, limit, .. } => {
            let (text, opened_by, limit) =
                (text.unwrap_or_default(), opened_by.unwrap_or_default(), limit.unwrap_or(0));
            let request = ListCasesRequest {
                gallery,
                text,
                opened_by,
                closed,
                limit,
                newest_first: true,
                after: String::new(),
            };
            let listed = client.list_cases(request).await.map_err(Error::from)?.into_inner();
            if !listed.next.is_empty() {
                remark(&format!("These are the newest {limit} of {}.", listed.total));
            }
            show_cases(listed.cases, output)?;
        }
        Command::Show(named) => {
            let read = client.read_case(about(named, String::new())).await;
            show_record(read.map_err(Error::from)?.into_inner(), output)?;
        }
        Command::Work(_) => {
            let work = client.list_work(ListWorkRequest { gallery, ..Default::default() }).await;
            let mut table =
                Table::new(["To do", "Case", "Name", "Lift", "Print", "Since"].map(Left));
            let mut lines = Vec::new();
            for task in work.map_err(Error::from)?.into_inner().tasks {
                let kind = task.kind().words();
                lines.push(json!({
                    "task": kind, "blind": task.blind, "case": task.case, "name": task.lift_name,
                    "lift": task.lift, "print": task.print, "since": task.since,
                }));
                let kind = kind + if task.blind { " blind" } else { "" };
                table.row([kind, task.case, task.lift_name, task.lift, task.print, task.since]);
            }
            show(&lines, table, "Nothing waits for you.", output)?;
        }
        Command::Assess { lift, suitability, note, reason, .. } => {
            let suitability =
                if suitability == "of-value" { Suitability::OfValue } else { Suitability::NoValue };
            let (note, reason) = (note.unwrap_or_default(), reason.unwrap_or_default());
            let request =
                AssessLiftRequest { gallery, lift, suitability: suitability.into(), note, reason };
            let entry = client.assess_lift(request).await.map_err(Error::from)?.into_inner();
            show(
                &[entry_line(&entry)],
                printable(&format!("You {}.", entry.describe())),
                "",
                output,
            )?;
        }
        Command::Report { named, out } => {
            let report =
                client.read_report(about(named, String::new())).await.map_err(Error::from)?;
            // An earlier report may be the copy that went to court.
            let write = || std::fs::File::create_new(&out)?.write_all(&report.get_ref().pdf);
            write().with_context(|| format!("cannot write {}", out.display()))?;
            show(
                &[json!({ "report": out })],
                format_args!("Wrote {}.", out.display()),
                "",
                output,
            )?;
        }
        Command::Restrict { named, members } => {
            let case = client.restrict_case(restriction(named, members)).await;
            show_cases(vec![case.map_err(Error::from)?.into_inner()], output)?;
        }
        Command::Unrestrict(named) => {
            let case = client.restrict_case(restriction(named, Vec::new())).await;
            show_cases(vec![case.map_err(Error::from)?.into_inner()], output)?;
        }
        Command::Close(named) => {
            let closed =
                client.close_case(about(named, String::new())).await.map_err(Error::from)?;
            show_cases(vec![closed.into_inner()], output)?;
        }
        Command::Reopen { named, reason } => {
            let reopened = client.reopen_case(about(named, reason)).await.map_err(Error::from)?;
            show_cases(vec![reopened.into_inner()], output)?;
        }
    }
    Ok(Outcome::Done)
}

fn show(
    lines: &[Value],
    text: impl std::fmt::Display,
    if_none: &str,
    output: Output,
) -> std::io::Result<()> {
    match lines {
        _ if output.json => lines.iter().try_for_each(|line| output.line(line)),
        [] => output.text(if_none),
        _ => output.text(text),
    }
}

fn show_cases(cases: Vec<Case>, output: Output) -> std::io::Result<()> {
    let mut table = Table::new([
        Left("Case"),
        Right("Lifts"),
        Left("Opened"),
        Left("By"),
        Left("Closed"),
        Left("Members"),
    ]);
    let mut lines = Vec::new();
    for Case { name, note, opened, opened_by, lifts, closed, members, .. } in cases {
        lines.push(json!({
            "case": name, "note": note, "opened": opened, "opened_by": opened_by, "lifts": lifts,
            "closed": Some(&closed).filter(|time| !time.is_empty()), "members": members,
        }));
        table.row([name, lifts.len().to_string(), opened, opened_by, closed, members.join(", ")]);
    }
    show(&lines, table, "There is no such case.", output)
}

fn entry_line(entry: &CaseEntry) -> Value {
    let print = entry.print.as_ref();
    json!({
        "number": entry.number, "time": entry.time, "author": entry.author, "kind": entry.kind().words(),
        "lift": entry.lift, "subject": print.map(|it| &it.subject), "print": print.map(|it| &it.id),
        "conclusion": entry.conclusion().words(), "note": entry.note, "reason": entry.reason,
        "erased": entry.erased, "summary": entry.describe(),
    })
}

fn show_record(case: ReadCaseResponse, output: Output) -> std::io::Result<()> {
    if case.blind {
        remark(
            "You have a blind verification to do in this case, so other people's work is left out.",
        );
    }
    let mut entries = case.entries;
    entries.extend(case.lifts.into_iter().flat_map(|lift| lift.entries));
    entries.sort_by_key(|entry| entry.number);
    let lines = Vec::from_iter(entries.iter().map(entry_line));
    let mut table =
        Table::new([Right("No."), Left("Time"), Left("Author"), Left("Lift"), Left("Entry")]);
    for CaseEntry { number, time, author, lift, summary, .. } in entries {
        table.row([number.to_string(), time, author, lift, summary]);
    }
    show(&lines, table, "", output)
}
