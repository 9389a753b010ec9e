//! The features of a print that is searched for.

use serde::{Deserialize, Serialize};

use crate::lsh::MinutiaQuery;
use crate::{Bits, Detail, Hypothesis, Radians};

/// A probe seldom shows where its finger's centre and tip are, so it carries several guesses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// Information quantity: the fused index score that its mate is expected to reach.
    pub iq: Bits,
    /// For the patch index, likeliest first.
    pub hypotheses: Vec<Hypothesis>,
    /// For the minutiae index.
    pub minutia_query: MinutiaQuery,
    /// For the re-ranker: one for each ridge area and each side of the mirror.
    pub readings: Vec<Reading>,
}

/// Up to voters of this weight, about nine good minutiae, the vote normaliser needs no levelling.
const SMALL_WEIGHT: f32 = 90.0;

impl Probe {
    /// What decides how many descriptor votes an impostor draws: the log of how far the voters
    /// outweigh those of a small mark, and whether there is no image.
    pub fn traits(&self) -> [f32; 2] {
        let weight: f32 = self.minutia_query.voters.iter().map(|it| f32::from(it.weight)).sum();
        let has_image = self.readings.iter().any(|reading| reading.detail.field.has_phase());
        [(weight / SMALL_WEIGHT).max(1.0).ln(), f32::from(!has_image)]
    }
}

/// One way to read the probe's image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub detail: Detail,
    /// The detail is of the image flipped left to right, so its x is the negative of the image's.
    pub mirrored: bool,
    /// Where the examiner says the fingertip points in the detail.
    pub direction: Radians,
    /// How far off `direction` may be. Pi allows any.
    pub tolerance: Radians,
}
