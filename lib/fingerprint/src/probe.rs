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
