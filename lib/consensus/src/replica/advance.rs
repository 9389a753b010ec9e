//! Stores what Raft has decided, and applies what it has committed.

use prost::Message as _;
use raft::Ready;
use raft::eraftpb::{Entry, EntryType};

use super::proposals::Stamp;
use super::{Outbox, Replica};
use crate::disk::{Batch, Durability, Edit};
use crate::snapshot::Received;
use crate::{Changes, Error, Result, StateMachine, stored};

impl<M: StateMachine> Replica<M> {
    /// Adds to the batch what must be stored before [`Self::advance`].
    pub fn prepare(&mut self, batch: &mut Batch, outbox: Outbox) -> Option<Ready> {
        self.send_requests(outbox);
        if !self.raft.has_ready() {
            return None;
        }
        let mut ready = self.raft.ready();
        // A leader whose term is on the disk can send entries while it syncs them.
        if self.raft.store().state().term == self.raft.raft.term {
            self.send(ready.take_messages(), outbox);
        }
        if let Some(received) = self.incoming.take() {
            self.install(received, batch);
            let hard_state = self.raft.raft.hard_state();
            self.raft.mut_store().set_hard_state(&hard_state, batch);
        }
        if self.view.is_some() {
            let log = self.raft.mut_store();
            log.append(ready.entries(), batch);
            if let Some(hard_state) = ready.hs() {
                log.set_hard_state(hard_state, batch);
            }
        }
        Some(ready)
    }

    fn install(&mut self, received: Received<M>, batch: &mut Batch) {
        let Received { label, view, staging } = received;
        tracing::info!(group = self.group, index = view.applied, "installed a snapshot");
        if let Some(old) = self.view.replace(view) {
            old.data.withdraw();
        }
        staging.keep();
        self.damage = None;
        self.record = label.record;
        self.raft.mut_store().restart(self.record.applied, self.record.applied_term, batch);
        batch.extend(stored::other_slots(self.group, self.record.slot).map(Edit::DeleteRange));
        batch.push(self.record.put(self.group));
        let unknown = Error::Unavailable("the replica fell behind while the write was on its way");
        self.proposals.fail(&unknown, |proposal| proposal.sent_in.is_some());
    }

    /// Goes on once the batch is stored. An error is the disk's.
    pub fn advance(&mut self, mut ready: Ready, outbox: Outbox) -> Result<()> {
        if ready.ss().is_some() && self.leads() {
            tracing::debug!(group = self.group, term = self.raft.raft.term, "became leader");
        }
        for read in ready.take_read_states() {
            if let Ok(stamp) = Stamp::decode(read.request_ctx.as_slice()) {
                self.reads.confirm(stamp, read.index);
            }
        }
        self.send(ready.take_messages(), outbox);
        self.send(ready.take_persisted_messages(), outbox);
        let mut committed = ready.take_committed_entries();
        let mut rest = self.raft.advance_append(ready);
        self.send(rest.take_messages(), outbox);
        committed.extend(rest.take_committed_entries());

        for entry in committed {
            if self.fault().is_some() {
                return Ok(());
            }
            self.apply(&entry)?;
        }
        self.raft.advance_apply_to(self.record.applied);
        if let (Some(view), None) = (&self.view, self.fault()) {
            self.reads.release(view);
        }
        self.compact_if_due()
    }

    fn apply(&mut self, entry: &Entry) -> Result<()> {
        let mut view = self.view()?.clone();
        let mut changes = Changes::new(&view.data);
        let reconfigures = entry.entry_type != EntryType::EntryNormal;
        let outcome = if reconfigures {
            self.apply_members(&entry.context).map(|()| None)
        } else if entry.context.is_empty() {
            Ok(None)
        } else {
            Stamp::decode(entry.context.clone()).map_err(Error::from).and_then(|stamp| {
                Ok(Some((stamp, view.machine.apply(entry.index, &entry.data, &mut changes)?)))
            })
        };
        let Ok(answer) = outcome.map_err(|error| view.data.mark_damaged(error)) else {
            return Ok(());
        };

        if entry.term > self.record.applied_term {
            self.proposals.begin_term(entry.term);
        }
        (self.record.applied, self.record.applied_term) = (entry.index, entry.term);
        let mut batch = changes.into_batch();
        batch.push(self.record.put(self.group));
        // Data can be applied again from the log, but votes are counted by the members on the disk.
        let durability = if reconfigures { Durability::Synced } else { Durability::Buffered };
        self.site.disk.write(batch, durability)?;
        self.raft.mut_store().mark_applied(entry.index);
        if let Some((stamp, reply)) = answer {
            view.machine.written();
            self.proposals.answer(stamp, reply);
        }
        view.applied = entry.index;
        self.view = Some(view);
        Ok(())
    }

    /// Drops the entries that every member holds, and those that one has lacked for too long.
    fn compact_if_due(&mut self) -> Result<()> {
        if self.leads() {
            let matched = self.raft.raft.prs().iter().map(|(_, progress)| progress.matched);
            self.held_by_all = matched.min().unwrap_or(0).min(self.record.applied);
        }
        let (log, settings) = (self.raft.store(), &self.site.settings);
        let mut index = self.held_by_all;
        if log.bytes() > settings.max_log_bytes {
            index = index.max(log.index_leaving(settings.max_log_bytes / 4 * 3));
        } else if index < log.state().compacted + settings.compact_entries {
            return Ok(());
        }
        self.compact(index)
    }

    /// Drops the applied entries up to `index`.
    pub fn compact(&mut self, index: u64) -> Result<()> {
        let index = index.min(self.record.applied);
        if index <= self.raft.store().state().compacted {
            return Ok(());
        }
        let mut batch = Batch::new();
        self.raft.mut_store().compact(index, &mut batch);
        self.site.disk.write(batch, Durability::Buffered)
    }
}
