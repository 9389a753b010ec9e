//! The extracted synthetic prints that the filler is made of, and how closely it resembles them.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use ridgeline_fingerprint::patches::{PATCHES, Patches, SCALE, dots};
use ridgeline_fingerprint::{Calibration, IndexChoice, IndexEntry, Template};
use ridgeline_index::{Query, Segment};
use ridgeline_synth::Finger;
use ridgeline_worker::Extractor;

use crate::filler::Filler;
use crate::planted::scan;
use crate::report::Report;
use crate::sample::Sampled;
use crate::textbook::Textbook;

const EXTRACTED: u64 = 288;
const STRANGERS: usize = 32;
/// About where a shortlist ends, and where its best prints begin.
const TELLING_BITS: [f32; 2] = [5.0, 8.0];

pub struct Pool {
    pub prints: Vec<Template>,
    /// The patch vectors of extracted prints that the filler owes nothing to.
    pub strangers: Vec<Patches>,
}

impl Pool {
    pub fn extract(extractor: &Extractor) -> Result<Self> {
        let extract = |seed| extractor.template(&scan(Finger::grow(seed).rolled(0)));
        let mut prints =
            (0..EXTRACTED).into_par_iter().map(extract).collect::<Result<Vec<_>, _>>()?;
        prints.retain(|print| print.entry.patches.valid().count_ones() == PATCHES as u32);
        ensure!(
            prints.iter().all(|print| !print.entry.signs.is_empty()),
            "the models have no descriptors"
        );
        let strangers = prints.drain(..STRANGERS).map(|print| print.entry.patches).collect();
        Ok(Self { prints, strangers })
    }

    pub fn compare(
        &self,
        filler: &Filler,
        sample: &[Sampled],
        calibration: &Calibration,
        report: &mut Report,
    ) {
        report.section("The filler, beside the extracted prints that it is made of");
        let extracted = Vec::from_iter(self.prints.iter().map(|print| print.entry.clone()));
        let filler = filler.entries(0..4 * extracted.len());
        for (prefix, entries) in [("filler", filler), ("extracted", extracted)] {
            let mut index = Textbook::default();
            index.extend(&entries);
            index.report_statistics(prefix, report);
            report.figure(&format!("{prefix}_rms_patch_cosine"), self.rms_cosine(&entries));
            let scores = index_bits(&entries, sample, calibration);
            for bits in TELLING_BITS {
                let reaching = scores.iter().filter(|&&score| score >= bits).count();
                let percent = 100.0 * reaching as f64 / scores.len() as f64;
                report.figure(&format!("{prefix}_percent_past_{bits}_bits"), percent);
            }
        }
    }

    fn rms_cosine(&self, entries: &[IndexEntry]) -> f64 {
        let cosine = |a: &Patches, b: &Patches| {
            f64::from(dots(a, b).iter().sum::<i32>()) / f64::from(SCALE * SCALE * PATCHES as f32)
        };
        let pairs =
            entries.iter().flat_map(|it| self.strangers.iter().map(|own| cosine(own, &it.patches)));
        let squares: f64 = pairs.map(|cosine| cosine * cosine).sum();
        (squares / (entries.len() * STRANGERS) as f64).sqrt()
    }
}

/// Of every latent with every entry.
fn index_bits(entries: &[IndexEntry], sample: &[Sampled], calibration: &Calibration) -> Vec<f32> {
    let segment = Segment::build(entries);
    let of_latent = |Sampled { probe, .. }: &Sampled| {
        let to_bits = calibration.index_bits(probe, IndexChoice::Fused);
        let query = Query::new(probe, calibration.index_settings(IndexChoice::Fused));
        Vec::from_iter(segment.scan(&query).into_iter().map(|scores| to_bits(scores).0))
    };
    sample.par_iter().flat_map_iter(of_latent).collect()
}
