//! The binary minutia cylinder code (Cappelli, Ferrara and Maltoni 2010), with Su's parameters.

use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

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
        (0..minutiae.len()).map(|centre| Self::around(centre, minutiae)).collect()
    }

    fn around(centre: usize, minutiae: &[Minutia]) -> Self {
        let (origin, axis) = (minutiae[centre], minutiae[centre].direction.unit());
        let mut cells = [[0.0; LAYERS]; CELLS];
        for (index, neighbour) in minutiae.iter().enumerate() {
            let offset = (neighbour.position - origin.position).unturned(axis);
            let doubtful = neighbour.quality < MIN_NEIGHBOUR_QUALITY;
            if index == centre || doubtful || offset.length() > RADIUS + 3.0 * SIGMA_SPACE {
                continue;
            }
            let shares = layer_shares(neighbour.direction - origin.direction);
            for (cell, &cell_centre) in cells.iter_mut().zip(CELL_CENTRES.iter()) {
                let gap = offset - cell_centre;
                if gap.dot(gap) > 10.0 * SIGMA_SPACE * SIGMA_SPACE {
                    continue;
                }
                let sigmas = gap.length() / SIGMA_SPACE;
                if sigmas <= 3.0 {
                    let density = (-0.5 * sigmas * sigmas).exp() / (SIGMA_SPACE * TAU.sqrt());
                    cell.iter_mut().zip(shares).for_each(|(sum, share)| *sum += density * share);
                }
            }
        }
        Self(std::array::from_fn(|layer| {
            (0..CELLS).map(|cell| u64::from(cells[cell][layer] >= THRESHOLD) << cell).sum()
        }))
    }

    pub fn ones(&self) -> u32 {
        self.0.iter().map(|layer| layer.count_ones()).sum()
    }

    /// From 0 to 1, over the cells in `seen`, which both prints show.
    #[inline]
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
fn layer_shares(direction: Radians) -> [f32; LAYERS] {
    let height = TAU / LAYERS as f32;
    // The logistic curve follows the normal distribution function to within 0.01.
    let below = |angle: f32| 1.0 / (1.0 + (-1.702 * angle / SIGMA_DIRECTION).exp());
    std::array::from_fn(|layer| {
        let gap = direction.distance(Radians((layer as f32 + 0.5) * height - PI));
        below(gap + height / 2.0) - below(gap - height / 2.0)
    })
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
