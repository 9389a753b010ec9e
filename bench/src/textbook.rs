//! Su's index as it is usually written: a hash table of growing lists for each function, and every
//! posting in a voter's lists tried against the gates. Its counters are plain arrays.

use std::collections::HashMap;

use rayon::prelude::*;
use ridgeline_fingerprint::IndexEntry;
use ridgeline_fingerprint::lsh::{FUNCTIONS, MinutiaQuery, Place, VOTES, keys};

use crate::report::Report;

#[derive(Clone, Copy)]
struct Posting {
    print: u32,
    minutia: u32,
    place: Place,
}

#[derive(Default)]
pub struct Textbook {
    tables: [HashMap<u32, Vec<Posting>>; FUNCTIONS],
    prints: u32,
    minutiae: u32,
}

impl Textbook {
    pub fn extend(&mut self, entries: &[IndexEntry]) {
        let mut postings = Vec::new();
        for entry in entries {
            for placed in &entry.cylinders {
                postings.push(Posting {
                    print: self.prints,
                    minutia: self.minutiae,
                    place: placed.place,
                });
                self.minutiae += 1;
            }
            self.prints += 1;
        }
        let cylinders = entries.par_iter().flat_map_iter(|entry| &entry.cylinders);
        let keys: Vec<_> = cylinders.map(|placed| keys(&placed.cylinder)).collect();
        self.tables.par_iter_mut().enumerate().for_each(|(function, table)| {
            for (&posting, keys) in postings.iter().zip(&keys) {
                if let Some(key) = keys[function] {
                    table.entry(key).or_default().push(posting);
                }
            }
        });
    }

    pub fn votes(&self, minutia_query: &MinutiaQuery) -> Vec<u32> {
        let gates = minutia_query.gates.len();
        let mut shared = vec![0_u8; self.minutiae()];
        let mut best = vec![0_u8; self.prints() * gates];
        let mut sums = vec![0_u32; self.prints() * gates];
        let mut raised = Vec::new();
        let mut counted = Vec::new();
        for voter in &minutia_query.voters {
            let lists = (self.tables.iter().zip(keys(&voter.cylinder)))
                .filter_map(|(table, key)| table.get(&key?));
            for posting in lists.flatten() {
                let mut admitting = (0..gates).filter(|&gate| {
                    voter.places[gate]
                        .is_some_and(|at| minutia_query.gates[gate].admits(at, posting.place))
                });
                let Some(first) = admitting.next() else { continue };
                shared[posting.minutia as usize] += 1;
                counted.push(posting.minutia as usize);
                for gate in std::iter::once(first).chain(admitting) {
                    let slot = posting.print as usize * gates + gate;
                    best[slot] = best[slot].max(shared[posting.minutia as usize]);
                    raised.push(slot);
                }
            }
            counted.drain(..).for_each(|minutia| shared[minutia] = 0);
            for slot in raised.drain(..) {
                let vote = VOTES[usize::from(std::mem::take(&mut best[slot]))];
                sums[slot] += u32::from(voter.weight) * u32::from(vote);
            }
        }
        sums.chunks(gates).map(|sums| sums.iter().copied().fold(0, u32::max)).collect()
    }

    pub fn prints(&self) -> usize {
        self.prints as usize
    }

    fn minutiae(&self) -> usize {
        self.minutiae as usize
    }

    fn postings(&self) -> usize {
        self.lists().map(Vec::len).sum()
    }

    /// What the speed and size of any LSH index depend on. The last figure says how hot the keys
    /// are: it is the mean over all pairs of different minutiae.
    pub fn report_statistics(&self, prefix: &str, report: &mut Report) {
        let minutiae = self.minutiae() as f64;
        let pairs = |count: usize| count as f64 * (count - 1) as f64;
        let shared: f64 = self.lists().map(|list| pairs(list.len())).sum();
        for (name, value) in [
            ("minutiae_per_print", minutiae / self.prints() as f64),
            ("postings_per_minutia", self.postings() as f64 / minutiae),
            ("shared_keys_per_pair", shared / pairs(self.minutiae())),
        ] {
            report.figure(&format!("{prefix}_{name}"), value);
        }
    }

    /// The tables and what the lists hold, without the room they have left to grow.
    pub fn resident_bytes(&self) -> usize {
        let slots: usize = self.tables.iter().map(HashMap::capacity).sum();
        slots * size_of::<(u32, Vec<Posting>)>() + self.postings() * size_of::<Posting>()
    }

    fn lists(&self) -> impl Iterator<Item = &Vec<Posting>> {
        self.tables.iter().flat_map(HashMap::values)
    }
}
