//! The strongest wave in a small window of an image.

use std::f32::consts::{PI, TAU};

use image::GrayImage;
use ridgeline_fingerprint::Point;
use ridgeline_fingerprint::vectorised::vectorised;

/// The side of a window, in pixels.
pub const SIDE: usize = 32;
/// The highest frequency looked at, in cycles a window.
const TOP: usize = 14;
/// Frequencies across the window run from `-TOP - 1` to `TOP + 2`, a multiple of the SIMD width.
const ACROSS: usize = 2 * TOP + 4;
/// Those down it run from -1 to `TOP + 1`: the other half of the spectrum is its mirror image.
const DOWN: usize = TOP + 3;
/// Slower waves are shading. Up to `KNEE` they count for less, since shading leaks there.
const SLOWEST: f32 = 1.9;
const KNEE: f32 = 4.0;
/// In grey levels. Rounding to whole levels makes weaker waves by itself.
const FAINTEST: f32 = 0.3;

#[derive(Clone, Copy, Debug)]
pub struct Wave {
    /// In a window's side.
    pub cycles: f32,
    /// A unit vector at twice the wave's angle, since a wave has no front or back.
    pub doubled_direction: Point,
    /// Its share of the window's energy: near 1 for parallel ridges, and near 0 for noise.
    pub purity: f32,
    /// In grey levels.
    pub amplitude: f32,
}

/// The tables of a Hann-windowed Fourier transform.
pub struct Spectrum {
    taper: [f32; SIDE],
    /// For each pixel of a line, the cosine and the sine of each frequency across, times the taper.
    waves: [[[f32; ACROSS]; 2]; SIDE],
    /// How much each frequency counts.
    weights: [[f32; ACROSS]; DOWN],
}

fn frequency(row: usize, column: usize) -> Point {
    Point::new(column as f32 - (TOP + 1) as f32, row as f32 - 1.0)
}

impl Default for Spectrum {
    fn default() -> Self {
        let taper: [f32; SIDE] =
            std::array::from_fn(|at| (PI * (at as f32 + 0.5) / SIDE as f32).sin().powi(2));
        let waves = std::array::from_fn(|at| {
            let phase = |column| TAU * frequency(0, column).x * at as f32 / SIDE as f32;
            [f32::cos, f32::sin]
                .map(|wave| std::array::from_fn(|column| taper[at] * wave(phase(column))))
        });
        let weights = std::array::from_fn(|row| {
            std::array::from_fn(|column| match frequency(row, column).length() {
                cycles if (SLOWEST..=TOP as f32).contains(&cycles) => cycles.min(KNEE),
                _ => 0.0,
            })
        });
        Self { taper, waves, weights }
    }
}

impl Spectrum {
    /// Of the window whose top left is at `x`, `y`. `None` where the image is flat.
    pub fn strongest(&self, image: &GrayImage, x: usize, y: usize) -> Option<Wave> {
        let power = self.power(image, x, y)?;
        let weighted =
            |(row, column): (usize, usize)| power[row][column] * self.weights[row][column];
        let (mut total, mut peak, mut height) = (0.0, (1, 1), weighted((1, 1)));
        for row in 1..TOP + 2 {
            for bin in (1..2 * TOP + 2).map(|column| (row, column)) {
                // The row of zero frequency is its own mirror image.
                total += weighted(bin) * if row == 1 { 0.5 } else { 1.0 };
                if weighted(bin) > height {
                    (peak, height) = (bin, weighted(bin));
                }
            }
        }
        let (mut energy, mut moment, mut share) = (0.0, 0.0, 0.0);
        let around = (0..9).map(|index| (peak.0 - 1 + index / 3, peak.1 - 1 + index % 3));
        for (row, column) in around.filter(|&(row, column)| self.weights[row][column] > 0.0) {
            energy += power[row][column];
            moment += power[row][column] * frequency(row, column).length();
            share += weighted((row, column)) / total;
        }
        let amplitude = 4.0 * energy.sqrt() / (SIDE * SIDE) as f32;
        let direction = frequency(peak.0, peak.1).angle().unit();
        (amplitude > FAINTEST).then_some(Wave {
            cycles: moment / energy,
            doubled_direction: direction.turned(direction),
            purity: share,
            amplitude,
        })
    }

    fn power(&self, image: &GrayImage, x: usize, y: usize) -> Option<[[f32; ACROSS]; DOWN]> {
        let pixels: [&[u8]; SIDE] = std::array::from_fn(|row| {
            &image.as_raw()[(y + row) * image.width() as usize + x..][..SIDE]
        });
        if pixels.iter().all(|line| line.iter().all(|&grey| grey == pixels[0][0])) {
            return None;
        }
        let tapered = |line: &[u8]| {
            line.iter().zip(self.taper).map(|(&grey, taper)| f32::from(grey) * taper).sum::<f32>()
        };
        let sum: f32 =
            pixels.iter().zip(self.taper).map(|(line, taper)| tapered(line) * taper).sum();
        let mean = sum / (SIDE * SIDE / 4) as f32;

        Some(vectorised(
            #[inline(always)]
            || self.transform(&pixels, mean),
        ))
    }

    /// The power at each frequency, of the pixels less their mean.
    #[inline(always)]
    fn transform(&self, pixels: &[&[u8]; SIDE], mean: f32) -> [[f32; ACROSS]; DOWN] {
        let mut spectrum = [[[0.0_f32; ACROSS]; 2]; DOWN];
        for (line, down) in pixels.iter().zip(&self.waves) {
            let mut across = [[0.0_f32; ACROSS]; 2];
            for (&grey, waves) in line.iter().zip(&self.waves) {
                for (sum, wave) in across.as_flattened_mut().iter_mut().zip(waves.as_flattened()) {
                    *sum += (f32::from(grey) - mean) * wave;
                }
            }
            for (row, [real, imaginary]) in spectrum.iter_mut().enumerate() {
                let (cosine, sine) = (down[0][row + TOP], down[1][row + TOP]);
                for column in 0..ACROSS {
                    real[column] += across[0][column] * cosine - across[1][column] * sine;
                    imaginary[column] += across[0][column] * sine + across[1][column] * cosine;
                }
            }
        }
        spectrum.map(|[real, imaginary]| {
            std::array::from_fn(|at| real[at].powi(2) + imaginary[at].powi(2))
        })
    }
}
