//! Replicated shards, and scoring and re-ranking them.
//!
//! A [`Shard`] is the state machine of one Raft group. Commands (`write`) change its records
//! (`stored`) and its indexes in memory (`index`), which `search` scans. A [`ShardNode`] hosts many
//! shards and serves them to the coordinators.

mod attributes;
mod backup;
mod capacity;
mod catalogue;
mod index;
mod journal;
mod node;
mod propose;
mod purge;
mod search;
mod service;
mod settings;
mod shard;
mod stored;
mod upkeep;
mod write;

pub use node::ShardNode;
pub use settings::Settings;
pub use shard::Shard;

/// Stands for the models that made a template.
type Generation = u64;
type PrintId = u64;
