//! The commands in a shard's log, and what they do.

mod delete;
mod describe;
mod put;

use prost::{Message, Oneof};
use ridgeline_consensus::{Changes, Error, Result};
use ridgeline_fingerprint::IndexEntry;
use ridgeline_proto::Bytes;
use ridgeline_proto::peer::{DescribeRequest, PrintRecord, PutKind, PutOutcome};

use crate::attributes::Tags;
use crate::stored::{self, Row, Tombstone, Totals};
use crate::{Generation, PrintId, journal};

#[derive(Clone, PartialEq, Message)]
pub struct Command {
    /// The last entry that the writer had seen when it began.
    #[prost(uint64, tag = "1")]
    pub as_of: u64,
    #[prost(oneof = "Action", tags = "2, 3, 4, 5, 6, 7")]
    pub action: Option<Action>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Action {
    #[prost(message, tag = "2")]
    Chunk(Chunk),
    #[prost(message, tag = "3")]
    Put(Box<Put>),
    #[prost(string, tag = "4")]
    DeleteSubject(String),
    #[prost(fixed64, tag = "5")]
    DeletePrint(PrintId),
    /// Drops the chunks that have no record. An upload that is still going must start again.
    #[prost(message, tag = "6")]
    SweepUploads(()),
    #[prost(message, tag = "7")]
    Describe(DescribeRequest),
}

/// A piece of a source, sent ahead of its print.
#[derive(Clone, PartialEq, Message)]
pub struct Chunk {
    #[prost(fixed64, tag = "1")]
    pub print: PrintId,
    #[prost(fixed64, tag = "2")]
    pub subject_hash: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub hash: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub data: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Put {
    #[prost(message, required, tag = "1")]
    pub record: PrintRecord,
    #[prost(fixed64, tag = "2")]
    pub generation: Generation,
    #[prost(bytes = "bytes", tag = "3")]
    pub template: Bytes,
    /// The hashes of the chunks that were sent ahead.
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub earlier_chunks: Vec<Bytes>,
    /// For most prints the only one, so that they take a single entry.
    #[prost(message, required, tag = "5")]
    pub last_chunk: Chunk,
    /// As in `PutPrintRequest`.
    #[prost(fixed64, repeated, tag = "10")]
    pub only_with: Vec<PrintId>,
    #[prost(enumeration = "PutKind", tag = "11")]
    pub kind: i32,
}

/// The reply to a command. It is never stored.
#[derive(Clone, PartialEq, Message)]
pub struct Outcome {
    /// Unspecified when a chunk of the source is missing.
    #[prost(enumeration = "PutOutcome", tag = "1")]
    pub put: i32,
    #[prost(fixed64, repeated, tag = "2")]
    pub deleted: Vec<PrintId>,
    #[prost(string, optional, tag = "3")]
    pub refusal: Option<String>,
}

impl Outcome {
    fn of_put(put: PutOutcome) -> Self {
        Self { put: put.into(), ..Self::default() }
    }

    fn refused(cause: &str) -> Self {
        Self { refusal: Some(cause.to_owned()), ..Self::default() }
    }
}

/// What a command does to the shard in memory.
pub struct Effects {
    pub totals: Totals,
    pub added: Vec<(Generation, Row, IndexEntry)>,
    pub removed: Vec<(Generation, u64)>,
    /// By the hash of the subject.
    pub tags: Vec<(u64, Tags)>,
}

/// One command being applied.
pub struct Transaction<'a> {
    pub index: u64,
    pub changes: &'a mut Changes,
    pub effects: Effects,
}

impl Transaction<'_> {
    pub fn apply(&mut self, Command { as_of, action }: Command) -> Result<Outcome> {
        if as_of == 0 || as_of >= self.index {
            return Ok(Outcome::refused("the write's as_of did not come from this shard"));
        }
        match action.ok_or_else(|| Error::damaged("a command is of an unknown kind"))? {
            Action::Chunk(chunk) if self.deleted_since(as_of, &chunk)? => {
                Ok(Outcome::of_put(PutOutcome::Deleted))
            }
            Action::Put(put) if self.deleted_since(as_of, &put.last_chunk)? => {
                Ok(Outcome::of_put(PutOutcome::Deleted))
            }
            Action::Chunk(chunk) => self.add_chunk(chunk).map(|()| Outcome::default()),
            Action::Put(put) => self.put(as_of, *put),
            Action::DeleteSubject(subject) => self.delete_subject(as_of, &subject),
            Action::DeletePrint(print) => self.delete_print(as_of, print),
            Action::Describe(request) => describe::describe(self, request),
            Action::SweepUploads(()) => self.sweep_uploads().map(|()| Outcome::default()),
        }
    }

    fn deleted_since(&self, as_of: u64, chunk: &Chunk) -> Result<bool> {
        let is_later = |key: Vec<u8>| -> Result<bool> {
            Ok(self.get::<Tombstone>(&key)?.is_some_and(|tombstone| tombstone.deleted > as_of))
        };
        Ok(is_later(stored::subject_tombstone_key(chunk.subject_hash))?
            || is_later(stored::print_tombstone_key(chunk.print))?)
    }

    /// To be called for every record that is written or removed.
    fn note_change(&mut self, record: &PrintRecord) {
        let (key, digest) = journal::entry(self.index, record);
        self.changes.put(key, digest);
        self.effects.totals.last_change = self.index;
    }

    fn get<T: Message + Default>(&self, key: &[u8]) -> Result<Option<T>> {
        stored::decode(self.changes.get(key)?)
    }
}
