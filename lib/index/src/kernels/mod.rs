//! The inner loops, once for each instruction set. All give the same integers.
//!
//! | Kernel | Chosen when the CPU has |
//! |---|---|
//! | `avx512` | AVX-512 F, BW, VBMI, VBMI2 and VNNI |
//! | `avx2` | AVX2 |
//! | `portable` | neither |

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use crate::minutiae::{GateLanes, Kept, LANES, Pair, Reached, Runs, Similar, Strips};
use crate::patches::{BLOCK_PRINTS, SignBlock, SignQuery, TILE_LANES, Tile, Vector};

type CastVotes = fn(&[Pair], &GateLanes, u8, &mut [[u16; LANES]], &mut [[u32; LANES]]);

/// A set of inner loops that this CPU can run.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    name: &'static str,
    dots: fn(&Tile, &[Vector], &mut [[i32; TILE_LANES]]),
    estimate: fn(&[SignBlock], &SignQuery) -> Vec<[f32; BLOCK_PRINTS]>,
    find_similar: fn(Strips, &mut Vec<Similar>),
    sift: fn(&[Runs], &[Reached], &mut [Kept]),
    cast_votes: CastVotes,
}

impl Kernel {
    /// Fastest first.
    pub fn available() -> Vec<Self> {
        let kernels = [
            #[cfg(target_arch = "x86_64")]
            avx512::kernel(),
            #[cfg(target_arch = "x86_64")]
            avx2::kernel(),
            Some(portable::KERNEL),
        ];
        kernels.into_iter().flatten().collect()
    }

    pub fn fastest() -> Self {
        Self::available()[0]
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// Sets `dots[i]` to the dot products of `vectors[i]` with the tile's. No component of a
    /// vector may be -128.
    pub(crate) fn dots(self, tile: &Tile, vectors: &[Vector], dots: &mut [[i32; TILE_LANES]]) {
        (self.dots)(tile, vectors, &mut dots[..vectors.len()]);
    }

    /// The estimated patch score of every print in the blocks.
    pub(crate) fn estimate(
        self,
        blocks: &[SignBlock],
        query: &SignQuery,
    ) -> Vec<[f32; BLOCK_PRINTS]> {
        (self.estimate)(blocks, query)
    }

    /// Adds the minutiae whose signs earn a vote.
    pub(crate) fn find_similar(self, strips: Strips, found: &mut Vec<Similar>) {
        (self.find_similar)(strips, found);
    }

    /// Adds to each page's `kept` the lists' postings in strips that are reached.
    pub(crate) fn sift(self, lists: &[Runs], reached: &[Reached], kept: &mut [Kept]) {
        (self.sift)(lists, reached, kept);
    }

    /// For each print and gate, adds to `sums` the best vote among one voter's admitted pairs, times
    /// its weight. `best` is working space, all zero before and after.
    pub(crate) fn cast_votes(
        self,
        pairs: &[Pair],
        gates: &GateLanes,
        weight: u8,
        best: &mut [[u16; LANES]],
        sums: &mut [[u32; LANES]],
    ) {
        (self.cast_votes)(pairs, gates, weight, best, sums);
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// Half of the vectors lie at the ends of the range, where a 16-bit sum would saturate.
    fn vector(random: &mut ChaCha8Rng) -> Vector {
        match random.random_range(0..6) {
            0 => [127; _],
            1 => [-127; _],
            2 => std::array::from_fn(|_| if random.random() { 127 } else { -127 }),
            _ => std::array::from_fn(|_| random.random_range(-127..=127)),
        }
    }

    #[test]
    fn every_kernel_gives_the_plain_dot_products() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for count in (0..=50).cycle().take(200) {
            let prints: [Vector; TILE_LANES] = std::array::from_fn(|_| vector(&mut random));
            let vectors: Vec<Vector> = (0..count).map(|_| vector(&mut random)).collect();
            let tile = Tile::of(&prints);

            let dot = |a: &Vector, b: Vector| -> i32 {
                a.iter().zip(b).map(|(&a, b)| i32::from(a) * i32::from(b)).sum()
            };
            let expected: Vec<_> =
                vectors.iter().map(|vector| prints.map(|print| dot(vector, print))).collect();
            for kernel in Kernel::available() {
                let mut dots = vec![[i32::MIN; TILE_LANES]; count];
                kernel.dots(&tile, &vectors, &mut dots);
                assert_eq!(dots, expected, "{} with {count} vectors", kernel.name());
            }
        }
        println!("tested {:?}", Kernel::available().iter().map(|it| it.name).collect::<Vec<_>>());
    }
}
