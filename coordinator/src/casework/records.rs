//! Reads and changes the records of the casework group, within one transaction.

use prost::Message;
use ridgeline_proto::peer::{StoredLift, UnsolvedCursor};
use ridgeline_proto::v1::{Case, Lift, LiftHistory};
use ridgeline_proto::{Code, Result};

use super::history::lead_score;
use super::keys::{Finding, Keys};
use crate::access::caller::Caller;
use crate::metastore::clock::now;
use crate::metastore::store::{Records, from_protobuf};

/// The records in a folder of keys, in order.
pub fn under<M: Message + Default>(records: &Records, folder: &str) -> Result<Vec<M>> {
    let found = records.page(&format!("{folder}/"), "", usize::MAX)?;
    found.into_iter().map(|(_, value)| from_protobuf(value)).collect()
}

pub fn find_or_open_case(
    records: &mut Records,
    keys: &Keys,
    name: &str,
    by: &Caller,
) -> Result<Case> {
    let opened = || Case {
        name: name.into(),
        opened: now(),
        opened_by: by.name().into(),
        ..Case::default()
    };
    Ok(records.message(&keys.case(name))?.unwrap_or_else(opened))
}

pub fn find_case(records: &mut Records, keys: &Keys, name: &str) -> Result<Case> {
    let case = records.message(&keys.case(name))?;
    case.ok_or_else(|| Code::NotFound.because(format!("there is no case {name:?}")))
}

pub fn stored_lift(records: &mut Records, keys: &Keys, id: &str) -> Result<StoredLift> {
    let lift = records.message(&keys.lift(id))?;
    lift.ok_or_else(|| Code::NotFound.because(format!("there is no lift {id:?}")))
}

/// Without its filing.
pub fn find_lift(records: &mut Records, keys: &Keys, id: &str) -> Result<Lift> {
    Ok(stored_lift(records, keys, id)?.lift.unwrap_or_default())
}

pub fn find_with_filing(records: &mut Records, keys: &Keys, id: &str) -> Result<Lift> {
    let filing =
        records.message::<UnsolvedCursor>(&keys.cursor(id))?.and_then(|cursor| cursor.filing);
    Ok(Lift { filing, ..find_lift(records, keys, id)? })
}

/// All but its place in its case.
pub fn erase_lift(records: &mut Records, keys: &Keys, id: &str) {
    withdraw(records, keys, id);
    records.delete_under(&keys.findings(Finding::Search, id));
    records.delete_under(&keys.findings(Finding::Verdict, id));
    records.delete_under(&keys.chunks(id));
    records.delete(&keys.lift(id));
}

pub fn withdraw(records: &mut Records, keys: &Keys, lift: &str) {
    records.delete_under(&keys.findings(Finding::Lead, lift));
    records.delete(&keys.probe(lift));
    records.delete(&keys.cursor(lift));
}

pub fn paused_until(records: &mut Records, keys: &Keys) -> Result<Option<String>> {
    Ok(records.get::<String>(&keys.pause())?.filter(|until| *until > now()))
}

/// A lift that is deleted meanwhile is `None`.
pub fn filed_lift(
    records: &mut Records,
    keys: &Keys,
    cursor: UnsolvedCursor,
) -> Result<Option<Lift>> {
    match find_lift(records, keys, &cursor.lift) {
        Err(error) if error.code == Code::NotFound => Ok(None),
        lift => Ok(Some(Lift { filing: cursor.filing, ..lift? })),
    }
}

/// As stored, with ids only.
pub fn read_history(records: &mut Records, keys: &Keys, id: &str) -> Result<LiftHistory> {
    let mut history = LiftHistory {
        lift: Some(find_with_filing(records, keys, id)?),
        searches: under(records, &keys.findings(Finding::Search, id))?,
        verdicts: under(records, &keys.findings(Finding::Verdict, id))?,
        leads: under(records, &keys.findings(Finding::Lead, id))?,
    };
    history.searches.reverse();
    history.leads.sort_by(|a, b| lead_score(b).total_cmp(&lead_score(a)));
    Ok(history)
}
