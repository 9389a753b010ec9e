//! Compares a device's scores with the CPU's on synthetic prints, and times both.

use std::time::Instant;

use rayon::ThreadPool;
use rayon::prelude::*;
use ridgeline_fingerprint::matcher::{Effort, Matcher};
use ridgeline_fingerprint::{Calibration, Probe, TEMPLATE_PPI, Template};
use ridgeline_synth::{Difficulty, Finger, Print};
use serde::{Deserialize, Serialize};

use crate::{
    Content, Device, ExtractError, Extractor, Impression, Markup, ModelError, Models, Runtime,
};

/// In bits. Rounding can flip a code's bit or a doubtful minutia, so scores are not always equal.
const TOLERANCE: f32 = 0.5;
/// Clear enough that every latent has ridges to read.
const DIFFICULTY: f32 = 0.2;

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Models(#[from] ModelError),
    #[error("{0} failed on a synthetic print: {1}")]
    Extraction(String, ExtractError),
    #[error(transparent)]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// How a device did against the CPU.
#[derive(Debug, Deserialize, Serialize)]
pub struct DeviceCheck {
    pub fingers: usize,
    pub threads: usize,
    pub device: Speed,
    pub cpu: Speed,
    /// In bits, over each latent's IQ, and its index and final scores for its mate and an impostor.
    pub max_difference: f32,
    pub tolerance: f32,
    pub agrees: bool,
}

/// Extraction alone, from decoded images, once the networks are warm.
#[derive(Debug, Deserialize, Serialize)]
pub struct Speed {
    pub runtime: String,
    pub rolled_per_second: f32,
    pub latents_per_second: f32,
}

impl DeviceCheck {
    /// The CPU itself is checked against the other inference library.
    pub fn run(runtime: &Runtime, fingers: usize, threads: usize) -> Result<Self, CheckError> {
        let mut reference = Runtime::start(Device::Cpu)?;
        if reference.to_string() == runtime.to_string() {
            reference = Runtime::portable();
        }
        let trial = Trial::new(fingers, threads)?;
        let ((device, scores), (cpu, expected)) = (trial.run(runtime)?, trial.run(&reference)?);
        let max_difference = max_difference(&scores, &expected);
        let agrees = max_difference <= TOLERANCE;
        Ok(Self { fingers, threads, device, cpu, max_difference, tolerance: TOLERANCE, agrees })
    }
}

/// A score that is no number differs from any other.
fn max_difference(scores: &[f32], expected: &[f32]) -> f32 {
    let differences = scores.iter().zip(expected).map(|(score, expected)| (score - expected).abs());
    differences.map(|bits| if bits.is_finite() { bits } else { f32::MAX }).fold(0.0, f32::max)
}

struct Trial {
    models: Models,
    pool: ThreadPool,
    rolled: Vec<Impression>,
    latents: Vec<Impression>,
}

impl Trial {
    fn new(fingers: usize, threads: usize) -> Result<Self, CheckError> {
        let scan =
            |print: Print| Impression { ppi: TEMPLATE_PPI, content: Content::Image(print.image) };
        let prints = |seed: usize| {
            let finger = Finger::grow(seed as u64);
            (scan(finger.rolled(0)), scan(finger.latent(0, Difficulty::new(DIFFICULTY))))
        };
        let (rolled, latents) = (0..fingers).into_par_iter().map(prints).unzip();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        Ok(Self { models: Models::builtin(), pool, rolled, latents })
    }

    fn run(&self, runtime: &Runtime) -> Result<(Speed, Vec<f32>), CheckError> {
        let extractor = Extractor::new(runtime, &self.models)?;
        let failed = |cause| CheckError::Extraction(runtime.to_string(), cause);
        let (templates, rolled_per_second) =
            self.timed(&self.rolled, |print| extractor.template(print)).map_err(failed)?;
        let (probes, latents_per_second) = self
            .timed(&self.latents, |print| extractor.probe(print, &Markup::default()))
            .map_err(failed)?;

        let mut scores = Vec::new();
        for (finger, probe) in probes.iter().enumerate() {
            scores.push(probe.iq.0);
            for print in [finger, (finger + 1) % templates.len()] {
                scores.extend(scores_of(self.models.calibration(), probe, &templates[print]));
            }
        }
        Ok((Speed { runtime: runtime.to_string(), rolled_per_second, latents_per_second }, scores))
    }

    /// The features of the prints, and the prints a second.
    fn timed<T: Send>(
        &self,
        prints: &[Impression],
        extract: impl Fn(&Impression) -> Result<T, ExtractError> + Sync,
    ) -> Result<(Vec<T>, f32), ExtractError> {
        let all = |prints: &[Impression]| -> Result<Vec<T>, ExtractError> {
            self.pool.install(|| prints.par_iter().with_max_len(1).map(&extract).collect())
        };
        // A first round makes the sessions and compiles the shaders.
        all(&prints[..prints.len().min(self.pool.current_num_threads())])?;
        let start = Instant::now();
        let features = all(prints)?;
        Ok((features, prints.len() as f32 / start.elapsed().as_secs_f32()))
    }
}

/// The index score and the final score, in bits.
fn scores_of(calibration: &Calibration, probe: &Probe, print: &Template) -> [f32; 2] {
    let index = calibration.fused_score(probe, &print.entry);
    let matcher = Matcher::new(probe, &calibration.score_model);
    let comparison = matcher.compare(&print.detail, &print.pose, index, Effort::FULL);
    [index.0, calibration.reranked.bits(comparison.raw).0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_score_among_right_ones_is_found() {
        assert_eq!(max_difference(&[1.0, 9.0, 3.0], &[1.0, 11.0, 3.25]), 2.0);
        assert!(max_difference(&[f32::NAN, 1.0], &[1.0, 1.0]) > TOLERANCE);
    }
}
