//! Every print's patch vectors: whole for the exact score, and as signs for the estimate.

use ridgeline_fingerprint::patches::{PATCHES, Patches};

use super::{BLOCK_PRINTS, SignBlock, TILE_LANES, Tile, Vector};
use crate::pages::on_huge_pages;

/// Zero where a patch is not valid.
#[derive(Clone)]
#[repr(align(64))]
pub struct PrintVectors(pub [Vector; PATCHES]);

#[derive(Default)]
pub struct PatchVectors {
    pub prints: Vec<PrintVectors>,
    pub signs: Vec<SignBlock>,
}

impl PatchVectors {
    pub fn with_capacity(prints: usize) -> Self {
        let signs = Vec::with_capacity(prints.div_ceil(BLOCK_PRINTS));
        Self { prints: on_huge_pages(prints), signs }
    }

    pub fn len(&self) -> usize {
        self.prints.len()
    }

    /// The mask of a print's valid patches.
    pub fn valid(&self, position: usize) -> u16 {
        self.signs[position / BLOCK_PRINTS].valid[position % BLOCK_PRINTS]
    }

    pub fn push(&mut self, patches: &Patches) {
        let vectors = std::array::from_fn(|patch| *patches.vector(patch).unwrap_or(&[0; _]));
        self.push_vectors(patches.valid(), PrintVectors(vectors));
    }

    /// Adds a print for each mask, from one tile of each patch.
    pub fn push_tiles(&mut self, valid: &[u16], tiles: &[Tile; PATCHES]) {
        for (lane, &valid) in valid.iter().enumerate() {
            self.push_vectors(valid, PrintVectors(tiles.each_ref().map(|tile| tile.vector(lane))));
        }
    }

    /// One patch of every print.
    pub fn tiles(&self, patch: usize) -> impl ExactSizeIterator<Item = Tile> {
        let tile = move |prints: &[PrintVectors]| Tile::of(prints.iter().map(|it| &it.0[patch]));
        self.prints.chunks(TILE_LANES).map(tile)
    }

    fn push_vectors(&mut self, valid: u16, vectors: PrintVectors) {
        let (block, lane) = (self.len() / BLOCK_PRINTS, self.len() % BLOCK_PRINTS);
        self.signs.resize_with(block + 1, || SignBlock::EMPTY);
        self.signs[block].set(lane, valid, &vectors.0);
        self.prints.push(vectors);
    }

    pub fn shrink_to_fit(&mut self) {
        self.prints.shrink_to_fit();
        self.signs.shrink_to_fit();
    }

    pub fn resident_bytes(&self) -> usize {
        size_of_val(&*self.prints) + size_of_val(&*self.signs)
    }
}
