//! Su's index: for each hash key the minutiae that have it, and for each minutia where it lies.
//!
//! A segment numbers its minutiae so that near numbers have near poses. A list of numbers in
//! rising order is then sorted by pose, and the number alone tells whether a gate could admit it.

mod descriptors;
mod gates;
mod postings;
mod sifting;
mod sites;
mod stored_postings;
mod writer;

pub use descriptors::{Similar, Strips, VOTERS_AT_ONCE, find_similar};
pub use gates::{GateLanes, LANES, PlacedGate};
pub use postings::{BUCKETS, PostingLists, Runs, Term};
pub use sifting::{Kept, Reached, SIFTED_AT_ONCE, sift};
pub use sites::{Pair, Site, Sites};
pub use writer::MinutiaIndexWriter;

use crate::signs::Signs;

/// The minutiae whose numbers differ only in the low 16 bits.
pub const PAGE: usize = 1 << 16;
/// The minutiae whose numbers differ only in the low 8 bits.
pub const STRIP: usize = 1 << 8;

pub struct MinutiaIndex {
    pub sites: Sites,
    /// Of the minutiae's descriptors, by number. Empty when they have none.
    pub signs: Vec<Signs>,
}

impl MinutiaIndex {
    pub fn resident_bytes(&self) -> usize {
        self.sites.resident_bytes() + size_of_val(&*self.signs)
    }
}
