//! A grid of values.

use std::hint::black_box;
use std::ops::{Add, Index, IndexMut, Mul};

use ridgeline_fingerprint::Point;
use ridgeline_fingerprint::vectorised::{LANES, lanes};

#[derive(Clone)]
pub(crate) struct Plane<T> {
    pub width: usize,
    pub height: usize,
    pub values: Vec<T>,
}

impl<T: Copy + Default> Plane<T> {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, values: vec![T::default(); width * height] }
    }

    pub fn from_fn(width: usize, height: usize, mut value: impl FnMut(usize, usize) -> T) -> Self {
        Self { width, height, values: cells(width, height).map(|(x, y)| value(x, y)).collect() }
    }

    /// The default value outside the grid.
    #[inline]
    pub fn get(&self, x: isize, y: isize) -> T {
        let inside = (x as usize) < self.width && (y as usize) < self.height;
        if inside { self[(x as usize, y as usize)] } else { T::default() }
    }

    /// Every column and row, row by row.
    pub fn cells(&self) -> impl Iterator<Item = (usize, usize)> + use<T> {
        cells(self.width, self.height)
    }

    /// The cells of the grid within `reach` columns and rows of one.
    pub fn around(
        &self,
        (x, y): (usize, usize),
        reach: usize,
    ) -> impl Iterator<Item = (usize, usize)> + use<T> {
        let columns = x.saturating_sub(reach)..(x + reach + 1).min(self.width);
        let rows = y.saturating_sub(reach)..(y + reach + 1).min(self.height);
        rows.flat_map(move |y| columns.clone().map(move |x| (x, y)))
    }
}

impl<T: Copy + Default + Add<Output = T> + Mul<f32, Output = T>> Plane<T> {
    /// Interpolates at a position in cells, where the first cell's centre is (0.5, 0.5).
    #[inline]
    pub fn sample(&self, position: Point) -> T {
        self.interpolate(split(position.x), split(position.y))
    }

    /// The same for a position in each lane, and sooner.
    #[inline(always)]
    pub fn sample_lanes(&self, position: impl Fn(usize) -> Point) -> [T; LANES] {
        let (mut wholes, mut parts) = ([[0; LANES]; 2], [[0.0; LANES]; 2]);
        for lane in 0..LANES {
            let Point { x, y } = position(lane);
            (wholes[0][lane], parts[0][lane]) = split(x);
            (wholes[1][lane], parts[1][lane]) = split(y);
        }
        let ([xs, ys], [rights, downs]) = black_box((&wholes, &parts));
        lanes(|lane| self.interpolate((xs[lane], rights[lane]), (ys[lane], downs[lane])))
    }

    #[inline(always)]
    fn interpolate(&self, x: Split, y: Split) -> T {
        let corners = corners_of(x, y);
        corners.into_iter().fold(T::default(), |sum, (x, y, share)| sum + self.get(x, y) * share)
    }
}

/// The last cell whose centre is not past a coordinate, and how far past it the coordinate is.
type Split = (i32, f32);

/// It has no cast from a float, which would keep a loop from being vectorised.
#[inline(always)]
fn split(coordinate: f32) -> Split {
    const SHIFT: f32 = 1024.0;
    // Adding this rounds a number to a whole one, which the low bits of the sum then hold.
    const ROUNDING: f32 = (3 << 22) as f32;
    let shifted = coordinate - 0.5 + SHIFT;
    let nearest = shifted + ROUNDING - ROUNDING;
    let whole = if nearest > shifted { nearest - 1.0 } else { nearest } - SHIFT;
    let cell = (whole + ROUNDING).to_bits().wrapping_sub(ROUNDING.to_bits());
    (cell.cast_signed(), coordinate - 0.5 - whole)
}

/// The four cells around a position, each with its share in an interpolation.
#[inline]
pub(super) fn corners(position: Point) -> [(isize, isize, f32); 4] {
    corners_of(split(position.x), split(position.y))
}

#[inline(always)]
fn corners_of((x, right): Split, (y, down): Split) -> [(isize, isize, f32); 4] {
    let (x, y, left, up) = (x as isize, y as isize, 1.0 - right, 1.0 - down);
    [
        (x, y, left * up),
        (x + 1, y, right * up),
        (x, y + 1, left * down),
        (x + 1, y + 1, right * down),
    ]
}

pub(crate) fn cells(width: usize, height: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..height).flat_map(move |y| (0..width).map(move |x| (x, y)))
}

impl<T> Index<(usize, usize)> for Plane<T> {
    type Output = T;
    #[inline]
    fn index(&self, (x, y): (usize, usize)) -> &T {
        &self.values[y * self.width + x]
    }
}

impl<T> IndexMut<(usize, usize)> for Plane<T> {
    #[inline]
    fn index_mut(&mut self, (x, y): (usize, usize)) -> &mut T {
        &mut self.values[y * self.width + x]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slope_is_interpolated_and_fades_to_nothing_outside() {
        let plane = Plane::from_fn(3, 2, |x, y| (1 + x + 10 * y) as f32);
        for (x, y, expected) in [
            (0.5, 0.5, 1.0),
            (2.5, 1.5, 13.0),
            (1.25, 1.0, 6.75),
            (0.0, 0.5, 0.5),
            (3.25, 1.5, 3.25),
            (-0.5, 0.5, 0.0),
            (1e9, 0.5, 0.0),
            (0.5, -1e9, 0.0),
        ] {
            assert_eq!(plane.sample(Point::new(x, y)), expected, "at {x}, {y}");
            assert_eq!(plane.sample_lanes(|_| Point::new(x, y)), [expected; LANES]);
        }
    }
}
