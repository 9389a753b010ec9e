//! Posting lists packed end to end, and the directory that finds them.
//!
//! A list is a series of runs of 16-bit words. A run's first word has a page in its high byte and
//! one less than the number of postings in its low byte. Each posting is the low 16 bits of a
//! minutia's number in that page.

use std::hint::select_unpredictable;

use ridgeline_fingerprint::lsh::{FUNCTIONS, Keys};

use super::PAGE;
use crate::pages::collect_on_huge_pages;

const LONGEST_RUN: usize = 256;
pub const MAX_MINUTIAE: usize = 256 * PAGE;

const KEY_BITS: u32 = 24;
pub const BUCKETS: usize = FUNCTIONS << (KEY_BITS - u16::BITS);
/// Part of the stored format. It is odd, so no two keys share a product.
const SCRAMBLER: u32 = 0x9e_3779;

/// A hash function and its key. Keys are mostly zeros, so they are scrambled to fill the buckets
/// evenly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Term(u32);

impl Term {
    pub fn all_of(keys: Keys) -> impl Iterator<Item = Self> {
        (0..).zip(keys).filter_map(|(function, key): (u32, _)| {
            Some(Self((function << KEY_BITS) | (key?.wrapping_mul(SCRAMBLER) % (1 << KEY_BITS))))
        })
    }

    pub fn function(self) -> usize {
        (self.0 >> KEY_BITS) as usize
    }

    pub(super) fn in_bucket(bucket: usize, remainder: u16) -> Self {
        Self((bucket as u32) << u16::BITS | u32::from(remainder))
    }

    pub fn bucket(self) -> usize {
        (self.0 >> u16::BITS) as usize
    }

    pub(super) fn remainder(self) -> u16 {
        self.0 as u16
    }
}

/// A term and the number of a minutia that has it, ordered by the one and then the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting(u64);

impl Posting {
    pub fn new(term: Term, minutia: usize) -> Self {
        Self((u64::from(term.0) << u32::BITS) | minutia as u64)
    }

    pub fn term(self) -> Term {
        Term((self.0 >> u32::BITS) as u32)
    }

    pub fn minutia(self) -> usize {
        self.0 as u32 as usize
    }
}

/// The runs of one list: each a page and the postings in it.
#[derive(Clone, Copy)]
pub struct Runs<'a>(pub(super) &'a [u16]);

impl<'a> Iterator for Runs<'a> {
    type Item = (usize, &'a [u16]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (header, rest) = self.0.split_first()?;
        let [page, last] = header.to_be_bytes().map(usize::from);
        let (postings, rest) = rest.split_at(last + 1);
        self.0 = rest;
        Some((page, postings))
    }
}

/// Those of one segment, whose numbers of minutiae they hold.
#[derive(Default)]
pub struct PostingLists {
    /// The first list of each bucket, and the number of lists.
    pub(crate) buckets: Vec<u32>,
    /// The low 16 bits of each list's term, rising within a bucket.
    pub(crate) remainders: Vec<u16>,
    /// The first word of each list, and the number of words.
    pub(crate) starts: Vec<u32>,
    pub(crate) words: Vec<u16>,
}

impl PostingLists {
    /// Packs sorted postings, which come in parts that split no list.
    pub(crate) fn pack(parts: impl Iterator<Item = Vec<Posting>>) -> Self {
        let (mut buckets, mut remainders) = (Vec::with_capacity(BUCKETS + 1), Vec::new());
        let (mut starts, mut words) = (vec![0], Vec::new());
        for postings in parts {
            for list in postings.chunk_by(|a, b| a.term() == b.term()) {
                let term = list[0].term();
                buckets.resize(term.bucket() + 1, remainders.len() as u32);
                remainders.push(term.remainder());
                let pages = list.chunk_by(|a, b| a.minutia() / PAGE == b.minutia() / PAGE);
                for run in pages.flat_map(|page| page.chunks(LONGEST_RUN)) {
                    let page = run[0].minutia() / PAGE;
                    words.push(u16::from_be_bytes([page as u8, (run.len() - 1) as u8]));
                    words.extend(run.iter().map(|posting| posting.minutia() as u16));
                }
                starts.push(words.len() as u32);
            }
        }
        buckets.resize(BUCKETS + 1, remainders.len() as u32);
        remainders.shrink_to_fit();
        starts.shrink_to_fit();
        Self { buckets, remainders, starts, words: collect_on_huge_pages(words.into_iter()) }
    }

    /// The lists of those terms that some minutia has.
    pub(crate) fn find_all(&self, terms: &[Term]) -> Vec<Runs<'_>> {
        // The binary searches take each step together, so that their cache misses overlap.
        let start = |term: &Term| {
            let lists = self.lists_in(term.bucket());
            (!lists.is_empty()).then(|| (term.remainder(), lists.start, lists.len()))
        };
        let mut searches = Vec::from_iter(terms.iter().filter_map(start));
        while searches.iter().any(|&(_, _, left)| left > 1) {
            for (remainder, first, left) in &mut searches {
                let middle = *first + *left / 2;
                *first =
                    select_unpredictable(self.remainders[middle] <= *remainder, middle, *first);
                *left -= *left / 2;
            }
        }
        searches.retain(|&(remainder, list, _)| self.remainders[list] == remainder);
        searches.into_iter().map(|(_, list, _)| self.runs(list)).collect()
    }

    /// Each term of a bucket, and the numbers of the minutiae that have it.
    pub(crate) fn lists_of(
        &self,
        bucket: usize,
    ) -> impl Iterator<Item = (Term, impl Iterator<Item = usize>)> {
        self.lists_in(bucket).map(move |list| {
            let minutiae = self.runs(list).flat_map(|(page, postings)| {
                postings.iter().map(move |&low| page * PAGE + usize::from(low))
            });
            (Term::in_bucket(bucket, self.remainders[list]), minutiae)
        })
    }

    #[inline]
    fn lists_in(&self, bucket: usize) -> std::ops::Range<usize> {
        self.buckets[bucket] as usize..self.buckets[bucket + 1] as usize
    }

    #[inline]
    fn runs(&self, list: usize) -> Runs<'_> {
        Runs(&self.words[self.starts[list] as usize..self.starts[list + 1] as usize])
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let spans = |starts: &[u32], parts: usize, items: usize| {
            starts.len() == parts + 1 && starts[parts] as usize == items
        };
        spans(&self.buckets, BUCKETS, self.remainders.len())
            && spans(&self.starts, self.remainders.len(), self.words.len())
    }

    pub(crate) fn resident_bytes(&self) -> usize {
        size_of_val(&*self.buckets)
            + size_of_val(&*self.remainders)
            + size_of_val(&*self.starts)
            + size_of_val(&*self.words)
    }
}
