//! The signs of the patch vectors: an eighth of their size, and all that the estimate reads.

use ridgeline_fingerprint::patches::PATCHES;
use ridgeline_fingerprint::signs::negatives;

use super::Vector;
use crate::signs::{LANES, Signs};

pub const BLOCK_PRINTS: usize = LANES;

#[repr(C)]
pub struct SignBlock {
    /// Each print's mask of valid patches, which is empty past the last print.
    pub valid: [u16; BLOCK_PRINTS],
    /// Both halves of each patch.
    pub patches: [[Signs; 2]; PATCHES],
}

impl SignBlock {
    pub const EMPTY: Self = Self { valid: [0; _], patches: [[Signs::ZERO; _]; _] };

    pub fn set(&mut self, lane: usize, valid: u16, vectors: &[Vector; PATCHES]) {
        self.valid[lane] = valid;
        let halves = self.patches.as_flattened_mut().iter_mut();
        for (signs, components) in halves.zip(vectors.as_flattened().as_chunks().0) {
            signs.set(lane, negatives(components));
        }
    }
}
