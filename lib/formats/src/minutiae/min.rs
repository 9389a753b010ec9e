//! NBIS `.min` files, the detailed report of `mindtct`.
//!
//! A line is `index : x, y : direction : reliability : ...`. Positions are pixels from the top left.
//! The direction runs along the ridge, in 32 steps clockwise from up.

use ridgeline_fingerprint::{Minutia, Point};

use super::lines::lines;
use super::units::{NBIS_STEP, direction};
use crate::error::{FormatError, Result};
use crate::limits;

const WHAT: &str = "NBIS min file";
/// It follows the number of minutiae.
const HEADING: &str = " Minutiae Detected";

pub(crate) fn recognise(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(&bytes[..bytes.len().min(128)]).contains(HEADING)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Vec<Minutia>> {
    let text = str::from_utf8(bytes).map_err(|error| FormatError::damaged(WHAT, error))?;
    let mut lines = lines(text);
    let stated = lines.find_map(|(_, line)| line.strip_suffix(HEADING)?.parse().ok());
    let stated =
        stated.ok_or_else(|| FormatError::damaged(WHAT, "it states no number of minutiae"))?;
    limits::check_minutiae(stated)?;
    let minutia = |(number, line): (usize, &str)| {
        parse(line)
            .ok_or_else(|| FormatError::damaged(WHAT, format!("line {number} is not a minutia")))
    };
    let minutiae: Vec<_> = lines.take(stated + 1).map(minutia).collect::<Result<_>>()?;
    if minutiae.len() != stated {
        return Err(FormatError::damaged(
            WHAT,
            format!("it does not list the {stated} minutiae that it states"),
        ));
    }
    Ok(minutiae)
}

fn parse(line: &str) -> Option<Minutia> {
    let mut cells = line.split([':', ',']).skip(1).map(str::trim);
    let mut whole = || cells.next()?.parse::<u16>().ok().map(f32::from);
    let (x, y, steps) = (whole()?, whole()?, whole().filter(|&steps| steps < 32.0)?);
    let quality = cells.next()?.parse().ok().filter(|quality| (0.0..=1.0).contains(quality))?;
    Some(Minutia {
        position: Point::new(x, y),
        direction: direction(90.0 - steps * NBIS_STEP),
        quality,
    })
}
