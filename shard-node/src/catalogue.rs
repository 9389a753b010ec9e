//! Reads a shard's records and sources. Calls block, and [`read`] runs them.

use prost::Message;
use ridgeline_consensus::{Data, Error, Result};
use ridgeline_fingerprint::Template;
use ridgeline_fingerprint::template::Encoded;
use ridgeline_proto::Code;
use ridgeline_proto::peer::{FindPeopleRequest, ListShardRequest, ListShardResponse, PrintRecord};
use ridgeline_proto::v1::Person;
use sha2::{Digest, Sha256};

use crate::attributes::folded;
use crate::stored::{self, StoredPrint};
use crate::{Generation, PrintId};

const MAX_LISTED: usize = 1000;

/// Reads the disk off the runtime's threads.
pub async fn read<T: Send + 'static>(
    data: Data,
    read: impl FnOnce(&Data) -> Result<T> + Send + 'static,
) -> ridgeline_proto::Result<T> {
    let outcome = tokio::task::spawn_blocking(move || read(&data)).await;
    Ok(outcome.map_err(|error| Code::Internal.because(error))??)
}

pub fn check_subject(subject: &str) -> ridgeline_proto::Result<()> {
    if subject.is_empty() || subject.contains('\0') {
        return Err(Code::Invalid.because("a subject must not be empty or hold a zero byte"));
    }
    Ok(())
}

pub fn print(data: &Data, id: PrintId) -> Result<Option<StoredPrint>> {
    let decode = |bytes: Vec<u8>| StoredPrint::decode(bytes.as_slice());
    data.get(&stored::print_key(id))?
        .map(decode)
        .transpose()
        .map_err(|error| data.mark_damaged(error.into()))
}

pub fn template(data: &Data, generation: Generation, print: PrintId) -> Result<Option<Template>> {
    let template =
        data.get(&stored::template_key(generation, print))?.map(|bytes| Template::decode(&bytes));
    template.transpose().map_err(|error| data.mark_damaged(Error::damaged(error)))
}

/// A print's record and its encoded template, read again if a write comes between the two.
pub fn with_template(
    data: &Data,
    generation: Generation,
    id: PrintId,
) -> Result<Option<(PrintRecord, Vec<u8>)>> {
    while let Some(before) = print(data, id)? {
        let template = data.get(&stored::template_key(generation, id))?;
        if print(data, id)?.as_ref() == Some(&before) {
            let lacking = Error::Unavailable("the print has no template of these models");
            return Ok(Some((before.record, template.ok_or(lacking)?)));
        }
    }
    Ok(None)
}

/// `None` when the print has been deleted or replaced meanwhile.
pub fn chunk(data: &Data, print: PrintId, hash: &[u8]) -> Result<Option<Vec<u8>>> {
    match data.get(&stored::chunk_key(print, hash))? {
        Some(chunk) if Sha256::digest(&chunk)[..] != *hash => {
            Err(data.mark_damaged(Error::damaged("a source does not match its hash")))
        }
        chunk => Ok(chunk),
    }
}

/// Those of the prints that have a template of the generation.
pub fn lookup(data: &Data, generation: Generation, ids: &[PrintId]) -> Result<Vec<PrintRecord>> {
    let mut records = Vec::new();
    for &id in ids {
        let found = print(data, id)?.filter(|print| print.rows.contains_key(&generation));
        records.extend(found.map(|print| print.record));
    }
    Ok(records)
}

pub fn prints_of(data: &Data, subject: &str) -> Result<Vec<PrintId>> {
    let mut prints = Vec::new();
    data.scan(&stored::subject_prefix(subject), b"", |key, _| {
        prints.push(stored::print_of(key)?);
        Ok(true)
    })?;
    Ok(prints)
}

pub fn records_of(data: &Data, subject: &str) -> Result<Vec<PrintRecord>> {
    let prints = prints_of(data, subject)?.into_iter().filter_map(|id| print(data, id).transpose());
    prints.map(|print| Ok(print?.record)).collect()
}

/// It reads one record of each subject, until the page is full.
pub fn find_people(data: &Data, request: &FindPeopleRequest) -> Result<Vec<Person>> {
    let (text, limit) = (folded(&request.text), (request.limit as usize).min(MAX_LISTED + 1));
    let (mut people, mut seen) = (Vec::new(), stored::subject_prefix(&request.after));
    data.scan(stored::SUBJECTS, &seen.clone(), |key, _| {
        if !key.starts_with(&seen)
            && let Some(StoredPrint { record, .. }) = print(data, stored::print_of(key)?)?
        {
            seen = stored::subject_prefix(&record.subject);
            let texts = record.attributes.values().chain([&record.subject]);
            let texts = Vec::from_iter(texts.map(|text| folded(text)));
            if text.split_whitespace().all(|word| texts.iter().any(|text| text.contains(word))) {
                people.extend(Person::of(&records_of(data, &record.subject)?));
            }
        }
        Ok(people.len() < limit)
    })?;
    Ok(people)
}

pub fn list(data: &Data, request: &ListShardRequest) -> Result<ListShardResponse> {
    let limit = match request.limit as usize {
        0 => MAX_LISTED,
        limit => limit.min(MAX_LISTED),
    };
    let prefix =
        request.subject.as_deref().map_or(stored::SUBJECTS.to_vec(), stored::subject_prefix);
    let past = |last: &PrintRecord| [stored::subject_key(&last.subject, last.id), vec![0]].concat();
    let mut page = ListShardResponse::default();
    data.scan(&prefix, &request.after.as_ref().map(past).unwrap_or_default(), |key, _| {
        page.more = page.prints.len() == limit;
        if !page.more {
            page.prints.extend(print(data, stored::print_of(key)?)?.map(|print| print.record));
        }
        Ok(!page.more)
    })?;
    Ok(page)
}
