//! Counts the votes for every print.

use std::cell::RefCell;

use ridgeline_fingerprint::lsh::{MAX_GATES, MinutiaQuery, Voter, keys};
use ridgeline_fingerprint::{IndexChoice, Votes};

use super::pairs::PairFinder;
use super::voter::KeyedVoter;
use crate::minutiae::{LANES, MinutiaIndex, PAGE, Pair, PlacedGate, STRIP, Strips, Term};
use crate::{Kernel, signs};

/// Bounds the memory for pairs.
const DESCRIBED_AT_ONCE: usize = 32;

thread_local! {
    /// Its few megabytes would otherwise be mapped afresh for each segment.
    static FINDER: RefCell<PairFinder> = RefCell::default();
}

pub struct MinutiaScan {
    voters: Vec<KeyedVoter>,
    /// How many times the gates fill the lanes.
    groups: usize,
    choice: IndexChoice,
}

impl MinutiaScan {
    pub fn new(minutia_query: &MinutiaQuery, choice: IndexChoice) -> Self {
        let groups = minutia_query.gates.len().min(MAX_GATES).div_ceil(LANES);
        let placed = |voter: &Voter, gate: usize| {
            Some(PlacedGate {
                gate: *minutia_query.gates.get(gate)?,
                place: (*voter.places.get(gate)?)?,
            })
        };
        let voters = minutia_query.voters.iter().enumerate().map(|(number, voter)| KeyedVoter {
            tables: minutia_query.descriptors.get(number).map(|descriptor| descriptor.tables()),
            terms: Term::all_of(keys(&voter.cylinder)).collect(),
            gates: (0..groups)
                .map(|group| std::array::from_fn(|lane| placed(voter, group * LANES + lane)))
                .collect(),
            weight: voter.weight,
        });
        Self { voters: voters.collect(), groups, choice }
    }

    pub fn scan(&self, index: &MinutiaIndex, prints: usize, kernel: Kernel) -> Vec<Votes> {
        let mut by_keys = Tally::new(self.groups, prints, kernel);
        let mut waiting = self.voters_for(IndexChoice::Mcc);
        FINDER.with_borrow_mut(|finder| {
            while !waiting.is_empty() {
                let batch = finder.find(waiting, index);
                waiting.iter().zip(&batch).for_each(|(voter, pairs)| by_keys.add(voter, pairs));
                waiting = &waiting[batch.len()..];
            }
        });

        let mut by_signs = Tally::new(self.groups, prints, kernel);
        for voters in self.voters_for(IndexChoice::Descriptor).chunks(DESCRIBED_AT_ONCE) {
            for (voter, pairs) in voters.iter().zip(descriptor_pairs(voters, index, kernel)) {
                by_signs.add(voter, &pairs);
            }
        }
        (0..prints)
            .map(|print| Votes { mcc: by_keys.of(print), descriptor: by_signs.of(print) })
            .collect()
    }

    fn voters_for(&self, index: IndexChoice) -> &[KeyedVoter] {
        if self.choice.reads(index) { &self.voters } else { &[] }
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

    /// Under the print's best gate.
    fn of(&self, print: usize) -> u32 {
        self.sums.iter().flat_map(|sums| sums[print]).fold(0, u32::max)
    }
}

/// Each voter's pairs by descriptor. All voters go through one page while it is in the cache.
fn descriptor_pairs(voters: &[KeyedVoter], index: &MinutiaIndex, kernel: Kernel) -> Vec<Vec<Pair>> {
    let sites = index.sites.all();
    let reach = |voter: &KeyedVoter| {
        let mut reached = vec![0; sites.len().div_ceil(STRIP)];
        voter.mark_strips(&index.sites, &mut reached);
        reached
    };
    let reached = Vec::from_iter(voters.iter().map(reach));
    let mut pairs = vec![Vec::new(); voters.len()];
    for (page, (signs, sites)) in
        index.signs.chunks(PAGE / signs::LANES).zip(sites.chunks(PAGE)).enumerate()
    {
        for ((voter, reached), pairs) in voters.iter().zip(&reached).zip(&mut pairs) {
            if let Some(tables) = &voter.tables {
                let reached = &reached[page * PAGE / STRIP..];
                kernel.find_similar(Strips { signs, sites, reached }, tables, pairs);
            }
        }
    }
    pairs
}
