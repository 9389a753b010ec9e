//! Writes a print's marks as a Type-9 record of the Extended Feature Set.
//!
//! Lengths are hundredths of a millimetre from the top left of the region's rectangle.

use ridgeline_fingerprint::Point;
use ridgeline_formats::Mirror;

use crate::prints::{Marks, Print};
use crate::record::{Record, items};
use crate::transaction::Transaction;

const MAX_CORNERS: usize = 99;
const MAX_MINUTIAE: usize = 999;
/// In pixels, around minutiae that come with neither an image nor a region.
const MARGIN: f32 = 16.0;

/// Adds nothing if the print has no marks.
pub fn add(print: &Print, to: &mut Transaction, idc: u8, impression: u8) {
    let Some(marks) = &print.marks else { return };
    let markup = &marks.markup;
    // The image record states a whole number, and readers place the marks by that.
    let scale = 2540.0 / print.ppi.round();
    let units = |point: Point| [point.x, point.y].map(|pixels| (pixels * scale).round() as i64);
    let [[left, top], [right, bottom]] = rectangle(print, marks).map(units);
    let inside = |point: &Point| {
        let [x, y] = units(*point);
        ((left..=right).contains(&x) && (top..=bottom).contains(&y)).then(|| [x - left, y - top])
    };

    let mut region = items![(right - left).max(1), (bottom - top).max(1), left.max(0), top.max(0)];
    let corner = |point: &Point| {
        let [x, y] = units(*point);
        [x.clamp(left, right) - left, y.clamp(top, bottom) - top]
    };
    let mut corners = Vec::from_iter(markup.region.iter().map(corner));
    corners.dedup();
    // An outline of more corners than the field holds leaves its rectangle, which loses no ridges.
    if (3..=MAX_CORNERS).contains(&corners.len()) {
        region.push(Vec::from_iter(corners.iter().map(|[x, y]| format!("{x},{y}"))).join("-"));
    }

    // Without this field, a reader takes the latent to be upright within 15 degrees.
    let (direction, tolerance) =
        markup.direction.map_or((0.0, 180.0), |(tip, off)| (tip.bearing(), off.0.to_degrees()));
    let direction = 180 - (180 - direction.round() as i32).rem_euclid(360);
    let fingers = if markup.fingers.is_empty() { &[print.finger][..] } else { &markup.fingers };
    let minutiae = markup.minutiae.iter().filter_map(|minutia| {
        let [x, y] = inside(&minutia.position)?;
        let degrees = (-minutia.direction.0.to_degrees().round() as i32).rem_euclid(360);
        // Ridgeline does not tell endings from bifurcations.
        Some(items![x, y, degrees, "X"])
    });
    let points = |points: &[Point]| {
        Vec::from_iter(points.iter().filter_map(inside).map(|[x, y]| items![x, y]))
    };
    let tone = if markup.partly_negative { "P" } else { "N" };
    let mirror = match markup.mirror {
        Some(Mirror::Yes) => "L",
        Some(Mirror::Maybe) => "U",
        Some(Mirror::No) | None => "",
    };
    let mut record = Record::new(9);
    record
        .set(3, impression)
        .set(4, "U")
        .table(300, [region])
        .table(301, [items![direction, tolerance.round() as u32]])
        .list(302, fingers)
        .list(314, markup.negative.then_some(tone))
        .set(315, mirror)
        .table(320, points(&marks.cores))
        .table(321, points(&marks.deltas))
        .table(331, minutiae.take(MAX_MINUTIAE))
        .set(351, &marks.comment);
    to.push(&record, idc, &[]);
}

/// The top left and bottom right of the region within the image, or else of all that there is.
fn rectangle(print: &Print, marks: &Marks) -> [Point; 2] {
    let (region, margin) = (&marks.markup.region, Point::new(MARGIN, MARGIN));
    let Some(image) = &print.image else {
        let [low, high] = bounds(marks.markup.minutiae.iter().map(|minutia| minutia.position));
        return if region.is_empty() {
            [low - margin, high + margin]
        } else {
            bounds(region.iter().copied())
        };
    };
    let (width, height) = (image.width as f32, image.height as f32);
    let within = |point: &Point| Point::new(point.x.clamp(0.0, width), point.y.clamp(0.0, height));
    if region.is_empty() {
        [Point::new(0.0, 0.0), Point::new(width, height)]
    } else {
        bounds(region.iter().map(within))
    }
}

fn bounds(points: impl Iterator<Item = Point>) -> [Point; 2] {
    let widen = |[low, high]: [Point; 2], [point, _]: [Point; 2]| {
        [
            Point::new(low.x.min(point.x), low.y.min(point.y)),
            Point::new(high.x.max(point.x), high.y.max(point.y)),
        ]
    };
    points.map(|point| [point; 2]).reduce(widen).unwrap_or_default()
}
