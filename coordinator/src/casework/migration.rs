//! Gives the cases of release 0.3.0 their entries. Each step is one transaction, and safe to repeat.

use std::collections::BTreeMap;

use ridgeline_proto::Result;
use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::{CaseEntry, Print, Verdict};

use super::keys::{Finding, Keys};
use super::log::{CaseLog, LiftLog};
use super::records::under;
use crate::gallery::deleted::Deletion;
use crate::metastore::store::Records;

fn past(kind: Kind, time: &str, author: &str) -> CaseEntry {
    CaseEntry {
        kind: kind.into(),
        time: time.into(),
        author: author.into(),
        ..CaseEntry::default()
    }
}

pub fn migrate_case(records: &mut Records, keys: &Keys, name: &str) -> Result<()> {
    let mut log = CaseLog::read(records, keys, name)?;
    if log.head == 0 {
        log.append(past(Kind::Opened, &log.case.opened, &log.case.opened_by));
        if !log.case.note.is_empty() {
            log.append(CaseEntry { note: log.case.note.clone(), ..past(Kind::Note, "", "") });
        }
    }
    Ok(())
}

/// Oldest first. They name their prints by id alone.
pub fn old_verdicts(records: &Records, keys: &Keys, lift: &str) -> Result<Vec<Verdict>> {
    let mut verdicts: Vec<Verdict> = under(records, &keys.findings(Finding::Verdict, lift))?;
    verdicts.sort_by(|a, b| a.recorded.cmp(&b.recorded));
    Ok(verdicts)
}

/// Migrates the lift itself and its oldest verdict, and says whether there was one. A print that is
/// not among `enrolled` keeps its id, unless it was deleted.
pub fn migrate_lift(
    records: &mut Records,
    keys: &Keys,
    id: &str,
    enrolled: &BTreeMap<String, Print>,
) -> Result<bool> {
    let mut log = LiftLog::read(records, keys, id)?;
    if log.entries.is_empty() {
        let lift = log.lift().clone();
        log.append(past(Kind::LiftAdded, &lift.added, &lift.added_by))?;
        log.append(CaseEntry { marking: lift.marking, ..past(Kind::Marked, "", "") })?;
    }
    let Some(verdict) = old_verdicts(log.case.records, keys, id)?.into_iter().next() else {
        return Ok(false);
    };
    let Verdict { print, conclusion, note, recorded, recorded_by, .. } = verdict;
    let bare = print.unwrap_or_default();
    let entry = CaseEntry { conclusion, note, ..past(Kind::Conclusion, &recorded, &recorded_by) };
    let entry = log.append(log.on_print(enrolled.get(&bare.id).unwrap_or(&bare), entry))?;
    if let Some(Deletion { time, by }) = Deletion::find(log.case.records, keys.gallery(), &bare.id)?
    {
        log.erase(entry.exemplar, past(Kind::Erased, &time, &by))?;
    }
    log.case.records.delete(&keys.finding(Finding::Verdict, id, &bare.id));
    Ok(true)
}
