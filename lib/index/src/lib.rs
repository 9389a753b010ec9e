//! Patch vectors, posting segments and their SIMD kernels.
//!
//! A [`Segment`] holds every index for a fixed list of prints, and a [`Tail`] holds the prints
//! that have arrived since. A scan gives every print exactly the scores of the references,
//! `PatchWeights::score` and `MinutiaQuery`'s votes, however the prints are divided among segments. The
//! quick estimate of the patch score does not depend on that either.
//!
//! A print is known here by its position alone. Ids, deletion and storage are the shard's.

mod encoding;
mod kernels;
mod minutiae;
mod pages;
mod patches;
mod prefetch;
mod query;
mod scans;
mod segment;
mod signs;
mod tail;

pub use encoding::SegmentError;
pub use kernels::Kernel;
pub use minutiae::PostingLists;
pub use query::Query;
pub use segment::Segment;
pub use tail::Tail;

/// The length at which a tail is worth sealing.
pub const SEAL_PRINTS: usize = 512;
/// The size to merge segments up to. Smaller ones spend more on keys and are gated more coarsely, and
/// larger ones outgrow the cache during a scan.
pub const FULL_PRINTS: usize = 8192;
/// The most prints that a segment can hold.
pub const MAX_PRINTS: usize = 1 << 16;
