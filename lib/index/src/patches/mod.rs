//! Gu's index: every print's patch vectors, and a quick estimate of their score.

mod estimate;
mod signs;
mod tables;
mod tile;
mod vectors;

pub use estimate::{BlockPatch, Lanes, SignQuery, estimate};
pub use signs::{BLOCK_PRINTS, SignBlock};
pub use tables::{HalfTables, SIXES};
pub use tile::{LANES as TILE_LANES, QUAD, Tile, Vector};
pub use vectors::PatchVectors;
