//! Shows the front ends an image in several ways, and averages what they say.
//!
//! On a faint mark each look errs differently, so the mean is clearer than any one of them.

use std::ops::Range;

use image::GrayImage;
use rayon::prelude::*;

use super::ExtractError;
use super::channels::{CHANNELS, DIRECTION, FLOW, HEAT, MASK, OFFSET, Outputs, RIDGES, STRIDE};
use super::plane::{Plane, cells};
use crate::inference::Network;

/// The network halves the image five times.
const MULTIPLE: usize = 32;
/// Large images go through in tiles, to bound memory. Each tile also sees its margin.
const TILE: usize = 1024;
const MARGIN: usize = 96;
/// The latent front end reads the cells whose mask has these log odds at the quick one's look.
const POSSIBLE_MASK_LOGIT: f32 = -3.0;
/// It looks again at those that it gives these itself.
const LIKELY_MASK_LOGIT: f32 = -1.0;
/// The cells around those that a look takes in.
const CONTEXT_CELLS: usize = 8;
/// The latent front end has no further looks at a tile past this many pixels in all.
const PIXEL_BUDGET: usize = 750_000;

/// How an image is looked at after the quick front end's first look.
#[derive(Clone, Copy)]
pub(super) enum Looks<'a> {
    Once,
    /// All of it is seen again, upside down and inverted.
    Twice,
    /// This latent front end reads the part with ridges: as it is, turned, mirrored and inverted.
    Closer(&'a Network),
}

/// One way to show the image. The flips come before the transposition.
#[derive(Clone, Copy, Default)]
struct Look {
    flips: [bool; 2],
    transposed: bool,
    inverted: bool,
}

const FURTHER_LOOKS: [Look; 3] = [
    Look { flips: [true, true], transposed: false, inverted: true },
    Look { flips: [true, false], transposed: true, inverted: false },
    Look { flips: [false, false], transposed: true, inverted: true },
];

/// Columns and rows of pixels, which may reach past the image.
type Window = [Range<usize>; 2];

pub(super) fn outputs(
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
        let window = [span(column, width, MARGIN), span(row, height, MARGIN)];
        let mut tile = Look::default().run(network, image, &window)?;
        match looks {
            Looks::Once => {}
            Looks::Twice => {
                look_again(network, image, &window, &window, &FURTHER_LOOKS[..1], &mut tile)?
            }
            Looks::Closer(latent) => look_closer(latent, image, &window, &mut tile)?,
        }
        for y in span(row, height, 0).step_by(STRIDE) {
            for x in span(column, width, 0).step_by(STRIDE) {
                outputs[(x / STRIDE, y / STRIDE)] =
                    tile[((x - window[0].start) / STRIDE, (y - window[1].start) / STRIDE)];
            }
        }
    }
    Ok(outputs)
}

fn look_closer(
    latent: &Network,
    image: &GrayImage,
    window: &Window,
    tile: &mut Outputs,
) -> Result<(), ExtractError> {
    let pixels = |[xs, ys]: &Window| xs.len() * ys.len();
    let Some(possible) = with_ridges(tile, window, POSSIBLE_MASK_LOGIT) else { return Ok(()) };
    let (seen, [left, top]) =
        (Look::default().run(latent, image, &possible)?, corner(&possible, window));
    for (x, y) in seen.cells() {
        tile[(left + x, top + y)] = seen[(x, y)];
    }
    let Some(likely) = with_ridges(tile, window, LIKELY_MASK_LOGIT) else { return Ok(()) };
    let affordable = PIXEL_BUDGET.saturating_sub(pixels(&possible)) / pixels(&likely);
    let further = &FURTHER_LOOKS[..affordable.min(FURTHER_LOOKS.len())];
    look_again(latent, image, window, &likely, further, tile)
}

/// The cell of a tile at which a part of its window starts.
fn corner(part: &Window, window: &Window) -> [usize; 2] {
    [0, 1].map(|axis| (part[axis].start - window[axis].start) / STRIDE)
}

/// The part of a tile's window where the mask's log odds pass `least`.
fn with_ridges(tile: &Outputs, window: &Window, least: f32) -> Option<Window> {
    let likely = Vec::from_iter(tile.cells().filter(|&cell| tile[cell][MASK] > least));
    let span = |along: fn(&(usize, usize)) -> usize, pixels: &Range<usize>| {
        let first = likely.iter().map(along).min()?.saturating_sub(CONTEXT_CELLS);
        let cells = likely.iter().map(along).max()? + 1 + CONTEXT_CELLS - first;
        let length = (cells * STRIDE).next_multiple_of(MULTIPLE).min(pixels.len());
        let start = (pixels.start + first * STRIDE).min(pixels.end - length);
        Some(start..start + length)
    };
    Some([span(|cell| cell.0, &window[0])?, span(|cell| cell.1, &window[1])?])
}

/// Averages further looks into a part of a tile's window.
fn look_again(
    network: &Network,
    image: &GrayImage,
    window: &Window,
    part: &Window,
    further: &[Look],
    tile: &mut Outputs,
) -> Result<(), ExtractError> {
    let [left, top] = corner(part, window);
    let seen = further.par_iter().map(|look| look.run(network, image, part));
    let seen: Vec<Outputs> = seen.collect::<Result<_, _>>()?;
    for (x, y) in cells(part[0].len() / STRIDE, part[1].len() / STRIDE) {
        for (channel, value) in tile[(left + x, top + y)].iter_mut().enumerate() {
            let others: f32 = seen.iter().map(|look| look[(x, y)][channel]).sum();
            *value = (*value + others) / (1 + further.len()) as f32;
        }
    }
    Ok(())
}

impl Look {
    /// What the network says of a window, in the image's own frame.
    fn run(
        self,
        network: &Network,
        image: &GrayImage,
        [xs, ys]: &Window,
    ) -> Result<Outputs, ExtractError> {
        let (width, height) = (xs.len(), ys.len());
        let mut input = vec![0.0; width * height];
        for (x, y) in cells(width, height) {
            let (column, row) = ((xs.start + x) as u32, (ys.start + y) as u32);
            let pixel = image[(column.min(image.width() - 1), row.min(image.height() - 1))];
            let grey = f32::from(pixel[0]) / 255.0;
            input[self.index((x, y), width, height)] =
                if self.inverted { 1.0 - grey } else { grey };
        }
        let shape = if self.transposed { [1, 1, width, height] } else { [1, 1, height, width] };
        let (columns, rows) = (width / STRIDE, height / STRIDE);
        let output = network.run(&shape, &input, CHANNELS * columns * rows)?;
        Ok(Plane::from_fn(columns, rows, |x, y| {
            let cell = self.index((x, y), columns, rows);
            self.undo(std::array::from_fn(|channel| output[channel * columns * rows + cell]))
        }))
    }

    /// Where a cell of a grid lies, row by row, in the grid as the network sees it.
    #[inline]
    fn index(self, (x, y): (usize, usize), width: usize, height: usize) -> usize {
        let x = if self.flips[0] { width - 1 - x } else { x };
        let y = if self.flips[1] { height - 1 - y } else { y };
        if self.transposed { x * height + y } else { y * width + x }
    }

    /// Brings one cell's output back to the image's frame.
    #[inline]
    fn undo(self, seen: [f32; CHANNELS]) -> [f32; CHANNELS] {
        let sign = |is_reversed: bool| if is_reversed { -1.0 } else { 1.0 };
        let mut output = [0.0; CHANNELS];
        (output[MASK], output[HEAT]) = (seen[MASK], seen[HEAT]);
        // The flow is a doubled angle: a transposition negates its cosine, and a flip its sine.
        output[FLOW] = seen[FLOW] * sign(self.transposed);
        output[FLOW + 1] = seen[FLOW + 1] * sign(self.flips[0] != self.flips[1]);
        for (x, y) in cells(2, 2) {
            output[RIDGES + 2 * y + x] =
                seen[RIDGES + self.index((x, y), 2, 2)] * sign(self.inverted);
        }
        for first in [OFFSET, DIRECTION] {
            for axis in 0..2 {
                let source = first + (axis ^ usize::from(self.transposed));
                output[first + axis] = seen[source] * sign(self.flips[axis]);
            }
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use ridgeline_fingerprint::Point;

    use super::*;

    #[test]
    fn every_look_is_undone_to_the_same_flow_and_direction() {
        for look in FURTHER_LOOKS {
            // A step of two cells right and one down, as the network sees it.
            let at = |cell| {
                let index = look.index(cell, 9, 9);
                Point::new((index % 9) as f32, (index / 9) as f32)
            };
            let step = at((5, 4)) - at((3, 3));
            let mut seen = [0.0; CHANNELS];
            Point { x: seen[FLOW], y: seen[FLOW + 1] } = step.turned(step);
            Point { x: seen[DIRECTION], y: seen[DIRECTION + 1] } = step;
            let output = look.undo(seen);
            assert_eq!(output[FLOW..][..2], [3.0, 4.0]);
            assert_eq!(output[DIRECTION..][..2], [2.0, 1.0]);
        }
    }
}
