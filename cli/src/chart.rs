//! Draws two compared prints side by side, at one scale, with their paired minutiae numbered.

use std::f32::consts::TAU;

use anyhow::Result;
use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};
use ridgeline_fingerprint::{Point, Radians};
use ridgeline_proto::v1::{self, CompareResponse, ComparedPrint};
use ridgeline_synth::Stencil;

const PANE: u32 = 720;
const GAP: u32 = 20;
const HEADING: u32 = 56;
/// The inches of the finger that a pane shows at least, and around the pairs.
const MIN_SPAN: f32 = 1.0;
const SURROUND: f32 = 0.15;

const GROUND: Rgb<u8> = Rgb([22, 27, 34]);
const WHITE: Rgb<u8> = Rgb([255; 3]);
const MARK: Rgb<u8> = Rgb([225, 25, 25]);

pub fn draw(found: &CompareResponse) -> Result<RgbImage> {
    let point =
        |point: Option<v1::Point>| point.map_or(Point::default(), |it| Point::new(it.x, it.y));
    let (on_first, on_second): (Vec<_>, Vec<_>) =
        found.pairs.iter().map(|pair| (point(pair.probe), point(pair.print))).unzip();
    let sides = [(&found.first, on_first), (&found.second, on_second)].map(|(print, points)| {
        let print = print.clone().unwrap_or_default();
        let points = Vec::from_iter(points.into_iter().map(|it| it - point(print.origin)));
        (print, points)
    });
    let spans = sides.iter().map(|(print, points)| bounds(points).1 / print.ppi + 2.0 * SURROUND);
    let span = spans.fold(MIN_SPAN, f32::max);

    let mut picture = RgbImage::from_pixel(2 * PANE + 3 * GAP, HEADING + PANE + GAP, GROUND);
    let mut title = Stencil::over(&picture);
    title.text(
        &format!("{:.1} bits   {} pairs", found.score, found.pairs.len()),
        Point::new(GAP as f32, 18.0),
        19.0,
    );
    title.paint(&mut picture, WHITE);
    for (column, (print, points)) in (0..).zip(&sides) {
        let left = GAP + column * (PANE + GAP);
        imageops::replace(&mut picture, &pane(print, points, span)?, left.into(), HEADING.into());
    }
    Ok(picture)
}

/// The middle of the points, and the side of the square around them.
fn bounds(points: &[Point]) -> (Option<Point>, f32) {
    let corner = |pick: fn(f32, f32) -> f32| {
        points.iter().copied().reduce(|a, b| Point::new(pick(a.x, b.x), pick(a.y, b.y)))
    };
    match corner(f32::min).zip(corner(f32::max)) {
        Some((least, most)) => {
            (Some((least + most) * 0.5), (most.x - least.x).max(most.y - least.y))
        }
        None => (None, 0.0),
    }
}

/// `span` inches around the points, or around the middle of the image if there are none.
fn pane(print: &ComparedPrint, points: &[Point], span: f32) -> Result<RgbImage> {
    let image = match print.image.is_empty() {
        true => RgbImage::new(0, 0),
        false => image::load_from_memory(&print.image)?.into_rgb8(),
    };
    let centre =
        bounds(points).0.unwrap_or(Point::new(image.width() as f32, image.height() as f32) * 0.5);
    let side = (span * print.ppi).round();
    let corner = Point::new((centre.x - side / 2.0).round(), (centre.y - side / 2.0).round());
    let mut window = RgbImage::from_pixel(side as u32, side as u32, WHITE);
    imageops::replace(&mut window, &image, -corner.x as i64, -corner.y as i64);
    let mut pane = imageops::resize(&window, PANE, PANE, FilterType::CatmullRom);

    // White under the red makes the marks show on ridge and valley alike.
    let (mut edges, mut marks) = (Stencil::over(&pane), Stencil::over(&pane));
    for (number, &point) in (1..).zip(points) {
        let (spot, label) = ((point - corner) * (PANE as f32 / side), format!("{number}"));
        let ring = Vec::from_iter(
            (0..=16_u8).map(|step| spot + Radians(f32::from(step) * TAU / 16.0).unit() * 6.0),
        );
        edges.stroke(&ring, 4.5);
        marks.stroke(&ring, 2.2);
        let start = spot + Point::new(10.0, -13.0);
        edges.stroke(
            &[
                start + Point::new(3.0, 5.0),
                start + Point::new(8.5 * label.len() as f32 - 4.0, 5.0),
            ],
            15.0,
        );
        marks.text(&label, start, 10.0);
    }
    edges.paint(&mut pane, WHITE);
    marks.paint(&mut pane, MARK);
    Ok(pane)
}
