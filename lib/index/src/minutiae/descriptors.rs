//! Finds the minutiae whose descriptors agree with a voter's, in the strips that its gates reach.
//!
//! No keys are needed: a minutia's signs take 8 bytes, and a kernel tries 64 of them at once.

use ridgeline_fingerprint::descriptor::closeness;
use ridgeline_fingerprint::signs::Tables;
use ridgeline_fingerprint::vectorised::set_bits;

use super::{STRIP, Site};
use crate::prefetch::prefetch;
use crate::signs::{LANES, Signs};

/// The voters that go through the signs together.
pub const VOTERS_AT_ONCE: usize = u64::BITS as usize;
const BLOCKS_A_STRIP: usize = STRIP / LANES;
/// Blocks with a vote wait for this many, since which they are cannot be predicted.
const WAITING: usize = 128;

/// Some strips of signs, and the voters that try them.
#[derive(Clone, Copy)]
pub struct Strips<'a> {
    pub signs: &'a [Signs],
    /// Of the same minutiae. Those that are found are fetched meanwhile.
    pub sites: &'a [Site],
    /// For each voter.
    pub tables: &'a [Tables],
    /// For each strip, a mask of the voters that reach it.
    pub reached: &'a [u64],
}

/// A voter, and a minutia whose signs earn its vote. It may lie in the padding after the last.
#[derive(Clone, Copy)]
pub struct Similar {
    pub minutia: u32,
    pub voter: u8,
    pub closeness: u8,
}

/// A kernel gives `unpack`, which readies a block for all voters and starts to fetch a later one, and
/// `agreeing`: the sum that each lane's signs look up, and a mask of the lanes whose sum earns a vote.
/// The rest is compiled anew inside each kernel.
#[inline(always)]
pub fn find_similar<Unpacked>(
    Strips { signs, sites, tables, reached }: Strips,
    found: &mut Vec<Similar>,
    unpack: impl Fn(&Signs, &Signs) -> Unpacked,
    agreeing: impl Fn(&Unpacked, &Tables) -> ([i8; LANES], u64),
) {
    #[derive(Clone, Copy)]
    #[repr(align(64))]
    struct Sums([i8; LANES]);

    let (mut sums, mut blocks, mut count) = ([Sums([0; _]); WAITING], [(0, 0, 0); WAITING], 0);
    let mut collect = |sums: &[Sums], blocks: &[(u64, u32, u8)]| {
        for (sums, &(mask, first, voter)) in sums.iter().zip(blocks) {
            for lane in set_bits(mask) {
                let closeness = closeness(sums.0[lane % LANES]);
                let minutia = first + lane as u32;
                sites.get(minutia as usize).into_iter().for_each(prefetch);
                found.push(Similar { minutia, voter, closeness });
            }
        }
    };
    let strips = || reached.iter().enumerate().filter(|(_, voters)| **voters != 0);
    let mut later_strips = strips().skip(2);
    for (strip, &voters) in strips() {
        let later = later_strips.next().map_or(strip, |(later, _)| later) * BLOCKS_A_STRIP;
        let first = strip * BLOCKS_A_STRIP;
        for block in first..signs.len().min(first + BLOCKS_A_STRIP) {
            let prefetched = signs.get(later + block - first).unwrap_or(&signs[block]);
            let unpacked = unpack(&signs[block], prefetched);
            for voter in set_bits(voters) {
                let (looked_up, mask) = agreeing(&unpacked, &tables[voter]);
                sums[count % WAITING] = Sums(looked_up);
                blocks[count % WAITING] = (mask, (block * LANES) as u32, voter as u8);
                count += usize::from(mask != 0);
            }
            if count >= WAITING - VOTERS_AT_ONCE {
                collect(&sums[..count], &blocks);
                count = 0;
            }
        }
    }
    collect(&sums[..count], &blocks);
}
