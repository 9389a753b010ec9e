//! Counts the votes for every print.

use std::cell::RefCell;
use std::collections::BTreeSet;

use ridgeline_fingerprint::lsh::{MAX_GATES, MinutiaQuery, Voter, keys};
use ridgeline_fingerprint::signs::Tables;
use ridgeline_fingerprint::vectorised::vectorised;
use ridgeline_fingerprint::{IndexSettings, Votes};

use super::pairs::PairFinder;
use super::voter::KeyedVoter;
use crate::minutiae::{
    LANES, MinutiaIndex, PAGE, Pair, PlacedGate, PostingLists, STRIP, Strips, Term, VOTERS_AT_ONCE,
};
use crate::{Kernel, signs};

thread_local! {
    /// Its few megabytes would otherwise be mapped afresh for each segment.
    static FINDER: RefCell<PairFinder> = RefCell::default();
}

pub struct MinutiaScan {
    voters: Vec<KeyedVoter>,
    /// For each voter, or none when the descriptors are not read.
    tables: Vec<Tables>,
    /// How many times the gates fill the lanes.
    groups: usize,
    pub reads_postings: bool,
}

impl MinutiaScan {
    pub fn new(minutia_query: &MinutiaQuery, settings: &IndexSettings) -> Self {
        let groups = minutia_query.gates.len().min(MAX_GATES).div_ceil(LANES);
        let placed = |voter: &Voter, gate: usize| {
            Some(PlacedGate {
                gate: *minutia_query.gates.get(gate)?,
                place: (*voter.places.get(gate)?)?,
            })
        };
        let voters = minutia_query.voters.iter().map(|voter| KeyedVoter {
            terms: Term::all_of(keys(&voter.cylinder)).collect(),
            gates: (0..groups)
                .map(|group| std::array::from_fn(|lane| placed(voter, group * LANES + lane)))
                .collect(),
            weight: voter.weight,
        });
        let tables = minutia_query.descriptors.iter();
        let tables = tables.filter_map(|it| Some(it.tables(settings.descriptor_lenience?)));
        let reads_postings = settings.reads_mcc;
        Self { voters: voters.collect(), tables: tables.collect(), groups, reads_postings }
    }

    /// The buckets of the posting lists that it reads.
    pub fn buckets(&self) -> BTreeSet<usize> {
        self.voters.iter().flat_map(|voter| &voter.terms).map(|term| term.bucket()).collect()
    }

    /// # Panics
    /// When it reads postings, and is given none.
    pub fn scan(
        &self,
        index: &MinutiaIndex,
        lists: Option<&PostingLists>,
        prints: usize,
        kernel: Kernel,
    ) -> Vec<Votes> {
        let mut votes = vec![Votes::default(); prints];
        if self.reads_postings {
            let lists = lists.expect("the caller gives the postings to a query that reads them");
            let (mut tally, mut waiting) = (Tally::new(self.groups, prints, kernel), &*self.voters);
            FINDER.with_borrow_mut(|finder| {
                while !waiting.is_empty() {
                    let batch = finder.find(waiting, &index.sites, lists);
                    waiting.iter().zip(&batch).for_each(|(voter, pairs)| tally.add(voter, pairs));
                    waiting = &waiting[batch.len()..];
                }
            });
            tally.write(&mut votes, |votes| &mut votes.mcc);
        }
        if !self.tables.is_empty() {
            let mut tally = Tally::new(self.groups, prints, kernel);
            let batches =
                self.voters.chunks(VOTERS_AT_ONCE).zip(self.tables.chunks(VOTERS_AT_ONCE));
            for (voters, tables) in batches {
                let pairs = descriptor_pairs(&voters[..tables.len()], tables, index, kernel);
                voters.iter().zip(pairs).for_each(|(voter, pairs)| tally.add(voter, &pairs));
            }
            tally.write(&mut votes, |votes| &mut votes.descriptor);
        }
        votes
    }
}

/// Each print's votes under each gate.
struct Tally {
    best: Vec<[u16; LANES]>,
    sums: Vec<Vec<[u32; LANES]>>,
    kernel: Kernel,
}

impl Tally {
    fn new(groups: usize, prints: usize, kernel: Kernel) -> Self {
        Self { best: vec![[0; _]; prints], sums: vec![vec![[0; _]; prints]; groups], kernel }
    }

    fn add(&mut self, voter: &KeyedVoter, pairs: &[Pair]) {
        for (gates, sums) in voter.gates.iter().zip(&mut self.sums) {
            self.kernel.cast_votes(pairs, gates, voter.weight, &mut self.best, sums);
        }
    }

    /// Gives each print the votes of its best gate.
    fn write(&self, votes: &mut [Votes], index: impl Fn(&mut Votes) -> &mut u32) {
        vectorised(
            #[inline(always)]
            || {
                for sums in &self.sums {
                    for (votes, sums) in votes.iter_mut().map(&index).zip(sums) {
                        *votes = sums.iter().fold(*votes, |best, &sum| best.max(sum));
                    }
                }
            },
        );
    }
}

/// Each voter's pairs by descriptor. The signs are read once for all of them.
fn descriptor_pairs(
    voters: &[KeyedVoter],
    tables: &[Tables],
    index: &MinutiaIndex,
    kernel: Kernel,
) -> Vec<Vec<Pair>> {
    let strips = index.sites.all().len().div_ceil(STRIP);
    let (mut reached, mut by_one) = (vec![0; strips], vec![0; strips]);
    for (number, voter) in voters.iter().enumerate() {
        by_one.fill(0);
        voter.mark_strips(&index.sites, &mut by_one);
        reached.iter_mut().zip(&by_one).for_each(|(all, &one)| *all |= u64::from(one) << number);
    }
    let (mut pairs, mut found, mut sites) =
        (vec![Vec::new(); voters.len()], Vec::new(), Vec::new());
    let pages = index.signs.chunks(PAGE / signs::LANES).zip(reached.chunks(PAGE / STRIP));
    for ((signs, reached), page) in pages.zip(index.sites.all().chunks(PAGE)) {
        kernel.find_similar(Strips { signs, tables, reached }, &mut found);
        // A loop of its own, so that the cache misses overlap.
        sites.extend(found.iter().map(|it| page.get(it.minutia as usize).copied()));
        for (similar, site) in found.drain(..).zip(sites.drain(..)) {
            let pair = site.map(|site| Pair { site, shared: similar.closeness });
            pairs[usize::from(similar.voter)].extend(pair);
        }
    }
    pairs
}
