//! NBIS `.xyt` files: a line of x, y, angle and perhaps quality for each minutia.
//!
//! By default `mindtct` counts y up from the bottom, and its degrees run anticlockwise and point away
//! from the ridge that ends. With `-m1` it writes the INCITS 378 way: y down, steps of 2 degrees,
//! along the ridge. The file does not say which, but its angles do.

use ridgeline_fingerprint::{Minutia, Point};

use crate::iso::minutiae::{direction, quality};
use crate::{FormatError, Result, limits};

const WHAT: &str = "xyt file";
/// `mindtct` knows 32 directions.
const DIRECTION_STEP: f32 = 11.25;
/// In degrees: what rounding to whole degrees, then halving, can do to a direction.
const ROUNDING: f32 = 1.1;
/// So many minutiae of a finger never all point into one half of the circle.
const SURELY_ALL_ROUND: usize = 20;
/// A few minutiae may lie on the other form's steps by chance.
const MIN_TO_TELL: usize = 6;

struct Line {
    x: f32,
    y: f32,
    angle: f32,
    quality: u8,
}

pub(crate) fn recognise(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]);
    lines(&start).next().is_some_and(|(_, line)| parse(line).is_some())
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Vec<Minutia>> {
    let text = str::from_utf8(bytes).map_err(|error| FormatError::damaged(WHAT, error))?;
    limits::check_minutiae(lines(text).count())?;
    let bad = |number| {
        FormatError::damaged(WHAT, format!("line {number} is not \"x y angle [quality]\""))
    };
    let lines: Vec<Line> = lines(text)
        .map(|(number, line)| parse(line).ok_or_else(|| bad(number)))
        .collect::<Result<_>>()?;
    let incits = is_incits(&lines)?;
    let top = lines.iter().map(|line| line.y).fold(0.0, f32::max);
    let minutia = |line: &Line| {
        let (y, degrees) =
            if incits { (line.y, 2.0 * line.angle) } else { (top - line.y, line.angle + 180.0) };
        Minutia {
            position: Point::new(line.x, y),
            direction: direction(degrees),
            quality: quality(line.quality, 100),
        }
    };
    Ok(lines.iter().map(minutia).collect())
}

/// The lines that are not blank, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .filter(|(_, line)| !line.trim().is_empty())
}

fn parse(line: &str) -> Option<Line> {
    let number = |word: &str| word.parse().ok().filter(|value: &f32| value.abs() < 65_536.0);
    let numbers: Vec<f32> = line.split_whitespace().take(5).map(number).collect::<Option<_>>()?;
    match numbers[..] {
        [x, y, angle] => Some(Line { x, y, angle, quality: 0 }),
        [x, y, angle, quality] => Some(Line { x, y, angle, quality: quality as u8 }),
        _ => None,
    }
}

fn is_incits(lines: &[Line]) -> Result<bool> {
    let all_on_steps = |degrees: fn(f32) -> f32| {
        lines
            .iter()
            .map(|line| degrees(line.angle) / DIRECTION_STEP)
            .all(|steps| (steps - steps.round()).abs() * DIRECTION_STEP <= ROUNDING)
    };
    if lines.iter().any(|line| !(0.0..180.0).contains(&line.angle)) || all_on_steps(|angle| angle) {
        Ok(false)
    } else if lines.len() >= MIN_TO_TELL && all_on_steps(|angle| 2.0 * angle + 0.5) {
        Ok(true)
    } else if lines.len() >= SURELY_ALL_ROUND {
        Err(FormatError::Unsupported(
            "every angle in the xyt file is below 180, so its unit is unclear; write degrees from \
             0 to 359, as mindtct does without -m1"
                .into(),
        ))
    } else {
        Ok(false)
    }
}
