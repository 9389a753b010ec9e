//! Counts the votes for every print.

use std::cell::RefCell;
use std::collections::BTreeSet;

use ridgeline_fingerprint::constellation::ConstellationQuery;
use ridgeline_fingerprint::lsh::{MAX_GATES, MinutiaQuery, Voter, keys};
use ridgeline_fingerprint::signs::Tables;
use ridgeline_fingerprint::vectorised::vectorised;
use ridgeline_fingerprint::{IndexSettings, Votes};

use super::descriptors::{ConstellationScan, find_descriptor_pairs};
use super::pairs::PairFinder;
use super::voter::KeyedVoter;
use crate::Kernel;
use crate::minutiae::{LANES, MinutiaIndex, Pair, PlacedGate, PostingLists, Term};

thread_local! {
    /// Its few megabytes would otherwise be mapped afresh for each segment.
    static FINDER: RefCell<PairFinder> = RefCell::default();
}

pub struct MinutiaScan {
    voters: Vec<KeyedVoter>,
    /// For each voter, or none when the descriptors do not vote within the gates.
    tables: Vec<Tables>,
    constellations: Option<ConstellationScan>,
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
        let (mut tables, mut constellations) = (Vec::new(), None);
        match settings.descriptor_lenience {
            Some(lenience) if settings.finds_constellations => {
                let query = ConstellationQuery::new(minutia_query, lenience);
                constellations = Some(ConstellationScan::new(query));
            }
            Some(lenience) => {
                tables.extend(minutia_query.descriptors.iter().map(|it| it.tables(lenience)));
            }
            None => {}
        }
        let reads_postings = settings.reads_mcc;
        let voters =
            if reads_postings || !tables.is_empty() { voters.collect() } else { Vec::new() };
        Self { voters, tables, constellations, groups, reads_postings }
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
        wanted: &[bool],
        kernel: Kernel,
    ) -> Vec<Votes> {
        let prints = wanted.len();
        let mut votes = vec![Votes::default(); prints];
        if self.reads_postings {
            let lists = lists.expect("the caller gives the postings to a query that reads them");
            let (mut tally, mut waiting) = (Tally::new(self.groups, prints, kernel), &*self.voters);
            FINDER.with_borrow_mut(|finder| {
                while !waiting.is_empty() {
                    let batch = finder.find(waiting, &index.sites, lists, kernel);
                    waiting.iter().zip(&batch).for_each(|(voter, pairs)| tally.add(voter, pairs));
                    waiting = &waiting[batch.len()..];
                }
            });
            tally.write(&mut votes, |votes| &mut votes.mcc);
        }
        if !self.tables.is_empty() {
            let mut tally = Tally::new(self.groups, prints, kernel);
            let mut pairs = vec![Vec::new(); self.voters.len()];
            let keep = |voter: usize, pair| pairs[voter].push(pair);
            find_descriptor_pairs(&self.voters, &self.tables, index, kernel, keep);
            self.voters.iter().zip(pairs).for_each(|(voter, pairs)| tally.add(voter, &pairs));
            tally.write(&mut votes, |votes| &mut votes.descriptor);
        }
        if let Some(constellations) = &self.constellations {
            let scores = constellations.scan(index, wanted, kernel);
            votes.iter_mut().zip(scores).for_each(|(votes, score)| votes.descriptor = score);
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
