//! Estimates every print's patch score from the signs of its vectors.
//!
//! Four or six signs pick a sum of the probe's components, so a byte shuffle does hundreds of
//! multiplications at once. The sums are integers, so every kernel gives the same estimate.

use std::f32::consts::FRAC_PI_2;

use ridgeline_fingerprint::Hypothesis;
use ridgeline_fingerprint::patches::{DIMENSIONS, PATCHES, PatchWeights, SCALE};

use super::tables::{HalfTables, STEP};
use super::{BLOCK_PRINTS, SignBlock, Vector};
use crate::signs::Signs;

/// The integer weights add up to about this, and to 128 at most, so that a total fits 16 bits.
const WEIGHT_SUM: f32 = (128 - PATCHES) as f32;

/// The hypotheses whose tables for one patch fit the fastest cache.
const HYPOTHESES_AT_ONCE: usize = 16;

/// A number for each print of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lanes(pub [i16; BLOCK_PRINTS]);

pub struct SignQuery {
    columns: [Column; PATCHES],
    /// Each hypothesis's mask of valid patches and its handicap. Equal masks lie together.
    hypotheses: Vec<(u16, f32)>,
    /// Turns a total over the root of its weight into a score.
    scale: f32,
}

/// The hypotheses that have one patch.
struct Column {
    weight: i16,
    /// Their positions in [`SignQuery::hypotheses`].
    owners: Vec<usize>,
    /// For each owner.
    tables: Vec<[HalfTables; 2]>,
}

impl SignQuery {
    pub fn new(hypotheses: &[Hypothesis], PatchWeights { weights }: &PatchWeights) -> Self {
        let mut hypotheses = Vec::from_iter(hypotheses);
        hypotheses.sort_by_key(|hypothesis| hypothesis.patches.valid());
        let total: f32 = weights.iter().sum();
        let column = |patch: usize| {
            let (owners, vectors): (_, Vec<&Vector>) = (hypotheses.iter().enumerate())
                .filter_map(|(owner, hypothesis)| Some((owner, hypothesis.patches.vector(patch)?)))
                .unzip();
            let halves =
                |vector: &Vector| [0, 1].map(|half| HalfTables::new(&vector.as_chunks().0[half]));
            let weight = (weights[patch] / total * WEIGHT_SUM).round().max(1.0) as i16;
            Column { weight, owners, tables: vectors.into_iter().map(halves).collect() }
        };
        // Of a unit vector with normal components, the signs times this are right on average.
        let sign = (FRAC_PI_2 / DIMENSIONS as f32).sqrt();
        Self {
            columns: std::array::from_fn(column),
            hypotheses: hypotheses.iter().map(|it| (it.patches.valid(), it.handicap)).collect(),
            scale: sign * STEP / SCALE * (total / WEIGHT_SUM).sqrt(),
        }
    }
}

/// One patch of one block, and some of the hypotheses that have it.
pub struct BlockPatch<'a> {
    pub signs: &'a [Signs; 2],
    /// The same patch of a block that comes soon.
    pub prefetched: &'a [Signs; 2],
    pub weights: &'a Lanes,
    pub owners: &'a [usize],
    pub tables: &'a [[HalfTables; 2]],
}

/// The best hypothesis's estimate for each print, or minus infinity where none shares a patch.
///
/// A kernel gives `add`, which adds what the signs look up, times the weights, to each owner's totals.
/// The rest is compiled anew inside each kernel. Up to `max_blocks` go through a patch together,
/// while its tables are in the cache.
#[inline(always)]
pub fn estimate(
    blocks: &[SignBlock],
    query: &SignQuery,
    max_blocks: usize,
    add: impl Fn(BlockPatch, &mut [Lanes]),
) -> Vec<[f32; BLOCK_PRINTS]> {
    // A lone hypothesis has room for all its tables, and memory is quickest when read in order.
    let at_once = query.hypotheses.len().clamp(1, max_blocks);
    let mut estimates = Vec::with_capacity(blocks.len());
    let mut totals = vec![vec![Lanes([0; _]); query.hypotheses.len()]; at_once];
    let mut weights = vec![[Lanes([0; _]); PATCHES]; at_once];
    let mut rounds = Vec::new();
    for (patch, Column { owners, tables, .. }) in query.columns.iter().enumerate() {
        let chunks = owners.chunks(HYPOTHESES_AT_ONCE).zip(tables.chunks(HYPOTHESES_AT_ONCE));
        rounds.extend(chunks.map(|(owners, tables)| (patch, owners, tables)));
    }
    for first in (0..blocks.len()).step_by(at_once) {
        let group = &blocks[first..blocks.len().min(first + at_once)];
        for (block, weights) in group.iter().zip(&mut weights) {
            for (patch, (weights, column)) in weights.iter_mut().zip(&query.columns).enumerate() {
                *weights = weights_where_valid(block.valid, patch, column.weight);
            }
        }
        for &(patch, owners, tables) in &rounds {
            for (at, block) in group.iter().enumerate() {
                let (signs, weights) = (&block.patches[patch], &weights[at][patch]);
                let prefetched = &blocks.get(first + at_once + at).unwrap_or(block).patches[patch];
                add(BlockPatch { signs, prefetched, weights, owners, tables }, &mut totals[at]);
            }
        }
        for (totals, weights) in totals.iter_mut().zip(&weights).take(group.len()) {
            estimates.push(best_scores(query, totals, weights));
            totals.fill(Lanes([0; _]));
        }
    }
    estimates
}

#[inline(always)]
fn weights_where_valid(valid: [u16; BLOCK_PRINTS], patch: usize, weight: i16) -> Lanes {
    let mut weights = Lanes([0; _]);
    for (lane, valid) in weights.0.iter_mut().zip(valid) {
        *lane = if valid & 1 << patch != 0 { weight } else { 0 };
    }
    weights
}

#[inline(always)]
fn best_scores(
    query: &SignQuery,
    totals: &[Lanes],
    weights: &[Lanes; PATCHES],
) -> [f32; BLOCK_PRINTS] {
    let (mut best, mut factors) = ([f32::NEG_INFINITY; BLOCK_PRINTS], [0.0; BLOCK_PRINTS]);
    let mut last_mask = None;
    for (total, &(mask, handicap)) in totals.iter().zip(&query.hypotheses) {
        // The weight of the overlap depends only on the mask, and the hypotheses are sorted by it,
        // so the roots are taken once for each different mask.
        if last_mask.replace(mask) != Some(mask) {
            let mut overlap = [0; BLOCK_PRINTS];
            for (_, weights) in weights.iter().enumerate().filter(|(at, _)| mask >> at & 1 == 1) {
                overlap.iter_mut().zip(weights.0).for_each(|(sum, weight)| *sum += weight);
            }
            for lane in 0..BLOCK_PRINTS {
                factors[lane] = query.scale / f32::from(overlap[lane]).sqrt();
            }
        }
        for lane in 0..BLOCK_PRINTS {
            // With no common patch this is 0 times infinity, which is greater than nothing.
            let score = f32::from(total.0[lane]) * factors[lane] - handicap;
            best[lane] = if score > best[lane] { score } else { best[lane] };
        }
    }
    best
}
