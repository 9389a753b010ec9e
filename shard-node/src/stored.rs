//! The keys and records of a shard. `docs/internals/storage.md` has the same as a table.
//!
//! A change that an older release cannot read needs a new `ridgeline_consensus::FORMAT_VERSION`.

use std::collections::BTreeMap;

use prost::Message;
use ridgeline_consensus::{Error, Result};
use ridgeline_proto::Bytes;
use ridgeline_proto::peer::PrintRecord;
use sha2::{Digest, Sha256};

use crate::{Generation, PrintId};

pub const TOTALS: &[u8] = b"T";
pub const CHANGES: &[u8] = b"j";
pub const SUBJECTS: &[u8] = b"n";
pub const ROWS: &[u8] = b"r";
pub const SEGMENTS: &[u8] = b"s";
pub const TAGS: &[u8] = b"a";
pub const UPLOADS: &[u8] = b"u";

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Totals {
    #[prost(uint64, tag = "1")]
    pub prints: u64,
    #[prost(uint64, tag = "2")]
    pub subjects: u64,
    /// Rows are numbered as they are added, and a number is never used again.
    #[prost(uint64, tag = "3")]
    pub last_row: u64,
    /// The last log entry that changed a print.
    #[prost(uint64, tag = "4")]
    pub last_change: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct StoredPrint {
    #[prost(message, required, tag = "1")]
    pub record: PrintRecord,
    /// The SHA-256 of each chunk of the source.
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub chunks: Vec<Bytes>,
    /// The print's row in the index of each generation that has its template.
    #[prost(btree_map = "fixed64, uint64", tag = "3")]
    pub rows: BTreeMap<Generation, u64>,
    /// The log entries that added it, and that last set its resolution.
    #[prost(uint64, tag = "4")]
    pub added: u64,
    #[prost(uint64, tag = "5")]
    pub corrected: u64,
}

/// What a scan needs to know of a print.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Row {
    #[prost(uint64, tag = "1")]
    pub number: u64,
    #[prost(fixed64, tag = "2")]
    pub print: PrintId,
    /// See [`subject_hash`].
    #[prost(fixed64, tag = "3")]
    pub subject: u64,
    #[prost(uint32, tag = "4")]
    pub finger: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct StoredSegment {
    /// The row at each position.
    #[prost(uint64, repeated, tag = "1")]
    pub rows: Vec<u64>,
    #[prost(bytes = "vec", tag = "2")]
    pub segment: Vec<u8>,
}

impl StoredSegment {
    /// Reads the rows, and finds the segment after them without copying it.
    pub fn split(value: &[u8]) -> Result<(Vec<u64>, &[u8])> {
        #[derive(Message)]
        struct Rows {
            #[prost(uint64, repeated, tag = "1")]
            rows: Vec<u64>,
        }

        let rows = Rows::decode(value)?;
        // The segment's tag takes one byte, and its length follows.
        let mut rest = value.get(rows.encoded_len() + 1..).unwrap_or_default();
        prost::decode_length_delimiter(&mut rest)?;
        Ok((rows.rows, rest))
    }
}

/// Chunks that have arrived ahead of their print's record.
#[derive(Clone, PartialEq, Message)]
pub struct Upload {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub chunks: Vec<Bytes>,
}

/// Blocks the writes that began before a delete, in every generation.
#[derive(Clone, PartialEq, Message)]
pub struct Tombstone {
    #[prost(uint64, tag = "1")]
    pub deleted: u64,
    /// What the delete removed, for when it is repeated.
    #[prost(fixed64, repeated, tag = "2")]
    pub prints: Vec<PrintId>,
}

/// Stands for a subject wherever its name must not stay behind.
pub fn subject_hash(subject: &str) -> u64 {
    u64::from_be_bytes(Sha256::digest(subject)[..8].try_into().expect("a hash has 32 bytes"))
}

fn key(kind: &[u8], numbers: &[u64]) -> Vec<u8> {
    let mut key = kind.to_vec();
    for number in numbers {
        key.extend_from_slice(&number.to_be_bytes());
    }
    key
}

pub fn print_key(print: PrintId) -> Vec<u8> {
    key(b"p", &[print])
}

/// Begins the keys of a subject's prints. No subject holds a zero byte.
pub fn subject_prefix(subject: &str) -> Vec<u8> {
    [SUBJECTS, subject.as_bytes(), &[0]].concat()
}

pub fn subject_key(subject: &str, print: PrintId) -> Vec<u8> {
    key(&subject_prefix(subject), &[print])
}

pub fn chunk_key(print: PrintId, hash: &[u8]) -> Vec<u8> {
    [&key(b"c", &[print]), hash].concat()
}

pub fn upload_key(print: PrintId) -> Vec<u8> {
    key(UPLOADS, &[print])
}

pub fn template_key(generation: Generation, print: PrintId) -> Vec<u8> {
    key(b"t", &[generation, print])
}

pub fn row_key(generation: Generation, row: u64) -> Vec<u8> {
    key(ROWS, &[generation, row])
}

pub fn segment_key(generation: Generation, first_row: u64) -> Vec<u8> {
    key(SEGMENTS, &[generation, first_row])
}

/// Begins the keys of the changes that one log entry made.
pub fn change_prefix(index: u64) -> Vec<u8> {
    key(CHANGES, &[index])
}

pub fn change_key(index: u64, print: PrintId, subject_hash: u64) -> Vec<u8> {
    key(CHANGES, &[index, print, subject_hash])
}

/// The three numbers that [`change_key`] was given.
pub fn change_of(key: &[u8]) -> Result<[u64; 3]> {
    let at = |start| number(key.get(start..).and_then(<[u8]>::first_chunk));
    Ok([at(1)?, at(9)?, at(17)?])
}

pub fn tags_key(subject_hash: u64) -> Vec<u8> {
    key(TAGS, &[subject_hash])
}

pub fn subject_of_tags(key: &[u8]) -> Result<u64> {
    number(key.last_chunk())
}

pub fn subject_tombstone_key(subject_hash: u64) -> Vec<u8> {
    key(b"x", &[subject_hash])
}

pub fn print_tombstone_key(print: PrintId) -> Vec<u8> {
    key(b"y", &[print])
}

/// The generation in the key of a row or a segment.
pub fn generation_of(key: &[u8]) -> Result<Generation> {
    number(key.get(1..).and_then(<[u8]>::first_chunk))
}

/// The print at the end of the key of a subject's print or of an upload.
pub fn print_of(key: &[u8]) -> Result<PrintId> {
    number(key.last_chunk())
}

pub fn number(bytes: Option<&[u8; 8]>) -> Result<u64> {
    bytes.copied().map(u64::from_be_bytes).ok_or_else(|| Error::damaged("a key is cut short"))
}

pub fn decode<T: Message + Default>(value: Option<Vec<u8>>) -> Result<Option<T>> {
    Ok(value.map(|bytes| T::decode(bytes.as_slice())).transpose()?)
}
