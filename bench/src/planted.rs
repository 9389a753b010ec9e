//! The latents that are searched for, and the prints among which their mates are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use ridgeline_fingerprint::{TEMPLATE_PPI, Template};
use ridgeline_formats::manifest;
use ridgeline_proto::v1::File;
use ridgeline_synth::{Difficulty, Finger, Print};
use ridgeline_worker::{Content, Extractor, Impression};

const SYNTHETIC_FINGERS: u64 = 48;
/// Past the seeds of the filler.
const FIRST_SEED: u64 = 1 << 20;

pub struct Planted {
    pub origin: &'static str,
    /// Each with the name of its finger.
    pub prints: Vec<(String, Template)>,
    pub latents: Vec<Latent>,
}

pub struct Latent {
    /// The last word in the name of its manifest.
    pub set: String,
    pub finger: String,
    pub file: File,
}

impl Planted {
    pub fn read(mates: &Path, latents: &[PathBuf], extractor: &Extractor) -> Result<Self> {
        let read = |path: &Path| read(path).with_context(|| path.display().to_string());
        let mut all = Vec::new();
        for manifest in latents {
            let stem = manifest.file_stem().unwrap_or_default().to_string_lossy();
            let set = stem.rsplit('-').next().unwrap_or_default();
            let latent = |(finger, file)| Latent { set: set.into(), finger, file };
            all.extend(read(manifest)?.into_iter().map(latent));
        }
        Self::extract("manifests", read(mates)?, all, extractor)
    }

    pub fn synthetic(extractor: &Extractor) -> Result<Self> {
        let both = |number| {
            let (grown, finger) = (Finger::grow(FIRST_SEED + number), format!("mate-{number}"));
            let difficulty = Difficulty::new(0.7 * number as f32 / SYNTHETIC_FINGERS as f32);
            let file = png(&grown.latent(0, difficulty));
            ((finger.clone(), png(&grown.rolled(0))), Latent { set: "latent".into(), finger, file })
        };
        let (prints, latents) = (0..SYNTHETIC_FINGERS).into_par_iter().map(both).unzip();
        Self::extract("synthetic", prints, latents, extractor)
    }

    fn extract(
        origin: &'static str,
        prints: Vec<(String, File)>,
        latents: Vec<Latent>,
        extractor: &Extractor,
    ) -> Result<Self> {
        let template = |(finger, file): (String, File)| {
            let template = extractor.template(&decode(&file)?).context(finger.clone())?;
            Ok((finger, template))
        };
        let prints = prints.into_par_iter().map(template).collect::<Result<_>>()?;
        Ok(Self { origin, prints, latents })
    }
}

pub fn scan(print: Print) -> Impression {
    Impression { ppi: TEMPLATE_PPI, content: Content::Image(print.image) }
}

pub fn png(print: &Print) -> File {
    File { name: "print.png".into(), content: print.png().into(), ppi: Some(TEMPLATE_PPI) }
}

pub fn decode(file: &File) -> Result<Impression> {
    let image = image::load_from_memory(&file.content).context(file.name.clone())?.into_luma8();
    Ok(Impression { ppi: file.ppi.unwrap_or(TEMPLATE_PPI), content: Content::Image(image) })
}

fn read(path: &Path) -> Result<Vec<(String, File)>> {
    let rows = manifest::Manifest::read(&std::fs::read(path)?)?.lines;
    ensure!(!rows.is_empty(), "it lists no print");
    let print = |(line, row): manifest::Line| {
        let row = row.map_err(|bad| anyhow!("line {line}: {}", bad.cause))?;
        let (subject, ppi) = row
            .subject
            .zip(row.ppi)
            .with_context(|| format!("line {line} lacks a subject or ppi"))?;
        let content = std::fs::read(path.with_file_name(&row.path)).context(row.path.clone())?;
        let finger = format!("{subject}-{}", row.finger.unwrap_or(0));
        Ok((finger, File { name: row.path, content: content.into(), ppi: Some(ppi) }))
    };
    rows.into_iter().map(print).collect()
}
