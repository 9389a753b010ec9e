//! Estimates every print's patch score from the signs of its vectors.
//!
//! Four signs pick one of sixteen sums of the probe's components, so a byte shuffle does 256
//! multiplications at once. The sums are integers, so every kernel gives the same estimate.

use std::f32::consts::FRAC_PI_2;

use ridgeline_fingerprint::Hypothesis;
use ridgeline_fingerprint::patches::{DIMENSIONS, PATCHES, PatchWeights, SCALE};
use ridgeline_fingerprint::signs::{Tables, tables};

use super::{BLOCK_PRINTS, SignBlock, Vector};
use crate::signs::Signs;

/// The stored units in a step of a table: 0.8 of a component's usual size.
const STEP: f32 = 25.0;
/// The integer weights add up to about this, so that a total fits 16 bits.
const WEIGHT_SUM: f32 = 128.0;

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
    owners: Vec<usize>,
    /// For each half of the patch, and each owner.
    tables: [Vec<Tables>; 2],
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
            let half = |half: usize| {
                vectors.iter().map(|vector| tables(&vector.as_chunks().0[half], STEP)).collect()
            };
            let weight = (weights[patch] / total * WEIGHT_SUM).round().max(1.0) as i16;
            Column { weight, owners, tables: [0, 1].map(half) }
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

/// The best hypothesis's estimate for each print, or minus infinity where none shares a patch.
///
/// A kernel gives the two steps that need its own instructions: `unpack` prepares signs, and `add`
/// adds what they look up, times the weights, to the totals. The rest is compiled anew inside each
/// kernel.
#[inline(always)]
pub fn estimate<Unpacked>(
    blocks: &[SignBlock],
    query: &SignQuery,
    unpack: impl Fn(&Signs) -> Unpacked,
    add: impl Fn(&Unpacked, &Tables, &Lanes, &mut Lanes),
) -> Vec<[f32; BLOCK_PRINTS]> {
    let mut estimates = Vec::with_capacity(blocks.len());
    let mut totals = vec![Lanes([0; _]); query.hypotheses.len()];
    let mut weights = [Lanes([0; _]); PATCHES];
    for block in blocks {
        totals.fill(Lanes([0; _]));
        for (patch, (column, weights)) in query.columns.iter().zip(&mut weights).enumerate() {
            if column.owners.is_empty() {
                continue;
            }
            *weights = weights_where_valid(block.valid, patch, column.weight);
            for (signs, tables) in block.patches[patch].iter().zip(&column.tables) {
                let unpacked = unpack(signs);
                for (&owner, tables) in column.owners.iter().zip(tables) {
                    add(&unpacked, tables, weights, &mut totals[owner]);
                }
            }
        }
        estimates.push(best_scores(query, &totals, &weights));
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
