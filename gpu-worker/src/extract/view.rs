//! Draws a ridge area in the frame of a pose, as the planes that the networks read.

use std::ops::{Add, Mul};

use ridgeline_fingerprint::field::CELL;
use ridgeline_fingerprint::vectorised::LANES;
use ridgeline_fingerprint::{Point, Pose};

use super::plane::{Plane, cells, corners};
use super::ridge_map::{RidgeMap, SAMPLES};

/// Flow (2), mask, frequency, minutia heat, and that heat along each minutia's direction (2).
pub(super) const MAP_PLANES: usize = 7;
pub(super) const MASK_PLANE: usize = 2;
/// The enhanced ridges at 2 x 2 places in each cell.
pub(super) const RIDGE_PLANES: usize = 4;

const CELL_PLANES: usize = 4;
const HEAT: f32 = 4.0;

/// A square of cells, `step` pixels apart, with the pose at its centre and pointing up.
pub(super) struct View<'a> {
    pub area: &'a RidgeMap,
    pub pose: Pose,
    pub side: usize,
    pub step: f32,
}

impl View<'_> {
    /// Draws the first of the [`MAP_PLANES`], as many as `planes` has room for, on zeros.
    pub fn draw_map(&self, planes: &mut [f32]) {
        let size = self.side * self.side;
        let turn = self.pose.turn().unit();
        let doubled = turn.turned(turn);
        for (index, cell) in self.sample(&self.area.cells, self.side, CELL).iter().enumerate() {
            let flow = cell.flow.unturned(doubled);
            let values = [flow.x, flow.y, cell.mask, cell.frequency];
            for (plane, value) in planes.chunks_mut(size).zip(values) {
                plane[index] = value;
            }
        }
        if let Some(planes) = planes.get_mut(CELL_PLANES * size..) {
            self.draw_minutiae(planes);
        }
    }

    pub fn draw_ridges(&self, mask: &[f32], planes: &mut [f32]) {
        let side = 2 * self.side;
        let ridges = self.sample(&self.area.ridges, side, CELL / SAMPLES as f32);
        for (y, row) in ridges.chunks(side).enumerate() {
            for (x, ridge) in row.iter().enumerate() {
                let cell = y / 2 * self.side + x / 2;
                planes[(y % 2 * 2 + x % 2) * mask.len() + cell] = mask[cell] * ridge;
            }
        }
    }

    fn draw_minutiae(&self, planes: &mut [f32]) {
        let side = self.side;
        let middle = Point::new(side as f32, side as f32) * 0.5;
        let in_reach =
            |position: Point| (position - self.pose.centre).length() < side as f32 * self.step;
        for minutia in self.area.minutiae.iter().filter(|minutia| in_reach(minutia.position)) {
            let minutia = self.pose.align(minutia);
            let axis = minutia.direction.unit();
            for (x, y, share) in corners(minutia.position * (1.0 / self.step) + middle) {
                if (x as usize) < side && (y as usize) < side {
                    for (plane, value) in planes.chunks_mut(side * side).zip([1.0, axis.x, axis.y])
                    {
                        plane[y as usize * side + x as usize] +=
                            HEAT * minutia.quality * share * value;
                    }
                }
            }
        }
    }

    /// One of the area's planes, whose cells are `unit` pixels wide, at `side` by `side` points.
    fn sample<T>(&self, plane: &Plane<T>, side: usize, unit: f32) -> Vec<T>
    where
        T: Copy + Default + Add<Output = T> + Mul<f32, Output = T>,
    {
        let (turn, middle) = (self.pose.turn().unit(), (side as f32 - 1.0) / 2.0);
        let step = self.step * self.side as f32 / side as f32;
        let point = |x: f32, y: f32| {
            let offset = (Point::new(x - middle, y - middle) * step).turned(turn);
            (self.pose.centre + offset - self.area.origin) * (1.0 / unit)
        };
        let mut values = Vec::with_capacity(side * side);
        for (first, y) in cells(side.div_ceil(LANES), side).map(|(x, y)| (x * LANES, y)) {
            let (left, y) = (first as f32, y as f32);
            let lanes = plane.sample_lanes(|lane| point(left + f32::from(lane as u8), y));
            values.extend(&lanes[..LANES.min(side - first)]);
        }
        values
    }
}
