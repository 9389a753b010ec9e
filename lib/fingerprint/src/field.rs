//! The ridges of a print as a grid of local waves.

use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::vectorised::{LANES, Points, lanes};
use crate::{Point, Radians};

/// The side of a cell in pixels.
pub const CELL: f32 = 8.0;

/// Unit vectors in 512ths of a turn.
static UNITS: LazyLock<[Point; 512]> =
    LazyLock::new(|| std::array::from_fn(|step| Radians(step as f32 * TAU / 512.0).unit()));

/// The unit vector of so many 256ths of a turn.
#[inline]
pub(crate) fn unit_of_step(step: u8) -> Point {
    UNITS[2 * usize::from(step)]
}

/// Near a cell's centre the ridges are `amplitude * cos(phase + pace * normal . offset)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wave {
    /// 0 is background.
    clarity: u8,
    /// In 256ths of half a turn.
    normal: u8,
    pace: u8,
    phase: u8,
    amplitude: u8,
}

impl Wave {
    const MAX_PACE: f32 = 1.5;
    /// That of ridges 17 pixels apart, which is wider than the extractor reads.
    const MIN_STORED_PACE: u8 = 62;

    /// `normal` crosses the ridges and lies between 0 and pi. `pace` is radians a pixel, and
    /// `analytic` has the wave's phase and amplitude.
    pub fn new(clarity: f32, normal: Radians, pace: f32, analytic: Point) -> Self {
        let byte = |share: f32| (share * 255.0).round() as u8;
        Self {
            clarity: byte(clarity).max(1),
            normal: (normal.0 / PI * 256.0).round() as u8,
            pace: byte(pace / Self::MAX_PACE),
            phase: (analytic.angle().0 / TAU * 256.0).round() as i32 as u8,
            amplitude: byte(analytic.length()),
        }
    }

    /// The bits of a stored wave go, from the lowest, to clarity (4), normal (7), pace (5), phase (5)
    /// and amplitude (3). It must be of the foreground.
    pub(crate) fn packed(self) -> [u8; 3] {
        let steps = |value: u8, step: u32| (u32::from(value) + step / 2) / step;
        let bits = steps(self.clarity, 17)
            | steps(self.normal, 2).min(127) << 4
            | steps(self.pace.saturating_sub(Self::MIN_STORED_PACE), 5).min(31) << 11
            | (steps(self.phase, 8) % 32) << 16
            | steps(self.amplitude, 36) << 21;
        let [first, second, third, _] = bits.to_le_bytes();
        [first, second, third]
    }

    #[inline]
    pub(crate) fn unpacked([first, second, third]: [u8; 3]) -> Self {
        Self {
            clarity: ((first & 15) * 17).max(1),
            normal: (first >> 4 | (second & 7) << 4) * 2,
            pace: Self::MIN_STORED_PACE + (second >> 3) * 5,
            phase: (third & 31) * 8,
            amplitude: (third >> 5) * 36,
        }
    }

    /// How sure the ridge direction is, from 0 to 1.
    #[inline]
    pub fn clarity(self) -> f32 {
        f32::from(self.clarity) / 255.0
    }

    /// How sure the phase is, from 0 to 1. It is 0 for a print without an image.
    #[inline]
    pub fn amplitude(self) -> f32 {
        f32::from(self.amplitude) / 255.0
    }

    #[inline]
    pub fn normal(self) -> Point {
        UNITS[usize::from(self.normal)]
    }

    #[inline]
    pub fn pace(self) -> f32 {
        f32::from(self.pace) * (Self::MAX_PACE / 255.0)
    }

    /// The phase at an offset from the cell's centre, as a unit vector.
    #[inline]
    pub fn phase_at(self, offset: Point) -> Point {
        let advance = self.pace() * self.normal().dot(offset) * (512.0 / TAU);
        UNITS[(2 * i32::from(self.phase) + advance as i32) as usize % 512]
    }
}

/// A wave in each lane, with the values that [`Wave`] gives.
pub(crate) struct Waves {
    pub clarity: [f32; LANES],
    pub amplitude: [f32; LANES],
    pub pace: [f32; LANES],
    pub normal: Points,
    phase: [u32; LANES],
}

impl Waves {
    #[inline(always)]
    pub fn of(waves: [&Wave; LANES]) -> Self {
        // As whole words, the waves are loaded one by one and taken apart all at once.
        let words = lanes(|lane| {
            let Wave { clarity, normal, pace, phase, .. } = *waves[lane];
            u32::from_le_bytes([clarity, normal, pace, phase])
        });
        let amplitudes = lanes(|lane| u32::from(waves[lane].amplitude));
        let ([words, amplitudes], units) = (std::hint::black_box([words, amplitudes]), &*UNITS);
        let wave = |lane: usize| {
            let [clarity, normal, pace, phase] = [0, 8, 16, 24].map(|at| (words[lane] >> at) as u8);
            Wave { clarity, normal, pace, phase, amplitude: amplitudes[lane] as u8 }
        };
        Self {
            clarity: lanes(|lane| wave(lane).clarity()),
            amplitude: lanes(|lane| wave(lane).amplitude()),
            pace: lanes(|lane| wave(lane).pace()),
            normal: Points::from_fn(|lane| units[usize::from(wave(lane).normal)]),
            phase: lanes(|lane| wave(lane).phase.into()),
        }
    }

    /// As [`Wave::phase_at`], for offsets within the cells.
    #[inline(always)]
    pub fn phases_at(&self, offsets: &Points) -> Points {
        let steps = lanes(|lane| {
            let across = self.normal.at(lane).dot(offsets.at(lane));
            2 * self.phase[lane] + low_bits((self.pace[lane] * across * (512.0 / TAU)).trunc())
        });
        let (steps, units) = (std::hint::black_box(steps), &*UNITS);
        Points::from_fn(|lane| units[steps[lane] as usize % 512])
    }
}

/// The low 22 bits of a small whole number. Unlike a cast, this is done for all lanes at once.
#[inline(always)]
fn low_bits(whole: f32) -> u32 {
    (whole + (3 << 22) as f32).to_bits() % (1 << 22)
}

/// Waves row by row. Everything outside is background.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The top left corner of the first cell.
    pub origin: Point,
    pub columns: u32,
    pub waves: Vec<Wave>,
}

impl Field {
    pub fn centre(&self, cell: usize) -> Point {
        let columns = self.columns as usize;
        self.origin
            + Point::new((cell % columns) as f32 + 0.5, (cell / columns) as f32 + 0.5) * CELL
    }

    /// The number and wave of each foreground cell.
    pub fn foreground(&self) -> impl Iterator<Item = (usize, Wave)> {
        self.waves.iter().copied().enumerate().filter(|(_, wave)| wave.clarity > 0)
    }

    /// Whether it was read from an image.
    pub fn has_phase(&self) -> bool {
        self.waves.iter().any(|wave| wave.amplitude > 0)
    }

    /// The foreground wave under a point, and the point's offset from that cell's centre.
    #[inline]
    pub fn at(&self, point: Point) -> Option<(Wave, Point)> {
        let cells = (point - self.origin) * (1.0 / CELL);
        let (column, row) = (cells.x as u32, cells.y as u32);
        if cells.x < 0.0 || cells.y < 0.0 || column >= self.columns {
            return None;
        }
        let wave = *self.waves.get(row as usize * self.columns as usize + column as usize)?;
        let offset = (cells - Point::new(column as f32 + 0.5, row as f32 + 0.5)) * CELL;
        (wave.clarity > 0).then_some((wave, offset))
    }

    /// As [`Self::at`], for a point in each lane. One outside the foreground gets a wave of zeros.
    #[inline(always)]
    pub(crate) fn under(&self, points: &Points) -> ([&Wave; LANES], Points) {
        const BACKGROUND: Wave = Wave { clarity: 0, normal: 0, pace: 0, phase: 0, amplitude: 0 };
        let (columns, count) = (self.columns as f32, self.waves.len() as f32);
        let (mut numbers, mut offsets) = ([0; LANES], Points::default());
        for (lane, number) in numbers.iter_mut().enumerate() {
            let cells = (points.at(lane) - self.origin) * (1.0 / CELL);
            let (column, row) = (cells.x.floor(), cells.y.floor());
            let cell = row * columns + column;
            let is_inside = (column >= 0.0) & (row >= 0.0) & (column < columns) & (cell < count);
            *number = if is_inside { low_bits(cell) } else { u32::MAX };
            offsets.set(lane, (cells - Point::new(column + 0.5, row + 0.5)) * CELL);
        }
        let (numbers, mut waves) = (std::hint::black_box(numbers), [&BACKGROUND; LANES]);
        for (wave, number) in waves.iter_mut().zip(numbers) {
            *wave = self.waves.get(number as usize).unwrap_or(&BACKGROUND);
        }
        (waves, offsets)
    }

    #[inline]
    pub fn clarity_at(&self, point: Point) -> f32 {
        self.at(point).map_or(0.0, |(wave, _)| wave.clarity())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_period_across_the_ridges_reverses_the_phase() {
        let wave = Wave::new(1.0, Radians(PI / 2.0), TAU / 8.0, Point::new(1.0, 0.0));
        assert!(wave.phase_at(Point::new(3.0, 0.0)).x > 0.99);
        assert!(wave.phase_at(Point::new(0.0, -4.0)).x < -0.99);
    }

    #[test]
    fn the_lanes_read_what_single_points_do() {
        let wave = |cell: u8| {
            let share = f32::from(cell + 1) / 12.0;
            Wave::new(share, Radians(3.0 * share), share, Radians(cell.into()).unit() * share)
        };
        let waves = (0..12).map(wave).collect();
        let field = Field { origin: Point::new(-16.0, 3.0), columns: 3, waves };
        for row in -4..24 {
            let points =
                Points::from_fn(|lane| Point::new(2.3 * lane as f32 - 21.0, 1.7 * row as f32));
            let (under, offsets) = field.under(&points);
            let (waves, phases) = (Waves::of(under), Waves::of(under).phases_at(&offsets));
            for lane in 0..LANES {
                assert_eq!(waves.clarity[lane], field.clarity_at(points.at(lane)));
                let Some((wave, offset)) = field.at(points.at(lane)) else { continue };
                assert_eq!(
                    (waves.amplitude[lane], waves.pace[lane]),
                    (wave.amplitude(), wave.pace())
                );
                assert_eq!(waves.normal.at(lane), wave.normal());
                assert_eq!(phases.at(lane), wave.phase_at(offset));
            }
        }
    }

    #[test]
    fn points_beside_the_grid_are_background() {
        let wave = Wave::new(1.0, Radians(0.0), 0.7, Point::default());
        let field = Field { origin: Point::new(-16.0, 0.0), columns: 2, waves: vec![wave; 4] };
        assert_eq!(field.at(Point::new(-3.0, 9.0)), Some((wave, Point::new(1.0, -3.0))));
        for (x, y) in [(-17.0, 4.0), (1.0, 4.0), (-4.0, -1.0), (-4.0, 17.0)] {
            assert_eq!(field.at(Point::new(x, y)), None);
        }
    }
}
