//! Brings a print and its markup to 500 ppi, cut to the region and flipped if it is reversed.

use image::imageops::{self, FilterType};
use ridgeline_fingerprint::{Minutia, Point, TEMPLATE_PPI};

use super::ExtractError;
use super::ridge_map::RidgeMap;
use crate::{Content, Impression, Markup};

/// The longest side that is read, which is more than a sheet of A4.
pub(super) const MAX_MILLIMETRES: f32 = 320.0;
pub(super) const MAX_MARKED: usize = 1000;

/// Pixels kept around a region, so that the front end sees the ridges at its edge in context.
const CONTEXT: f32 = 48.0;
/// A mark replaces or removes a found minutia this near.
const MARK_REACH: f32 = 8.0;
/// An examiner who draws a region vouches for it, so fainter ridges count inside it.
const REGION_TRUST: f32 = 0.3;

pub(super) struct Scene {
    pub content: Content,
    /// Where the top left corner of the image in `content` lies.
    pub origin: Point,
    pub markup: Markup,
    /// Every x is the negative of the file's.
    pub mirrored: bool,
    scale: f32,
}

impl Scene {
    pub fn new(
        impression: &Impression,
        markup: &Markup,
        mirrored: bool,
    ) -> Result<Self, ExtractError> {
        check_numbers(impression, markup)?;
        let scale = TEMPLATE_PPI / impression.ppi;
        let point = |&Point { x, y }: &Point| Point::new(if mirrored { -x } else { x }, y) * scale;
        let angle =
            |angle: ridgeline_fingerprint::Radians| if mirrored { angle.mirrored() } else { angle };
        let minutia = |m: &Minutia| Minutia {
            position: point(&m.position),
            direction: angle(m.direction),
            quality: m.quality,
        };

        let (content, origin) = match &impression.content {
            Content::Minutiae(minutiae) => {
                (Content::Minutiae(minutiae.iter().map(minutia).collect()), Point::default())
            }
            Content::Image(image) => {
                let (corner, size) = window(image.dimensions(), &markup.region, CONTEXT / scale)?;
                check_size(size * scale)?;
                let [width, height] =
                    [size.x, size.y].map(|side| (side * scale).round().max(1.0) as u32);
                let mut pixels = imageops::crop_imm(
                    image,
                    corner.x as u32,
                    corner.y as u32,
                    size.x as u32,
                    size.y as u32,
                )
                .to_image();
                if pixels.dimensions() != (width, height) {
                    pixels = imageops::resize(&pixels, width, height, FilterType::CatmullRom);
                }
                if mirrored {
                    imageops::flip_horizontal_in_place(&mut pixels);
                }
                (
                    Content::Image(pixels),
                    point(&(corner + Point::new(if mirrored { size.x } else { 0.0 }, 0.0))),
                )
            }
        };
        let markup = Markup {
            region: markup.region.iter().map(point).collect(),
            direction: angle(markup.direction),
            added: markup.added.iter().map(minutia).collect(),
            removed: markup.removed.iter().map(point).collect(),
            ..*markup
        };
        Ok(Self { content, origin, markup, mirrored, scale })
    }

    /// The pixel of the file under a point of an unmirrored scene.
    pub fn in_file(&self, point: Point) -> Point {
        point * (1.0 / self.scale)
    }

    /// Whether all ridges belong to one finger on the examiner's word.
    pub fn is_one_finger(&self) -> bool {
        !self.markup.region.is_empty() || matches!(self.content, Content::Minutiae(_))
    }

    /// Applies the examiner's region and minutiae.
    pub fn mark_up(&self, map: &mut RidgeMap) {
        let Markup { region, added, removed, .. } = &self.markup;
        let marks = || added.iter().map(|minutia| minutia.position).chain(removed.iter().copied());
        map.minutiae
            .retain(|found| marks().all(|mark| (mark - found.position).length() > MARK_REACH));
        map.minutiae.splice(0..0, added.iter().copied());
        for cell in
            added.iter().filter_map(|minutia| map.cell_under(minutia.position)).collect::<Vec<_>>()
        {
            map.cells.around(cell, 2).for_each(|near| map.cells[near].mask = 1.0);
        }
        if !region.is_empty() {
            for cell in map.cells.cells() {
                let inside = encloses(region, map.centre(cell));
                map.cells[cell].mask =
                    if inside { map.cells[cell].mask + REGION_TRUST } else { 0.0 };
            }
        }
    }
}

fn check_numbers(impression: &Impression, markup: &Markup) -> Result<(), ExtractError> {
    let own: &[Minutia] = match &impression.content {
        Content::Minutiae(minutiae) => minutiae,
        Content::Image(_) => &[],
    };
    let marked = own.len() + markup.added.len() + markup.removed.len();
    if marked > MAX_MARKED {
        return Err(ExtractError::TooManyMinutiae(marked));
    }
    let minutiae = own
        .iter()
        .chain(&markup.added)
        .flat_map(|m| [m.position.x, m.position.y, m.direction.0, m.quality]);
    let points = markup.region.iter().chain(&markup.removed).flat_map(|point| [point.x, point.y]);
    let mut numbers =
        minutiae.chain(points).chain([impression.ppi, markup.direction.0, markup.tolerance.0]);
    let usable = impression.ppi >= 1.0
        && markup.tolerance.0 >= 0.0
        && numbers.all(|number| number.abs() < 1e6);
    usable.then_some(()).ok_or(ExtractError::NotFinite)
}

/// Refuses a width and height, at 500 ppi, past the limit.
pub(super) fn check_size(size: Point) -> Result<(), ExtractError> {
    let Point { x, y } = size * (25.4 / TEMPLATE_PPI);
    if x.max(y) > MAX_MILLIMETRES { Err(ExtractError::TooLarge(x, y)) } else { Ok(()) }
}

/// The lowest and the highest corner of the box around some points.
pub(super) fn bounds(points: impl Iterator<Item = Point>) -> Option<(Point, Point)> {
    points.map(|point| (point, point)).reduce(|(low, high), (point, _)| {
        (
            Point::new(low.x.min(point.x), low.y.min(point.y)),
            Point::new(high.x.max(point.x), high.y.max(point.y)),
        )
    })
}

/// The corner and size, in whole pixels, of the part of an image that a region needs.
fn window(
    (width, height): (u32, u32),
    region: &[Point],
    context: f32,
) -> Result<(Point, Point), ExtractError> {
    let whole = Point::new(width as f32, height as f32);
    let (low, high) = bounds(region.iter().copied()).unwrap_or((Point::default(), whole));
    if low.x >= whole.x || low.y >= whole.y || high.x <= 0.0 || high.y <= 0.0 {
        return Err(ExtractError::RegionOutside);
    }
    let widened = |point: Point, by: f32| {
        Point::new(
            (point.x + by).round().clamp(0.0, whole.x),
            (point.y + by).round().clamp(0.0, whole.y),
        )
    };
    let corner = widened(low, -context.max(1.0));
    Ok((corner, widened(high, context.max(1.0)) - corner))
}

fn encloses(polygon: &[Point], point: Point) -> bool {
    let edges = polygon.iter().zip(polygon.iter().cycle().skip(1));
    let crossed = edges.filter(|(a, b)| {
        (a.y > point.y) != (b.y > point.y)
            && point.x < a.x + (point.y - a.y) * (b.x - a.x) / (b.y - a.y)
    });
    crossed.count() % 2 == 1
}
