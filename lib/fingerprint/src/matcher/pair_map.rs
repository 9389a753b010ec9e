//! Lays an aligned print over the probe, and records cell by cell where the two agree.
//!
//! Every channel is unchanged when the picture is turned, so the pair network need not know which
//! way is up.

use super::evidence::PairContext;
use super::ridges::in_sense;
use super::warp::Warp;
use crate::Point;
use crate::field::{CELL, Wave};

pub const CHANNELS: usize = 16;

/// Minutiae further apart than a few of these pixels are not the same one.
const PAIRING_SIGMA: f32 = 7.0;
/// The radians a pixel of ridges with a period of nine pixels.
const USUAL_PACE: f32 = 0.7;

const OWN_MINUTIAE: usize = 12;
const OTHER_MINUTIAE: usize = 13;
const PAIRED_MINUTIAE: usize = 14;
const PAIRED_DESCRIPTORS: usize = 15;

/// A grid of values, row by row, with `None` outside the overlap of the two prints.
pub struct Cells<const N: usize> {
    pub columns: usize,
    pub values: Vec<Option<[f32; N]>>,
}

impl<const N: usize> Cells<N> {
    pub fn rows(&self) -> usize {
        self.values.len() / self.columns.max(1)
    }

    /// An index that has wrapped below zero is outside the grid too.
    #[inline]
    pub(super) fn at(&self, column: usize, row: usize) -> Option<&[f32; N]> {
        let cell = row.checked_mul(self.columns).filter(|_| column < self.columns)?;
        self.values.get(cell.checked_add(column)?)?.as_ref()
    }
}

/// One cell for each of the probe's.
pub type PairMap = Cells<CHANNELS>;

/// What both prints show in one cell of the probe.
#[derive(Clone, Copy)]
struct Overlap {
    own: Wave,
    other: Wave,
    /// The angle from the print's ridges to the probe's, as a unit vector.
    skew: Point,
    /// The difference of ridge phase along the probe's normal, as a unit vector.
    beat: Point,
}

impl Overlap {
    fn weight(&self) -> f32 {
        self.own.amplitude() * self.other.amplitude()
    }
}

pub(super) fn draw(warp: &Warp, context: &PairContext) -> PairMap {
    let (field, columns) = (context.probe.field, context.probe.field.columns as usize);
    let overlap = |(cell, &own): (usize, &Wave)| {
        let centre = (own.clarity() > 0.0).then(|| field.centre(cell))?;
        let landing = warp.apply(centre);
        let (other, offset) = context.print.field.at(landing)?;
        // The skin's stretch turns the ridges too, so their tangent is carried through the warp.
        let tangent = warp.apply(centre + quarter_turned(own.normal())) - landing;
        let skew = tangent.unturned(quarter_turned(other.normal())) * (1.0 / tangent.length());
        let beat =
            own.phase_at(Point::default()).unturned(in_sense(other.phase_at(offset), skew.x));
        Some(Overlap { own, other, skew, beat })
    };
    let overlaps = Vec::from_iter(field.waves.iter().enumerate().map(overlap));

    // A tonally reversed probe has ridge on valley throughout, which is as good as ridge on ridge.
    let polarity =
        overlaps.iter().flatten().map(|it| it.weight() * it.beat.x).sum::<f32>().signum();
    let describe = |(cell, here): (usize, &Option<Overlap>)| {
        let steps = [
            (Point::new(1.0, 0.0), ((cell + 1) % columns > 0).then(|| cell + 1)),
            (Point::new(-1.0, 0.0), (cell % columns > 0).then(|| cell - 1)),
            (Point::new(0.0, 1.0), Some(cell + columns)),
            (Point::new(0.0, -1.0), cell.checked_sub(columns)),
        ];
        let neighbours =
            steps.into_iter().filter_map(|(step, cell)| Some((step, (*overlaps.get(cell?)?)?)));
        Some(ridge_channels(here.as_ref()?, neighbours, polarity))
    };
    let mut map = PairMap { columns, values: overlaps.iter().enumerate().map(describe).collect() };
    draw_minutiae(&mut map, warp, context);
    map
}

fn ridge_channels(
    here: &Overlap,
    neighbours: impl Iterator<Item = (Point, Overlap)>,
    polarity: f32,
) -> [f32; CHANNELS] {
    let Overlap { own, other, skew, beat } = *here;
    let (mut slope, mut coherence, mut curvature) = (Point::default(), 0.0, 0.0);
    for (step, there) in neighbours {
        let bend = there.own.normal().unturned(own.normal());
        let change = in_sense(there.beat, bend.x).unturned(beat);
        let weight = here.weight().min(there.weight());
        // The chord stands in for the angle, which it follows closely enough and costs far less.
        let chord = (2.0 - 2.0 * change.x).max(0.0).sqrt().copysign(change.y);
        slope = slope + step * (weight * chord / 2.0);
        coherence += weight * change.x / 4.0;
        curvature += bend.y.abs();
    }
    let mut channels = [0.0; CHANNELS];
    channels[..OWN_MINUTIAE].copy_from_slice(&[
        own.clarity(),
        other.clarity(),
        own.amplitude(),
        other.amplitude(),
        // A mirror image changes the sign of these two.
        (5.0 * skew.x * skew.y).clamp(-2.0, 2.0) * own.clarity() * other.clarity(),
        2.0 * slope.dot(quarter_turned(own.normal())),
        2.0 * slope.dot(own.normal()),
        coherence,
        polarity * here.weight() * beat.x,
        6.0 * (own.pace() - USUAL_PACE) * own.amplitude(),
        6.0 * (other.pace() - USUAL_PACE) * other.amplitude(),
        curvature.min(2.0) * own.clarity(),
    ]);
    channels
}

/// Draws every minutia of both prints, and how well each of the probe's is matched.
fn draw_minutiae(map: &mut PairMap, warp: &Warp, context: &PairContext) {
    let PairContext { probe, print, likeness, .. } = context;
    let mut add = |position: Point, channel: usize, value: f32| {
        let Point { x, y } = (position - probe.field.origin) * (1.0 / CELL) - Point::new(0.5, 0.5);
        for (column, row) in [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (1.0, 1.0)] {
            let (column, row) = (x.floor() + column, y.floor() + row);
            if (0.0..map.columns as f32).contains(&column)
                && row >= 0.0
                && let Some(Some(cell)) =
                    map.values.get_mut(row as usize * map.columns + column as usize)
            {
                cell[channel] += 3.0 * value * (1.0 - (x - column).abs()) * (1.0 - (y - row).abs());
            }
        }
    };
    for (minutia, origin) in print.landmarks.iter().zip(warp.undo(&print.blocks)) {
        if let Some(position) = origin {
            add(position, OTHER_MINUTIAE, minutia.quality);
        }
    }
    for (i, own) in probe.landmarks.iter().enumerate() {
        add(own.position, OWN_MINUTIAE, own.quality);
        let (landing, axis) = (warp.apply(own.position), own.axis.turned(warp.turn()));
        let fits = print.landmarks.iter().enumerate().filter_map(|(j, other)| {
            let miss = (other.position - landing) * (1.0 / PAIRING_SIGMA);
            let cost = miss.dot(miss) / 2.0 + 8.0 * (1.0 - axis.dot(other.axis));
            (cost < 5.0).then(|| ((-cost).exp(), j))
        });
        if let Some((fit, j)) = fits.max_by(|a, b| a.0.total_cmp(&b.0)) {
            let both_real = (own.quality * print.landmarks[j].quality).sqrt();
            add(own.position, PAIRED_MINUTIAE, fit * both_real);
            add(own.position, PAIRED_DESCRIPTORS, 2.0 * fit.sqrt() * likeness.at(i, j));
        }
    }
}

#[inline]
fn quarter_turned(vector: Point) -> Point {
    Point::new(-vector.y, vector.x)
}
