//! Sixteen vectors, interleaved so that a kernel keeps one in each lane.

use ridgeline_fingerprint::patches::DIMENSIONS;

pub type Vector = [i8; DIMENSIONS];

pub const LANES: usize = 16;
/// The components that one 32-bit lane multiplies and adds at a time.
pub const QUAD: usize = 4;

const ROWS: usize = DIMENSIONS / QUAD;
const BYTES: usize = LANES * DIMENSIONS;

/// A row is a cache line with the same four components of each vector.
#[derive(Clone)]
#[repr(align(64))]
pub struct Tile(pub [[[i8; QUAD]; LANES]; ROWS]);

impl Tile {
    pub const ZERO: Self = Self([[[0; QUAD]; LANES]; ROWS]);

    /// Of the first sixteen vectors. Any lanes left are zero.
    pub fn of<'a>(vectors: impl IntoIterator<Item = &'a Vector>) -> Self {
        let mut tile = Self::ZERO;
        for (lane, vector) in (0..LANES).zip(vectors) {
            for (row, &quad) in tile.0.iter_mut().zip(vector.as_chunks().0) {
                row[lane] = quad;
            }
        }
        tile
    }

    pub fn vector(&self, lane: usize) -> Vector {
        let mut vector = [0; DIMENSIONS];
        for (quad, row) in vector.as_chunks_mut().0.iter_mut().zip(&self.0) {
            *quad = row[lane];
        }
        vector
    }

    pub fn to_bytes(&self) -> [u8; BYTES] {
        let components = self.0.as_flattened().as_flattened();
        std::array::from_fn(|index| components[index] as u8)
    }

    pub fn from_bytes(bytes: &[u8; BYTES]) -> Self {
        let mut tile = Self::ZERO;
        for (component, &byte) in tile.0.as_flattened_mut().as_flattened_mut().iter_mut().zip(bytes)
        {
            *component = byte as i8;
        }
        tile
    }
}
