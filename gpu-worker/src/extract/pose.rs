//! A distribution over a finger's pose, and the guesses that cover it.

use std::f32::consts::TAU;

use ridgeline_fingerprint::{Point, Pose, Radians};

use super::ExtractError;
use super::plane::cells;
use super::ridge_map::RidgeMap;
use super::view::View;
use crate::inference::Network;

const ROTATIONS: usize = 24;
const ROTATION_STEP: f32 = TAU / ROTATIONS as f32;
const STEP: f32 = 16.0;
const SIDE: usize = 40;
const PLANES: usize = 3;
/// Flattens the network's belief, to allow for the error in the gallery print's pose too.
const TEMPERATURE: f32 = 1.6;

const MAX_HYPOTHESES: usize = 48;
const MAX_GATES: usize = 8;
/// The patch score that a hypothesis loses for being `e` times less likely than the first.
const HANDICAP: f32 = 0.022;

/// A pose, and the chance that the finger lies near it.
#[derive(Clone, Copy)]
pub(super) struct Guess {
    pub pose: Pose,
    pub chance: f32,
}

impl Guess {
    pub fn handicap(&self, first: &Self) -> f32 {
        HANDICAP * (first.chance / self.chance).ln().max(0.0)
    }
}

/// One cell of the network's output.
#[derive(Clone, Copy)]
struct Sample {
    direction: Radians,
    /// From the ridge area's centroid to the core, in the finger's frame.
    offset: Point,
    chance: f32,
}

pub(super) struct Belief {
    centroid: Point,
    /// Likeliest first.
    samples: Vec<Sample>,
}

/// A gallery print is nearly always upright, but a card can be scanned any way round.
pub(super) fn upright_prior(direction: Radians) -> f32 {
    (-0.5 * (direction.distance(Radians::UP) / 0.35).powi(2)).exp() + 0.01
}

pub(super) fn examiner_prior(said: Radians, tolerance: Radians) -> impl Fn(Radians) -> f32 {
    move |direction| f32::from(direction.distance(said) <= tolerance.0 + ROTATION_STEP)
}

impl Belief {
    /// `prior` weighs each direction of the fingertip.
    pub fn about(
        network: &Network,
        area: &RidgeMap,
        prior: impl Fn(Radians) -> f32,
    ) -> Result<Self, ExtractError> {
        let (sum, count) = area
            .foreground()
            .fold((Point::default(), 0.0), |(sum, count), centre| (sum + centre, count + 1.0));
        let centroid = sum * (1.0 / count);
        let all = (0..ROTATIONS).map(|step| Radians::UP + Radians(step as f32 * ROTATION_STEP));
        let directions: Vec<Radians> = all.filter(|&direction| prior(direction) > 0.0).collect();

        let mut input = vec![0.0; directions.len() * PLANES * SIDE * SIDE];
        for (&direction, planes) in directions.iter().zip(input.chunks_mut(PLANES * SIDE * SIDE)) {
            let pose = Pose { centre: centroid, direction };
            View { area, pose, side: SIDE, step: STEP }.draw_map(planes);
        }
        let logits = network.run(
            &[directions.len(), PLANES, SIDE, SIDE],
            &input,
            directions.len() * SIDE * SIDE,
        )?;

        let highest = logits.iter().copied().fold(f32::MIN, f32::max);
        let mut samples = Vec::new();
        for (&direction, logits) in directions.iter().zip(logits.chunks(SIDE * SIDE)) {
            let (prior, middle) = (prior(direction), (SIDE as f32 - 1.0) / 2.0);
            for ((x, y), logit) in cells(SIDE, SIDE)
                .zip(logits)
                .filter(|&(_, logit)| *logit > highest - 12.0 * TEMPERATURE)
            {
                let offset = Point::new(x as f32 - middle, y as f32 - middle) * STEP;
                samples.push(Sample {
                    direction,
                    offset,
                    chance: prior * ((logit - highest) / TEMPERATURE).exp(),
                });
            }
        }
        let total: f32 = samples.iter().map(|sample| sample.chance).sum();
        samples.iter_mut().for_each(|sample| sample.chance /= total);
        samples.sort_by(|a, b| b.chance.total_cmp(&a.chance));
        Ok(Self { centroid, samples })
    }

    /// The one pose that a gallery print gets.
    pub fn likeliest(&self) -> Pose {
        self.cover(56.0, 2, 4, 1.0)[0].pose
    }

    /// Poses close enough together for the patch vectors. A doubtful print gets more.
    pub fn hypotheses(&self) -> Vec<Guess> {
        self.cover(24.0, 0, MAX_HYPOTHESES, 0.99)
    }

    /// Fewer poses, further apart, for the gates of the minutiae index.
    pub fn gates(&self, most: usize) -> Vec<Guess> {
        self.cover(60.0, 1, most.min(MAX_GATES), 0.99)
    }

    /// Gathers the samples within `radius` pixels and `steps` rotations of the likeliest one left,
    /// until the guesses hold `enough` of the chance. Likeliest first.
    fn cover(&self, radius: f32, steps: usize, most: usize, enough: f32) -> Vec<Guess> {
        let (mut left, mut guesses, mut covered) = (self.samples.clone(), Vec::new(), 0.0);
        while let Some(&peak) = left.first().filter(|_| guesses.len() < most && covered < enough) {
            let (mut offset, mut direction, mut chance) = (Point::default(), Point::default(), 0.0);
            let near = |sample: &mut Sample| {
                (sample.offset - peak.offset).length() <= radius
                    && sample.direction.distance(peak.direction)
                        < (steps as f32 + 0.5) * ROTATION_STEP
            };
            for sample in left.extract_if(.., near) {
                offset = offset + sample.offset * sample.chance;
                direction = direction + sample.direction.unit() * sample.chance;
                chance += sample.chance;
            }
            let about_centroid = Pose { centre: self.centroid, direction: direction.angle() };
            let centre = about_centroid.place(offset * (1.0 / chance));
            guesses.push(Guess { pose: Pose { centre, ..about_centroid }, chance });
            covered += chance;
        }
        guesses.sort_by(|a, b| b.chance.total_cmp(&a.chance));
        guesses
    }
}
