//! Finds the minutiae that share a key with a voter and lie in a strip that its gates reach.

use std::hint::black_box;

use ridgeline_fingerprint::lsh::Place;

use super::voter::KeyedVoter;
use crate::minutiae::{LONGEST_RUN, PAGE, Pair, PostingLists, STRIP, Site, Sites};

/// A batch takes no more voters once it has this many pairs, a megabyte of them.
const PAIRS_A_BATCH: usize = 1 << 17;
const SITES_A_CACHE_LINE: usize = 64 / size_of::<Site>();

const UNUSED: Pair =
    Pair { site: Site { place: Place { x: 0, y: 0, direction: 0 }, print: 0 }, shared: 0 };

/// Keeps its buffers from one batch of voters to the next.
#[derive(Default)]
pub struct PairFinder {
    pages: Vec<PageHits>,
    /// For each minutia of a page. All zero between voters.
    shared: Vec<u8>,
    /// Voter after voter.
    pairs: Vec<Pair>,
    /// Where each voter's pairs start, and where the last one's end.
    starts: Vec<usize>,
}

/// The low 16 bits of the minutiae that were met in one page, voter after voter.
#[derive(Default)]
struct PageHits {
    minutiae: Vec<u16>,
    ends: Vec<usize>,
}

impl PairFinder {
    /// The pairs of each of the first voters: one at least, and as many as make a batch.
    pub fn find(
        &mut self,
        voters: &[KeyedVoter],
        sites: &Sites,
        lists: &PostingLists,
    ) -> Vec<&[Pair]> {
        self.pages.resize_with(sites.all().len().div_ceil(PAGE), PageHits::default);
        for page in &mut self.pages {
            page.minutiae.clear();
            page.ends.clear();
        }

        let mut count = 0;
        self.starts = vec![0];
        for voter in voters {
            self.sift_postings(voter, sites, lists);
            count = self.pages.iter().map(|page| page.minutiae.len()).sum();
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

    /// Reads each of the voter's lists once, for all its gates.
    fn sift_postings(&mut self, voter: &KeyedVoter, sites: &Sites, lists: &PostingLists) {
        let mut reached = vec![[0; PAGE / STRIP]; self.pages.len()];
        voter.mark_strips(sites, reached.as_flattened_mut());
        let mut kept = [0; LONGEST_RUN];
        for (page, postings) in lists.find_all(&voter.terms).into_iter().flatten() {
            // Whether a posting is kept cannot be predicted, so this does not branch on it.
            let (reached, mut count) = (&reached[page], 0);
            for &minutia in postings {
                kept[count % LONGEST_RUN] = minutia;
                count += usize::from(reached[usize::from(minutia) / STRIP]);
            }
            self.pages[page].minutiae.extend_from_slice(&kept[..count]);
        }
        self.pages.iter_mut().for_each(|page| page.ends.push(page.minutiae.len()));
    }

    /// Takes all voters through one page, so that its sites stay in the cache. `cursors` say where
    /// each voter's next pair goes.
    fn pair_up(&mut self, page: usize, sites: &[Site], cursors: &mut [usize]) {
        let PageHits { minutiae, ends } = &self.pages[page];
        if minutiae.len() > sites.len() / SITES_A_CACHE_LINE {
            // Reading the page in order is faster than missing most of its lines one by one.
            let lines = sites.iter().step_by(SITES_A_CACHE_LINE);
            black_box(lines.fold(0, |bits, site| bits | site.print));
        }

        let shared = &mut self.shared[..PAGE];
        let mut start = 0;
        for (&end, cursor) in ends.iter().zip(cursors) {
            let minutiae = minutiae[start..end].iter().map(|&minutia| usize::from(minutia));
            for (pair, minutia) in self.pairs[*cursor..].iter_mut().zip(minutiae.clone()) {
                shared[minutia] += 1;
                *pair = Pair { site: sites[minutia], shared: shared[minutia] };
            }
            minutiae.for_each(|minutia| shared[minutia] = 0);
            *cursor += end - start;
            start = end;
        }
    }
}
