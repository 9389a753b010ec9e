//! What a network makes of the ridges around one minutia.

use crate::signs::{self, Tables};

/// Closeness stands in for a count of shared hash keys, so it has the same range.
pub const MAX_CLOSENESS: usize = 32;
pub const DIMENSIONS: usize = signs::COMPONENTS;
/// A vector of length 1 is stored times this.
pub const SCALE: f32 = 256.0;

/// Under one unrelated pair in a hundred looks up more than this, and earns a vote.
pub const ORDINARY_AGREEMENT: i8 = 30;
/// With more, either way, a look-up could overflow.
pub const MAX_LENIENCE: i8 = 15;
const TABLE_STEP: f32 = 25.6;

/// The dot product of two says how alike they are. A short one is not to be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor(pub [i8; DIMENSIONS]);

impl Descriptor {
    pub fn quantise(vector: &[f32; DIMENSIONS]) -> Self {
        Self(vector.map(|component| (component * SCALE).round() as i8))
    }

    /// Its length, from 0 to 1.
    pub fn trust(&self) -> f32 {
        (self.0.iter().map(|&c| i32::from(c).pow(2)).sum::<i32>() as f32).sqrt() / SCALE
    }

    /// What the index keeps of a gallery print's descriptor.
    pub fn signs(&self) -> u64 {
        signs::negatives(&self.0)
    }

    /// What the index makes of a probe's. Every look-up gives `lenience` more.
    pub fn tables(&self, lenience: i8) -> Tables {
        let mut tables = signs::tables(&self.0, TABLE_STEP);
        tables[0] = tables[0].map(|entry| entry + lenience);
        tables
    }

    pub(crate) fn to_bytes(self) -> [u8; DIMENSIONS] {
        self.0.map(i8::cast_unsigned)
    }

    pub(crate) fn from_bytes(bytes: [u8; DIMENSIONS]) -> Self {
        Self(bytes.map(u8::cast_signed))
    }
}

/// How many shared keys a pair counts for, by what its signs look up.
#[inline]
pub fn closeness(agreement: i8) -> u8 {
    agreement.saturating_sub(ORDINARY_AGREEMENT).clamp(0, MAX_CLOSENESS as i8) as u8
}
