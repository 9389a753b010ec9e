//! Counts the votes for every print.

use std::cell::RefCell;

use ridgeline_fingerprint::lsh::{MAX_GATES, MinutiaQuery, Voter, keys};
use ridgeline_fingerprint::signs::Tables;
use ridgeline_fingerprint::{IndexChoice, Votes};

use super::pairs::PairFinder;
use super::postings::Term;
use super::{GateLanes, LANES, MinutiaIndex, Pair, PlacedGate, Sites, descriptors};
use crate::Kernel;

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

pub struct KeyedVoter {
    pub terms: Vec<Term>,
    pub tables: Option<Tables>,
    pub gates: Vec<GateLanes>,
    weight: u8,
}

impl KeyedVoter {
    /// Sets to 1 each strip that one of its gates reaches.
    pub fn mark_strips(&self, sites: &Sites, reached: &mut [u8]) {
        for gate in self.gates.as_flattened().iter().flatten() {
            gate.mark_strips(sites.boxes(), reached);
        }
    }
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
            for (voter, pairs) in voters.iter().zip(descriptors::find_pairs(voters, index, kernel))
            {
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
