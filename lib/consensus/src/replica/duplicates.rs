//! Lets a leader take each request of its term only once.

use std::collections::{BTreeMap, BTreeSet};

use super::proposals::RequestId;

#[derive(Default)]
pub struct DuplicateFilter {
    term: u64,
    origins: BTreeMap<u64, Admitted>,
}

#[derive(Default)]
struct Admitted {
    oldest: u64,
    sequences: BTreeSet<u64>,
}

impl DuplicateFilter {
    /// Whether the request is for this term and has not been admitted before.
    ///
    /// A repeated command would be applied twice. A repeated read request is as bad: a late answer
    /// to the heartbeat of the first would confirm every read queued before the second.
    pub fn admits(&mut self, request_id: RequestId, term: u64) -> bool {
        if self.term != term {
            *self = Self { term, origins: BTreeMap::new() };
        }
        if request_id.term != term {
            return false;
        }
        let admitted = self.origins.entry(request_id.origin).or_default();
        // Requests that their origin no longer waits for are forgotten, and refused from then on.
        admitted.oldest = admitted.oldest.max(request_id.oldest);
        admitted.sequences = admitted.sequences.split_off(&admitted.oldest);
        request_id.sequence >= admitted.oldest && admitted.sequences.insert(request_id.sequence)
    }
}
