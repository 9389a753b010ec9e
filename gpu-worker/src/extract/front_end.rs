//! Reads the front-end network's output for an image.

use image::GrayImage;
use ridgeline_fingerprint::{Minutia, Point};

use super::ExtractError;
use super::channels::{CHANNELS, DIRECTION, FLOW, HEAT, MASK, OFFSET, Outputs, RIDGES, STRIDE};
use super::looks::{self, Looks};
use super::plane::{Plane, cells};
use super::ridge_map::{Cell, RidgeMap, SAMPLES, USUAL_ENERGY_RATIO};
use crate::inference::Network;

const MIN_QUALITY: f32 = 0.15;
/// The looks place a doubtful minutia a little apart, so its mean heat is lower than in any one.
const MIN_AVERAGED_QUALITY: f32 = 0.1;

/// `origin` is where the image's top left corner lies.
pub(super) fn read(
    network: &Network,
    image: &GrayImage,
    origin: Point,
    looks: Looks,
) -> Result<RidgeMap, ExtractError> {
    let outputs = looks::outputs(network, image, looks)?;
    let (columns, rows) =
        (image.width() as usize / (2 * STRIDE), image.height() as usize / (2 * STRIDE));
    let ridges = Plane::from_fn(columns * SAMPLES, rows * SAMPLES, |x, y| {
        outputs[(x / 2, y / 2)][RIDGES + y % 2 * 2 + x % 2]
    });
    let frequency = frequency(&ridges);
    let cells = Plane::from_fn(columns, rows, |x, y| {
        let mut cell = Cell { frequency: frequency[(x, y)], ..Cell::default() };
        for (dx, dy) in cells(2, 2) {
            let output = &outputs[(2 * x + dx, 2 * y + dy)];
            cell.flow = cell.flow + vector(output, FLOW) * 0.25;
            cell.mask += sigmoid(output[MASK]) * 0.25;
        }
        cell
    });
    let min_quality =
        if matches!(looks, Looks::Closer(_)) { MIN_AVERAGED_QUALITY } else { MIN_QUALITY };
    Ok(RidgeMap { origin, cells, ridges, minutiae: minutiae(&outputs, origin, min_quality) })
}

/// How steep the ridges are for their height, over 5 x 5 cells.
fn frequency(ridges: &Plane<f32>) -> Plane<f32> {
    const FLOOR: f32 = 0.017;
    let mut energy = Plane::<Point>::new(ridges.width / SAMPLES, ridges.height / SAMPLES);
    for (x, y) in ridges.cells() {
        let here = ridges[(x, y)];
        let right = ridges[((x + 1).min(ridges.width - 1), y)] - here;
        let down = ridges[(x, (y + 1).min(ridges.height - 1))] - here;
        let cell = &mut energy[(x / SAMPLES, y / SAMPLES)];
        *cell = *cell + Point::new(right * right + down * down, here * here);
    }
    Plane::from_fn(energy.width, energy.height, |x, y| {
        let sum = energy.around((x, y), 2).fold(Point::default(), |sum, cell| sum + energy[cell]);
        let Point { x: slope, y: wave } = sum * (1.0 / (25 * SAMPLES * SAMPLES) as f32);
        (2.0 * ((slope + FLOOR) / (USUAL_ENERGY_RATIO * wave + FLOOR)).ln()).clamp(-2.0, 2.0)
    })
}

/// The peaks of the heat map, best first. Each takes its place and direction from its neighbours too.
fn minutiae(outputs: &Outputs, origin: Point, min_quality: f32) -> Vec<Minutia> {
    let least = (min_quality / (1.0 - min_quality)).ln();
    let mut found = Vec::new();
    for peak in outputs.cells().filter(|&cell| outputs[cell][HEAT] > least) {
        let heat = outputs[peak][HEAT];
        if outputs.around(peak, 1).any(|cell| (outputs[cell][HEAT], cell) > (heat, peak)) {
            continue;
        }
        let (mut position, mut direction, mut total) = (Point::default(), Point::default(), 0.0);
        for (x, y) in outputs.around(peak, 1) {
            let output = &outputs[(x, y)];
            let weight = sigmoid(output[HEAT]).powi(3);
            position = position
                + (Point::new(x as f32 + 0.5, y as f32 + 0.5) + vector(output, OFFSET)) * weight;
            direction = direction + vector(output, DIRECTION) * weight;
            total += weight;
        }
        let position = origin + position * (STRIDE as f32 / total);
        found.push(Minutia { position, direction: direction.angle(), quality: sigmoid(heat) });
    }
    found.sort_by(|a, b| b.quality.total_cmp(&a.quality));
    found
}

fn vector(output: &[f32; CHANNELS], first: usize) -> Point {
    Point::new(output[first], output[first + 1])
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
