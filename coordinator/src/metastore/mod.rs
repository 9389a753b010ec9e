//! The replicated records of the coordinators: the store itself, and its tables of nodes and galleries.

pub mod blobs;
pub mod catalog;
pub mod clock;
pub mod gallery;
pub mod generation;
pub mod names;
pub mod nodes;
pub mod store;

/// The Raft group of nodes, galleries, models and tokens.
pub const METADATA_GROUP: u64 = 1;
pub const AUDIT_GROUP: u64 = 2;
/// The Raft group of cases and unsolved latents.
pub const CASEWORK_GROUP: u64 = 3;
pub const GROUPS: [u64; 3] = [METADATA_GROUP, AUDIT_GROUP, CASEWORK_GROUP];
