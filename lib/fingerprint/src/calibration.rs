//! Turns raw scores into bits, and fuses the indexes.

use serde::{Deserialize, Serialize};

use crate::matcher::{PairNetwork, ScoreModel};
use crate::patches::PatchWeights;
use crate::{Bits, Probe};

/// A probe unlike any that the levelling was fitted to is moved by no more than this log factor.
const MAX_LEVELLING: f32 = 1.0;

/// Which index orders the gallery.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndexChoice {
    #[default]
    Fused,
    Patch,
    Mcc,
    Descriptor,
}

impl IndexChoice {
    pub fn reads(self, index: Self) -> bool {
        self == Self::Fused || self == index
    }
}

/// What the indexes say of one print.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IndexScores {
    /// `None` when probe and print share no valid patch.
    pub patch: Option<f32>,
    pub votes: Votes,
}

/// The sums of the votes of a probe's minutiae.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Votes {
    pub mcc: u32,
    pub descriptor: u32,
}

impl IndexScores {
    /// A patch score of minus infinity stands for none.
    #[inline]
    pub fn new(patch: f32, votes: Votes) -> Self {
        Self { patch: patch.is_finite().then_some(patch), votes }
    }
}

/// An impostor distribution, as a rising line from raw score to bits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// At least two pairs of raw score and bits, both rising. The last stretch goes on for ever.
    pub knots: Vec<(f32, f32)>,
    /// Bits past this come from the fitted tail, not from counted impostors.
    pub measured_to: Bits,
}

impl Curve {
    #[inline]
    pub fn bits(&self, raw: f32) -> Bits {
        let next = self.knots.partition_point(|knot| knot.0 < raw).clamp(1, self.knots.len() - 1);
        let ((x0, y0), (x1, y1)) = (self.knots[next - 1], self.knots[next]);
        Bits((y0 + (raw - x0) * (y1 - y0) / (x1 - x0)).max(0.0))
    }

    fn rises(&self) -> bool {
        self.knots.len() >= 2 && self.knots.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1)
    }
}

/// Everything fitted to a generation's networks: its `calibration.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub patch_weights: PatchWeights,
    pub patch: Curve,
    pub mcc: Curve,
    /// `None` when the models have no descriptor network.
    pub descriptor: Option<Curve>,
    /// See [`Self::descriptor_normaliser`]. Models before pipeline 3 have zeros.
    #[serde(default)]
    pub descriptor_levelling: [f32; 2],
    /// These two indexes' shares of the fused score. The rest is the MCC index's.
    pub patch_share: f32,
    #[serde(default)]
    pub descriptor_share: f32,
    pub fused: Curve,
    /// Far down a shortlist, a print is compared in full only if the quick score reaches this.
    #[serde(rename = "least_quick_verdict")]
    pub min_quick_score: Option<f32>,
    #[serde(rename = "judge")]
    pub score_model: ScoreModel,
    pub reranked: Curve,
    /// See [`Self::margin`].
    pub iq_margin: Bits,
    #[serde(default)]
    pub iq_margin_share: f32,
    /// The fixed part and the share of [`Self::wide_margin`]. Models before pipeline 3 have none.
    pub iq_wide_margin: Option<(Bits, f32)>,
}

impl Calibration {
    /// Whether every curve, and the pair network, can be evaluated.
    pub fn is_valid(&self) -> bool {
        let curves = [&self.patch, &self.mcc, &self.fused, &self.reranked];
        curves.into_iter().chain(&self.descriptor).all(Curve::rises)
            && self.score_model.pair_network.as_ref().is_none_or(PairNetwork::is_valid)
    }

    /// What the IQ rules take off an IQ, since half of all mates score below their prediction. It
    /// grows with the IQ, as the mates of the best probes vary most.
    pub fn margin(&self, iq: Bits) -> Bits {
        Bits((self.iq_margin.0 + self.iq_margin_share * iq.0).max(0.0))
    }

    /// The margin of the second cut, for a search whose first shortlist holds no lead.
    pub fn wide_margin(&self, iq: Bits) -> Option<Bits> {
        let (fixed, share) = self.iq_wide_margin?;
        Some(Bits((fixed.0 + share * iq.0).max(self.margin(iq).0)))
    }

    /// What a probe's descriptor votes are divided by, so that its strong impostors score as any
    /// other probe's do. The levelling weighs [`Probe::traits`].
    pub fn descriptor_normaliser(&self, probe: &Probe) -> f32 {
        let terms = self.descriptor_levelling.iter().zip(probe.traits());
        let level: f32 = terms.map(|(weight, value)| weight * value).sum();
        probe.minutia_query.vote_normaliser() * level.clamp(-MAX_LEVELLING, MAX_LEVELLING).exp()
    }

    /// The function that turns this probe's index scores into bits.
    pub fn index_bits(
        &self,
        probe: &Probe,
        choice: IndexChoice,
    ) -> impl Fn(IndexScores) -> Bits + Sync + '_ {
        let vote_normaliser = probe.minutia_query.vote_normaliser();
        let descriptor_normaliser = self.descriptor_normaliser(probe);
        let mcc_share = 1.0 - self.patch_share - self.descriptor_share;
        move |scores| {
            let patch = || scores.patch.map_or(Bits(0.0), |raw| self.patch.bits(raw));
            let mcc = || self.mcc.bits(scores.votes.mcc as f32 / vote_normaliser);
            let descriptor = || {
                let raw = scores.votes.descriptor as f32 / descriptor_normaliser;
                self.descriptor.as_ref().map_or(Bits(0.0), |curve| curve.bits(raw))
            };
            match choice {
                IndexChoice::Patch => patch(),
                IndexChoice::Mcc => mcc(),
                IndexChoice::Descriptor => descriptor(),
                IndexChoice::Fused => self.fused.bits(
                    self.patch_share * patch().0
                        + mcc_share * mcc().0
                        + self.descriptor_share * descriptor().0,
                ),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curve_interpolates_extends_its_tail_and_stops_at_zero() {
        let curve =
            Curve { knots: vec![(1.0, 0.0), (2.0, 4.0), (4.0, 6.0)], measured_to: Bits(4.0) };
        assert_eq!([0.0, 1.5, 3.0, 10.0].map(|raw| curve.bits(raw).0), [0.0, 2.0, 5.0, 12.0]);
    }

    #[test]
    fn ten_bits_is_one_false_match_in_1024() {
        assert_eq!(Bits(10.0).expected_false_matches(2048), 2.0);
    }
}
