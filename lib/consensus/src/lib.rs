//! Raft groups on RocksDB.
//!
//! A [`Host`] runs a node's replicas of many groups, each in a store of its own.
//! What the entries mean is up to a [`StateMachine`].
//!
//! The `engine` and its `replica`s have no clock, thread or socket, and reach storage through a
//! trait, so the `simulation` runs them from a seed. The `driver` gives them the real ones.

mod data;
mod disk;
mod driver;
mod engine;
mod error;
mod folder;
mod host;
mod log;
mod machine;
mod memory;
mod migration;
mod parallel;
mod quorum_loss;
mod replica;
mod rocks;
mod scrub;
mod service;
mod settings;
#[cfg(test)]
mod simulation;
mod snapshot;
mod stored;
mod volume;
mod wire;

pub use data::{Changes, Data};
pub use error::{Error, Result};
pub use host::Host;
pub use machine::{StateMachine, View};
pub use memory::{Claim, Memory};
pub use quorum_loss::{Recovery, RecoveryOutcome, recover_groups};
pub use replica::Change;
pub use service::RaftService;
pub use settings::Settings;

/// A node's lasting identity. Never 0.
pub type NodeId = u64;
pub type GroupId = u64;
/// What Raft knows a member by. A node that loses a replica's data gets a new one.
type ReplicaId = u64;

/// Covers the keys and values of the stores, those of the state machines included.
pub const FORMAT_VERSION: u32 = 2;

/// The largest command that can be proposed.
pub const MAX_COMMAND_BYTES: usize = 2 << 20;
