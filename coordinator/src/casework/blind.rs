//! Keeps a blind verifier from other people's work.
//!
//! It covers the whole case, since a note or an identification of another lift would give the answer
//! away as surely as the conclusion itself. A reader asks [`is_blind`] *after* it has read the case:
//! a conclusion and its request are one transaction, so whoever has seen the one then sees the other.

use ridgeline_proto::Result;
use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::{Case, CaseEntry, Lift, LiftHistory, Marking, Markup, Task};

use super::keys::Keys;
use super::records::under;
use crate::access::caller::Caller;
use crate::metastore::store::Records;

pub fn is_blind(records: &Records, keys: &Keys, caller: &Caller, case: &str) -> Result<bool> {
    Ok(under::<Task>(records, &keys.work_in(caller.name(), case))?.iter().any(|task| task.blind))
}

/// The cases in which the caller is blind.
pub fn blind_cases(records: &Records, keys: &Keys, caller: &Caller) -> Result<Vec<String>> {
    let tasks = under::<Task>(records, &keys.work(caller.name()))?;
    Ok(tasks.into_iter().filter(|task| task.blind).map(|task| task.case).collect())
}

pub fn case(case: Case) -> Case {
    Case { note: String::new(), ..case }
}

pub fn entries(mut entries: Vec<CaseEntry>, caller: &Caller) -> Vec<CaseEntry> {
    entries.retain(|entry| {
        matches!(entry.kind(), Kind::Opened | Kind::LiftAdded)
            || [&entry.author, &entry.verifier].iter().any(|name| *name == caller.name())
    });
    for entry in &mut entries {
        entry.marking = entry.marking.take().map(marking);
    }
    entries
}

/// Keeps what is needed to find the mark in its photograph, and to show it at the right scale.
fn marking(marking: Marking) -> Marking {
    let Markup { region, record, mirror, .. } = marking.markup.unwrap_or_default();
    let markup = Some(Markup { region, record, mirror, ..Markup::default() });
    Marking { markup, ppi: marking.ppi, ..Marking::default() }
}

pub fn lift(lift: Lift) -> Lift {
    Lift { marking: lift.marking.map(marking), filing: None, ..lift }
}

/// Without the searches and leads too, since a rank or a score suggests an answer.
pub fn history(history: LiftHistory, caller: &Caller) -> LiftHistory {
    LiftHistory {
        lift: history.lift.map(lift),
        entries: entries(history.entries, caller),
        blind: true,
        ..LiftHistory::default()
    }
}
