//! The newest prints, searchable as soon as they are pushed.

use std::sync::{Arc, OnceLock};

use ridgeline_fingerprint::IndexEntry;
use ridgeline_fingerprint::patches::{DIMENSIONS, PATCHES};

use crate::Segment;

/// A search that follows a push indexes at most this many prints again.
const BATCH_PRINTS: usize = 64;

/// Entries that are indexed when a search first needs them, so that a push costs nothing and there
/// is no second way to score a print. A clone shares them, and does not see later pushes.
#[derive(Clone, Default)]
pub struct Tail {
    batches: Vec<Arc<Batch>>,
    entry_bytes: usize,
}

#[derive(Default)]
struct Batch {
    entries: Vec<Arc<IndexEntry>>,
    segment: OnceLock<Segment>,
}

impl Tail {
    pub fn push(&mut self, entry: IndexEntry) {
        self.entry_bytes +=
            PATCHES * DIMENSIONS + size_of_val(&*entry.cylinders) + size_of_val(&*entry.signs);
        let open = self.batches.pop_if(|batch| batch.entries.len() < BATCH_PRINTS);
        let mut entries = open.map_or_else(Vec::new, |batch| batch.entries.clone());
        entries.push(Arc::new(entry));
        self.batches.push(Arc::new(Batch { entries, segment: OnceLock::new() }));
    }

    pub fn len(&self) -> usize {
        self.batches.iter().map(|batch| batch.entries.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn resident_bytes(&self) -> usize {
        let built = self.batches.iter().filter_map(|batch| batch.segment.get());
        self.entry_bytes + built.map(Segment::resident_bytes).sum::<usize>()
    }

    /// Segments that hold the prints in the order pushed.
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.batches.iter().map(|batch| {
            batch.segment.get_or_init(|| Segment::build(batch.entries.iter().map(Arc::as_ref)))
        })
    }

    /// One segment with the same prints at the same positions.
    pub fn seal(&self) -> Segment {
        Segment::build(self.batches.iter().flat_map(|batch| &batch.entries).map(Arc::as_ref))
    }
}
