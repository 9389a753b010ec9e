//! Su's local hash functions and pose gates, and the reference for the votes they give.
//!
//! Everything from a cylinder onwards is integer arithmetic, so every machine counts alike.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::descriptor::{Descriptor, MAX_CLOSENESS, closeness};
use crate::mcc::{CELL_CENTRES, CELLS, Cylinder, LAYERS};
use crate::signs::look_up;
use crate::vectorised::vectorised;
use crate::{Minutia, Point, Radians};

pub const FUNCTIONS: usize = MAX_CLOSENESS;
/// The most cylinders that a gallery print has.
pub const MAX_CYLINDERS: usize = 200;
/// The most gates that a probe has.
pub const MAX_GATES: usize = 16;

const BITS_A_LAYER: usize = 4;
const MIN_ONES: u32 = 2;
/// Part of the stored format.
const SEED: u64 = 0x5249_4447_454c_494e;

/// The key of each function, or `None` where it tells too little.
pub type Keys = [Option<u32>; FUNCTIONS];

/// For each layer and each of its bits in a key, the cell that each function reads.
pub struct HashFunctions([[[u64; FUNCTIONS]; BITS_A_LAYER]; LAYERS]);

static LOCAL: LazyLock<HashFunctions> = LazyLock::new(|| HashFunctions::drawn(covers));

impl HashFunctions {
    /// Each function draws from the cells that it `covers`.
    pub fn drawn(covers: impl Fn(usize, Point) -> bool) -> Self {
        let (mut layers, mut state) = ([[[0; FUNCTIONS]; BITS_A_LAYER]; LAYERS], SEED);
        for function in 0..FUNCTIONS {
            for layer in &mut layers {
                let mut cells = Vec::from_iter(0..CELLS);
                cells.retain(|&cell| covers(function, CELL_CENTRES[cell]));
                for bit in layer {
                    state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                    bit[function] = cells.swap_remove((state >> 33) as usize % cells.len()) as u64;
                }
            }
        }
        Self(layers)
    }

    /// Keys have 24 bits, and need a few ones to tell minutiae apart.
    pub fn keys(&self, cylinder: &Cylinder) -> Keys {
        vectorised(
            #[inline(always)]
            || {
                let mut keys = [0_u64; FUNCTIONS];
                for (bits, layer) in self.0.iter().zip(cylinder.0) {
                    for cells in bits {
                        for (key, cell) in keys.iter_mut().zip(cells) {
                            *key = *key << 1 | layer >> cell & 1;
                        }
                    }
                }
                let mut kept = [None; FUNCTIONS];
                for (kept, key) in kept.iter_mut().zip(keys) {
                    *kept = (key.count_ones() >= MIN_ONES).then_some(key as u32);
                }
                kept
            },
        )
    }
}

/// 8 functions read a quarter of the disk, 12 a half and 12 all of it.
fn covers(function: usize, Point { x, y }: Point) -> bool {
    let halves = [x > 0.0, y > 0.0, x < 0.0, y < 0.0];
    match function {
        0..8 => halves[function % 4] && halves[(function + 1) % 4],
        8..20 => halves[function % 4],
        _ => true,
    }
}

/// The keys of Su's local functions, which the index stores.
pub fn keys(cylinder: &Cylinder) -> Keys {
    LOCAL.keys(cylinder)
}

/// The vote of a pair of minutiae by how many keys they share: that count to the power 30/24,
/// times 8.
pub const VOTES: [u16; FUNCTIONS + 1] = [
    0, 8, 19, 32, 45, 60, 75, 91, 108, 125, 142, 160, 179, 197, 217, 236, 256, 276, 297, 317, 338,
    360, 381, 403, 425, 447, 470, 492, 515, 538, 562, 585, 609,
];

/// A minutia's position and direction in the finger's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// In steps of 4 pixels.
    pub x: i8,
    pub y: i8,
    /// In 256ths of a turn.
    pub direction: u8,
}

impl Place {
    pub const PIXELS_A_STEP: f32 = 4.0;

    /// Rounds a minutia that is already aligned.
    pub fn of(aligned: &Minutia) -> Self {
        Self {
            x: (aligned.position.x / Self::PIXELS_A_STEP).round() as i8,
            y: (aligned.position.y / Self::PIXELS_A_STEP).round() as i8,
            direction: (aligned.direction.0 / TAU * 256.0).round() as i32 as u8,
        }
    }

    #[inline]
    pub fn position(self) -> Point {
        Point::new(self.x.into(), self.y.into()) * Self::PIXELS_A_STEP
    }

    #[inline]
    pub fn angle(self) -> Radians {
        Radians(f32::from(self.direction.cast_signed()) * (TAU / 256.0))
    }
}

/// A gallery minutia as the index sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacedCylinder {
    pub place: Place,
    pub cylinder: Cylinder,
}

/// A probe's minutiae, and where they lie under each guess at its pose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MinutiaQuery {
    /// At most [`MAX_GATES`].
    pub gates: Vec<Gate>,
    pub voters: Vec<Voter>,
    /// One for each voter, or none when the models have no descriptor network.
    #[serde(skip)]
    pub descriptors: Vec<Descriptor>,
    /// One for each voter that has a descriptor, or none.
    #[serde(skip)]
    pub limits: Vec<Limit>,
}

/// What is known of where a voter's partner lies, whereas its gates are guesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// It lies around the voter's first place, turned to `direction`.
    pub gate: Gate,
    pub direction: u8,
}

impl Limit {
    pub const NONE: Self =
        Self { gate: Gate { radius: u8::MAX, tolerance: u8::MAX }, direction: 0 };
}

/// How far apart two minutiae may lie and still vote, in the units of [`Place`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    pub radius: u8,
    pub tolerance: u8,
}

impl Gate {
    #[inline]
    pub fn admits(self, a: Place, b: Place) -> bool {
        let (dx, dy) = (i32::from(a.x) - i32::from(b.x), i32::from(a.y) - i32::from(b.y));
        let turn = (a.direction.wrapping_sub(b.direction) as i8).unsigned_abs();
        (turn <= self.tolerance) & (dx * dx + dy * dy <= i32::from(self.radius).pow(2))
    }
}

/// One minutia of a probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Voter {
    pub cylinder: Cylinder,
    /// Multiplies its votes. From 1 to 16.
    pub weight: u8,
    /// One for each gate; `None` where the gate is a guess about another ridge area.
    pub places: Vec<Option<Place>>,
}

impl Voter {
    pub fn quality(&self) -> f32 {
        f32::from(self.weight.max(1)) / 16.0
    }
}

impl MinutiaQuery {
    /// What the votes are divided by, since a probe with more minutiae draws more by chance.
    pub fn vote_normaliser(&self) -> f32 {
        let weight: u32 = self.voters.iter().map(|voter| u32::from(voter.weight)).sum();
        (weight as f32 + 1.0).powf(0.9)
    }

    /// The votes by the keys that two cylinders share. The index hashes them with [`keys`].
    pub fn votes(&self, print: &[PlacedCylinder], keys: impl Fn(&Cylinder) -> Keys) -> u32 {
        let own = Vec::from_iter(self.voters.iter().map(|voter| keys(&voter.cylinder)));
        let theirs = Vec::from_iter(print.iter().map(|placed| keys(&placed.cylinder)));
        self.count(print, |voter, minutia| {
            own[voter].iter().zip(theirs[minutia]).filter(|(a, b)| a.is_some() && *a == b).count()
        })
    }

    /// The votes by how well each voter's descriptor agrees with the signs of the print's.
    pub fn descriptor_votes(&self, print: &[PlacedCylinder], signs: &[u64], lenience: i8) -> u32 {
        let tables = Vec::from_iter(self.descriptors.iter().map(|it| it.tables(lenience)));
        self.count(print, |voter, minutia| {
            let both = tables.get(voter).zip(signs.get(minutia));
            both.map_or(0, |(tables, &signs)| closeness(look_up(tables, signs)).into())
        })
    }

    /// Under each gate, each voter gives the vote of its best admitted minutia. The best gate's
    /// sum counts.
    fn count(&self, print: &[PlacedCylinder], shared: impl Fn(usize, usize) -> usize) -> u32 {
        let mut sums = [0; MAX_GATES];
        for (number, voter) in self.voters.iter().enumerate() {
            let mut best = [0; MAX_GATES];
            for (minutia, placed) in print.iter().enumerate() {
                let shared = shared(number, minutia);
                for ((best, gate), place) in best.iter_mut().zip(&self.gates).zip(&voter.places) {
                    if shared > *best && place.is_some_and(|place| gate.admits(place, placed.place))
                    {
                        *best = shared;
                    }
                }
            }
            for (sum, shared) in sums.iter_mut().zip(best) {
                *sum += u32::from(voter.weight) * u32::from(VOTES[shared]);
            }
        }
        sums.into_iter().fold(0, u32::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: Cylinder = Cylinder([(1 << CELLS) - 1; LAYERS]);

    #[test]
    fn the_vote_table_is_the_stated_power() {
        for (shared, &vote) in VOTES.iter().enumerate() {
            assert_eq!(vote, (8.0 * (shared as f64).powf(30.0 / 24.0)).round() as u16);
        }
    }

    #[test]
    fn damage_to_one_quarter_leaves_the_functions_that_avoid_it() {
        let quarter: u64 =
            (0..CELLS).filter(|&cell| covers(0, CELL_CENTRES[cell])).map(|cell| 1 << cell).sum();
        let damaged = keys(&Cylinder(FULL.0.map(|layer| layer & !quarter)));
        let kept = keys(&FULL).iter().zip(damaged).filter(|(a, b)| *a == b).count();
        assert_eq!(kept, 6 + 6);
    }

    #[test]
    fn only_minutiae_inside_the_gate_vote() {
        let place = Place { x: 0, y: 0, direction: 250 };
        let minutia_query = MinutiaQuery {
            gates: vec![Gate { radius: 20, tolerance: 14 }],
            voters: vec![Voter { cylinder: FULL, weight: 2, places: vec![Some(place)] }],
            ..MinutiaQuery::default()
        };
        let votes = |x, direction| {
            minutia_query.votes(
                &[PlacedCylinder { place: Place { x, y: 0, direction }, cylinder: FULL }; 2],
                keys,
            )
        };
        assert_eq!(votes(20, 8), 2 * 609);
        assert_eq!(votes(21, 8), 0);
        assert_eq!(votes(20, 9), 0);
    }
}
