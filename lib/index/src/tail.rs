//! The newest prints, searchable as soon as they are pushed.

use std::sync::{Arc, OnceLock};

use ridgeline_fingerprint::IndexEntry;
use ridgeline_fingerprint::patches::{DIMENSIONS, PATCHES};

use crate::minutiae::MinutiaIndexWriter;
use crate::{Query, Segment};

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
    /// Without postings, which is ten times as quick to build, and with them.
    segments: [OnceLock<Segment>; 2],
}

impl Tail {
    pub fn push(&mut self, entry: IndexEntry) {
        self.entry_bytes +=
            PATCHES * DIMENSIONS + size_of_val(&*entry.cylinders) + size_of_val(&*entry.signs);
        let open = self.batches.pop_if(|batch| batch.entries.len() < BATCH_PRINTS);
        let mut entries = open.map_or_else(Vec::new, |batch| batch.entries.clone());
        entries.push(Arc::new(entry));
        self.batches.push(Arc::new(Batch { entries, ..Batch::default() }));
    }

    pub fn len(&self) -> usize {
        self.batches.iter().map(|batch| batch.entries.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn resident_bytes(&self) -> usize {
        let built = self.batches.iter().flat_map(|batch| &batch.segments).filter_map(OnceLock::get);
        self.entry_bytes + built.map(Segment::resident_bytes).sum::<usize>()
    }

    /// Segments that hold the prints in the order pushed, with all that the query reads.
    pub fn segments(&self, query: &Query) -> impl Iterator<Item = &Segment> {
        let reads_postings = query.reads_postings();
        self.batches.iter().map(move |batch| {
            batch.segments[usize::from(reads_postings)].get_or_init(|| {
                let writer = match reads_postings {
                    true => MinutiaIndexWriter::default(),
                    false => MinutiaIndexWriter::without_postings(),
                };
                Segment::write(batch.entries.iter().map(Arc::as_ref), writer)
            })
        })
    }
}
