//! The keys and records that the groups keep. `docs/internals/storage.md` has the same as a table.

use prost::Message;
use ridgeline_proto::peer::Member;

use crate::disk::{Edit, Keys, Reader, with_prefix};
use crate::{GroupId, ReplicaId, Result};

const RECORD: u8 = b'g';
const LOG_STATE: u8 = b'h';
pub const LOG_ENTRY: u8 = b'l';
const DATA: u8 = b'd';
pub const DERIVED: u8 = b's';
pub const KINDS: [u8; 5] = [RECORD, LOG_STATE, LOG_ENTRY, DATA, DERIVED];

/// Tells one copy of a group's data from another, so that a snapshot arrives beside the copy in use.
pub type Slot = u64;

/// How far a replica's data has come. Written in the same batch as the data.
#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(fixed64, tag = "1")]
    pub replica: ReplicaId,
    #[prost(fixed64, tag = "2")]
    pub slot: Slot,
    #[prost(uint64, tag = "3")]
    pub applied: u64,
    #[prost(uint64, tag = "4")]
    pub applied_term: u64,
    #[prost(message, repeated, tag = "5")]
    pub members: Vec<Member>,
}

/// Raft's hard state, and the last entry that was dropped from the log.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct LogState {
    #[prost(uint64, tag = "1")]
    pub term: u64,
    #[prost(fixed64, tag = "2")]
    pub vote: ReplicaId,
    #[prost(uint64, tag = "3")]
    pub committed: u64,
    #[prost(uint64, tag = "4")]
    pub compacted: u64,
    #[prost(uint64, tag = "5")]
    pub compacted_term: u64,
}

impl Record {
    pub fn read(disk: &dyn Reader, group: GroupId) -> Result<Option<Self>> {
        read(disk, &key(RECORD, &[group]))
    }

    pub fn put(&self, group: GroupId) -> Edit {
        Edit::Put(key(RECORD, &[group]), self.encode_to_vec())
    }
}

impl LogState {
    pub fn read(disk: &dyn Reader, group: GroupId) -> Result<Option<Self>> {
        read(disk, &key(LOG_STATE, &[group]))
    }

    pub fn put(&self, group: GroupId) -> Edit {
        Edit::Put(key(LOG_STATE, &[group]), self.encode_to_vec())
    }
}

fn read<T: Message + Default>(disk: &dyn Reader, key: &[u8]) -> Result<Option<T>> {
    Ok(disk.get(key)?.map(|bytes| T::decode(bytes.as_slice())).transpose()?)
}

fn key(kind: u8, numbers: &[u64]) -> Vec<u8> {
    let mut key = vec![kind];
    for number in numbers {
        key.extend_from_slice(&number.to_be_bytes());
    }
    key
}

pub fn entry_key(group: GroupId, index: u64) -> Vec<u8> {
    key(LOG_ENTRY, &[group, index])
}

pub fn entry_keys(group: GroupId) -> Keys {
    with_prefix(key(LOG_ENTRY, &[group]))
}

/// What begins the keys of the replicated data, and those of what is derived from it.
pub fn data_prefixes(group: GroupId, slot: Slot) -> [Vec<u8>; 2] {
    [DATA, DERIVED].map(|kind| key(kind, &[group, slot]))
}

/// The group's data before and after the slot.
pub fn other_slots(group: GroupId, slot: Slot) -> impl Iterator<Item = Keys> {
    [DATA, DERIVED].into_iter().flat_map(move |kind| {
        let (all, own) = (with_prefix(key(kind, &[group])), with_prefix(key(kind, &[group, slot])));
        [all.start..own.start, own.end..all.end]
    })
}

/// The groups that have a record.
pub fn records(disk: &dyn Reader) -> Result<Vec<(GroupId, Record)>> {
    let mut records = Vec::new();
    disk.scan(with_prefix(vec![RECORD]), &mut |key, value| {
        let group = key.last_chunk().ok_or_else(|| crate::Error::damaged("a key is cut short"))?;
        records.push((u64::from_be_bytes(*group), Record::decode(value)?));
        Ok(true)
    })?;
    Ok(records)
}
