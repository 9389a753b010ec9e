//! Keeps the postings that lie in strips which a voter's gates reach.

use super::postings::Runs;
use super::{PAGE, STRIP};
use crate::prefetch::prefetch;

/// How many cache lines of postings are asked for before they are read.
const LINES_AHEAD: usize = 64;

/// The postings that a kernel sifts at once. It may write this many, however few it keeps.
pub const SIFTED_AT_ONCE: usize = 32;

/// For each strip of a page, 1 if it is reached and 0 if not.
pub type Reached = [u8; PAGE / STRIP];

/// The low 16 bits of the minutiae that were met in one page, voter after voter.
#[derive(Default)]
pub struct Kept {
    /// Past `count` it is working space.
    minutiae: Vec<u16>,
    pub count: usize,
    /// Where each voter's minutiae end.
    pub ends: Vec<usize>,
}

impl Kept {
    pub fn clear(&mut self) {
        self.count = 0;
        self.ends.clear();
    }

    pub fn minutiae(&self) -> &[u16] {
        &self.minutiae[..self.count]
    }
}

/// Adds to each page's `kept`. A kernel gives `keep`, which writes those of a few postings that are
/// reached and counts them. The rest is compiled anew inside each kernel.
#[inline(always)]
pub fn sift(
    lists: &[Runs],
    reached: &[Reached],
    kept: &mut [Kept],
    keep: impl Fn(&[u16], &Reached, &mut [u16; SIFTED_AT_ONCE]) -> usize,
) {
    // Each run says where the next begins, so the CPU cannot read ahead by itself.
    let mut ahead = lists.iter().flat_map(|list| list.0.iter().step_by(SIFTED_AT_ONCE));
    ahead.by_ref().take(LINES_AHEAD).for_each(prefetch);
    for (page, postings) in lists.iter().copied().flatten() {
        let (reached, Kept { minutiae, count, .. }) = (&reached[page], &mut kept[page]);
        let room = *count + postings.len() + SIFTED_AT_ONCE;
        if minutiae.len() < room {
            minutiae.resize(2 * room, 0);
        }
        *count = postings.chunks(SIFTED_AT_ONCE).fold(*count, |count, postings| {
            ahead.next().into_iter().for_each(prefetch);
            let free = minutiae[count..].first_chunk_mut().expect("room has been made");
            count + keep(postings, reached, free)
        });
    }
}
