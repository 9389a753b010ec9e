//! One minutia of a probe, ready to vote.

use ridgeline_fingerprint::vectorised::vectorised;

use crate::minutiae::{GateLanes, Sites, Term};

pub struct KeyedVoter {
    pub terms: Vec<Term>,
    pub gates: Vec<GateLanes>,
    pub weight: u8,
}

impl KeyedVoter {
    /// Sets to 1 each strip that one of its gates reaches.
    pub fn mark_strips(&self, sites: &Sites, reached: &mut [u8]) {
        vectorised(
            #[inline(always)]
            || {
                for gate in self.gates.as_flattened().iter().flatten() {
                    gate.mark_strips(sites.boxes(), reached);
                }
            },
        );
    }
}
