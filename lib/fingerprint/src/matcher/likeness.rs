//! How alike the learned descriptors of every two minutiae are.

use crate::Detail;
use crate::descriptor::{DIMENSIONS, SCALE};

/// What two unrelated minutiae in a like flow seldom exceed.
pub(super) const ORDINARY: f32 = 0.3;

/// A print's descriptors. Every CPU can multiply and add pairs of 16-bit numbers in one step.
pub(super) struct Widened(Vec<[i16; DIMENSIONS]>);

impl Widened {
    pub fn of(detail: &Detail) -> Self {
        Self(detail.descriptors.iter().map(|descriptor| descriptor.0.map(i16::from)).collect())
    }
}

/// A row for each minutia of the probe. It is empty when the models have no descriptors.
pub(super) struct Likeness {
    columns: usize,
    dots: Vec<i32>,
}

impl Likeness {
    pub fn of(probe: &Widened, print: &Widened) -> Self {
        let mut dots = Vec::with_capacity(probe.0.len() * print.0.len());
        for own in &probe.0 {
            dots.extend(print.0.iter().map(|other| dot(own, other)));
        }
        Self { columns: print.0.len(), dots }
    }

    pub fn is_empty(&self) -> bool {
        self.dots.is_empty()
    }

    /// Up to 1, and 0 without descriptors.
    #[inline]
    pub fn at(&self, probe: usize, print: usize) -> f32 {
        self.dots.get(probe * self.columns + print).map_or(0.0, |&dot| dot as f32 / (SCALE * SCALE))
    }

    /// The part of a pair's likeness that speaks for it, or against it when negative.
    #[inline]
    pub fn excess(&self, probe: usize, print: usize) -> f32 {
        if self.is_empty() { 0.0 } else { self.at(probe, print) - ORDINARY }
    }

    /// The `most` likest pairs that are `allowed`, in no order.
    pub fn likest(
        &self,
        most: usize,
        allowed: impl Fn(usize, usize) -> bool,
    ) -> Vec<(usize, usize)> {
        let (mut kept, mut floor) = (Vec::<(i32, usize)>::with_capacity(2 * most), 0);
        let trim = |kept: &mut Vec<(i32, usize)>| {
            let floor = kept.select_nth_unstable_by(most - 1, |a, b| b.cmp(a)).1.0;
            kept.truncate(most);
            floor
        };
        for (cell, &dot) in self.dots.iter().enumerate() {
            if dot >= floor && allowed(cell / self.columns, cell % self.columns) {
                kept.push((dot, cell));
                if kept.len() == 2 * most {
                    floor = trim(&mut kept);
                }
            }
        }
        if kept.len() > most {
            trim(&mut kept);
        }
        kept.into_iter().map(|(_, cell)| (cell / self.columns, cell % self.columns)).collect()
    }
}

/// Apart from its caller, so that it is vectorised along the components.
#[inline(never)]
fn dot(a: &[i16; DIMENSIONS], b: &[i16; DIMENSIONS]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likest_pairs_are_the_best_of_those_allowed() {
        let dots = (0..400).map(|cell| cell * 37 % 401).collect();
        let likeness = Likeness { columns: 20, dots };
        let mut found = likeness.likest(5, |probe, _| probe % 2 == 0);
        found.sort_by(|a, b| likeness.at(b.0, b.1).total_cmp(&likeness.at(a.0, a.1)));

        let mut all: Vec<_> = (0..400).map(|cell| (cell / 20, cell % 20)).collect();
        all.retain(|(probe, _)| probe % 2 == 0);
        all.sort_by(|a, b| likeness.at(b.0, b.1).total_cmp(&likeness.at(a.0, a.1)));
        assert_eq!(found, all[..5]);
    }
}
