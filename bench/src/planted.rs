//! The latents that are searched for, and the prints among which their mates are.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use ridgeline_fingerprint::{TEMPLATE_PPI, Template};
use ridgeline_formats::manifest;
use ridgeline_synth::{Difficulty, Finger, Print};
use ridgeline_worker::{Content, Extractor, Impression};

const SYNTHETIC_FINGERS: u64 = 48;
/// Past the seeds of the filler.
const FIRST_SEED: u64 = 1 << 20;

/// Each comes with the name of its finger.
pub struct Planted {
    pub origin: &'static str,
    pub prints: Vec<(String, Template)>,
    pub latents: Vec<(String, Impression)>,
}

impl Planted {
    pub fn read(mates: &Path, latents: &Path, extractor: &Extractor) -> Result<Self> {
        let read = |path: &Path| read(path).with_context(|| path.display().to_string());
        Self::extract("manifests", read(mates)?, read(latents)?, extractor)
    }

    pub fn synthetic(extractor: &Extractor) -> Result<Self> {
        let both = |number| {
            let (finger, name) = (Finger::grow(FIRST_SEED + number), format!("mate-{number}"));
            let difficulty = Difficulty::new(0.7 * number as f32 / SYNTHETIC_FINGERS as f32);
            ((name.clone(), scan(finger.rolled(0))), (name, scan(finger.latent(0, difficulty))))
        };
        let (prints, latents) = (0..SYNTHETIC_FINGERS).into_par_iter().map(both).unzip();
        Self::extract("synthetic", prints, latents, extractor)
    }

    fn extract(
        origin: &'static str,
        prints: Vec<(String, Impression)>,
        latents: Vec<(String, Impression)>,
        extractor: &Extractor,
    ) -> Result<Self> {
        let template = |(finger, print): (String, _)| {
            extractor.template(&print).context(finger.clone()).map(|template| (finger, template))
        };
        Ok(Self {
            origin,
            prints: prints.into_par_iter().map(template).collect::<Result<_>>()?,
            latents,
        })
    }
}

pub fn scan(print: Print) -> Impression {
    Impression { ppi: TEMPLATE_PPI, content: Content::Image(print.image) }
}

fn read(path: &Path) -> Result<Vec<(String, Impression)>> {
    let rows = manifest::Manifest::read(&std::fs::read(path)?)?.lines;
    ensure!(!rows.is_empty(), "it lists no print");
    let print = |(line, row): manifest::Line| {
        let row = row.map_err(|bad| anyhow!("line {line}: {}", bad.cause))?;
        let (subject, ppi) = row
            .subject
            .zip(row.ppi)
            .with_context(|| format!("line {line} lacks a subject or ppi"))?;
        let image = image::open(path.with_file_name(&row.path)).context(row.path)?.into_luma8();
        let finger = format!("{subject}/{}", row.finger.unwrap_or(0));
        Ok((finger, Impression { ppi, content: Content::Image(image) }))
    };
    rows.into_iter().map(print).collect()
}
