//! A replica's Raft log.
//!
//! Every term, and every entry not yet applied, is in memory. The disk is read only to catch up a
//! follower, which can wait, so a failed read never stops Raft itself.

use std::collections::VecDeque;
use std::sync::Arc;

use prost::Message;
use raft::eraftpb::{ConfState, Entry, HardState, Snapshot};
use raft::{GetEntriesContext, RaftState, Storage, StorageError};
use ridgeline_proto::peer::LogEntry;

use crate::disk::{Batch, Disk, Edit};
use crate::stored::{LogState, Record, entry_key, entry_keys};
use crate::{Error, GroupId, Result, wire};

pub struct Log {
    group: GroupId,
    disk: Arc<dyn Disk>,
    state: LogState,
    /// From `state.compacted + 1`.
    held: VecDeque<Cached>,
    bytes: u64,
    members_at_start: ConfState,
}

struct Cached {
    term: u64,
    bytes: u64,
    unapplied: Option<Entry>,
}

impl Log {
    pub fn empty(group: GroupId, disk: Arc<dyn Disk>) -> Self {
        let (state, members_at_start) = Default::default();
        Self { group, disk, state, held: VecDeque::new(), bytes: 0, members_at_start }
    }

    pub fn load(group: GroupId, disk: Arc<dyn Disk>, record: &Record) -> Result<Self> {
        let mut log = Self::empty(group, disk.clone());
        log.state =
            LogState::read(&*disk, group)?.ok_or_else(|| Error::damaged("no Raft state"))?;
        // The commit index is stored lazily, but an entry that was applied was certainly committed.
        log.state.committed = log.state.committed.max(record.applied);
        log.members_at_start = wire::conf_state(&record.members);
        disk.scan(entry_keys(group), &mut |_, value| {
            let entry = wire::to_entry(LogEntry::decode(value)?);
            if entry.index != log.last() + 1 {
                return Err(Error::damaged("the Raft log has a gap"));
            }
            let unapplied = entry.index > record.applied;
            log.push(Cached {
                term: entry.term,
                bytes: value.len() as u64,
                unapplied: unapplied.then_some(entry),
            });
            Ok(true)
        })?;
        if record.applied < log.state.compacted || log.last() < log.state.committed {
            return Err(Error::damaged("the Raft log does not reach the data"));
        }
        Ok(log)
    }

    pub fn state(&self) -> &LogState {
        &self.state
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn set_hard_state(&mut self, hard: &HardState, batch: &mut Batch) {
        (self.state.term, self.state.vote, self.state.committed) =
            (hard.term, hard.vote, hard.commit);
        batch.push(self.state.put(self.group));
    }

    /// Appends, in place of any entries from the first one's index on.
    pub fn append(&mut self, entries: &[Entry], batch: &mut Batch) {
        let Some(first) = entries.first() else { return };
        // A new leader overwrites the entries that an earlier one did not get committed.
        while self.last() >= first.index {
            batch.push(Edit::Delete(entry_key(self.group, self.last())));
            self.bytes -= self.held.pop_back().expect("compacted entries are committed").bytes;
        }
        for entry in entries {
            let value = wire::from_entry(entry).encode_to_vec();
            self.push(Cached {
                term: entry.term,
                bytes: value.len() as u64,
                unapplied: Some(entry.clone()),
            });
            batch.push(Edit::Put(entry_key(self.group, entry.index), value));
        }
    }

    pub fn mark_applied(&mut self, index: u64) {
        self.held[(index - self.state.compacted - 1) as usize].unapplied = None;
    }

    /// Drops the entries up to `index`, which must be applied.
    pub fn compact(&mut self, index: u64, batch: &mut Batch) {
        while self.state.compacted < index {
            let dropped = self.held.pop_front().expect("applied entries are in the log");
            self.bytes -= dropped.bytes;
            self.state.compacted += 1;
            self.state.compacted_term = dropped.term;
            batch.push(Edit::Delete(entry_key(self.group, self.state.compacted)));
        }
        batch.push(self.state.put(self.group));
    }

    /// The index up to which entries must go for at most `bytes` to stay.
    pub fn index_leaving(&self, bytes: u64) -> u64 {
        let mut left = self.bytes;
        let dropped = self.held.iter().take_while(|held| {
            let too_many = left > bytes;
            left -= held.bytes;
            too_many
        });
        self.state.compacted + dropped.count() as u64
    }

    /// Starts again after a snapshot.
    pub fn restart(&mut self, index: u64, term: u64, batch: &mut Batch) {
        self.held.clear();
        self.bytes = 0;
        self.state =
            LogState { committed: index, compacted: index, compacted_term: term, ..self.state };
        batch.extend([Edit::DeleteRange(entry_keys(self.group)), self.state.put(self.group)]);
    }

    fn last(&self) -> u64 {
        self.state.compacted + self.held.len() as u64
    }

    fn push(&mut self, held: Cached) {
        self.bytes += held.bytes;
        self.held.push_back(held);
    }

    fn held(&self, index: u64) -> Result<&Cached, StorageError> {
        let position =
            index.checked_sub(self.state.compacted + 1).ok_or(StorageError::Compacted)?;
        self.held.get(position as usize).ok_or(StorageError::Unavailable)
    }

    fn read(&self, index: u64) -> Option<Entry> {
        let value = self.disk.get(&entry_key(self.group, index)).ok()??;
        LogEntry::decode(value.as_slice()).ok().map(wire::to_entry)
    }
}

impl Storage for Log {
    fn initial_state(&self) -> raft::Result<RaftState> {
        let LogState { term, vote, committed: commit, .. } = self.state;
        let hard = HardState { term, vote, commit, ..HardState::default() };
        Ok(RaftState::new(hard, self.members_at_start.clone()))
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        max_bytes: impl Into<Option<u64>>,
        _: GetEntriesContext,
    ) -> raft::Result<Vec<Entry>> {
        let max_bytes = max_bytes.into().unwrap_or(u64::MAX);
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for index in low..high {
            let held = self.held(index)?;
            bytes += held.bytes;
            // Raft expects at least one entry, however large.
            if bytes > max_bytes && !entries.is_empty() {
                break;
            }
            let entry = held.unapplied.clone().or_else(|| self.read(index));
            entries.push(entry.ok_or(StorageError::LogTemporarilyUnavailable)?);
        }
        Ok(entries)
    }

    fn term(&self, index: u64) -> raft::Result<u64> {
        if index == self.state.compacted {
            return Ok(self.state.compacted_term);
        }
        Ok(self.held(index)?.term)
    }

    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.state.compacted + 1)
    }

    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last())
    }

    /// Only asks for a snapshot. The sender reads the data, and how far it has come, together.
    fn snapshot(&self, _: u64, _: u64) -> raft::Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        snapshot.mut_metadata().index = self.state.compacted;
        snapshot.mut_metadata().term = self.state.compacted_term;
        Ok(snapshot)
    }
}
