//! What `enroll` prints: a line for each print as it becomes durable, then the totals.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use ridgeline_formats::stem;
use ridgeline_proto::v1::enrolment::Status;
use ridgeline_proto::v1::{Enrolment, Print};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::inputs::Input;
use crate::output::{Outcome, Output, annotate, complain, printable};
use crate::words;

const STATUSES: [(Status, &str); 6] = [
    (Status::Added, "added"),
    (Status::Updated, "updated"),
    (Status::Unchanged, "unchanged"),
    (Status::Skipped, "skipped"),
    (Status::Held, "held"),
    (Status::Failed, "failed"),
];

pub struct Report {
    output: Output,
    dry_run: bool,
    /// Rows are printed as they come, so the column is sized for the subjects known beforehand.
    subject_width: usize,
    headed: bool,
    totals: HashMap<Status, usize>,
}

#[derive(Serialize)]
struct Line<'a> {
    path: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    record: &'a str,
    #[serde(flatten)]
    fate: Fate<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
}

#[derive(Serialize)]
#[serde(untagged)]
enum Fate<'a> {
    Enrolled {
        subject: &'a str,
        finger: u32,
        print: &'a str,
        status: &'a str,
        ppi: f32,
        ppi_origin: Option<&'a str>,
        impression: Option<u32>,
        minutiae_only: bool,
        subject_from_name: bool,
    },
    Skipped {
        subject: &'a str,
        finger: u32,
        print: (),
        status: &'a str,
        reason: &'a str,
    },
    Held {
        subject: &'a str,
        finger: u32,
        print: (),
        status: &'a str,
        duplicate_of: &'a str,
        score: f32,
    },
    Failed {
        error: &'a str,
    },
}

impl Report {
    pub fn new(output: Output, dry_run: bool, inputs: &[Input]) -> Self {
        let width = |input: &Input| input.subject.as_deref().unwrap_or(stem(&input.name())).width();
        let subject_width = inputs.iter().map(width).max().unwrap_or(0).clamp(10, 40);
        Self { output, dry_run, subject_width, headed: false, totals: HashMap::new() }
    }

    pub fn file(&mut self, input: &Input, enrolments: &[Enrolment]) -> io::Result<()> {
        let name = input.name();
        for enrolment in enrolments {
            *self.totals.entry(enrolment.status()).or_default() += 1;
            let print = enrolment.print.clone().unwrap_or_default();
            if self.output.json {
                let (record, dry_run) = (&enrolment.record, self.dry_run);
                self.output.line(&Line {
                    path: &name,
                    record,
                    fate: fate(enrolment, &print),
                    dry_run,
                    notes: &enrolment.notes,
                })?;
            } else if let Some(failure) = &enrolment.failure {
                complain(&name, &enrolment.record, &failure.message);
            } else {
                self.describe(&name, enrolment, &print)?;
            }
            annotate(&name, &enrolment.record, &enrolment.notes);
        }
        Ok(())
    }

    fn describe(&mut self, name: &str, enrolment: &Enrolment, print: &Print) -> io::Result<()> {
        if !std::mem::replace(&mut self.headed, true) {
            self.row(["Status", "Subject", "Finger", "Print", "File"])?;
        }
        let (status, place) = (word(enrolment.status()), words::place(name, &enrolment.record));
        let Enrolment { reason, duplicate_of, duplicate_score, .. } = enrolment;
        let objection = match enrolment.status() {
            Status::Skipped => Some(reason.clone()),
            Status::Held => {
                Some(format!("a duplicate of {duplicate_of}, with {duplicate_score:.0} bits"))
            }
            _ => None,
        };
        if let Some(objection) = objection {
            return self.row([status, &print.subject, "", "", &format!("{place}: {objection}")]);
        }
        let resolution = words::resolution(print.ppi, enrolment.ppi_origin());
        let details = format!(
            "{place}, {resolution}{}",
            if print.minutiae_only { ", minutiae only" } else { "" }
        );
        self.row([status, &print.subject, words::finger(print.finger), &print.id, &details])
    }

    fn row(&self, cells: [&str; 5]) -> io::Result<()> {
        let [status, subject, finger, print, file] = cells.map(printable);
        let padding = " ".repeat(self.subject_width.saturating_sub(subject.width()));
        self.output.text(format_args!(
            "{status:<9}  {subject}{padding}  {finger:<12}  {print:<16}  {file}"
        ))
    }

    pub fn finish(self, rejects: Option<&Path>) -> io::Result<Outcome> {
        let failures = self.totals.get(&Status::Failed).copied().unwrap_or(0);
        if !self.output.json {
            let total = |(status, word)| Some(format!("{} {word}", self.totals.get(&status)?));
            let totals = STATUSES.into_iter().filter_map(total).collect::<Vec<_>>().join(", ");
            let gap = if self.headed { "\n" } else { "" };
            let stored = if self.dry_run { " This was a dry run: nothing was stored." } else { "" };
            let listed = rejects
                .filter(|_| failures > 0)
                .map(|path| format!(" The failures are in {}.", path.display()));
            self.output.text(format_args!(
                "{gap}{totals}.{stored}{}",
                printable(&listed.unwrap_or_default())
            ))?;
        }
        Ok(Outcome::of_failures(failures))
    }
}

fn word(status: Status) -> &'static str {
    STATUSES.iter().find(|(known, _)| *known == status).map_or("unknown", |(_, word)| word)
}

fn fate<'a>(enrolment: &'a Enrolment, print: &'a Print) -> Fate<'a> {
    let (subject, finger, status) = (&print.subject, print.finger, word(enrolment.status()));
    match &enrolment.failure {
        Some(failure) => Fate::Failed { error: &failure.message },
        None if enrolment.status() == Status::Skipped => {
            Fate::Skipped { subject, finger, print: (), status, reason: &enrolment.reason }
        }
        None if enrolment.status() == Status::Held => {
            let (duplicate_of, score) = (&enrolment.duplicate_of, enrolment.duplicate_score);
            Fate::Held { subject, finger, print: (), status, duplicate_of, score }
        }
        None => Fate::Enrolled {
            subject,
            finger,
            print: &print.id,
            status,
            ppi: print.ppi,
            ppi_origin: words::origin(enrolment.ppi_origin()),
            impression: print.impression,
            minutiae_only: print.minutiae_only,
            subject_from_name: enrolment.subject_from_name,
        },
    }
}
