//! What can be tuned.

use std::time::Duration;

use crate::Memory;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Disk space kept free for deletes, elections and compaction. See [`crate::Host::check_disk_space`].
    pub reserve_bytes: u64,
    /// What the machines may hold between them.
    pub memory: Memory,
    /// The heartbeat. A silent leader is replaced after 10 to 15 of these.
    pub tick: Duration,
    /// How much of a group's log is kept for a member that is down. Past it, the member gets a snapshot.
    pub max_log_bytes: u64,
    /// How many entries that every member holds may gather before they are dropped.
    pub compact_entries: u64,
    /// The pause before each pass that reads the whole store to check its checksums.
    pub scrub_interval: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            reserve_bytes: 1 << 30,
            memory: Memory::default(),
            tick: Duration::from_millis(100),
            max_log_bytes: 256 << 20,
            compact_entries: 32,
            scrub_interval: Duration::from_secs(6 * 3600),
        }
    }
}
