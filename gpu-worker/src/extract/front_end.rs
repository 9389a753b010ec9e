//! Runs the front-end network over an image and reads its output.

use image::GrayImage;
use ridgeline_fingerprint::{Minutia, Point};

use super::ExtractError;
use super::plane::{Plane, cells};
use super::ridge_map::{Cell, RidgeMap, SAMPLES, USUAL_ENERGY_RATIO};
use crate::inference::Network;

/// Pixels along the side of one output.
const STRIDE: usize = 4;
/// The network halves the image five times.
const MULTIPLE: usize = 32;
/// Large images go through in tiles, to bound memory. Each tile also sees its margin.
const TILE: usize = 1024;
const MARGIN: usize = 96;
const MIN_QUALITY: f32 = 0.15;

const CHANNELS: usize = 12;
const MASK: usize = 0;
const FLOW: usize = 1;
const RIDGES: usize = 3;
const HEAT: usize = 7;
const OFFSET: usize = 8;
const DIRECTION: usize = 10;

type Outputs = Plane<[f32; CHANNELS]>;

/// How many times the network sees an image.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Looks {
    Once,
    /// Also upside down and inverted. On a poor print the two looks err differently.
    Twice,
}

/// `origin` is where the image's top left corner lies.
pub(super) fn read(
    network: &Network,
    image: &GrayImage,
    origin: Point,
    looks: Looks,
) -> Result<RidgeMap, ExtractError> {
    let outputs = run_in_tiles(network, image, looks)?;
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
    Ok(RidgeMap { origin, cells, ridges, minutiae: minutiae(&outputs, origin) })
}

fn run_in_tiles(
    network: &Network,
    image: &GrayImage,
    looks: Looks,
) -> Result<Outputs, ExtractError> {
    let [width, height] =
        [image.width(), image.height()].map(|side| (side as usize).next_multiple_of(MULTIPLE));
    let mut outputs = Outputs::new(width / STRIDE, height / STRIDE);
    for (column, row) in cells(width.div_ceil(TILE), height.div_ceil(TILE)) {
        let span = |tile: usize, side: usize, margin: usize| {
            (tile * TILE).saturating_sub(margin)..side.min((tile + 1) * TILE + margin)
        };
        let (xs, ys) = (span(column, width, MARGIN), span(row, height, MARGIN));
        let input = Plane::from_fn(xs.len(), ys.len(), |x, y| {
            let (x, y) = ((xs.start + x) as u32, (ys.start + y) as u32);
            f32::from(image[(x.min(image.width() - 1), y.min(image.height() - 1))][0]) / 255.0
        });
        let size = xs.len() * ys.len() / (STRIDE * STRIDE);
        let run =
            |values: &[f32]| network.run(&[1, 1, ys.len(), xs.len()], values, CHANNELS * size);
        let tile = match looks {
            Looks::Once => run(&input.values)?,
            Looks::Twice => {
                let reversed = Vec::from_iter(input.values.iter().rev().map(|grey| 1.0 - grey));
                let (tile, reversed) = rayon::join(|| run(&input.values), || run(&reversed));
                blend_reversed(tile?, &reversed?)
            }
        };
        for y in span(row, height, 0).step_by(STRIDE) {
            for x in span(column, width, 0).step_by(STRIDE) {
                let index = ((y - ys.start) * xs.len() / STRIDE + x - xs.start) / STRIDE;
                outputs[(x / STRIDE, y / STRIDE)] =
                    std::array::from_fn(|channel| tile[channel * size + index]);
            }
        }
    }
    Ok(outputs)
}

/// Averages in the output for the same tile upside down and inverted.
fn blend_reversed(mut tile: Vec<f32>, reversed: &[f32]) -> Vec<f32> {
    let size = tile.len() / CHANNELS;
    for (channel, values) in tile.chunks_mut(size).enumerate() {
        let (source, sign) = match channel {
            RIDGES..HEAT => (RIDGES + HEAT - 1 - channel, -1.0),
            ..RIDGES | HEAT => (channel, 1.0),
            OFFSET.. => (channel, -1.0),
        };
        for (value, other) in values.iter_mut().zip(reversed[source * size..][..size].iter().rev())
        {
            *value = (*value + sign * other) / 2.0;
        }
    }
    tile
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
fn minutiae(outputs: &Outputs, origin: Point) -> Vec<Minutia> {
    let least = (MIN_QUALITY / (1.0 - MIN_QUALITY)).ln();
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
