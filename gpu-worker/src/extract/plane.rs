//! A grid of values.

use std::ops::{Add, Index, IndexMut, Mul};

use ridgeline_fingerprint::Point;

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
        corners(position)
            .into_iter()
            .fold(T::default(), |sum, (x, y, share)| sum + self.get(x, y) * share)
    }
}

/// The four cells around a position, each with its share in an interpolation.
#[inline]
pub(super) fn corners(position: Point) -> [(isize, isize, f32); 4] {
    // Casting rounds towards zero, and is far quicker than `floor` without SSE4.
    const SHIFT: isize = 1024;
    let split = |value: f32| {
        let whole = (value - 0.5 + SHIFT as f32) as isize - SHIFT;
        (whole, value - 0.5 - whole as f32)
    };
    let ((x, right), (y, down)) = (split(position.x), split(position.y));
    let (left, up) = (1.0 - right, 1.0 - down);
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
