//! Every index for a fixed list of prints.

use ridgeline_fingerprint::matcher::Screen;
use ridgeline_fingerprint::{IndexEntry, IndexScores, Votes};

use crate::minutiae::{MinutiaIndex, MinutiaIndexWriter, PostingLists};
use crate::patches::PatchVectors;
use crate::scans::supports;
use crate::{MAX_PRINTS, Query};

pub struct Segment {
    pub(crate) patches: PatchVectors,
    pub(crate) minutiae: MinutiaIndex,
    /// The MCC index, which is most of the bytes. Whoever takes it out passes it back to what needs it.
    pub postings: Option<PostingLists>,
}

impl Segment {
    /// Indexes the entries, at positions in the order given.
    ///
    /// # Panics
    /// With more than [`MAX_PRINTS`] entries.
    pub fn build<'a>(entries: impl IntoIterator<Item = &'a IndexEntry>) -> Self {
        Self::write(entries, MinutiaIndexWriter::default())
    }

    pub(crate) fn write<'a>(
        entries: impl IntoIterator<Item = &'a IndexEntry>,
        mut minutiae: MinutiaIndexWriter,
    ) -> Self {
        let entries = entries.into_iter();
        let mut patches = PatchVectors::with_capacity(entries.size_hint().0);
        for entry in entries {
            assert!(patches.len() < MAX_PRINTS, "a segment holds at most {MAX_PRINTS} prints");
            minutiae.push(patches.len() as u16, entry);
            patches.push(&entry.patches);
        }
        patches.shrink_to_fit();
        let (minutiae, postings) = minutiae.finish();
        Self { patches, minutiae, postings }
    }

    pub fn len(&self) -> usize {
        self.patches.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory of all that the scans read.
    pub fn resident_bytes(&self) -> usize {
        let postings = self.postings.as_ref().map_or(0, PostingLists::resident_bytes);
        self.patches.resident_bytes() + self.minutiae.resident_bytes() + postings
    }

    /// The votes for each position. `taken_out` serves if the segment lacks its postings.
    ///
    /// # Panics
    /// When the query reads postings, and there are none.
    pub fn votes(&self, query: &Query, taken_out: Option<&PostingLists>) -> Vec<Votes> {
        self.wanted_votes(query, taken_out, &vec![true; self.len()])
    }

    /// The same, and sooner, where only the votes of the `wanted` positions need be right.
    pub fn wanted_votes(
        &self,
        query: &Query,
        taken_out: Option<&PostingLists>,
        wanted: &[bool],
    ) -> Vec<Votes> {
        let postings = self.postings.as_ref().or(taken_out);
        query.minutiae.scan(&self.minutiae, postings, &wanted[..self.len()], query.kernel)
    }

    /// A quick estimate of each position's patch score. Minus infinity stands for none.
    pub fn estimate_patches(&self, query: &Query) -> Vec<f32> {
        let Some((signs, _)) = &query.patches else { return vec![f32::NEG_INFINITY; self.len()] };
        let mut estimates = query.kernel.estimate(&self.patches.signs, signs).into_flattened();
        estimates.truncate(self.len());
        estimates
    }

    /// The patch scores of these positions. Minus infinity stands for none.
    pub fn score_patches(&self, query: &Query, positions: &[usize]) -> Vec<f32> {
        match &query.patches {
            Some((_, exact)) => exact.score(&self.patches, positions, query.kernel),
            None => vec![f32::NEG_INFINITY; positions.len()],
        }
    }

    /// The best support under any of the screens, for these different positions.
    pub fn supports(&self, query: &Query, screens: &[Screen], positions: &[usize]) -> Vec<f32> {
        supports(&self.minutiae, self.len(), positions, screens, query.kernel)
    }

    /// The exact scores of each position.
    pub fn scan(&self, query: &Query) -> Vec<IndexScores> {
        let patches = self.score_patches(query, &Vec::from_iter(0..self.len()));
        let scores = patches.into_iter().zip(self.votes(query, None));
        scores.map(|(patch, votes)| IndexScores::new(patch, votes)).collect()
    }
}
