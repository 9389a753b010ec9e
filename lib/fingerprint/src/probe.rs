//! The features of a print that is searched for.

use serde::{Deserialize, Serialize};

use crate::lsh::{Gate, MinutiaQuery, Place, Voter};
use crate::{Bits, Detail, Hypothesis, Radians, Template};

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

/// How many minutiae of a whole finger vote. More cost time, and its mate is far ahead without them.
const EXEMPLAR_VOTERS: usize = 40;
/// Allows for the poses of two whole fingers to differ by 72 pixels and 25 degrees.
const EXEMPLAR_GATE: Gate = Gate { radius: 18, tolerance: 18 };

impl Probe {
    /// A whole finger as a probe, in its one pose and with its best minutiae as voters. It needs no
    /// network, and has no IQ.
    pub fn of_template(Template { pose, entry, detail }: &Template) -> Self {
        let mut best = Vec::from_iter(0..detail.minutiae.len());
        best.sort_by(|&a, &b| detail.minutiae[b].quality.total_cmp(&detail.minutiae[a].quality));
        best.truncate(EXEMPLAR_VOTERS);
        let voter = |&at: &usize| Voter {
            cylinder: detail.cylinders[at],
            weight: (detail.minutiae[at].quality * 16.0).clamp(1.0, 16.0) as u8,
            places: vec![Some(Place::of(&pose.align(&detail.minutiae[at])))],
        };
        let descriptors = best.iter().filter_map(|&at| detail.descriptors.get(at).copied());
        Self {
            iq: Bits::default(),
            hypotheses: vec![Hypothesis {
                pose: *pose,
                handicap: 0.0,
                patches: entry.patches.clone(),
            }],
            minutia_query: MinutiaQuery {
                gates: vec![EXEMPLAR_GATE],
                voters: best.iter().map(voter).collect(),
                descriptors: descriptors.collect(),
            },
            readings: vec![Reading {
                detail: detail.clone(),
                mirrored: false,
                direction: Radians::UP,
                tolerance: Radians(std::f32::consts::PI),
            }],
        }
    }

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
