//! What gives a group's entries their meaning.

use std::sync::Arc;

use crate::{Changes, Data, GroupId, Memory, Result};

/// A group's state lives in its [`Data`]. The machine holds what is derived from that, if anything.
pub trait StateMachine: Send + Sync + Sized + 'static {
    /// The first bytes of the keys that [`Data::write_derived`] writes, if it is used. Their values
    /// are stored apart from the others, and skip the write-ahead log.
    const DERIVED_KEYS: &'static [u8] = &[];

    /// Called at start and for a received snapshot, and may take long. A new group's data is empty.
    fn load(group: GroupId, data: &Data, memory: &Memory) -> Result<Self>;

    /// Fails while the machine lacks the memory to serve. It still applies commands, but a
    /// snapshot that leaves it so is refused, and the group keeps the replicas that it has.
    fn fits(&self) -> Result<()> {
        Ok(())
    }

    /// Applies a committed command and gives the proposer's reply. It runs on the Raft thread, so
    /// it must be quick, and it must do the same on every replica.
    ///
    /// An error marks this replica as damaged: a refusal belongs in the reply.
    fn apply(&self, index: u64, command: &[u8], changes: &mut Changes) -> Result<Vec<u8>>;

    /// Called once the changes of the last `apply` are in the store.
    fn written(&self) {}
}

/// A replica's state, which holds the log up to `applied` at least and goes on changing.
pub struct View<M> {
    pub machine: Arc<M>,
    pub data: Data,
    pub applied: u64,
}

impl<M> Clone for View<M> {
    fn clone(&self) -> Self {
        Self { machine: self.machine.clone(), data: self.data.clone(), applied: self.applied }
    }
}
