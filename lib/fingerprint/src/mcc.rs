//! The binary minutia cylinder code (Cappelli, Ferrara and Maltoni 2010), with Su's parameters.

use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::vectorised::{LANES, vectorised};
use crate::{Minutia, Point, Radians};

/// Cells of the 8 x 8 grid whose centre lies in the disk.
pub const CELLS: usize = 52;
/// Bands of direction relative to the central minutia.
pub const LAYERS: usize = 6;

const RADIUS: f32 = 70.0;
const SIDE: usize = 8;
const SIGMA_SPACE: f32 = 28.0 / 3.0;
const SIGMA_DIRECTION: f32 = TAU / 9.0;
const THRESHOLD: f32 = 0.005;
/// A doubtful minutia gets a cylinder of its own, but leaves no mark on its neighbours'.
const MIN_NEIGHBOUR_QUALITY: f32 = 0.3;

/// Cell centres, with x along the central minutia's direction.
pub static CELL_CENTRES: LazyLock<Vec<Point>> = LazyLock::new(|| {
    let offset = |i: usize| (i as f32 + 0.5) * 2.0 * RADIUS / SIDE as f32 - RADIUS;
    (0..SIDE * SIDE)
        .map(|cell| Point::new(offset(cell % SIDE), offset(cell / SIDE)))
        .filter(|centre| centre.length() <= RADIUS)
        .collect()
});

/// 312 bits: bit `c` of a layer says that a neighbour of that direction lies near cell `c`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cylinder(pub [u64; LAYERS]);

impl Cylinder {
    /// The cylinder of each minutia, in the same order.
    pub fn of_all(minutiae: &[Minutia]) -> Vec<Self> {
        let mut centres = [[0.0; CELLS.next_multiple_of(LANES)]; 2];
        for (cell, centre) in CELL_CENTRES.iter().enumerate() {
            (centres[0][cell], centres[1][cell]) = (centre.x, centre.y);
        }
        let around = |centre| {
            vectorised(
                #[inline(always)]
                || Self::around(centre, minutiae, &centres),
            )
        };
        (0..minutiae.len()).map(around).collect()
    }

    #[inline(always)]
    fn around<const N: usize>(
        centre: usize,
        minutiae: &[Minutia],
        [xs, ys]: &[[f32; N]; 2],
    ) -> Self {
        const REACH: f32 = RADIUS + 3.0 * SIGMA_SPACE;
        let (origin, axis) = (minutiae[centre], minutiae[centre].direction.unit());
        let mut layers = [[0.0; N]; LAYERS];
        // Which minutiae are neighbours cannot be predicted, so this does not branch on it.
        let (mut neighbours, mut count) = (vec![origin; minutiae.len()], 0);
        for (index, other) in minutiae.iter().enumerate() {
            let offset = other.position - origin.position;
            let counts = (index != centre) & (other.quality >= MIN_NEIGHBOUR_QUALITY);
            neighbours[count] = *other;
            count += usize::from(counts & (offset.dot(offset) <= REACH * REACH));
        }
        for neighbour in &neighbours[..count] {
            let offset = neighbour.position - origin.position;
            let (offset, mut densities) = (offset.unturned(axis), [0.0; N]);
            for (cell, density) in densities.iter_mut().enumerate() {
                let gap = (offset - Point::new(xs[cell], ys[cell])) * (1.0 / SIGMA_SPACE);
                let peak = if gap.dot(gap) <= 9.0 { 1.0 / (SIGMA_SPACE * TAU.sqrt()) } else { 0.0 };
                *density = peak * exp(-0.5 * gap.dot(gap));
            }
            let shares = layer_shares(neighbour.direction - origin.direction);
            for (layer, share) in layers.iter_mut().zip(shares) {
                for (sum, density) in layer.iter_mut().zip(densities) {
                    *sum += density * share;
                }
            }
        }
        Self(
            layers.map(|sums| {
                (0..CELLS).map(|cell| u64::from(sums[cell] >= THRESHOLD) << cell).sum()
            }),
        )
    }

    pub fn ones(&self) -> u32 {
        self.0.iter().map(|layer| layer.count_ones()).sum()
    }

    /// From 0 to 1, over the cells in `seen`, which both prints show.
    #[inline(always)]
    pub fn similarity(&self, other: &Self, seen: u64) -> f32 {
        let (mut mine, mut theirs, mut different) = (0, 0, 0);
        for (a, b) in self.0.iter().zip(other.0) {
            mine += (a & seen).count_ones();
            theirs += (b & seen).count_ones();
            different += ((a ^ b) & seen).count_ones();
        }
        let norm = |ones: u32| (ones as f32).sqrt();
        if mine == 0 || theirs == 0 {
            0.0
        } else {
            1.0 - norm(different) / (norm(mine) + norm(theirs))
        }
    }
}

/// The mass that a Gaussian around `direction` has in each layer.
#[inline(always)]
fn layer_shares(direction: Radians) -> [f32; LAYERS] {
    let height = TAU / LAYERS as f32;
    // The logistic curve follows the normal distribution function to within 0.01.
    let below = |angle: f32| 1.0 / (1.0 + exp(-1.702 * angle / SIGMA_DIRECTION));
    let mut shares = [0.0; LAYERS];
    for (layer, share) in shares.iter_mut().enumerate() {
        let gap = (direction.0 - ((layer as f32 + 0.5) * height - PI)).abs();
        let gap = if gap > PI { TAU - gap } else { gap };
        *share = below(gap + height / 2.0) - below(gap - height / 2.0);
    }
    shares
}

/// Right to about five digits between -10 and 2. Unlike the library's, it is vectorised.
#[inline(always)]
fn exp(x: f32) -> f32 {
    let t = if x > -16.0 { x / 16.0 } else { -1.0 };
    let mut value = 1.0;
    for order in [7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
        value = 1.0 + value * t * (1.0 / order);
    }
    (0..4).fold(value, |value, _| value * value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pose;

    fn minutiae() -> Vec<Minutia> {
        [(0.0, 0.0, 0.3), (31.0, 12.0, 1.1), (-22.0, 40.0, -2.0), (400.0, 0.0, 0.0)]
            .map(|(x, y, angle)| Minutia {
                position: Point::new(x, y),
                direction: Radians(angle),
                quality: 1.0,
            })
            .to_vec()
    }

    #[test]
    fn the_code_has_312_bits() {
        assert_eq!(CELL_CENTRES.len() * LAYERS, 312);
    }

    #[test]
    fn moving_the_finger_changes_no_bit() {
        let pose = Pose { centre: Point::new(80.0, -15.0), direction: Radians(2.2) };
        let moved: Vec<_> = minutiae().iter().map(|minutia| pose.align(minutia)).collect();
        let cylinders = Cylinder::of_all(&minutiae());
        assert!(cylinders[0].ones() > 8);
        assert_eq!(cylinders[3].ones(), 0);
        assert_eq!(cylinders, Cylinder::of_all(&moved));
    }
}
