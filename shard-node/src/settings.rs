//! What can be tuned on a shard node.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Settings {
    /// With less free disk than this, enrolments are refused.
    pub reserve_bytes: u64,
    /// What the indexes of all its shards may take.
    pub memory_bytes: u64,
    /// What the searches in progress may take, for their scores and their shortlists.
    pub search_bytes: u64,
    /// 0 gives one for each core.
    pub scan_threads: usize,
    /// How many searches may run or wait. One more is refused as overload.
    pub most_searches: usize,
    /// The time from one purge to the next.
    pub purge_interval: Duration,
    /// Its `reserve_bytes` and `memory` give way to the above.
    pub consensus: ridgeline_consensus::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        let consensus = ridgeline_consensus::Settings::default();
        Self {
            reserve_bytes: consensus.reserve_bytes,
            memory_bytes: u64::MAX,
            search_bytes: u64::MAX,
            scan_threads: 0,
            most_searches: 64,
            purge_interval: Duration::from_secs(7 * 24 * 3600),
            consensus,
        }
    }
}
