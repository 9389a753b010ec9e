//! Pairs of minutiae worth growing an alignment from.

use super::Effort;
use super::landmarks::Side;
use super::likeness::Likeness;
use crate::{Point, Radians};

const DESCRIPTOR_WEIGHT: f32 = 1.5;
const ROUNDS: usize = 5;
const KEPT_A_ROUND: f32 = 0.5;

/// Two minutiae, and the rigid motion that lays the one on the other.
pub(super) struct Anchor {
    pub probe: usize,
    pub print: usize,
    pub from: Point,
    pub to: Point,
    /// The rotation from probe to print, as a unit vector.
    pub turn: Point,
}

pub(super) struct Seed {
    pub anchor: Anchor,
    /// Local likeness at first; after relaxation, the support of other pairs too.
    pub strength: f32,
}

/// The likest pairs, those that agree with each other first.
pub(super) fn ranked(
    probe: &Side,
    print: &Side,
    likeness: &Likeness,
    effort: Effort,
    allowed: impl Fn(Radians) -> bool,
) -> Vec<Seed> {
    let allowed =
        |i: usize, j: usize| allowed(print.landmarks[j].direction - probe.landmarks[i].direction);
    let seed = |(i, j): (usize, usize)| {
        let (a, b) = (&probe.landmarks[i], &print.landmarks[j]);
        let (around_a, around_b) = (probe.surroundings(i), print.surroundings(j));
        let flow = around_a.flow_likeness(around_b);
        (flow > 0.0 || !likeness.is_empty()).then(|| {
            let turn = b.axis.unturned(a.axis);
            let strength = around_a.cylinder_likeness(around_b)
                + 0.3 * flow.max(0.0)
                + 0.15 * a.quality.min(b.quality)
                + DESCRIPTOR_WEIGHT * likeness.excess(i, j);
            let anchor = Anchor { probe: i, print: j, from: a.position, to: b.position, turn };
            Seed { anchor, strength: strength.max(0.0) }
        })
    };
    let mut seeds: Vec<Seed> = if likeness.is_empty() {
        let rows = 0..probe.landmarks.len();
        let all = rows.flat_map(|i| (0..print.landmarks.len()).map(move |j| (i, j)));
        all.filter(|&(i, j)| allowed(i, j)).filter_map(seed).collect()
    } else {
        likeness.likest(effort.described, allowed).into_iter().filter_map(seed).collect()
    };
    let strongest_first = |a: &Seed, b: &Seed| {
        let numbers = |seed: &Seed| (seed.anchor.probe, seed.anchor.print);
        b.strength.total_cmp(&a.strength).then(numbers(a).cmp(&numbers(b)))
    };
    seeds.sort_unstable_by(strongest_first);
    seeds.truncate(effort.relaxed);
    relax(&mut seeds);
    seeds.sort_unstable_by(strongest_first);
    seeds
}

/// Cappelli's relaxation: a pair gains from each pair that is compatible with it.
fn relax(seeds: &mut [Seed]) {
    let mut links = Vec::new();
    for (i, a) in seeds.iter().enumerate() {
        for (j, b) in seeds[..i].iter().enumerate() {
            if let Some(weight) = a.anchor.compatibility(&b.anchor) {
                links.push((i, j, weight));
            }
        }
    }
    for _ in 0..ROUNDS {
        let mut support = vec![0.0; seeds.len()];
        for &(i, j, weight) in &links {
            support[i] += weight * seeds[j].strength;
            support[j] += weight * seeds[i].strength;
        }
        for (seed, support) in seeds.iter_mut().zip(support) {
            seed.strength =
                KEPT_A_ROUND * seed.strength + (1.0 - KEPT_A_ROUND) * support.sqrt() * 0.5;
        }
    }
}

impl Anchor {
    /// How well one rigid motion explains both pairs, from 0 to 1.
    #[inline]
    fn compatibility(&self, other: &Self) -> Option<f32> {
        let alike = self.turn.dot(other.turn);
        if alike < 0.88 || self.probe == other.probe || self.print == other.print {
            return None;
        }
        let (from, to) = (other.from - self.from, other.to - self.to);
        let (turn, span) = (self.turn + other.turn, from.length());
        let miss = (from.turned(turn * (1.0 / turn.length())) - to).length() / (9.0 + 0.23 * span);
        let stretch = (to.length() - span) / (7.0 + 0.13 * span);
        (miss < 1.0 && stretch.abs() < 1.0)
            .then_some((1.0 - miss * miss) * (1.0 - stretch * stretch))
    }
}
