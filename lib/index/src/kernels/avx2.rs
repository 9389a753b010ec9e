//! AVX2, for dot products, estimates and votes.
//!
//! `vpmaddubsw` multiplies unsigned bytes by signed ones, so the tile's signs are moved over to
//! the vector. Two products of at most 127 x 127 cannot saturate its 16-bit sum.

#![allow(unsafe_code, reason = "calls into AVX2 code, and vector loads and stores")]

use std::arch::x86_64::*;
use std::mem::transmute;

use ridgeline_fingerprint::descriptor::ORDINARY_AGREEMENT;
use ridgeline_fingerprint::lsh::VOTES;
use ridgeline_fingerprint::signs::Tables;

use super::{Kernel, portable};
use crate::minutiae::{self, GateLanes, LANES, Pair, PlacedGate, Similar, Strips};
use crate::patches::{
    self, BLOCK_PRINTS, BlockPatch, Lanes, QUAD, SignBlock, SignQuery, TILE_LANES, Tile, Vector,
};
use crate::prefetch::prefetch;
use crate::signs::Signs;

/// Vectors that share each load. Their eight sums and the row fill the sixteen registers.
const GROUP: usize = 4;

pub fn kernel() -> Option<Kernel> {
    is_x86_feature_detected!("avx2").then_some(Kernel {
        name: "avx2",
        // SAFETY: this value is given out only on a CPU with AVX2.
        dots: |tile, vectors, out| unsafe { dots(tile, vectors, out) },
        // SAFETY: as above.
        estimate: |blocks, query| unsafe { estimate(blocks, query) },
        // SAFETY: as above.
        find_similar: |strips, found| unsafe { find_similar(strips, found) },
        // SAFETY: as above.
        cast_votes: |pairs, gates, weight, best, sums| unsafe {
            cast_votes(pairs, gates, weight, best, sums)
        },
        ..portable::KERNEL
    })
}

#[target_feature(enable = "avx2")]
fn dots(tile: &Tile, vectors: &[Vector], dots: &mut [[i32; TILE_LANES]]) {
    let (groups, singles) = vectors.as_chunks::<GROUP>();
    let (group_dots, single_dots) = dots.as_chunks_mut::<GROUP>();
    for (group, dots) in groups.iter().zip(group_dots) {
        *dots = group_of_dots(tile, group);
    }
    for (single, dots) in singles.iter().zip(single_dots) {
        [*dots] = group_of_dots(tile, std::array::from_ref(single));
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn group_of_dots<const N: usize>(tile: &Tile, vectors: &[Vector; N]) -> [[i32; TILE_LANES]; N] {
    let ones = _mm256_set1_epi16(1);
    let mut sums = [[_mm256_setzero_si256(); 2]; N];
    for (index, row) in tile.0.iter().enumerate() {
        // SAFETY: both types are 64 bytes in which any bits are valid.
        let halves = unsafe { transmute::<[[i8; QUAD]; TILE_LANES], [__m256i; 2]>(*row) };
        for (vector, sums) in vectors.iter().zip(&mut sums) {
            // A row holds the same four components of 16 prints, so four of the vector are repeated
            // in every lane, and each lane sums one print without any horizontal add.
            let quad = vector.as_chunks::<QUAD>().0[index].map(i8::cast_unsigned);
            let quad = _mm256_set1_epi32(i32::from_le_bytes(quad));
            for (sum, half) in sums.iter_mut().zip(halves) {
                // |a| times (b with the sign of a) is a times b. Negating -128 would overflow,
                // which is why no vector may hold it.
                let pairs =
                    _mm256_maddubs_epi16(_mm256_abs_epi8(half), _mm256_sign_epi8(quad, half));
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(pairs, ones));
            }
        }
    }
    // SAFETY: both types are 64 bytes in which any bits are valid.
    sums.map(|sums| unsafe { transmute::<[__m256i; 2], [i32; TILE_LANES]>(sums) })
}

#[target_feature(enable = "avx2")]
fn estimate(blocks: &[SignBlock], query: &SignQuery) -> Vec<[f32; BLOCK_PRINTS]> {
    let add = |nibbles: &Nibbles, tables: &Tables, weights: &Lanes, totals: &mut Lanes| {
        // SAFETY: each pair of types has the same size, and any bits are valid in both.
        let (sums, weights, mut added) = unsafe {
            (
                transmute::<[__m256i; 2], [__m128i; 4]>(look_up(nibbles, tables)),
                transmute::<Lanes, [__m256i; 4]>(*weights),
                transmute::<Lanes, [__m256i; 4]>(*totals),
            )
        };
        for part in 0..4 {
            // A weight is 0 where the print lacks the patch. The weights add up to 128 at most and
            // each half looks up 127 at most, so a total fits 16 bits.
            let weighted = _mm256_mullo_epi16(_mm256_cvtepi8_epi16(sums[part]), weights[part]);
            added[part] = _mm256_add_epi16(added[part], weighted);
        }
        // SAFETY: as above.
        *totals = unsafe { transmute::<[__m256i; 4], Lanes>(added) };
    };
    patches::estimate(
        blocks,
        query,
        1,
        |BlockPatch { signs, prefetched, weights, owners, tables }, totals| {
            for half in 0..2 {
                prefetched[half].0.iter().for_each(prefetch);
                let nibbles = unpack(&signs[half]);
                for (&owner, tables) in owners.iter().zip(tables) {
                    add(&nibbles, &tables[half].fours, weights, &mut totals[owner]);
                }
            }
        },
    )
}

#[target_feature(enable = "avx2")]
fn find_similar(strips: Strips, found: &mut Vec<Similar>) {
    let unpack = |signs: &Signs, later: &Signs| {
        later.0.iter().for_each(prefetch);
        unpack(signs)
    };
    minutiae::find_similar(strips, found, unpack, |nibbles, tables| {
        let sums = look_up(nibbles, tables);
        let ordinary = _mm256_set1_epi8(ORDINARY_AGREEMENT);
        let earns =
            |half| u64::from(_mm256_movemask_epi8(_mm256_cmpgt_epi8(half, ordinary)) as u32);
        (bytes(sums), earns(sums[0]) | earns(sums[1]) << 32)
    });
}

/// For each table, four signs of each vector, in two halves of 32 vectors.
type Nibbles = [[__m256i; 2]; 16];

#[inline]
#[target_feature(enable = "avx2")]
fn unpack(signs: &Signs) -> Nibbles {
    let nibble = _mm256_set1_epi8(15);
    let mut nibbles = [[nibble; 2]; 16];
    for (row, [low, high]) in signs.0.iter().zip(nibbles.as_chunks_mut().0) {
        // SAFETY: both types are 64 bytes in which any bits are valid.
        let halves = unsafe { transmute::<[u8; BLOCK_PRINTS], [__m256i; 2]>(*row) };
        for half in 0..2 {
            low[half] = _mm256_and_si256(halves[half], nibble);
            // There is no shift of single bytes. The mask removes the bits that cross between two.
            high[half] = _mm256_and_si256(_mm256_srli_epi16::<4>(halves[half]), nibble);
        }
    }
    nibbles
}

#[inline]
#[target_feature(enable = "avx2")]
fn look_up(nibbles: &Nibbles, tables: &Tables) -> [__m256i; 2] {
    let mut sums = [_mm256_setzero_si256(); 2];
    for (halves, &table) in nibbles.iter().zip(tables) {
        // `vpshufb` looks up within each 128-bit half, so both halves get the table. The tables are
        // scaled so that no sum overflows a byte.
        let table = _mm256_broadcastsi128_si256(load_table(table));
        for half in 0..2 {
            sums[half] = _mm256_add_epi8(sums[half], _mm256_shuffle_epi8(table, halves[half]));
        }
    }
    sums
}

#[inline]
fn bytes(sums: [__m256i; 2]) -> [i8; BLOCK_PRINTS] {
    // SAFETY: both types are 64 bytes in which any bits are valid.
    unsafe { transmute(sums) }
}

#[inline]
pub(super) fn load_table(table: [i8; 16]) -> __m128i {
    // SAFETY: both types are 16 bytes in which any bits are valid.
    unsafe { transmute(table) }
}

/// One gate in each 16-bit lane.
#[target_feature(enable = "avx2")]
fn cast_votes(
    pairs: &[Pair],
    gates: &GateLanes,
    weight: u8,
    best: &mut [[u16; LANES]],
    sums: &mut [[u32; LANES]],
) {
    let lanes = |value: fn(PlacedGate) -> u16| load(gates.map(|gate| gate.map_or(0, value)));
    let (x, y) = (lanes(|gate| gate.place.x as u16), lanes(|gate| gate.place.y as u16));
    let squared_radius = lanes(PlacedGate::squared_radius);
    let (arc_start, arc) = (lanes(|gate| gate.arc().0.into()), lanes(|gate| gate.arc().1.into()));
    let open = lanes(|_| u16::MAX);
    // A lane without a gate gets votes of 0, so it needs no test in the loop.
    let votes = VOTES.map(|vote| _mm_and_si128(_mm_set1_epi16(vote as i16), open));

    for &Pair { site, shared } in pairs {
        // Each square fits in 16 bits unsigned. A sum that does not is past any radius.
        let dx = _mm_sub_epi16(_mm_set1_epi16(site.place.x.into()), x);
        let dy = _mm_sub_epi16(_mm_set1_epi16(site.place.y.into()), y);
        let distance = _mm_adds_epu16(_mm_mullo_epi16(dx, dx), _mm_mullo_epi16(dy, dy));
        // Directions wrap at 256, so this is a subtraction of bytes, whose high bytes stay 0.
        let turn = _mm_sub_epi8(_mm_set1_epi16(site.place.direction.into()), arc_start);
        // A saturating difference is 0 exactly when the value is within its bound.
        let excess =
            _mm_or_si128(_mm_subs_epu16(distance, squared_radius), _mm_subs_epu16(turn, arc));
        let admitted = _mm_cmpeq_epi16(excess, _mm_setzero_si128());

        let best = &mut best[usize::from(site.print)];
        let raised =
            _mm_max_epu16(load(*best), _mm_and_si128(admitted, votes[usize::from(shared)]));
        // SAFETY: both types are 16 bytes in which any bits are valid.
        *best = unsafe { transmute::<__m128i, [u16; LANES]>(raised) };
    }

    let weight = _mm256_set1_epi32(weight.into());
    for print in pairs.iter().map(|pair| usize::from(pair.site.print)) {
        // Taking the best vote clears it, so a print with several pairs is counted once.
        let votes = _mm256_cvtepu16_epi32(load(std::mem::take(&mut best[print])));
        // SAFETY: both types are 32 bytes in which any bits are valid.
        let sum = unsafe { transmute::<[u32; LANES], __m256i>(sums[print]) };
        let sum = _mm256_add_epi32(sum, _mm256_madd_epi16(votes, weight));
        // SAFETY: as above.
        sums[print] = unsafe { transmute::<__m256i, [u32; LANES]>(sum) };
    }
}

fn load(lanes: [u16; LANES]) -> __m128i {
    // SAFETY: both types are 16 bytes in which any bits are valid.
    unsafe { transmute(lanes) }
}
