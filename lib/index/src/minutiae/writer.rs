//! Gathers minutiae, numbers them by pose and packs their postings.

use ridgeline_fingerprint::IndexEntry;
use ridgeline_fingerprint::lsh::{FUNCTIONS, PlacedCylinder, keys};

use super::postings::{MAX_MINUTIAE, Posting, Term};
use super::sites::{bounds, coordinates};
use super::{MinutiaIndex, PostingLists, STRIP, Site, Sites};
use crate::pages::collect_on_huge_pages;
use crate::signs::Signs;

/// Until `finish`, minutiae are numbered as they arrive.
#[derive(Default)]
pub struct MinutiaIndexWriter {
    skips_postings: bool,
    sites: Vec<Site>,
    signs: Vec<u64>,
    postings: [Vec<Posting>; FUNCTIONS],
}

impl MinutiaIndexWriter {
    pub fn without_postings() -> Self {
        Self { skips_postings: true, ..Self::default() }
    }

    pub fn push(&mut self, print: u16, entry: &IndexEntry) {
        self.signs.extend(&entry.signs);
        for &PlacedCylinder { place, ref cylinder } in &entry.cylinders {
            if !self.skips_postings {
                for term in Term::all_of(keys(cylinder)) {
                    self.postings[term.function()].push(Posting::new(term, self.sites.len()));
                }
            }
            self.sites.push(Site { place, print });
        }
    }

    pub fn finish(self) -> (MinutiaIndex, Option<PostingLists>) {
        assert!(self.sites.len() <= MAX_MINUTIAE, "prints have more than `MAX_CYLINDERS`");
        let mut ordered: Vec<(Site, u32)> = self.sites.into_iter().zip(0..).collect();
        order_by_pose(&mut ordered);
        let mut numbers = vec![0_u32; ordered.len()];
        for (number, &(_, arrival)) in (0..).zip(&ordered) {
            numbers[arrival as usize] = number;
        }

        let functions = self.postings.into_iter().map(|mut postings| {
            for posting in &mut postings {
                *posting = Posting::new(posting.term(), numbers[posting.minutia()] as usize);
            }
            postings.sort_unstable();
            postings
        });
        let lists = (!self.skips_postings).then(|| PostingLists::pack(functions));
        let signs = ordered.iter().map(|&(_, arrival)| self.signs.get(arrival as usize).copied());
        let signs = Signs::pack(&signs.collect::<Option<Vec<_>>>().unwrap_or_default());
        let sites = Sites::new(collect_on_huge_pages(ordered.iter().map(|&(site, _)| site)));
        (MinutiaIndex { sites, signs }, lists)
    }
}

/// The order of a k-d tree's leaves. It splits at powers of two, so each page and each strip is a
/// node. A gate is about as many steps wide in direction as in x and y, so the axes are not scaled.
fn order_by_pose(sites: &mut [(Site, u32)]) {
    if sites.len() <= STRIP {
        return;
    }
    let widths = bounds(sites.iter().map(|(site, _)| site.place)).map(|(low, high)| high - low);
    let widest = (0..widths.len()).max_by_key(|&axis| widths[axis]).unwrap_or_default();
    let middle = sites.len().next_power_of_two() / 2;
    sites.select_nth_unstable_by_key(middle, |(site, _)| coordinates(site.place)[widest]);
    let (below, above) = sites.split_at_mut(middle);
    order_by_pose(below);
    order_by_pose(above);
}
