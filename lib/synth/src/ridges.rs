//! Grows ridges along a flow, and finds their minutiae.
//!
//! Each node of a coarse grid holds a plane wave across the ridges. The phases start at random and
//! are drawn towards their neighbours' until the waves join up. Where they cannot, the phase makes
//! a full turn around a point and one more ridge begins: that is a minutia, and its place and
//! direction can be read from the grid. A `Point` serves as a complex number here.

use std::f32::consts::{FRAC_PI_2, TAU};

use ridgeline_fingerprint::{Minutia, Point, Radians};

use crate::dice::Dice;
use crate::flow::Flow;
use crate::plane::Plane;

/// Pixels between nodes.
const CELL: usize = 5;
const COLUMNS: usize = 141;
const ROWS: usize = 177;
/// Where the first node, and the first pixel of the relief, lie in the flow.
pub(crate) const ORIGIN: Point = Point::new(-350.0, -610.0);
/// The first row past the joint's crease, where ridges are more broken than on the pad.
const FIRST_ROW_PAST_CREASE: usize = 124;
const ROUNDS_PAST_CREASE: u32 = 6;
/// Two opposed minutiae closer than this leave no more than a nick in a ridge.
const SHORTEST_RIDGE: f32 = 8.0;

pub(crate) struct Ridges {
    /// Radians of phase for each pixel. Its sign is arbitrary, as a ridge has no forward.
    waves: Vec<Point>,
    phases: Vec<Point>,
}

/// Carries a neighbour's phase to a node.
#[derive(Clone, Copy)]
struct Link {
    turn: Point,
    /// -1 where the neighbour's wave runs the other way.
    sense: f32,
}

impl Link {
    fn new(wave: Point, neighbour: Point, to_neighbour: Point) -> Self {
        let sense = 1.0_f32.copysign(wave.dot(neighbour));
        let advance = (wave + neighbour * sense).dot(to_neighbour) / 2.0;
        Self { turn: Radians(-advance).unit(), sense }
    }

    #[inline]
    fn pull(self, phase: Point) -> Point {
        Point::new(phase.x, phase.y * self.sense).turned(self.turn)
    }

    /// The other way: from the node to the neighbour.
    #[inline]
    fn push(self, phase: Point) -> Point {
        let carried = phase.unturned(self.turn);
        Point::new(carried.x, carried.y * self.sense)
    }
}

fn place(node: usize) -> Point {
    ORIGIN + Point::new((node % COLUMNS) as f32, (node / COLUMNS) as f32) * CELL as f32
}

/// The top left node of every cell.
fn cells() -> impl Iterator<Item = usize> {
    (0..ROWS - 1).flat_map(|row| row * COLUMNS..(row + 1) * COLUMNS - 1)
}

impl Ridges {
    /// More `rounds` leave fewer minutiae on the pad.
    pub fn grow(flow: &Flow, rounds: u32, dice: &mut Dice) -> Self {
        let wave = |at| Radians(flow.orientation(at) + FRAC_PI_2).unit() * (TAU / flow.period(at));
        let waves: Vec<_> = (0..COLUMNS * ROWS).map(place).map(wave).collect();
        let links = |stride: usize, step: Point| -> Vec<Link> {
            waves.iter().zip(&waves[stride..]).map(|(&a, &b)| Link::new(a, b, step)).collect()
        };
        let right = links(1, Point::new(CELL as f32, 0.0));
        let down = links(COLUMNS, Point::new(0.0, CELL as f32));

        let mut phases: Vec<_> = waves.iter().map(|_| dice.angle().unit()).collect();
        // Alternate nodes in turn, as on a chessboard, so that no direction is favoured.
        for colour in 0..2 * rounds as usize {
            let is_early = colour < 2 * ROUNDS_PAST_CREASE as usize;
            for row in 1..if is_early { ROWS - 1 } else { FIRST_ROW_PAST_CREASE } {
                let first = row * COLUMNS + 1 + (row + colour) % 2;
                for node in (first..(row + 1) * COLUMNS - 1).step_by(2) {
                    let mean = (right[node].pull(phases[node + 1])
                        + right[node - 1].push(phases[node - 1])
                        + down[node].pull(phases[node + COLUMNS])
                        + down[node - COLUMNS].push(phases[node - COLUMNS]))
                        * 0.25;
                    phases[node] = mean * (1.3 - 0.3 * mean.dot(mean));
                }
            }
        }
        // Real ridges are not quite smooth. A small turn of the phase moves no minutia.
        let wobble = [(); 2].map(|()| Plane::clouds(COLUMNS, ROWS, 5.0, dice));
        let depth = dice.between(0.6, 1.2);
        for (node, phase) in phases.iter_mut().enumerate() {
            let shift = Point::new(wobble[0].values[node], wobble[1].values[node]) * depth;
            *phase = phase.turned(Radians(waves[node].dot(shift)).unit());
        }
        Self { waves, phases }
    }

    /// The wave and phase at each corner of a cell, clockwise, all in the sense of the first.
    fn corners(&self, cell: usize) -> [(Point, Point, Point); 4] {
        [cell, cell + 1, cell + COLUMNS + 1, cell + COLUMNS].map(|node| {
            let (wave, phase) = (self.waves[node], self.phases[node]);
            let sense = 1.0_f32.copysign(wave.dot(self.waves[cell]));
            (place(node) - place(cell), wave * sense, Point::new(phase.x, phase.y * sense))
        })
    }

    /// The height of the skin, from -1 in a valley to 1 on a ridge.
    pub fn relief(&self) -> Plane {
        // Each node's wave, faded over the four cells around it, is a product of two factors.
        let factors = |rate: f32| -> [Point; 2 * CELL] {
            let (step, mut phase) = (Radians(rate).unit(), Radians(-rate * CELL as f32).unit());
            std::array::from_fn(|index| {
                let factor = phase * (1.0 - index.abs_diff(CELL) as f32 / CELL as f32);
                phase = phase.turned(step);
                factor
            })
        };
        let spreads: Vec<_> = self.waves.iter().map(|w| (factors(w.x), factors(w.y))).collect();
        let mut relief = Plane::filled((COLUMNS - 1) * CELL, (ROWS - 1) * CELL, 0.0);
        for cell in cells() {
            let mut sums = [[Point::default(); CELL]; CELL];
            for (right, down) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
                let node = cell + right + down * COLUMNS;
                let sense = 1.0_f32.copysign(self.waves[node].dot(self.waves[cell]));
                let (across, along) = &spreads[node];
                for (row, &factor) in sums.iter_mut().zip(&along[(1 - down) * CELL..]) {
                    let phase = self.phases[node].turned(factor);
                    for (sum, &factor) in row.iter_mut().zip(&across[(1 - right) * CELL..]) {
                        let value = phase.turned(factor);
                        *sum = *sum + Point::new(value.x, value.y * sense);
                    }
                }
            }
            let first = (cell / COLUMNS * relief.width + cell % COLUMNS) * CELL;
            for (y, row) in sums.iter().enumerate() {
                let heights = row.map(|sum| sum.x / (sum.dot(sum) + 0.004).sqrt());
                relief.values[first + y * relief.width..][..CELL].copy_from_slice(&heights);
            }
        }
        relief
    }

    pub fn minutiae(&self) -> Vec<Minutia> {
        let all: Vec<_> = cells().filter_map(|cell| self.minutia_in(cell)).collect();
        let cancels = |a: &Minutia, b: &Minutia| {
            (a.position - b.position).length() < SHORTEST_RIDGE
                && a.direction.distance(b.direction) > FRAC_PI_2
        };
        all.iter().filter(|a| !all.iter().any(|b| cancels(a, b))).copied().collect()
    }

    fn minutia_in(&self, cell: usize) -> Option<Minutia> {
        let corners = self.corners(cell);
        let in_open_ridges = |corner: &(_, _, Point)| corner.2.dot(corner.2) > 0.85;
        let by_singular_point =
            |corner: &(_, Point, _)| corner.1.dot(corners[0].1) < 0.5 * corner.1.dot(corner.1);
        if corners.iter().all(in_open_ridges) || corners.iter().any(by_singular_point) {
            return None;
        }
        // With the waves taken out, what is left of the phase is smooth across the cell.
        let wave = corners.iter().fold(Point::default(), |sum, corner| sum + corner.1) * 0.25;
        let [a, b, c, d] =
            corners.map(|(offset, _, phase)| phase.unturned(Radians(wave.dot(offset)).unit()));
        let sides = [(a, b), (b, c), (c, d), (d, a)];
        let winding: f32 = sides.iter().map(|&(from, to)| to.unturned(from).angle().0).sum();
        if winding.abs() < TAU / 2.0 {
            return None;
        }
        let strength = |at: &Point| {
            let (top, bottom) = (a + (b - a) * at.x, d + (c - d) * at.x);
            (top + (bottom - top) * at.y).length()
        };
        let inside = (0..121).map(|i| Point::new((i % 11) as f32, (i / 11) as f32) * 0.1);
        let weakest = inside.min_by(|p, q| strength(p).total_cmp(&strength(q)))?;
        Some(Minutia {
            position: place(cell) + weakest * CELL as f32,
            direction: (Point::new(wave.y, -wave.x) * winding).angle(),
            quality: 1.0,
        })
    }
}
