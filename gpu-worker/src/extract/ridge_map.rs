//! What the front end found: ridge flow in cells, the enhanced ridges, and minutiae.

use std::f32::consts::{FRAC_PI_2, TAU};
use std::ops::{Add, Mul};

use ridgeline_fingerprint::field::{CELL, Field, Wave};
use ridgeline_fingerprint::{Detail, Minutia, Point, Radians};

use super::plane::Plane;

/// Samples of the enhanced ridges along one side of a cell.
pub(super) const SAMPLES: usize = 4;
/// The ratio of slope energy to wave energy that `frequency` calls 0: a period of about 9 pixels.
pub(super) const USUAL_ENERGY_RATIO: f32 = 1.7;

/// The four planes that the pose and patch networks read.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    /// Twice the ridges' angle. Its length is the clarity.
    pub flow: Point,
    /// The chance of foreground at first. Within a ridge area it is 1, and all else is zeroed.
    pub mask: f32,
    /// Twice the log of the energy ratio over the usual one.
    pub frequency: f32,
}

impl Add for Cell {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            flow: self.flow + other.flow,
            mask: self.mask + other.mask,
            frequency: self.frequency + other.frequency,
        }
    }
}

impl Mul<f32> for Cell {
    type Output = Self;
    #[inline]
    fn mul(self, share: f32) -> Self {
        Self { flow: self.flow * share, mask: self.mask * share, frequency: self.frequency * share }
    }
}

pub(super) struct RidgeMap {
    /// The top left corner of the first cell.
    pub origin: Point,
    pub cells: Plane<Cell>,
    /// +1 on dark ridges and -1 in valleys. Empty for a print without an image.
    pub ridges: Plane<f32>,
    pub minutiae: Vec<Minutia>,
}

impl RidgeMap {
    pub fn centre(&self, (x, y): (usize, usize)) -> Point {
        self.origin + Point::new(x as f32 + 0.5, y as f32 + 0.5) * CELL
    }

    pub fn cell_under(&self, point: Point) -> Option<(usize, usize)> {
        let Point { x, y } = (point - self.origin) * (1.0 / CELL);
        let inside = (0.0..self.cells.width as f32).contains(&x)
            && (0.0..self.cells.height as f32).contains(&y);
        inside.then_some((x as usize, y as usize))
    }

    /// The centres of the foreground cells.
    pub fn foreground(&self) -> impl Iterator<Item = Point> {
        self.cells.cells().filter(|&cell| self.cells[cell].mask > 0.0).map(|cell| self.centre(cell))
    }

    pub fn detail(&self) -> Detail {
        let waves = self.cells.cells().map(|cell| {
            if self.cells[cell].mask > 0.0 { self.wave(cell) } else { Wave::default() }
        });
        let field =
            Field { origin: self.origin, columns: self.cells.width as u32, waves: waves.collect() };
        Detail::new(self.minutiae.clone(), field)
    }

    /// Fits one plane wave to the enhanced ridges around a cell.
    fn wave(&self, (x, y): (usize, usize)) -> Wave {
        const WINDOW: usize = 2 * SAMPLES;
        const SIGMA: f32 = 3.2;
        let Cell { flow, frequency, .. } = self.cells[(x, y)];
        let normal = Radians(flow.angle().0 / 2.0 + FRAC_PI_2);
        let pace = ((USUAL_ENERGY_RATIO * (frequency / 2.0).exp()).sqrt() / 2.0).min(0.95).asin();
        let taps = |rate: f32| -> [Point; WINDOW] {
            std::array::from_fn(|tap| {
                let offset = 2.0 * tap as f32 + 1.0 - WINDOW as f32;
                let weight = 2.0 * (-0.5 * (offset / SIGMA).powi(2)).exp() / (SIGMA * TAU.sqrt());
                Radians(-rate * offset).unit() * weight
            })
        };
        let (across, down) = (taps(pace * normal.unit().x), taps(pace * normal.unit().y));
        let first = |cell: usize| (cell * SAMPLES) as isize - SAMPLES as isize / 2;
        let mut analytic = Point::default();
        for (row, down) in (first(y)..).zip(down) {
            let taps =
                (first(x)..).zip(across).map(|(column, tap)| tap * self.ridges.get(column, row));
            analytic = analytic + taps.fold(Point::default(), Point::add).turned(down);
        }
        Wave::new(flow.length(), normal, pace, analytic * 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_keeps_the_phase_of_straight_ridges() {
        let (normal, pace) = (Radians(0.6).unit(), TAU / 9.0);
        let height = |point: Point| (pace * normal.dot(point) + 1.0).cos();
        let flow = normal.turned(normal) * -1.0;
        let map = RidgeMap {
            origin: Point::default(),
            cells: Plane::from_fn(5, 5, |_, _| Cell { flow, mask: 1.0, frequency: 0.0 }),
            ridges: Plane::from_fn(20, 20, |x, y| {
                height(Point::new(x as f32 + 0.5, y as f32 + 0.5) * 2.0)
            }),
            minutiae: Vec::new(),
        };
        let field = map.detail().field;
        for point in [Point::new(17.0, 22.0), Point::new(23.0, 18.5), Point::new(12.0, 12.0)] {
            let (wave, offset) = field.at(point).unwrap();
            assert!((wave.phase_at(offset).x - height(point)).abs() < 0.15);
            assert!(wave.amplitude() > 0.9);
        }
    }
}
