//! Synthetic templates, remixed from a few extracted rolled prints so that a million take minutes.
//!
//! A filler print has the ridges of one of those, with its minutiae moved along them and put through
//! the real cylinder code. Its patch vectors have the mean and the covariance of theirs.

use anyhow::{Result, ensure};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use ridgeline_fingerprint::descriptor::Descriptor;
use ridgeline_fingerprint::lsh::{Place, PlacedCylinder};
use ridgeline_fingerprint::patches::{DIMENSIONS, PATCHES, Patches, SCALE, dots};
use ridgeline_fingerprint::{Detail, IndexEntry, Minutia, Point, Radians, Template};
use ridgeline_synth::Finger;
use ridgeline_worker::Extractor;

use crate::planted::scan;
use crate::report::Report;
use crate::textbook::Textbook;

const EXTRACTED: u64 = 160;
const STRANGERS: usize = 32;
const INDEXED_MINUTIAE: f64 = 80.0;
/// As in the extractor.
const LEAST_INDEXED_QUALITY: f32 = 0.3;
/// How far a minutia moves along each axis, in pixels.
const SCATTER: f32 = 24.0;
const VECTORS_MIXED: usize = 8;

type Vectors = [[f32; DIMENSIONS]; PATCHES];

pub struct Filler {
    pool: Vec<Template>,
    /// The share of a pool print's minutiae that a filler print has. It loses the outermost.
    kept: f64,
    mean: Vectors,
    /// Each pool print's patch vectors, less the mean.
    deviations: Vec<Vectors>,
    /// The patch vectors of extracted prints that the filler owes nothing to.
    pub strangers: Vec<Patches>,
}

impl Filler {
    pub fn new(extractor: &Extractor, report: &mut Report) -> Result<Self> {
        let extract = |seed| extractor.template(&scan(Finger::grow(seed).rolled(0)));
        let mut pool =
            (0..EXTRACTED).into_par_iter().map(extract).collect::<Result<Vec<_>, _>>()?;
        pool.retain(|print| print.entry.patches.valid().count_ones() == PATCHES as u32);
        ensure!(
            pool.iter().all(|print| !print.entry.signs.is_empty()),
            "the models have no descriptors"
        );
        let strangers = pool.drain(..STRANGERS).map(|print| print.entry.patches).collect();

        let mut deviations = Vec::from_iter(pool.iter().map(|print| widened(&print.entry.patches)));
        let mut mean = [[0.0; _]; _];
        deviations.iter().for_each(|own| add_scaled(&mut mean, own, 1.0 / pool.len() as f32));
        deviations.iter_mut().for_each(|own| add_scaled(own, &mean, -1.0));
        let minutiae: usize = pool.iter().map(|print| print.entry.cylinders.len()).sum();
        let kept = (INDEXED_MINUTIAE * pool.len() as f64 / minutiae as f64).min(1.0);
        let filler = Self { pool, kept, mean, deviations, strangers };

        report.section("The filler, beside the extracted prints that it is made of");
        let extracted = Vec::from_iter(filler.pool.iter().map(|print| print.entry.clone()));
        filler.report_statistics("filler", &filler.entries(0..extracted.len()), report);
        filler.report_statistics("extracted", &extracted, report);
        Ok(filler)
    }

    pub fn entries(&self, prints: std::ops::Range<usize>) -> Vec<IndexEntry> {
        prints.into_par_iter().map(|print| self.template(print).entry).collect()
    }

    pub fn template(&self, print: usize) -> Template {
        let random = &mut ChaCha8Rng::seed_from_u64(2 * print as u64);
        let Template { pose, detail: base, .. } = &self.pool[print % self.pool.len()];
        let (mut minutiae, mut descriptors) = (Vec::new(), Vec::new());
        let mut described = Vec::from_iter(base.minutiae.iter().zip(&base.descriptors));
        let middle = pose.centre + Point::new(random.random_range(-100.0..100.0), 0.0);
        described.sort_by_cached_key(|(minutia, _)| (minutia.position - middle).length() as u32);
        described.truncate((self.kept * described.len() as f64).round() as usize);
        for (minutia, descriptor) in described {
            minutiae.push(moved(minutia, base, random));
            descriptors.push(self.blended(descriptor, random));
        }
        let detail = Detail { descriptors, ..Detail::new(minutiae, base.field.clone()) };
        let mut entry = IndexEntry::of_patches(self.patches(print));
        for (at, minutia) in detail.minutiae.iter().enumerate() {
            if minutia.quality >= LEAST_INDEXED_QUALITY {
                let place = Place::of(&pose.align(minutia));
                entry.cylinders.push(PlacedCylinder { place, cylinder: detail.cylinders[at] });
                entry.signs.push(detail.descriptors[at].signs());
            }
        }
        Template { pose: *pose, entry, detail }
    }

    /// All ten are valid.
    pub fn patches(&self, print: usize) -> Patches {
        let random = &mut ChaCha8Rng::seed_from_u64(2 * print as u64 + 1);
        let mut vectors = self.mean;
        for deviation in self.deviations.choose_multiple(random, VECTORS_MIXED) {
            let sign = if random.random() { 1.0 } else { -1.0 };
            add_scaled(&mut vectors, deviation, sign / (VECTORS_MIXED as f32).sqrt());
        }
        Patches::quantise(vectors.each_ref().map(Some))
    }

    /// Each component comes from this descriptor or from another print's.
    fn blended(&self, own: &Descriptor, random: &mut ChaCha8Rng) -> Descriptor {
        let others = &self.pool[random.random_range(0..self.pool.len())].detail.descriptors;
        let (other, choices) = (others.choose(random).unwrap_or(own), random.random::<u64>());
        Descriptor(std::array::from_fn(|at| {
            if choices >> at & 1 == 1 { own.0[at] } else { other.0[at] }
        }))
    }

    fn report_statistics(&self, prefix: &str, entries: &[IndexEntry], report: &mut Report) {
        let mut index = Textbook::default();
        index.extend(entries);
        index.report_statistics(prefix, report);
        let cosine = |a: &Patches, b: &Patches| {
            f64::from(dots(a, b).iter().sum::<i32>()) / f64::from(SCALE * SCALE * PATCHES as f32)
        };
        let pairs =
            entries.iter().flat_map(|it| self.strangers.iter().map(|own| cosine(own, &it.patches)));
        let squares: f64 = pairs.map(|cosine| cosine * cosine).sum();
        let spread = (squares / (entries.len() * STRANGERS) as f64).sqrt();
        report.figure(&format!("{prefix}_rms_patch_cosine"), spread);
    }
}

/// It stays where it was if it would leave the ridges.
fn moved(minutia: &Minutia, print: &Detail, random: &mut ChaCha8Rng) -> Minutia {
    let [x, y] = [(); 2].map(|()| random.random_range(-SCATTER..SCATTER));
    let position = minutia.position + Point::new(x, y);
    let Some((wave, _)) = print.field.at(position) else { return *minutia };
    let along = wave.normal().turned(Point::new(0.0, 1.0));

    let direction = (along * along.dot(minutia.direction.unit()).signum()).angle();
    Minutia { position, direction: direction + Radians(random.random_range(-0.1..0.1)), ..*minutia }
}

fn widened(patches: &Patches) -> Vectors {
    std::array::from_fn(|patch| patches.vector(patch).unwrap_or(&[0; _]).map(f32::from))
}

fn add_scaled(vectors: &mut Vectors, other: &Vectors, scale: f32) {
    for (sum, term) in vectors.as_flattened_mut().iter_mut().zip(other.as_flattened()) {
        *sum += scale * term;
    }
}
