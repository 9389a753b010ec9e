//! The scales at which a probe is searched when nobody has vouched for one.
//!
//! Fingers differ so much that ridges tell the scale only within a factor of two, and the matcher
//! forgives less than a tenth. So a ladder of scales is tried, and only a match shows the right one.

use std::ops::RangeInclusive;

use ridgeline_fingerprint::TEMPLATE_PPI;

use super::period::{Pattern, Ridges, USUAL_PERIOD};

/// Cameras and editors write tags from 150 to 350 by default.
pub const LOW_TAG: f32 = 400.0;
/// A second pattern with this share of the first one's evidence may be the true ridges.
pub const RIVAL_SHARE: f32 = 0.25;

/// No scale is more than 7% from a rung.
const RUNGS_AN_OCTAVE: f32 = 5.0;
/// Counted from 500 ppi: from 250 to 4000.
const RUNGS: RangeInclusive<i32> = -5..=15;
/// The scales at which latents are mostly scanned, which are tried when the ridges say little.
const USUAL_PPI: RangeInclusive<f32> = 400.0..=1200.0;
/// In pixels at 500 ppi: the periods that a rung must give the ridges.
const PERIODS: RangeInclusive<f32> = 6.0..=13.0;
/// The periods under which a scanner's tag is believed.
const PERIODS_OF_A_TAG: RangeInclusive<f32> = 5.5..=12.5;
/// Lettering and ruled lines seldom give more evidence.
const CLEAR_EVIDENCE: f32 = 8.0;
/// A rung this near to the tag, in octaves, would repeat it.
const SAME_SCALE: f32 = 0.05;

/// Never empty. The scale that gives the ridges their usual period comes first.
pub fn allowed(ridges: &Ridges, tag: Option<f32>) -> Vec<f32> {
    let period_at = |pattern: Pattern, ppi: f32| pattern.period * TEMPLATE_PPI / ppi;
    let clear = ridges.strongest().filter(|found| found.evidence >= CLEAR_EVIDENCE);
    if let Some(tag @ LOW_TAG..) = tag
        && clear.is_none_or(|found| PERIODS_OF_A_TAG.contains(&period_at(found, tag)))
    {
        return vec![tag];
    }
    let rival = clear.and_then(|first| {
        ridges.without(first).strongest().filter(|it| it.evidence >= RIVAL_SHARE * first.evidence)
    });
    // A very fine pattern may be the screen of a halftone, and hide the ridges.
    let says_little = clear.is_none_or(|found| found.period < *PERIODS_OF_A_TAG.start());
    let is_allowed = |&ppi: &f32| {
        ppi == TEMPLATE_PPI
            || says_little && USUAL_PPI.contains(&ppi)
            || clear.iter().chain(&rival).any(|&found| PERIODS.contains(&period_at(found, ppi)))
    };
    let octaves = |a: f32, b: f32| (a / b).log2().abs();
    let ladder = RUNGS.map(|rung| (TEMPLATE_PPI * (rung as f32 / RUNGS_AN_OCTAVE).exp2()).round());
    let rungs = ladder
        .filter(is_allowed)
        .filter(|&ppi| tag.is_none_or(|tag| octaves(ppi, tag) > SAME_SCALE));
    let mut scales = Vec::from_iter(rungs.chain(tag));
    let likeliest = TEMPLATE_PPI * clear.map_or(1.0, |found| found.period / USUAL_PERIOD);
    scales.sort_by(|&a, &b| octaves(a, likeliest).total_cmp(&octaves(b, likeliest)));
    scales
}
