//! Decides a print's resolution. A wrong one makes a search miss silently, so a tag is checked
//! against the ridges, and a guess is made only when they fit it.

mod claim;
mod period;
mod spectrum;

use std::ops::RangeInclusive;

use image::GrayImage;
use ridgeline_fingerprint::{Minutia, TEMPLATE_PPI};

use crate::{Content, FormatError, Result};
pub use claim::{Claim, check_ppi, parse_ppi};
use period::Ridges;

// Ridge periods are pixels at 500 ppi. Adults' run from 7 to a little over 13.
const PERIODS_THAT_FIT_A_TAG: RangeInclusive<f32> = 6.2..=14.2;
/// Cameras and editors write tags from 150 to 350 by default, so those get less benefit of the doubt.
const PERIODS_THAT_FIT_A_LOW_TAG: RangeInclusive<f32> = 6.2..=12.0;
const LOW_TAG: f32 = 400.0;
/// For an image with no tag: a resolution, the periods that fit it, and the evidence needed. Text and
/// ruled lines look like a few coarse ridges, so 1000 ppi needs more.
const GUESSES: [(f32, RangeInclusive<f32>, f32); 2] =
    [(500.0, 6.2..=13.0, 1.5), (1000.0, 7.2..=13.0, 8.0)];
/// Clutter alone seldom gives this much evidence. A whole finger gives over 100.
const EVIDENCE_AGAINST_A_TAG: f32 = 20.0;
/// A second pattern with this share of the first one's evidence may be the true ridges.
const RIVAL_SHARE: f32 = 0.25;

/// In pixels at 500 ppi: about six ridges.
const SHORTEST_SIDE: f32 = 56.0;
/// In pixels at 500 ppi: 20 x 20 inches.
const LARGEST_AREA: f32 = 100e6;
/// In pixels at 500 ppi: longer than any fingertip.
const WIDEST_FINGER: f32 = 1100.0;
const MIN_MINUTIAE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settled {
    pub ppi: f32,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Given,
    Tagged,
    /// The ridges fit it.
    Measured,
    /// Minutiae with no stated resolution are at 500 ppi, as their extractors require.
    Assumed,
}

/// Also refuses a print that is blank, or too small or too large to work on.
pub fn settle(content: &Content, claim: Claim) -> Result<Settled> {
    if let Claim::Given(ppi) | Claim::Tagged { x: ppi, .. } = claim {
        check_ppi(ppi)?;
    }
    match content {
        Content::Image(image) => settle_image(image, claim),
        Content::Minutiae(minutiae) => settle_minutiae(minutiae, claim),
    }
}

fn settle_image(image: &GrayImage, claim: Claim) -> Result<Settled> {
    let (width, height) = image.dimensions();
    let too_small = |at: String| {
        FormatError::NoPrint(format!(
            "the image is too small to hold a fingerprint: {width} x {height} pixels{at}"
        ))
    };
    if width.min(height) < spectrum::SIDE as u32 {
        return Err(too_small(String::new()));
    }
    if image.iter().all(|&grey| grey == image.as_raw()[0]) {
        return Err(FormatError::NoPrint("no ridge detail found: the image is blank".into()));
    }
    let settled = match claim {
        Claim::Given(ppi) => Settled { ppi, origin: Origin::Given },
        Claim::Tagged { x, y } => {
            Settled { ppi: check_tag(x, y, &Ridges::measure(image))?, origin: Origin::Tagged }
        }
        Claim::Unknown => {
            Settled { ppi: guess(&Ridges::measure(image))?, origin: Origin::Measured }
        }
    };
    let [across, down] = [width, height].map(|side| side as f32 * TEMPLATE_PPI / settled.ppi);
    if across.min(down) < SHORTEST_SIDE {
        return Err(too_small(format!(" at {} ppi", settled.ppi)));
    }
    if across * down > LARGEST_AREA {
        let [across, down, most] =
            [across, down, LARGEST_AREA.sqrt()].map(|side| side / TEMPLATE_PPI);
        return Err(FormatError::TooLarge(format!(
            "at {} ppi the image covers {across:.0} x {down:.0} inches, and the limit is {most} x {most}",
            settled.ppi
        )));
    }
    Ok(settled)
}

/// A tag stands unless the ridges clearly speak against it.
fn check_tag(ppi: f32, vertical: f32, ridges: &Ridges) -> Result<f32> {
    if (ppi / vertical - 1.0).abs() > 0.03 {
        return Err(FormatError::Resolution(format!(
            "the file says {ppi} ppi across and {vertical} down, and only square pixels are read"
        )));
    }
    let fitting = scaled(
        if ppi < LOW_TAG { &PERIODS_THAT_FIT_A_LOW_TAG } else { &PERIODS_THAT_FIT_A_TAG },
        ppi,
    );
    match ridges.strongest() {
        Some(found)
            if !fitting.contains(&found.period)
                && found.evidence >= EVIDENCE_AGAINST_A_TAG
                && ridges.rival_evidence(found, &fitting) < RIVAL_SHARE * found.evidence =>
        {
            Err(FormatError::Resolution(format!("the file says {ppi} ppi, but {found}")))
        }
        _ => Ok(ppi),
    }
}

fn guess(ridges: &Ridges) -> Result<f32> {
    let unknown =
        |why: String| FormatError::Resolution(format!("the file states no resolution, and {why}"));
    let Some(found) = ridges.strongest().filter(|found| found.evidence >= GUESSES[0].2) else {
        return Err(FormatError::Resolution(
            "no ridge detail found to measure, and the file states no resolution".into(),
        ));
    };
    let Some((ppi, _, needed)) =
        GUESSES.iter().find(|(ppi, periods, _)| scaled(periods, *ppi).contains(&found.period))
    else {
        return Err(unknown(format!("neither 500 nor 1000 ppi fits: {found}")));
    };
    let others = GUESSES.iter().filter(|(other, ..)| other != ppi);
    let rival: f32 = others
        .map(|(other, periods, _)| ridges.rival_evidence(found, &scaled(periods, *other)))
        .sum();
    if found.evidence < *needed || rival > 2.0 * RIVAL_SHARE * found.evidence {
        return Err(unknown("its ridges are too unclear to tell 500 from 1000 ppi".into()));
    }
    Ok(*ppi)
}

fn scaled(periods: &RangeInclusive<f32>, ppi: f32) -> RangeInclusive<f32> {
    periods.start() * ppi / TEMPLATE_PPI..=periods.end() * ppi / TEMPLATE_PPI
}

fn settle_minutiae(minutiae: &[Minutia], claim: Claim) -> Result<Settled> {
    if minutiae.len() < MIN_MINUTIAE {
        return Err(FormatError::NoPrint(format!(
            "too few minutiae: the record has {}, and {MIN_MINUTIAE} are needed",
            minutiae.len()
        )));
    }
    let span = |of: fn(&Minutia) -> f32| {
        minutiae.iter().map(of).fold(f32::MIN, f32::max)
            - minutiae.iter().map(of).fold(f32::MAX, f32::min)
    };
    let span = span(|minutia| minutia.position.x).max(span(|minutia| minutia.position.y));
    match claim {
        Claim::Given(ppi) => Ok(Settled { ppi, origin: Origin::Given }),
        Claim::Tagged { x: ppi, .. } => Ok(Settled { ppi, origin: Origin::Tagged }),
        Claim::Unknown if span <= WIDEST_FINGER => {
            Ok(Settled { ppi: TEMPLATE_PPI, origin: Origin::Assumed })
        }
        Claim::Unknown => Err(FormatError::Resolution(format!(
            "the minutiae span {span:.0} pixels, which is too far for one finger at 500 ppi"
        ))),
    }
}
