//! Finds the minutiae whose descriptors match a probe's, and scores each print's constellation.

use std::cell::Cell;

use ridgeline_fingerprint::constellation::{ConstellationQuery, DescriptorMatch, Member};
use ridgeline_fingerprint::signs::Tables;

use super::voter::KeyedVoter;
use crate::minutiae::{LANES, MinutiaIndex, PAGE, Pair, PlacedGate, STRIP, Strips, VOTERS_AT_ONCE};
use crate::{Kernel, signs};

/// The matches as they are found, each with its print, and then in the order of the prints.
type Buffers = (Vec<(u16, DescriptorMatch)>, Vec<DescriptorMatch>);

thread_local! {
    /// Their megabytes would otherwise be mapped afresh for each segment.
    static BUFFERS: Cell<Buffers> = Cell::default();
}

pub struct ConstellationScan {
    query: ConstellationQuery,
    /// For each member, with the gates that say which strips it can match in.
    voters: Vec<KeyedVoter>,
}

impl ConstellationScan {
    pub fn new(query: ConstellationQuery) -> Self {
        let voters = query.members.iter().map(|Member { limit, guesses, .. }| {
            let gates = if guesses.is_empty() { std::slice::from_ref(limit) } else { guesses };
            let lanes = |gates: &[_]| {
                std::array::from_fn(|lane| {
                    gates.get(lane).map(|&(gate, place)| PlacedGate { gate, place })
                })
            };
            let gates = gates.chunks(LANES).map(lanes).collect();
            KeyedVoter { terms: Vec::new(), gates, weight: 0 }
        });
        Self { voters: voters.collect(), query }
    }

    /// The score of each of the index's prints, or 0 if it is not `wanted`.
    pub fn scan(&self, index: &MinutiaIndex, wanted: &[bool], kernel: Kernel) -> Vec<u32> {
        let ((mut found, mut matches), mut ends) = (BUFFERS.take(), vec![0; wanted.len()]);
        let keep = |member: usize, Pair { site, shared }| {
            if wanted[usize::from(site.print)] && self.query.members[member].admits(site.place) {
                found.push((site.print, DescriptorMatch::new(member, site.place, shared)));
            }
        };
        find_descriptor_pairs(&self.voters, &self.query.tables, index, kernel, keep);

        // A counting sort brings each print's matches together. It leaves `ends` true to its name.
        let mut total = 0;
        found.iter().for_each(|&(print, _)| ends[usize::from(print)] += 1);
        ends.iter_mut().for_each(|end| total += std::mem::replace(end, total));
        matches.resize(total.max(matches.len()), DescriptorMatch::default());
        for (print, pair) in found.drain(..) {
            let end = &mut ends[usize::from(print)];
            matches[*end] = pair;
            *end += 1;
        }
        let mut start = 0;
        let score = |end| match &mut matches[std::mem::replace(&mut start, end)..end] {
            [] => 0,
            own => self.query.score(own),
        };
        let scores = ends.into_iter().map(score).collect();
        BUFFERS.set((found, matches));
        scores
    }
}

/// Gives `take` the pairs of each voter that has tables, in the strips that its gates reach, with the
/// voter's number.
pub fn find_descriptor_pairs(
    voters: &[KeyedVoter],
    tables: &[Tables],
    index: &MinutiaIndex,
    kernel: Kernel,
    mut take: impl FnMut(usize, Pair),
) {
    let batches = voters.chunks(VOTERS_AT_ONCE).zip(tables.chunks(VOTERS_AT_ONCE));
    for (first, (voters, tables)) in (0..).step_by(VOTERS_AT_ONCE).zip(batches) {
        let take = |voter, pair| take(first + voter, pair);
        find_in_batch(&voters[..tables.len()], tables, index, kernel, take);
    }
}

/// The signs are read once for all these voters.
fn find_in_batch(
    voters: &[KeyedVoter],
    tables: &[Tables],
    index: &MinutiaIndex,
    kernel: Kernel,
    mut take: impl FnMut(usize, Pair),
) {
    let strips = index.sites.all().len().div_ceil(STRIP);
    let (mut reached, mut by_one) = (vec![0; strips], vec![0; strips]);
    for (number, voter) in voters.iter().enumerate() {
        by_one.fill(0);
        voter.mark_strips(&index.sites, &mut by_one);
        reached.iter_mut().zip(&by_one).for_each(|(all, &one)| *all |= u64::from(one) << number);
    }
    let mut found = Vec::new();
    let pages = index.signs.chunks(PAGE / signs::LANES).zip(reached.chunks(PAGE / STRIP));
    for ((signs, reached), page) in pages.zip(index.sites.all().chunks(PAGE)) {
        kernel.find_similar(Strips { signs, sites: page, tables, reached }, &mut found);
        for similar in found.drain(..) {
            if let Some(&site) = page.get(similar.minutia as usize) {
                take(similar.voter.into(), Pair { site, shared: similar.closeness });
            }
        }
    }
}
