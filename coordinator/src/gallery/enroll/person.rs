//! What an enrolment does for the person as a whole: the check for duplicates, and the attributes.

use std::collections::BTreeMap;

use ridgeline_formats::{Document, SubjectField};
use ridgeline_proto::v1::enrolment::Status;
use ridgeline_proto::v1::{Enrolment, Print};
use ridgeline_proto::{Result, invalid};
use serde_json::json;

use super::{Destination, Enroller, Submission, with_status};
use crate::access::audit::{Action, AuditEntry};
use crate::gallery::people::card::Card;
use crate::metastore::names;

/// Those that are given, and those that the file's Type-2 fields hold.
pub fn attributes(
    document: &Document,
    given: BTreeMap<String, String>,
    fields: BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>> {
    let mut all = Vec::from_iter(given);
    for (name, field) in fields {
        let field: SubjectField = field.parse().map_err(invalid)?;
        all.extend(document.subject(&field).map(|value| (name, value)));
    }
    names::attributes(all.into_iter().filter(|(_, value)| !value.trim().is_empty()))
}

/// An answer for each of the file's prints if it is held back, and otherwise none.
pub async fn held(
    enroller: &Enroller,
    to: &Destination<'_>,
    file: &Submission,
) -> Result<Vec<Enrolment>> {
    let Some(gallery) = &to.gallery else { return Ok(Vec::new()) };
    let mut card = Card::default();
    card.add(&file.name, file.entries.clone(), None);
    let hashes = [file.hash.clone()];
    let found =
        enroller.people.duplicate_of(to.caller, gallery, &file.subject, &card, &hashes).await?;
    let records = card
        .fingers
        .into_iter()
        .map(|finger| finger.record)
        .filter(|_| !found.duplicate_of.is_empty());
    let held = records.map(|record| {
        let (subject, name) = (file.subject.clone(), file.name.clone());
        Enrolment {
            print: Some(Print { subject, name, finger: record.finger.into(), ..Print::default() }),
            record: record.label,
            duplicate_of: found.duplicate_of.clone(),
            duplicate_score: found.score,
            subject_from_name: file.subject_from_name,
            ..with_status(Status::Held)
        }
    });
    Ok(held.collect())
}

/// A new subject got its attributes with its first print. This changes those of one that had others.
/// The audit trail gets their names only, since it outlasts an erasure.
pub async fn describe(
    enroller: &Enroller,
    to: &Destination<'_>,
    file: &Submission,
    enrolments: &[Enrolment],
) -> Result<()> {
    let is_enrolled =
        |it: &Enrolment| matches!(it.status(), Status::Added | Status::Updated | Status::Unchanged);
    let is_due = !to.dry_run && !file.attributes.is_empty() && enrolments.iter().any(is_enrolled);
    let Some(gallery) = to.gallery.as_ref().filter(|_| is_due) else { return Ok(()) };
    let Enroller { shards, catalog, audit, .. } = enroller;
    let stored = shards.prints_of(gallery, &file.subject).await?;
    let is_held =
        |(name, value)| stored.iter().all(|print| print.attributes.get(name) == Some(value));
    if file.attributes.iter().all(is_held) {
        return Ok(());
    }
    let settings =
        json!({ "subject": file.subject, "names": Vec::from_iter(file.attributes.keys()) });
    let entry = AuditEntry::new(to.caller, Action::SetAttributes, settings)
        .of(gallery)
        .with_file(&file.hash);
    let set = catalog.fenced(gallery, |layout| async move {
        shards.describe(&layout, &file.subject, file.attributes.clone()).await
    });
    audit.record_change(entry, set, |_| json!("set")).await.map(drop)
}
