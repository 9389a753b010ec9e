//! Shard nodes on real RocksDB folders, linked inside one process.

mod cluster;
mod damage;
mod erasure;
mod journal;
mod memory;
mod prints;
mod replication;
mod searching;
mod writing;
