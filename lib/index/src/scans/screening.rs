//! Gathers the minutiae of a few prints from all over a segment, and puts them to the screen.

use ridgeline_fingerprint::constellation::DescriptorMatch;
use ridgeline_fingerprint::matcher::Screen;

use crate::Kernel;
use crate::minutiae::{MinutiaIndex, STRIP, Site, Strips, VOTERS_AT_ONCE};
use crate::signs::{LANES, Signs};

/// The minutiae that are sifted before any of their signs are read.
const BATCH: usize = 64 * LANES;

/// The best support under any screen, for each of these different positions among `prints`.
pub fn supports(
    index: &MinutiaIndex,
    prints: usize,
    positions: &[usize],
    screens: &[Screen],
    kernel: Kernel,
) -> Vec<f32> {
    let (mut found, mut matches) = (Vec::new(), Vec::new());
    let support = |(sites, signs): (Vec<Site>, Vec<u64>)| {
        let signs = Signs::pack(&signs);
        let under = |screen: &Screen| {
            matches.clear();
            for (first, tables) in
                (0..).step_by(VOTERS_AT_ONCE).zip(screen.tables.chunks(VOTERS_AT_ONCE))
            {
                let all = u64::MAX >> (VOTERS_AT_ONCE - tables.len());
                let reached = &vec![all; sites.len().div_ceil(STRIP)];
                kernel.find_similar(
                    Strips { signs: &signs, sites: &sites, tables, reached },
                    &mut found,
                );
                matches.extend(found.drain(..).filter_map(|it| {
                    let place = sites.get(it.minutia as usize)?.place;
                    Some(DescriptorMatch::new(first + usize::from(it.voter), place, it.closeness))
                }));
            }
            screen.support(&mut matches)
        };
        screens.iter().map(under).fold(0.0, f32::max)
    };
    gather(index, prints, positions).into_iter().map(support).collect()
}

/// Minutiae are numbered by pose, so this reads every site once.
fn gather(index: &MinutiaIndex, prints: usize, positions: &[usize]) -> Vec<(Vec<Site>, Vec<u64>)> {
    if positions.is_empty() {
        return Vec::new();
    }
    let (mut slots, mut is_wanted) = (vec![0; prints], vec![false; prints]);
    for (slot, &position) in positions.iter().enumerate() {
        (slots[position], is_wanted[position]) = (slot, true);
    }
    let mut gathered = vec![(Vec::new(), Vec::new()); positions.len()];
    let (mut wanted, mut found) = ([0; BATCH], Vec::new());
    for (sites, signs) in index.sites.all().chunks(BATCH).zip(index.signs.chunks(BATCH / LANES)) {
        let mut count = 0;
        for (at, site) in sites.iter().enumerate() {
            wanted[count % BATCH] = at as u16;
            count += usize::from(is_wanted[usize::from(site.print)]);
        }
        // A loop of its own, so that the cache misses overlap.
        let wanted = wanted[..count].iter().map(|&at| usize::from(at));
        found.extend(wanted.map(|at| (sites[at], signs[at / LANES].get(at % LANES))));
        for (site, signs) in found.drain(..) {
            let print = &mut gathered[slots[usize::from(site.print)]];
            print.0.push(site);
            print.1.push(signs);
        }
    }
    gathered
}
