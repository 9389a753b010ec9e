//! Pairs of minutiae worth growing an alignment from.

use super::Effort;
use super::landmarks::Side;
use super::likeness::Likeness;
use crate::vectorised::{LANES, Points, mask_of, set_bits, vectorised};
use crate::{Point, Radians};

const DESCRIPTOR_WEIGHT: f32 = 1.5;
const ROUNDS: usize = 5;
const KEPT_A_ROUND: f32 = 0.5;
const MIN_TURN_COSINE: f32 = 0.88;

/// Two minutiae, and the rigid motion that lays the one on the other.
#[derive(Clone, Copy)]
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
    let pairs = if likeness.is_empty() {
        let rows = 0..probe.landmarks.len();
        let all = rows.flat_map(|i| (0..print.landmarks.len()).map(move |j| (i, j)));
        all.filter(|&(i, j)| allowed(i, j)).collect()
    } else {
        likeness.likest(effort.described, allowed)
    };
    let mut seeds = Vec::with_capacity(effort.described);
    vectorised(
        #[inline(always)]
        || {
            for (i, j) in pairs {
                let (a, b) = (&probe.landmarks[i], &print.landmarks[j]);
                let (around_a, around_b) = (probe.surroundings(i), print.surroundings(j));
                let flow = around_a.flow_likeness(around_b);
                if flow > 0.0 || !likeness.is_empty() {
                    let (from, to, turn) = (a.position, b.position, b.axis.unturned(a.axis));
                    let strength = around_a.cylinder_likeness(around_b)
                        + 0.3 * flow.max(0.0)
                        + 0.15 * a.quality.min(b.quality)
                        + DESCRIPTOR_WEIGHT * likeness.excess(i, j);
                    let anchor = Anchor { probe: i, print: j, from, to, turn };
                    seeds.push(Seed { anchor, strength: strength.max(0.0) });
                }
            }
        },
    );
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
    let links = links(&Vec::from_iter(seeds.iter().map(|seed| seed.anchor)));
    for _ in 0..ROUNDS {
        let support = gathered(&links, &Vec::from_iter(seeds.iter().map(|seed| seed.strength)));
        for (seed, support) in seeds.iter_mut().zip(support) {
            seed.strength =
                KEPT_A_ROUND * seed.strength + (1.0 - KEPT_A_ROUND) * support.sqrt() * 0.5;
        }
    }
}

/// The numbers of two anchors, and their compatibility.
type Link = (usize, usize, f32);

pub(super) fn links(anchors: &[Anchor]) -> Vec<Link> {
    let block = |anchors: &[Anchor]| {
        let lanes = |point: fn(&Anchor) -> Point| {
            Points::from_fn(|lane| anchors.get(lane).map_or_else(Point::default, point))
        };
        [lanes(|it| it.from), lanes(|it| it.to), lanes(|it| it.turn)]
    };
    let blocks = Vec::from_iter(anchors.chunks(LANES).map(block));
    let mut links = Vec::with_capacity(4 * anchors.len());
    vectorised(
        #[inline(always)]
        || {
            for (i, a) in anchors.iter().enumerate() {
                for (first, [from, to, turn]) in (0..i).step_by(LANES).zip(&blocks) {
                    let mut weights = [0.0; LANES];
                    for (lane, weight) in weights.iter_mut().enumerate() {
                        *weight = a.compatibility(from.at(lane), to.at(lane), turn.at(lane));
                    }
                    for lane in set_bits(mask_of(|lane| weights[lane] > 0.0)) {
                        let (j, b) = (first + lane, &anchors[first + lane]);
                        if j < i && a.probe != b.probe && a.print != b.print {
                            links.push((i, j, weights[lane]));
                        }
                    }
                }
            }
        },
    );
    links
}

/// For each anchor, the sum of the values of those linked to it, each times its compatibility.
pub(super) fn gathered(links: &[Link], values: &[f32]) -> Vec<f32> {
    let mut sums = vec![0.0; values.len()];
    for &(i, j, weight) in links {
        sums[i] += weight * values[j];
        sums[j] += weight * values[i];
    }
    sums
}

impl Anchor {
    /// How well one rigid motion explains this pair and another, from 0 to 1.
    #[inline(always)]
    fn compatibility(&self, from: Point, to: Point, turn: Point) -> f32 {
        let is_turned_alike = self.turn.dot(turn) >= MIN_TURN_COSINE;
        let (from, to, turn) = (from - self.from, to - self.to, self.turn + turn);
        let span = from.length();
        let miss = (from.turned(turn * (1.0 / turn.length())) - to).length() / (9.0 + 0.23 * span);
        let stretch = (to.length() - span) / (7.0 + 0.13 * span);
        let fits = is_turned_alike & (miss < 1.0) & (stretch.abs() < 1.0);
        if fits { (1.0 - miss * miss) * (1.0 - stretch * stretch) } else { 0.0 }
    }
}
