//! Guesses the ridge flow of a print that has minutiae and no image.

use ridgeline_fingerprint::field::CELL;
use ridgeline_fingerprint::{Minutia, Point};

use super::ExtractError;
use super::plane::Plane;
use super::ridge_map::{Cell, RidgeMap};
use super::scene::{bounds, check_size};

/// How far from the nearest minutia the print is taken to reach.
const REACH: f32 = 36.0;
const SPREAD: f32 = 24.0;

pub(super) fn from_minutiae(minutiae: &[Minutia]) -> Result<RidgeMap, ExtractError> {
    let (low, high) = bounds(minutiae.iter().map(|minutia| minutia.position))
        .ok_or(ExtractError::TooFewMinutiae(0))?;
    check_size(high - low)?;
    // Quality is read as the chance that a minutia is real. On training prints that is near the
    // root of what MINDTCT reports: half of the minutiae that it rates 0.25 are real.
    let likely = |it: &Minutia| Minutia { quality: it.quality.max(0.0).sqrt(), ..*it };
    let mut minutiae = Vec::from_iter(minutiae.iter().map(likely));
    minutiae.sort_by(|a, b| b.quality.total_cmp(&a.quality));

    let margin = Point::new(REACH, REACH);
    let (origin, size) = (low - margin, (high - low + margin * 2.0) * (1.0 / CELL));
    let doubled: Vec<Point> =
        minutiae.iter().map(|minutia| (minutia.direction + minutia.direction).unit()).collect();
    let cells = Plane::from_fn(size.x.ceil() as usize, size.y.ceil() as usize, |x, y| {
        let centre = origin + Point::new(x as f32 + 0.5, y as f32 + 0.5) * CELL;
        let (mut flow, mut total, mut nearest) = (Point::default(), 0.1, f32::MAX);
        for (minutia, &doubled) in minutiae.iter().zip(&doubled) {
            let distance = (minutia.position - centre).length();
            if distance < 4.0 * SPREAD {
                let weight = minutia.quality * (-0.5 * (distance / SPREAD).powi(2)).exp();
                (flow, total, nearest) =
                    (flow + doubled * weight, total + weight, nearest.min(distance));
            }
        }
        Cell { flow: flow * (1.0 / total), mask: f32::from(nearest < REACH), frequency: 0.0 }
    });
    Ok(RidgeMap { origin, cells, ridges: Plane::new(0, 0), minutiae })
}

#[cfg(test)]
mod tests {
    use ridgeline_fingerprint::Radians;

    use super::*;

    #[test]
    fn a_reported_quality_becomes_a_chance_and_the_likeliest_minutia_comes_first() {
        let rated =
            |quality| Minutia { position: Point::default(), direction: Radians::UP, quality };
        let map = from_minutiae(&[rated(0.25), rated(1.0), rated(0.0)]).unwrap();
        assert_eq!(Vec::from_iter(map.minutiae.iter().map(|it| it.quality)), [1.0, 0.5, 0.0]);
    }
}
