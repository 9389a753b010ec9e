//! Scores chosen prints exactly, with one hypothesis in each lane.
//!
//! The floating-point steps are those of `PatchWeights::combine` in the same order, so the scores
//! agree to the last bit.

use ridgeline_fingerprint::Hypothesis;
use ridgeline_fingerprint::patches::{PATCHES, PatchWeights, SCALE};

use crate::Kernel;
use crate::patches::{PatchVectors, TILE_LANES, Tile, Vector};
use crate::prefetch::prefetch_all;

const MASKS: usize = 1 << PATCHES;
/// Prints whose cache misses overlap.
const BATCH: usize = 16;

pub struct PatchQuery {
    groups: Vec<Group>,
    weights: [f32; PATCHES],
    /// What a weighted sum is divided by, for each mask of common patches. The empty mask's is 0.
    divisors: Box<[f32; MASKS]>,
}

/// Up to sixteen hypotheses.
struct Group {
    /// `None` for a patch that none of them has.
    tiles: [Option<Box<Tile>>; PATCHES],
    /// Each one's mask of valid patches, and its handicap.
    hypotheses: Vec<(u16, f32)>,
}

impl Group {
    fn new(hypotheses: &[Hypothesis]) -> Self {
        let tile = |patch| {
            let vectors = || hypotheses.iter().map(|hypothesis| hypothesis.patches.vector(patch));
            let tile = || Box::new(Tile::of(vectors().map(|vector| vector.unwrap_or(&[0; _]))));
            vectors().any(|vector| vector.is_some()).then(tile)
        };
        let hypotheses = hypotheses.iter().map(|it| (it.patches.valid(), it.handicap)).collect();
        Self { tiles: std::array::from_fn(tile), hypotheses }
    }
}

impl PatchQuery {
    pub fn new(hypotheses: &[Hypothesis], &PatchWeights { weights }: &PatchWeights) -> Self {
        let divisor = |mask: usize| {
            let common = (0..PATCHES).filter(|patch| mask >> patch & 1 == 1);
            SCALE * SCALE * common.map(|patch| weights[patch]).sum::<f32>().sqrt()
        };
        let groups = hypotheses.chunks(TILE_LANES).map(Group::new).collect();
        Self { groups, weights, divisors: Box::new(std::array::from_fn(divisor)) }
    }

    /// Minus infinity for a print that no hypothesis overlaps.
    pub fn score(&self, prints: &PatchVectors, positions: &[usize], kernel: Kernel) -> Vec<f32> {
        let mut scores = vec![f32::NEG_INFINITY; positions.len()];
        let mut columns: [[Vector; BATCH]; PATCHES] = [[[0; _]; _]; _];
        let mut ahead = positions.iter().map(|&position| prints.prints[position].0.as_flattened());
        ahead.by_ref().take(BATCH).for_each(prefetch_all);
        for (positions, scores) in positions.chunks(BATCH).zip(scores.chunks_mut(BATCH)) {
            for (print, &position) in positions.iter().enumerate() {
                prefetch_all(ahead.next().unwrap_or_default());
                for (column, vector) in columns.iter_mut().zip(&prints.prints[position].0) {
                    column[print] = *vector;
                }
            }
            for group in &self.groups {
                let sums = self.weighted_sums(group, &columns, kernel);
                for ((best, sums), &position) in scores.iter_mut().zip(sums).zip(positions) {
                    let valid = prints.valid(position);
                    for (sum, &(mask, handicap)) in sums.iter().zip(&group.hypotheses) {
                        // With no common patch this is 0 / 0, which `max` passes over.
                        let divisor = self.divisors[usize::from(valid & mask) % MASKS];
                        *best = best.max(sum / divisor - handicap);
                    }
                }
            }
        }
        scores
    }

    fn weighted_sums(
        &self,
        group: &Group,
        columns: &[[Vector; BATCH]; PATCHES],
        kernel: Kernel,
    ) -> [[f32; TILE_LANES]; BATCH] {
        let (mut dots, mut sums) = ([[0; TILE_LANES]; BATCH], [[0.0; TILE_LANES]; BATCH]);
        for ((tile, column), weight) in group.tiles.iter().zip(columns).zip(self.weights) {
            let Some(tile) = tile else { continue };
            kernel.dots(tile, column, &mut dots);
            for (sum, &dot) in sums.as_flattened_mut().iter_mut().zip(dots.as_flattened()) {
                *sum += weight * dot as f32;
            }
        }
        sums
    }
}
