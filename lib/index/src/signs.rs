//! Signs, laid out so that one byte shuffle looks up four of them for each of 64 vectors.

use crate::pages::collect_on_huge_pages;

pub const LANES: usize = 64;

/// 64 signs of each of 64 vectors. A row is a cache line with the same byte of each.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Signs(pub [[u8; LANES]; 8]);

impl Signs {
    pub const ZERO: Self = Self([[0; _]; _]);

    #[inline]
    pub fn get(&self, lane: usize) -> u64 {
        u64::from_le_bytes(self.0.each_ref().map(|row| row[lane]))
    }

    #[inline]
    pub fn set(&mut self, lane: usize, negatives: u64) {
        for (row, byte) in self.0.iter_mut().zip(negatives.to_le_bytes()) {
            row[lane] = byte;
        }
    }

    /// Any lanes left in the last are zero.
    pub fn pack(negatives: &[u64]) -> Vec<Self> {
        let block = |negatives: &[u64]| {
            let mut block = Self::ZERO;
            negatives.iter().enumerate().for_each(|(lane, &own)| block.set(lane, own));
            block
        };
        collect_on_huge_pages(negatives.chunks(LANES).map(block))
    }
}
