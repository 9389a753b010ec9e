//! Finds the minutiae whose descriptors agree with a voter's, in the strips that its gates reach.
//!
//! No keys are needed: a minutia's signs take 8 bytes, and a kernel tries 64 of them at once.

use ridgeline_fingerprint::descriptor::closeness;
use ridgeline_fingerprint::signs::Tables;

use super::scan::KeyedVoter;
use super::{MinutiaIndex, PAGE, Pair, STRIP, Site};
use crate::Kernel;
use crate::signs::{LANES, Signs};

const BLOCKS_A_STRIP: usize = STRIP / LANES;

/// Some whole strips of a segment, and which of them to try.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub signs: &'a [Signs],
    pub sites: &'a [Site],
    pub reached: &'a [u8],
}

/// Each voter's pairs. All voters go through one page while it is in the cache.
pub fn find_pairs(voters: &[KeyedVoter], index: &MinutiaIndex, kernel: Kernel) -> Vec<Vec<Pair>> {
    let sites = index.sites.all();
    let reach = |voter: &KeyedVoter| {
        let mut reached = vec![0; sites.len().div_ceil(STRIP)];
        voter.mark_strips(&index.sites, &mut reached);
        reached
    };
    let reached = Vec::from_iter(voters.iter().map(reach));
    let mut pairs = vec![Vec::new(); voters.len()];
    for (page, (signs, sites)) in
        index.signs.chunks(PAGE / LANES).zip(sites.chunks(PAGE)).enumerate()
    {
        for ((voter, reached), pairs) in voters.iter().zip(&reached).zip(&mut pairs) {
            if let Some(tables) = &voter.tables {
                let reached = &reached[page * PAGE / STRIP..];
                kernel.find_alike(Stretch { signs, sites, reached }, tables, pairs);
            }
        }
    }
    pairs
}

/// A kernel gives `agreeing`: the sum that each lane's signs look up, and a mask of the lanes whose
/// sum earns a vote. The rest is compiled anew inside each kernel.
#[inline(always)]
pub fn find_alike(
    Stretch { signs, sites, reached }: Stretch,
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
