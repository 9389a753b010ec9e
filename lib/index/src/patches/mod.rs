//! Gu's index: every print's patch vectors, a quick estimate of their score, and the score itself.

mod estimate;
mod exact;
mod signs;
mod tile;
mod vectors;

pub use estimate::{Lanes, SignQuery, estimate};
pub use exact::PatchQuery;
pub use signs::{BLOCK_PRINTS, SignBlock};
pub use tile::{LANES as TILE_LANES, QUAD, Tile, Vector};
pub use vectors::PatchVectors;
