//! Plain Rust, which the compiler vectorises for the target's baseline: SSE2 or NEON.

use ridgeline_fingerprint::descriptor::ORDINARY_AGREEMENT;
use ridgeline_fingerprint::lsh::VOTES;
use ridgeline_fingerprint::patches::DIMENSIONS;
use ridgeline_fingerprint::signs::Tables;

use super::Kernel;
use crate::minutiae::{
    self, GateLanes, Kept, LANES, Pair, PlacedGate, Reached, Runs, SIFTED_AT_ONCE, STRIP, Similar,
    Strips,
};
use crate::patches::{
    self, BLOCK_PRINTS, BlockPatch, SignBlock, SignQuery, TILE_LANES, Tile, Vector,
};
use crate::signs::Signs;

pub const KERNEL: Kernel =
    Kernel { name: "portable", dots, estimate, find_similar, sift, cast_votes };

fn dots(tile: &Tile, vectors: &[Vector], dots: &mut [[i32; TILE_LANES]]) {
    if vectors.is_empty() {
        return;
    }
    // Both baselines can multiply and add pairs of 16-bit numbers in one step.
    let mut prints = [[0; DIMENSIONS]; TILE_LANES];
    for (lane, print) in prints.iter_mut().enumerate() {
        widen(&tile.vector(lane), print);
    }
    let mut wide = [0; DIMENSIONS];
    for (vector, dots) in vectors.iter().zip(dots) {
        widen(vector, &mut wide);
        for (print, product) in prints.iter().zip(dots) {
            *product = dot(&wide, print);
        }
    }
}

fn widen(vector: &Vector, wide: &mut [i16; DIMENSIONS]) {
    for (wide, &component) in wide.iter_mut().zip(vector) {
        *wide = component.into();
    }
}

/// Apart from its caller, so that it is vectorised along the components.
#[inline(never)]
fn dot(a: &[i16; DIMENSIONS], b: &[i16; DIMENSIONS]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

fn estimate(blocks: &[SignBlock], query: &SignQuery) -> Vec<[f32; BLOCK_PRINTS]> {
    patches::estimate(
        blocks,
        query,
        1,
        |BlockPatch { signs, weights, owners, tables, .. }, totals| {
            for (&owner, tables) in owners.iter().zip(tables) {
                for (signs, tables) in signs.iter().zip(tables) {
                    let sums = look_up(signs, &tables.fours);
                    for ((total, sum), weight) in
                        totals[owner].0.iter_mut().zip(sums).zip(weights.0)
                    {
                        *total += i16::from(sum) * weight;
                    }
                }
            }
        },
    )
}

fn find_similar(strips: Strips, found: &mut Vec<Similar>) {
    let as_they_are = |signs: &Signs, _: &Signs| *signs;
    minutiae::find_similar(strips, found, as_they_are, |signs, tables| {
        let sums = look_up(signs, tables);
        let earns = |mask, &sum: &i8| mask << 1 | u64::from(sum > ORDINARY_AGREEMENT);
        (sums, sums.iter().rev().fold(0, earns))
    });
}

fn look_up(signs: &Signs, tables: &Tables) -> [i8; BLOCK_PRINTS] {
    let mut sums = [0; _];
    for (row, [low, high]) in signs.0.iter().zip(tables.as_chunks().0) {
        for (sum, &signs) in sums.iter_mut().zip(row) {
            *sum += low[usize::from(signs & 15)] + high[usize::from(signs >> 4)];
        }
    }
    sums
}

fn sift(lists: &[Runs], reached: &[Reached], kept: &mut [Kept]) {
    minutiae::sift(lists, reached, kept, |postings, reached, kept| {
        // Whether a posting is kept cannot be predicted, so this does not branch on it.
        postings.iter().fold(0, |count, &minutia| {
            kept[count % SIFTED_AT_ONCE] = minutia;
            count + usize::from(reached[usize::from(minutia) / STRIP])
        })
    });
}

fn cast_votes(
    pairs: &[Pair],
    gates: &GateLanes,
    weight: u8,
    best: &mut [[u16; LANES]],
    sums: &mut [[u32; LANES]],
) {
    for (lane, placed) in gates.iter().enumerate() {
        let Some(PlacedGate { gate, place }) = *placed else { continue };
        for &Pair { site, shared } in pairs {
            let vote = VOTES[usize::from(shared)] * u16::from(gate.admits(place, site.place));
            let best = &mut best[usize::from(site.print)][lane];
            *best = vote.max(*best);
        }
    }
    // Taking the best votes clears them, so a print with several pairs is counted once.
    for print in pairs.iter().map(|pair| usize::from(pair.site.print)) {
        for (sum, vote) in sums[print].iter_mut().zip(std::mem::take(&mut best[print])) {
            *sum += u32::from(weight) * u32::from(vote);
        }
    }
}
