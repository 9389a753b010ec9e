//! Every index for a fixed list of prints.

use ridgeline_fingerprint::matcher::Screen;
use ridgeline_fingerprint::{IndexEntry, IndexScores, Votes};

use crate::minutiae::{MinutiaIndex, MinutiaIndexWriter};
use crate::patches::PatchVectors;
use crate::scans::supports;
use crate::{MAX_PRINTS, Query};

pub struct Segment {
    pub(crate) patches: PatchVectors,
    pub(crate) minutiae: MinutiaIndex,
}

impl Segment {
    /// Indexes the entries, at positions in the order given.
    ///
    /// # Panics
    /// With more than [`MAX_PRINTS`] entries.
    pub fn build<'a>(entries: impl IntoIterator<Item = &'a IndexEntry>) -> Self {
        let mut patches = PatchVectors::default();
        let mut minutiae = MinutiaIndexWriter::default();
        for entry in entries {
            minutiae.push(next_position(&patches), entry);
            patches.push(&entry.patches);
        }
        Self::finish(patches, minutiae)
    }

    /// The prints for which `keep(part, position)` holds, in their order. Nothing of the others
    /// remains.
    ///
    /// # Panics
    /// When more than [`MAX_PRINTS`] are kept.
    pub fn merge(parts: &[&Self], keep: impl Fn(usize, usize) -> bool) -> Self {
        let mut patches = PatchVectors::default();
        let mut minutiae = MinutiaIndexWriter::default();
        for (part, segment) in parts.iter().enumerate() {
            let mut new_positions = vec![None; segment.len()];
            for position in (0..segment.len()).filter(|&position| keep(part, position)) {
                new_positions[position] = Some(next_position(&patches));
                patches.push_from(&segment.patches, position);
            }
            minutiae.push_from(&segment.minutiae, &new_positions);
        }
        Self::finish(patches, minutiae)
    }

    fn finish(mut patches: PatchVectors, minutiae: MinutiaIndexWriter) -> Self {
        patches.shrink_to_fit();
        Self { patches, minutiae: minutiae.finish() }
    }

    pub fn len(&self) -> usize {
        self.patches.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory of all that the scans read.
    pub fn resident_bytes(&self) -> usize {
        self.patches.resident_bytes() + self.minutiae.resident_bytes()
    }

    /// The votes for each position.
    pub fn votes(&self, query: &Query) -> Vec<Votes> {
        match &query.minutiae {
            Some(minutiae) => minutiae.scan(&self.minutiae, self.len(), query.kernel),
            None => vec![Votes::default(); self.len()],
        }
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
        let scores = patches.into_iter().zip(self.votes(query));
        scores.map(|(patch, votes)| IndexScores::new(patch, votes)).collect()
    }
}

fn next_position(patches: &PatchVectors) -> u16 {
    assert!(patches.len() < MAX_PRINTS, "a segment holds at most {MAX_PRINTS} prints");
    patches.len() as u16
}
