//! AVX-512 with VBMI, VBMI2 and VNNI. `vpdpbusd` multiplies unsigned bytes by signed ones, so 128 is
//! added to the tile's components, and 128 times the sum of the vector's is taken off the result.

#![allow(unsafe_code, reason = "calls into AVX-512 code, and vector loads and stores")]

use std::arch::x86_64::*;
use std::mem::transmute;

use ridgeline_fingerprint::descriptor::ORDINARY_AGREEMENT;
use ridgeline_fingerprint::signs::Tables;

use super::{Kernel, avx2};
use crate::minutiae::{self, Kept, Reached, Runs, SIFTED_AT_ONCE, Similar, Strips};
use crate::patches::{
    self, BLOCK_PRINTS, BlockPatch, HalfTables, Lanes, QUAD, SIXES, SignBlock, SignQuery,
    TILE_LANES, Tile, Vector,
};
use crate::prefetch::prefetch;
use crate::signs::Signs;

/// Vectors that share each load: enough independent sums to hide the instruction's latency.
const GROUP: usize = 8;
/// Blocks that share each load of the large tables from a slower cache.
const BLOCKS: usize = 8;

/// Casting votes has no use for wider lanes, and stays as in AVX2.
pub fn kernel() -> Option<Kernel> {
    let supported = is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("popcnt")
        && is_x86_feature_detected!("avx512vnni");
    supported.then_some(Kernel {
        name: "avx512",
        // SAFETY: this value is given out only on a CPU with all those features.
        dots: |tile, vectors, out| unsafe { dots(tile, vectors, out) },
        // SAFETY: as above.
        estimate: |blocks, query| unsafe { estimate(blocks, query) },
        // SAFETY: as above.
        find_similar: |strips, found| unsafe { find_similar(strips, found) },
        // SAFETY: as above.
        sift: |lists, reached, kept| unsafe { sift(lists, reached, kept) },
        ..avx2::kernel()?
    })
}

#[target_feature(enable = "avx512f,avx512vnni")]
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
#[target_feature(enable = "avx512f,avx512vnni")]
fn group_of_dots<const N: usize>(tile: &Tile, vectors: &[Vector; N]) -> [[i32; TILE_LANES]; N] {
    let offset = _mm512_set1_epi8(i8::MIN);
    let mut sums = [_mm512_setzero_si512(); N];
    for (vector, sum) in vectors.iter().zip(&mut sums) {
        // SAFETY: both types are 128 bytes in which any bits are valid.
        let [low, high] = unsafe { transmute::<Vector, [__m512i; 2]>(*vector) };
        // Read as unsigned, `offset` is 128, so each sum starts at -128 times the sum of its
        // vector.
        let excess = _mm512_dpbusd_epi32(_mm512_dpbusd_epi32(*sum, offset, low), offset, high);
        *sum = _mm512_set1_epi32(-_mm512_reduce_add_epi32(excess));
    }
    for (index, row) in tile.0.iter().enumerate() {
        // SAFETY: both types are 64 bytes in which any bits are valid.
        let row = unsafe { transmute::<[[i8; QUAD]; TILE_LANES], __m512i>(*row) };
        // Flipping the top bit adds 128 to a signed byte and makes it unsigned.
        let row = _mm512_xor_si512(row, offset);
        for (vector, sum) in vectors.iter().zip(&mut sums) {
            let quad = vector.as_chunks::<QUAD>().0[index].map(i8::cast_unsigned);
            *sum = _mm512_dpbusd_epi32(*sum, row, _mm512_set1_epi32(i32::from_le_bytes(quad)));
        }
    }
    // SAFETY: both types are 64 bytes in which any bits are valid.
    sums.map(|sum| unsafe { transmute::<__m512i, [i32; TILE_LANES]>(sum) })
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
fn estimate(blocks: &[SignBlock], query: &SignQuery) -> Vec<[f32; BLOCK_PRINTS]> {
    let sum = |sixes: &Sixes, tables: &HalfTables| {
        let mut sums = _mm512_setzero_si512();
        for (&signs, &table) in sixes.iter().zip(&tables.sixes) {
            // SAFETY: both types are 64 bytes in which any bits are valid.
            let table = unsafe { transmute::<[i8; 64], __m512i>(table) };
            sums = _mm512_add_epi8(sums, _mm512_permutexvar_epi8(signs, table));
        }
        sums
    };
    let add = |sixes: &[Sixes; 2],
               tables: &[HalfTables; 2],
               weights: &Lanes,
               totals: &mut Lanes| {
        let sums = [sum(&sixes[0], &tables[0]), sum(&sixes[1], &tables[1])];
        // SAFETY: each pair of types has the same size, and any bits are valid in both.
        let ([low, high], weights, mut added) = unsafe {
            (
                transmute::<[__m512i; 2], [[__m256i; 2]; 2]>(sums),
                transmute::<Lanes, [__m512i; 2]>(*weights),
                transmute::<Lanes, [__m512i; 2]>(*totals),
            )
        };
        for part in 0..2 {
            let sums =
                _mm512_add_epi16(_mm512_cvtepi8_epi16(low[part]), _mm512_cvtepi8_epi16(high[part]));
            added[part] = _mm512_add_epi16(added[part], _mm512_mullo_epi16(sums, weights[part]));
        }
        // SAFETY: as above.
        *totals = unsafe { transmute::<[__m512i; 2], Lanes>(added) };
    };
    patches::estimate(
        blocks,
        query,
        BLOCKS,
        |BlockPatch { signs, prefetched, weights, owners, tables }, totals| {
            // A line for each owner, as a burst of them would hold up the arithmetic.
            let fetch = |line: usize| prefetch(&prefetched[line / 8 % 2].0[line % 8]);
            let sixes = [sixes(&signs[0]), sixes(&signs[1])];
            for (line, (&owner, tables)) in owners.iter().zip(tables).enumerate() {
                fetch(line);
                add(&sixes, tables, weights, &mut totals[owner]);
            }
            (owners.len()..16).for_each(fetch);
        },
    )
}

/// For each of [`HalfTables::sixes`], its signs in the low bits of a byte. `vpermb` ignores the rest.
type Sixes = [__m512i; SIXES];

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn sixes(signs: &Signs) -> Sixes {
    // SAFETY: both types are 512 bytes in which any bits are valid.
    let [a, b, c, d, e, f, g, h] = unsafe { transmute::<Signs, [__m512i; 8]>(*signs) };
    let tops = |first, second, third| {
        let low = |bits, below, above| {
            // 0xca is the truth table of "the first chooses between the second and the third".
            _mm512_ternarylogic_epi32::<0xca>(_mm512_set1_epi8(bits), below, above)
        };
        let four = low(3, _mm512_srli_epi16::<6>(first), _mm512_srli_epi16::<4>(second));
        low(15, four, _mm512_srli_epi16::<2>(third))
    };
    // The 64 signs take 11 look-ups: the low six of each byte, then the top two of three bytes at a
    // time. The last table has only four signs, and ignores the repeated pair.
    [a, b, c, d, e, f, g, h, tops(a, b, c), tops(d, e, f), tops(g, h, h)]
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
fn sift(lists: &[Runs], reached: &[Reached], kept: &mut [Kept]) {
    minutiae::sift(lists, reached, kept, |postings, reached, kept| {
        let present = ((1_u64 << postings.len().min(SIFTED_AT_ONCE)) - 1) as u32;
        // SAFETY: the mask leaves out every lane past the slice's end.
        let minutiae = unsafe { _mm512_maskz_loadu_epi16(present, postings.as_ptr().cast()) };
        // SAFETY: both types are 256 bytes in which any bits are valid.
        let [a, b, c, d] = unsafe { transmute::<Reached, [__m512i; 4]>(*reached) };
        // A posting's high byte is its strip. Seven bits look up in each half, and the eighth chooses.
        let marks = _mm512_mask_blend_epi16(
            _mm512_movepi16_mask(minutiae),
            _mm512_permutex2var_epi8(a, minutiae, b),
            _mm512_permutex2var_epi8(c, minutiae, d),
        );
        let is_reached = _mm512_mask_test_epi16_mask(present, marks, _mm512_set1_epi16(1 << 8));
        let packed = _mm512_maskz_compress_epi16(is_reached, minutiae);
        // SAFETY: both types are 64 bytes in which any bits are valid.
        *kept = unsafe { transmute::<__m512i, [u16; SIFTED_AT_ONCE]>(packed) };
        is_reached.count_ones() as usize
    });
}

#[target_feature(enable = "avx512f,avx512bw")]
fn find_similar(strips: Strips, found: &mut Vec<Similar>) {
    let unpack = |signs: &Signs, later: &Signs| {
        later.0.iter().for_each(prefetch);
        unpack(signs)
    };
    minutiae::find_similar(strips, found, unpack, |nibbles, tables| {
        let sums = look_up(nibbles, tables);
        (bytes(sums), _mm512_cmpgt_epi8_mask(sums, _mm512_set1_epi8(ORDINARY_AGREEMENT)))
    });
}

/// For each table, four signs of each vector.
type Nibbles = [__m512i; 16];

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn unpack(signs: &Signs) -> Nibbles {
    let nibble = _mm512_set1_epi8(15);
    let mut nibbles = [nibble; 16];
    for (row, [low, high]) in signs.0.iter().zip(nibbles.as_chunks_mut().0) {
        // SAFETY: both types are 64 bytes in which any bits are valid.
        let row = unsafe { transmute::<[u8; BLOCK_PRINTS], __m512i>(*row) };
        *low = _mm512_and_si512(row, nibble);
        *high = _mm512_and_si512(_mm512_srli_epi16::<4>(row), nibble);
    }
    nibbles
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn look_up(nibbles: &Nibbles, tables: &Tables) -> __m512i {
    let mut sums = _mm512_setzero_si512();
    for (&signs, &table) in nibbles.iter().zip(tables) {
        let table = _mm512_broadcast_i32x4(avx2::load_table(table));
        sums = _mm512_add_epi8(sums, _mm512_shuffle_epi8(table, signs));
    }
    sums
}

#[inline]
fn bytes(sums: __m512i) -> [i8; BLOCK_PRINTS] {
    // SAFETY: both types are 64 bytes in which any bits are valid.
    unsafe { transmute(sums) }
}
