//! Finds upright fingertips in a field, and how far each one reaches.
//!
//! A fingertip is a patch of ridges whose upper half arches around its core, with no finger ahead
//! of it. The lower joints have straight ridges, and a fingertip ahead.

use std::cmp::Reverse;

use ridgeline_fingerprint::Point;

use super::field::{Area, Field, centre};
use crate::extract::plane::{Plane, cells};

/// Clear fingertips score from 1 to 1.9, one under lettering about 0.6, and clutter up to 0.3.
pub const MIN_SCORE: f32 = 0.45;
const MAX_CANDIDATES: usize = 400;
/// How far ahead of its core a joint would have its fingertip.
const AHEAD: f32 = 22.0;
/// Half the width of the widest rolled print.
const ROLLED_REACH: f32 = 26.0;
/// A line of lettering has less, and the lower half of a fingertip more.
const MIN_ARCH: f32 = 0.15;
/// Two cores are never nearer, even on fingers that touch.
const MIN_DISTANCE: f32 = 15.0;

#[derive(Clone, Copy)]
pub struct Tip {
    pub core: Point,
    pub score: f32,
    /// The share of ridges around the core.
    fill: f32,
    /// From -1 to 1: how well the ridges above the core follow circles around it.
    arch: f32,
}

impl Tip {
    /// No joint and no clutter looks like this.
    pub fn is_sure(&self) -> bool {
        self.arch >= 0.45 && self.score >= 1.0
    }

    /// Whether two peaks side by side are two fingers: there is a gap between them, or each has an
    /// arch of its own, or no plain finger is so wide.
    pub fn is_apart_from(&self, other: &Tip, field: &Field) -> bool {
        let way = other.core - self.core;
        let is_gap = |step: u8| {
            field.ridged(Area::around(self.core + way * (f32::from(step) / 20.0), 0.5, 3.5)) < 0.4
        };
        self.arch.min(other.arch) >= 0.55 || way.length() >= 25.0 || (6..=14).any(is_gap)
    }

    /// Grows a rectangle from the core until the ridges end or another finger is nearer.
    /// `reach` is the most that it spreads to either side.
    pub fn extent(&self, field: &Field, others: &[Tip], reach: f32) -> Area {
        const MARGIN: f32 = 1.5;
        let grow = |way: Point, least: f32, most: f32, (half_width, half_height): (f32, f32)| {
            let in_the_way = others.iter().map(|other| other.core - self.core).filter(|offset| {
                let Point { x: along, y: aside } = offset.unturned(way);
                // Neighbours stand at different heights, so they bound its width and not its length.
                let lane = if way.y == 0.0 { 2.0 * along } else { 0.6 * MIN_DISTANCE };
                along > 0.5 * MIN_DISTANCE && aside.abs() < lane
            });
            let most = in_the_way.map(|offset| offset.dot(way) / 2.0).fold(most, f32::min);
            let has_ridges = |length: f32| {
                let strip = Area::around(self.core + way * length, half_width, half_height);
                field.ridged(strip) > 0.3 * self.fill
            };
            let mut length = least;
            while length < most && has_ridges(length + 1.0) {
                length += 1.0;
            }
            length + MARGIN
        };
        let [left, right] = [-1.0, 1.0].map(|x| grow(Point::new(x, 0.0), 6.0, reach, (0.5, 6.5)));
        let [up, down] =
            [-1.0, 1.0].map(|y| grow(Point::new(0.0, y), 8.0, 8.0 + reach, (5.5, 0.5)));
        Area(self.core - Point::new(left, up), self.core + Point::new(right, down))
    }
}

/// The peaks of the score, the best first. One finger may have several.
pub fn candidates(field: &Field) -> Vec<Tip> {
    let ellipse = |half_width: f32, half_height: f32| {
        let offsets = cells(21, 21).map(|(x, y)| Point::new(x as f32 - 10.0, y as f32 - 10.0));
        offsets.filter(move |at| (at.x / half_width).powi(2) + (at.y / half_height).powi(2) <= 1.0)
    };
    let tap = |at: Point| (at.x as isize, at.y as isize);
    let pad = Vec::from_iter(ellipse(6.5, 9.0).map(tap));
    let ahead = Vec::from_iter(ellipse(4.0, 5.0).map(|at| tap(at - Point::new(0.0, AHEAD))));
    let dome = ellipse(8.0, 9.0).filter(|at| at.y <= 1.0 && at.dot(*at) >= 6.0);
    let dome = Vec::from_iter(dome.map(|at| (tap(at), at.turned(at) * (1.0 / at.dot(at)))));

    let tip = |(x, y): (usize, usize)| {
        let cell = |&(right, down): &(isize, isize)| {
            field.cells.get(x as isize + right, y as isize + down)
        };
        // A finger at the edge of the image is judged by the part that shows.
        let shown = pad.iter().filter(|tap| cell(tap).in_image).count() as f32;
        let ridged = |taps: &[_]| taps.iter().map(|tap| cell(tap).ridged).sum::<f32>();
        let fill = ridged(&pad) / shown.max(0.7 * pad.len() as f32);
        if 2.0 * fill < MIN_SCORE || !cell(&(0, 0)).in_image {
            return None;
        }
        let arch = dome.iter().map(|(tap, radial)| cell(tap).across.dot(*radial)).sum::<f32>()
            / dome.len() as f32;
        let score = fill + arch - 0.6 * ridged(&ahead) / ahead.len() as f32;
        (score >= MIN_SCORE).then_some(Tip { core: centre((x, y)), score, fill, arch })
    };
    let all = Plane::from_fn(field.cells.width, field.cells.height, |x, y| tip((x, y)));
    let peak = |cell| {
        let beats =
            |tip: &Tip, near| all[near].is_none_or(|it: Tip| (it.score, near) <= (tip.score, cell));
        all[cell].filter(|tip| all.around(cell, 3).all(|near| beats(tip, near)))
    };
    let mut peaks = Vec::from_iter(all.cells().filter_map(peak));
    peaks.sort_by_key(|tip| Reverse(tip.score.to_bits()));
    peaks.truncate(MAX_CANDIDATES);
    peaks
}

/// One tip for each finger of an image about which nothing is known, each with its extent.
pub fn fingers(field: &Field) -> Vec<(Tip, Area)> {
    let (mut tips, mut covered): (Vec<Tip>, Vec<Area>) = Default::default();
    for tip in candidates(field) {
        let is_far = tips.iter().all(|other| (other.core - tip.core).length() >= MIN_DISTANCE);
        let is_outside = !covered.iter().any(|area| area.contains(tip.core));
        // Fingers that touch have no gap between them, and only their arches tell them apart.
        let is_new = is_far && (is_outside || tip.arch >= 0.65);
        let is_joint =
            field.ridged(Area::around(tip.core - Point::new(0.0, AHEAD), 4.0, 6.0)) > 0.3;
        if is_new && (tip.is_sure() || !is_joint && tip.arch >= MIN_ARCH) {
            covered.push(tip.extent(field, &[], ROLLED_REACH));
            tips.push(tip);
        }
    }
    tips.iter().map(|tip| (*tip, tip.extent(field, &tips, ROLLED_REACH))).collect()
}
