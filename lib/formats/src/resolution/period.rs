//! Measures how far apart the ridges of an image lie, at whatever scale.
//!
//! The image is halved again and again, and each size looks for ridges in one octave of periods. A
//! window votes when one wave dominates it and a neighbour shows the same wave, which noise, print
//! and single lines seldom do.

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;

use image::GrayImage;

use super::spectrum::{SIDE, Spectrum, Wave};

/// The smallest size sees periods of up to 146 pixels, which is past 4000 ppi.
const SIZES: u32 = 5;
/// The octave of each size, in cycles a window. The full size has no larger one to see finer ridges.
const OCTAVE: RangeInclusive<f32> = 3.5..=7.0;
const FULL_SIZE_OCTAVE: RangeInclusive<f32> = 3.5..=12.0;
const MIN_PURITY: f32 = 0.35;
/// In octaves: how far the periods within one finger stray from their middle.
const SPREAD: f32 = 0.35;
/// In octaves: a period this far from another belongs to something else.
const APART: f32 = 0.55;
/// In pixels at 500 ppi.
pub const USUAL_PERIOD: f32 = 9.0;

pub struct Ridges {
    /// In order of period.
    votes: Vec<Pattern>,
}

#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    /// In pixels.
    pub period: f32,
    /// The area that shows it, in squares of one period, discounted for impurity.
    pub evidence: f32,
}

impl Pattern {
    fn is_apart_from(self, other: Self) -> bool {
        (self.period / other.period).log2().abs() > APART
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let ppi = (self.period / USUAL_PERIOD * 10.0).round() * 50.0;
        write!(formatter, "its ridges lie {:.1} pixels apart, as at about {ppi} ppi", self.period)
    }
}

impl Ridges {
    pub fn measure(image: &GrayImage) -> Self {
        // About 300 windows a size for a small image, and never more than 20,000.
        let area = image.len() as f32;
        let spacing =
            (area / 300.0).sqrt().clamp(16.0, 64.0).max((area / 20_000.0).sqrt()) as usize;
        let (spectrum, mut image, mut votes) =
            (Spectrum::default(), Cow::Borrowed(image), Vec::new());
        for halvings in 0..SIZES {
            if image.width().min(image.height()) < SIDE as u32 {
                break;
            }
            votes.extend(vote(&spectrum, &image, (spacing >> halvings).max(SIDE / 4), halvings));
            image = Cow::Owned(halved(&image));
        }
        votes.sort_by(|a, b| a.period.total_cmp(&b.period));
        Self { votes }
    }

    /// The median period of the band that has the most evidence.
    pub fn strongest(&self) -> Option<Pattern> {
        let evidence = |votes: &[Pattern]| votes.iter().map(|vote| vote.evidence).sum::<f32>();
        let octaves = (40..=150).map(|twentieths| twentieths as f32 / 20.0 - 0.5);
        let bands = octaves
            .map(|middle| self.within(&((middle - SPREAD).exp2()..=(middle + SPREAD).exp2())));
        let band = bands.max_by(|a, b| evidence(a).total_cmp(&evidence(b)))?;
        let (total, mut so_far) = (evidence(band), 0.0);
        let median = band.iter().find(|vote| {
            so_far += vote.evidence;
            so_far >= total / 2.0
        })?;
        Some(Pattern { period: median.period, evidence: total })
    }

    /// What is left without the votes for this pattern.
    pub fn without(&self, pattern: Pattern) -> Self {
        Self {
            votes: self.votes.iter().copied().filter(|vote| vote.is_apart_from(pattern)).collect(),
        }
    }

    /// The evidence for `periods` that does not belong to `strongest`.
    pub fn rival_evidence(&self, strongest: Pattern, periods: &RangeInclusive<f32>) -> f32 {
        self.within(periods)
            .iter()
            .filter(|vote| vote.is_apart_from(strongest))
            .map(|vote| vote.evidence)
            .sum()
    }

    fn within(&self, periods: &RangeInclusive<f32>) -> &[Pattern] {
        let first_past = |period: f32| self.votes.partition_point(|vote| vote.period < period);
        &self.votes[first_past(*periods.start())..first_past(*periods.end())]
    }
}

fn vote(spectrum: &Spectrum, image: &GrayImage, step: usize, halvings: u32) -> Vec<Pattern> {
    let [columns, rows] =
        [image.width(), image.height()].map(|side| (side as usize - SIDE) / step + 1);
    let waves: Vec<Option<Wave>> = (0..rows * columns)
        .map(|index| spectrum.strongest(image, index % columns * step, index / columns * step))
        .map(|wave| wave.filter(|wave| wave.purity > MIN_PURITY))
        .collect();
    // Neighbours must lie far enough apart to be a second witness.
    let reach = ((0.6 * SIDE as f32 / step as f32).round() as isize).max(1);
    let octave = if halvings == 0 { FULL_SIZE_OCTAVE } else { OCTAVE };
    let vote = |index: usize| {
        let wave = waves[index].filter(|wave| octave.contains(&wave.cycles))?;
        let neighbour = |(right, down)| {
            let column =
                (index % columns).checked_add_signed(right).filter(|&column| column < columns)?;
            *waves.get((index / columns).checked_add_signed(down)? * columns + column)?
        };
        let mut neighbours =
            [(reach, 0), (-reach, 0), (0, reach), (0, -reach)].into_iter().filter_map(neighbour);
        let period = SIDE as f32 / wave.cycles;
        let clarity = (wave.purity - MIN_PURITY) / (1.0 - MIN_PURITY);
        neighbours.any(|other| alike(wave, other)).then(|| Pattern {
            period: period * (1 << halvings) as f32,
            evidence: clarity * (step as f32 / period).powi(2),
        })
    };
    (0..waves.len()).filter_map(vote).collect()
}

/// Within a fifth in period, and about 20 degrees in direction.
fn alike(a: Wave, b: Wave) -> bool {
    (a.cycles - b.cycles).abs() < 0.2 * a.cycles
        && a.doubled_direction.dot(b.doubled_direction) > 0.75
}

/// Blurs with the weights 1, 3, 3, 1 each way, so that fine ridges do not come back as coarse ones.
fn halved(image: &GrayImage) -> GrayImage {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let around = |half: usize, length: usize| {
        [(2 * half).saturating_sub(1), 2 * half, 2 * half + 1, (2 * half + 2).min(length - 1)]
    };
    let blur = |[a, b, c, d]: [u16; 4]| a + 3 * (b + c) + d;
    let mut pixels = Vec::with_capacity(image.len() / 4);
    for y in 0..height / 2 {
        let lines = around(y, height).map(|row| &image.as_raw()[row * width..][..width]);
        let blurred: Vec<u16> =
            (0..width).map(|x| blur(lines.map(|line| line[x].into()))).collect();
        pixels.extend(
            (0..width / 2)
                .map(|x| ((blur(around(x, width).map(|at| blurred[at])) + 32) / 64) as u8),
        );
    }
    GrayImage::from_raw(image.width() / 2, image.height() / 2, pixels)
        .expect("a pixel was made for each place")
}
