//! Splits the foreground into separate ridge areas, and drops specks of clutter.

use ridgeline_fingerprint::Point;
use ridgeline_fingerprint::field::CELL;

use super::ExtractError;
use super::plane::Plane;
use super::ridge_map::{Cell, RidgeMap, SAMPLES};
use super::scene::Scene;

pub(super) const MAX_AREAS: usize = 8;

const MIN_MINUTIAE: usize = 3;
/// Skin has a minutia in about 30 cells. Lines that run this far without one are printed.
const MAX_CELLS_A_MINUTIA: f32 = 500.0;
const MAX_MINUTIAE: usize = 250;
/// Cells this near are one area, so that a crease or a ruled line does not split a finger.
const JOINING_CELLS: usize = 3;
/// The least summed clarity of an area: a clear square of about 2.5 mm.
const MIN_AREA: f32 = 40.0;
/// Even a poor mark has 13 square millimetres that are surely skin, and few textures have as much.
const MIN_SURE_CELLS: usize = 80;
/// An exemplar is a whole finger, so its image needs 30 square millimetres that are clear as well.
const MIN_CLEAR_EXEMPLAR_CELLS: usize = 180;
const CLEAR_FLOW: f32 = 0.8;
const SURE_MASK: f32 = 0.8;
/// An area beside a better one is a speck unless it has this much, or this many likely minutiae.
const MIN_SIDE_AREA: f32 = 150.0;
const MIN_SIDE_MINUTIAE: usize = 3;
const LIKELY_QUALITY: f32 = 0.4;

type Cells = Vec<(usize, usize)>;

/// The finger on a card or a sensor, without its neighbours and the card's lettering.
pub(super) fn whole_finger(map: &RidgeMap) -> Result<RidgeMap, ExtractError> {
    let parts = parts(map);
    let largest = parts.first().map_or(0.0, |part| clear_area(map, part));
    let pictured = !map.ridges.values.is_empty();
    let kept =
        parts.into_iter().filter(|part| !pictured || clear_area(map, part) >= 0.25 * largest);
    let finger = kept.flatten().collect();
    let clear = sure_cells(map, &finger).filter(|cell| cell.flow.length() > CLEAR_FLOW).count();
    if pictured && clear < MIN_CLEAR_EXEMPLAR_CELLS {
        return Err(ExtractError::NoRidges);
    }
    cut_out(map, &finger)
}

/// Each area that may be a finger of its own, the largest first.
pub(super) fn separate(map: &RidgeMap, scene: &Scene) -> Result<Vec<RidgeMap>, ExtractError> {
    let parts = parts(map);
    if scene.is_one_finger() {
        return Ok(vec![cut_out(map, &parts.concat())?]);
    }
    let (mut areas, mut first_fault) = (Vec::new(), None);
    for part in &parts {
        match cut_out(map, part) {
            Ok(area) if areas.is_empty() || !is_speck(&area) => areas.push(area),
            Ok(_) => {}
            Err(fault) => _ = first_fault.get_or_insert(fault),
        }
    }
    match areas.len() {
        0 => Err(first_fault.unwrap_or(ExtractError::NoRidges)),
        1..=MAX_AREAS => Ok(areas),
        count => Err(ExtractError::TooManyAreas(count)),
    }
}

fn is_speck(area: &RidgeMap) -> bool {
    let likely = area.minutiae.iter().filter(|minutia| minutia.quality >= LIKELY_QUALITY);
    let clear: f32 = area.cells.values.iter().map(|cell| cell.flow.length()).sum();
    clear < MIN_SIDE_AREA && likely.count() < MIN_SIDE_MINUTIAE
}

fn sure_cells(map: &RidgeMap, part: &Cells) -> impl Iterator<Item = Cell> {
    part.iter().map(|&cell| map.cells[cell]).filter(|cell| cell.mask > SURE_MASK)
}

fn clear_area(map: &RidgeMap, part: &Cells) -> f32 {
    part.iter().map(|&cell| map.cells[cell].flow.length()).sum()
}

/// Connected sets of foreground cells, the clearest and largest first.
fn parts(map: &RidgeMap) -> Vec<Cells> {
    let mut free =
        Plane::from_fn(map.cells.width, map.cells.height, |x, y| map.cells[(x, y)].mask > 0.5);
    let mut parts = Vec::new();
    for start in free.cells() {
        if !std::mem::take(&mut free[start]) {
            continue;
        }
        let (mut part, mut visited) = (vec![start], 0);
        while let Some(&cell) = part.get(visited) {
            part.extend(
                free.around(cell, JOINING_CELLS).filter(|&near| std::mem::take(&mut free[near])),
            );
            visited += 1;
        }
        parts.push(part);
    }
    parts.sort_by_cached_key(|part| std::cmp::Reverse(clear_area(map, part).to_bits()));
    parts
}

/// The map of these cells alone.
fn cut_out(map: &RidgeMap, part: &Cells) -> Result<RidgeMap, ExtractError> {
    let clear = clear_area(map, part);
    if sure_cells(map, part).count() < MIN_SURE_CELLS || clear < MIN_AREA {
        return Err(ExtractError::NoRidges);
    }
    let (left, top) =
        part.iter().fold((usize::MAX, usize::MAX), |(x, y), cell| (x.min(cell.0), y.min(cell.1)));
    let (right, bottom) = part.iter().fold((0, 0), |(x, y), cell| (x.max(cell.0), y.max(cell.1)));
    let mut cells = Plane::<Cell>::new(right + 1 - left, bottom + 1 - top);
    for &(x, y) in part {
        cells[(x - left, y - top)] = Cell { mask: 1.0, ..map.cells[(x, y)] };
    }
    let ridges = Plane::from_fn(cells.width * SAMPLES, cells.height * SAMPLES, |x, y| {
        map.ridges.get((left * SAMPLES + x) as isize, (top * SAMPLES + y) as isize)
    });
    let origin = map.origin + Point::new(left as f32, top as f32) * CELL;
    let mut area = RidgeMap { origin, cells, ridges, minutiae: Vec::new() };
    let inside = |point| area.cell_under(point).is_some_and(|cell| area.cells[cell].mask > 0.0);
    area.minutiae = map
        .minutiae
        .iter()
        .filter(|minutia| inside(minutia.position))
        .take(MAX_MINUTIAE)
        .copied()
        .collect();
    let found = area.minutiae.len();
    if found < MIN_MINUTIAE || clear > MAX_CELLS_A_MINUTIA * found as f32 {
        return Err(ExtractError::TooFewMinutiae(found));
    }
    Ok(area)
}

#[cfg(test)]
mod tests {
    use image::GrayImage;
    use ridgeline_fingerprint::{Minutia, Radians};

    use super::*;
    use crate::{Content, Impression, Markup};

    /// The minutiae of each area found among clear squares, each given as its side and minutiae.
    fn separated(squares: &[(usize, usize)]) -> Result<Vec<usize>, ExtractError> {
        let clear = Cell { flow: Point::new(1.0, 0.0), mask: 1.0, frequency: 0.0 };
        let cells = Plane::from_fn(30 * squares.len(), 30, |x, y| {
            if (x % 30).max(y) < squares[x / 30].0 { clear } else { Cell::default() }
        });
        let minutiae = squares.iter().enumerate().flat_map(|(square, &(_, count))| {
            let position = Point::new(30.0 * square as f32 + 2.0, 2.0) * CELL;
            vec![Minutia { position, direction: Radians::UP, quality: 0.9 }; count]
        });
        let (origin, ridges) = (Point::default(), Plane::new(0, 0));
        let map = RidgeMap { origin, cells, ridges, minutiae: minutiae.collect() };
        let image = Impression { ppi: 500.0, content: Content::Image(GrayImage::new(8, 8)) };
        let areas = separate(&map, &Scene::new(&image, &Markup::default(), false)?)?;
        Ok(areas.iter().map(|area| area.minutiae.len()).collect())
    }

    #[test]
    fn a_small_print_is_searched_beside_a_large_one_and_beside_ruled_lines() {
        assert_eq!(separated(&[(20, 12), (9, 4), (3, 1)]).unwrap(), [12, 4]);
        assert_eq!(separated(&[(25, 0), (9, 4)]).unwrap(), [4]);
        assert!(matches!(separated(&[(25, 1), (3, 0)]), Err(ExtractError::TooFewMinutiae(1))));
    }
}
