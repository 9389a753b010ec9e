//! Keeps a subject's attributes the same on all of its prints, and in the tags that a scan reads.
//!
//! They are part of each print's record, so that whatever copies, moves or erases a print does the
//! same to them.

use std::collections::BTreeMap;

use prost::Message;
use ridgeline_consensus::Result;
use ridgeline_proto::peer::{DescribeRequest, PrintRecord, PutKind};

use super::{Outcome, Transaction};
use crate::attributes::Tags;
use crate::{catalogue, stored};

const MAX_ATTRIBUTES: usize = 64;

type Attributes = BTreeMap<String, String>;

pub fn describe(transaction: &mut Transaction, request: DescribeRequest) -> Result<Outcome> {
    let Some(mut attributes) = held(transaction, &request.subject)? else {
        return Ok(Outcome::default());
    };
    attributes.extend(request.attributes);
    attributes.retain(|_, value| !value.is_empty());
    if attributes.len() > MAX_ATTRIBUTES {
        return Ok(Outcome::refused(&format!("a subject has up to {MAX_ATTRIBUTES} attributes")));
    }
    write_to_prints(transaction, &request.subject, &attributes)?;
    write_tags(transaction, &request.subject, &attributes).map(|()| Outcome::default())
}

/// Settles the attributes of a print that is about to be stored.
pub fn join(transaction: &mut Transaction, print: &mut PrintRecord, kind: PutKind) -> Result<()> {
    if kind != PutKind::Copy
        && let Some(held) = held(transaction, &print.subject)?
    {
        print.attributes.extend(held.clone());
        if print.attributes != held {
            write_to_prints(transaction, &print.subject, &print.attributes)?;
        }
    }
    write_tags(transaction, &print.subject, &print.attributes)
}

/// For a subject that has lost its last print.
pub fn forget_subject(transaction: &mut Transaction, subject: &str) -> Result<()> {
    transaction.effects.totals.subjects -= 1;
    write_tags(transaction, subject, &Attributes::new())
}

/// `None` if the subject has no print.
fn held(transaction: &Transaction, subject: &str) -> Result<Option<Attributes>> {
    let data = transaction.changes.data();
    let Some(&first) = catalogue::prints_of(data, subject)?.first() else { return Ok(None) };
    Ok(catalogue::print(data, first)?.map(|print| print.record.attributes))
}

fn write_to_prints(
    transaction: &mut Transaction,
    subject: &str,
    attributes: &Attributes,
) -> Result<()> {
    for id in catalogue::prints_of(transaction.changes.data(), subject)? {
        if let Some(mut print) = catalogue::print(transaction.changes.data(), id)? {
            print.record.attributes.clone_from(attributes);
            transaction.note_change(&print.record);
            transaction.changes.put(stored::print_key(id), print.encode_to_vec());
        }
    }
    Ok(())
}

fn write_tags(transaction: &mut Transaction, subject: &str, attributes: &Attributes) -> Result<()> {
    let (subject, tags) = (stored::subject_hash(subject), Tags::of(attributes));
    let key = stored::tags_key(subject);
    if transaction.get::<Tags>(&key)?.unwrap_or_default() == tags {
        return Ok(());
    }
    match tags.is_empty() {
        true => transaction.changes.delete(key),
        false => transaction.changes.put(key, tags.encode_to_vec()),
    }
    transaction.effects.tags.push((subject, tags));
    Ok(())
}
