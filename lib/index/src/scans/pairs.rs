//! Finds the minutiae that share a key with a voter and lie in a strip that its gates reach.

use ridgeline_fingerprint::lsh::Place;

use super::voter::KeyedVoter;
use crate::Kernel;
use crate::minutiae::{Kept, PAGE, Pair, PostingLists, Site, Sites};
use crate::prefetch::prefetch;

/// A batch takes no more voters once it has this many pairs, a megabyte of them.
const PAIRS_A_BATCH: usize = 1 << 17;
/// How many sites are asked for before they are read.
const SITES_AHEAD: usize = 192;

const UNUSED: Pair =
    Pair { site: Site { place: Place { x: 0, y: 0, direction: 0 }, print: 0 }, shared: 0 };

/// Keeps its buffers from one batch of voters to the next.
#[derive(Default)]
pub struct PairFinder {
    /// For each page.
    kept: Vec<Kept>,
    /// For each minutia of a page. All zero between voters.
    shared: Vec<u8>,
    /// Voter after voter.
    pairs: Vec<Pair>,
    /// Where each voter's pairs start, and where the last one's end.
    starts: Vec<usize>,
}

impl PairFinder {
    /// The pairs of each of the first voters: one at least, and as many as make a batch.
    pub fn find(
        &mut self,
        voters: &[KeyedVoter],
        sites: &Sites,
        lists: &PostingLists,
        kernel: Kernel,
    ) -> Vec<&[Pair]> {
        let pages = sites.all().len().div_ceil(PAGE);
        self.kept.resize_with(pages, Kept::default);
        self.kept.iter_mut().for_each(Kept::clear);

        let mut count = 0;
        self.starts = vec![0];
        for voter in voters {
            let mut reached = vec![[0; _]; pages];
            voter.mark_strips(sites, reached.as_flattened_mut());
            kernel.sift(&lists.find_all(&voter.terms), &reached, &mut self.kept);
            self.kept.iter_mut().for_each(|kept| kept.ends.push(kept.count));
            count = self.kept.iter().map(|kept| kept.count).sum();
            self.starts.push(count);
            if count >= PAIRS_A_BATCH {
                break;
            }
        }

        self.shared.resize(PAGE, 0);
        self.pairs.resize(count.max(self.pairs.len()), UNUSED);
        let mut cursors = self.starts.clone();
        for (page, sites) in sites.all().chunks(PAGE).enumerate() {
            self.pair_up(page, sites, &mut cursors);
        }
        self.starts.array_windows().map(|&[start, end]| &self.pairs[start..end]).collect()
    }

    /// Takes all voters through one page, so that its sites stay in the cache. `cursors` say where
    /// each voter's next pair goes.
    fn pair_up(&mut self, page: usize, sites: &[Site], cursors: &mut [usize]) {
        let (minutiae, ends) = (self.kept[page].minutiae(), &self.kept[page].ends);
        let mut ahead = minutiae.iter().map(|&minutia| &sites[usize::from(minutia)]);
        ahead.by_ref().take(SITES_AHEAD).for_each(prefetch);
        let shared = &mut self.shared[..PAGE];
        let mut start = 0;
        for (&end, cursor) in ends.iter().zip(cursors) {
            let minutiae = minutiae[start..end].iter().map(|&minutia| usize::from(minutia));
            for (pair, minutia) in self.pairs[*cursor..].iter_mut().zip(minutiae.clone()) {
                ahead.next().into_iter().for_each(prefetch);
                shared[minutia] += 1;
                *pair = Pair { site: sites[minutia], shared: shared[minutia] };
            }
            minutiae.for_each(|minutia| shared[minutia] = 0);
            *cursor += end - start;
            start = end;
        }
    }
}
