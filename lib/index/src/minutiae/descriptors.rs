//! Finds the minutiae whose descriptors agree with a voter's, in the strips that its gates reach.
//!
//! No keys are needed: a minutia's signs take 8 bytes, and a kernel tries 64 of them at once.

use ridgeline_fingerprint::descriptor::closeness;
use ridgeline_fingerprint::signs::Tables;

use super::{Pair, STRIP, Site};
use crate::signs::{LANES, Signs};

const BLOCKS_A_STRIP: usize = STRIP / LANES;

/// Some whole strips of a segment, and which of them to try.
#[derive(Clone, Copy)]
pub struct Strips<'a> {
    pub signs: &'a [Signs],
    pub sites: &'a [Site],
    pub reached: &'a [u8],
}

/// A kernel gives `agreeing`: the sum that each lane's signs look up, and a mask of the lanes whose
/// sum earns a vote. The rest is compiled anew inside each kernel.
#[inline(always)]
pub fn find_similar(
    Strips { signs, sites, reached }: Strips,
    tables: &Tables,
    pairs: &mut Vec<Pair>,
    agreeing: impl Fn(&Signs, &Tables) -> ([i8; LANES], u64),
) {
    let strips = signs.chunks(BLOCKS_A_STRIP).zip(sites.chunks(STRIP)).zip(reached);
    for ((signs, sites), _) in strips.filter(|(_, reached)| **reached != 0) {
        let (mut sums, mut masks) = ([[0; LANES]; BLOCKS_A_STRIP], [0; BLOCKS_A_STRIP]);
        for (block, signs) in signs.iter().enumerate() {
            (sums[block], masks[block]) = agreeing(signs, tables);
        }
        for (block, mut mask) in masks.into_iter().enumerate() {
            while mask != 0 {
                let lane = mask.trailing_zeros() as usize;
                let shared = closeness(sums[block][lane % LANES]);
                pairs.extend(sites.get(block * LANES + lane).map(|&site| Pair { site, shared }));
                mask &= mask - 1;
            }
        }
    }
}
