//! Notes which prints each log entry changed, so that a backup or a re-enrolment can ask for the
//! changes since a mark instead of reading the shard.
//!
//! A mark is a log index and a digest of what happened there. The digest tells when a history has
//! forked, as after the recovery of a lost majority, or in a copy of a folder.

use prost::Message;
use ridgeline_consensus::{Data, Result};
use ridgeline_proto::peer::PrintRecord;
use ridgeline_proto::v1::{ChangeMark, ChangedPrint, ShardChanges};
use sha2::{Digest, Sha256};

use crate::catalogue;
use crate::stored::{self, Totals};

/// A page ends with the log entry that takes it past this.
const PAGE: usize = 1000;

/// The key and the value that note a change to `record`, or its removal, by the log entry `index`.
pub fn entry(index: u64, record: &PrintRecord) -> (Vec<u8>, [u8; 8]) {
    let key = stored::change_key(index, record.id, stored::subject_hash(&record.subject));
    (key, *Sha256::digest(record.encode_to_vec()).first_chunk().expect("a hash has 32 bytes"))
}

/// It blocks.
pub fn changes_since(data: &Data, since: Option<ChangeMark>) -> Result<ShardChanges> {
    let totals: Totals = stored::decode(data.get(stored::TOTALS)?)?.unwrap_or_default();
    let (mut last, mut page) = (totals.last_change, ShardChanges::default());
    match since {
        Some(since) if mark_at(data, since.number)? == since => {
            last = since.number;
            data.scan(stored::CHANGES, &stored::change_prefix(last + 1), |key, _| {
                let [index, id, subject_hash] = stored::change_of(key)?;
                page.more = index != last && page.changed.len() >= PAGE;
                if !page.more {
                    last = index;
                    let now = catalogue::print(data, id)?.map(|print| print.record.into());
                    page.changed.push(ChangedPrint { id, subject_hash, now });
                }
                Ok(!page.more)
            })?;
        }
        _ => page.unknown = true,
    }
    Ok(ShardChanges { mark: Some(mark_at(data, last)?), ..page })
}

/// The mark before all changes, if that log entry changed no print.
fn mark_at(data: &Data, number: u64) -> Result<ChangeMark> {
    let mut mark = ChangeMark::default();
    data.scan(&stored::change_prefix(number), b"", |_, value| {
        mark = ChangeMark { number, digest: stored::number(value.first_chunk())? };
        Ok(false)
    })?;
    Ok(mark)
}
