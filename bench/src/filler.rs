//! Synthetic templates, pieced together from extracted rolled prints so that a million take minutes.
//!
//! A filler print has the ridges and the pose of one of those. Its minutiae and their descriptors
//! come in pieces from prints of a like pattern, so that it resembles a latent here and there, as a
//! stranger's finger does.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use ridgeline_fingerprint::descriptor::Descriptor;
use ridgeline_fingerprint::lsh::{MAX_CYLINDERS, Place, PlacedCylinder};
use ridgeline_fingerprint::patches::{DIMENSIONS, PATCHES, Patches, dots};
use ridgeline_fingerprint::{Detail, IndexEntry, Minutia, Point, Template};

/// The mean count in the index. NIST's reference prints have about as many.
const INDEXED_MINUTIAE: f64 = 153.0;
/// No extractor finds two minutiae nearer than this many pixels.
const MIN_GAP: f32 = 6.0;
/// As in the extractor.
const MIN_INDEXED_QUALITY: f32 = 0.3;
/// How many prints of a like pattern each one draws on, itself included.
const KIN: usize = 8;
const PIECES: usize = 6;
const MAX_LAYERS: usize = 4;
/// In pixels along each axis: how far a piece's middle lies from the core, how far the piece is
/// moved, and how far each minutia moves within it.
const SPREAD: f32 = 160.0;
const SHIFT: f32 = 24.0;
const JITTER: f32 = 3.0;
const VECTORS_MIXED: usize = 8;

type Vectors = [[f32; DIMENSIONS]; PATCHES];

pub struct Filler {
    pool: Vec<Source>,
    /// How many times as many minutiae a filler print has as the print whose ridges it takes.
    density: f64,
}

struct Source {
    print: Template,
    /// Its minutiae in the finger's frame.
    aligned: Vec<Minutia>,
    kin: Vec<usize>,
    /// The mean patch vectors of its kin, and its own less those.
    mean: Vectors,
    deviation: Vectors,
}

impl Filler {
    /// Every print must have descriptors and all its patches.
    pub fn new(prints: &[Template]) -> Self {
        let minutiae: usize = prints.iter().map(|print| print.entry.cylinders.len()).sum();
        Self {
            pool: prints.iter().map(|print| Source::new(print, prints)).collect(),
            density: INDEXED_MINUTIAE * prints.len() as f64 / minutiae as f64,
        }
    }

    pub fn entries(&self, prints: std::ops::Range<usize>) -> Vec<IndexEntry> {
        prints.into_par_iter().map(|print| self.template(print).entry).collect()
    }

    pub fn template(&self, print: usize) -> Template {
        let random = &mut ChaCha8Rng::seed_from_u64(2 * print as u64);
        let base = &self.pool[print % self.pool.len()];
        let Template { pose, detail: Detail { field, .. }, .. } = &base.print;
        let wanted = (self.density * base.aligned.len() as f64).round() as usize;
        let (mut minutiae, mut descriptors) = (Vec::<Minutia>::new(), Vec::new());
        // One set of pieces has about as many minutiae as a print, so a second adds the rest.
        for (aligned, descriptor) in (0..MAX_LAYERS).flat_map(|_| self.pieces(&base.kin, random)) {
            let is_apart = |minutia: &Minutia| {
                let gaps = minutiae.iter().map(|other| other.position - minutia.position);
                gaps.fold(true, |is_apart, gap| is_apart & (gap.dot(gap) >= MIN_GAP * MIN_GAP))
            };
            if let Some(minutia) = laid_on(&base.print, aligned).filter(is_apart) {
                minutiae.push(minutia);
                descriptors.push(descriptor);
            }
            if minutiae.len() == wanted {
                break;
            }
        }
        let detail = Detail { descriptors, ..Detail::new(minutiae, field.clone()) };
        let mut entry = IndexEntry::of_patches(self.patches(print));
        entry.is_compact = base.print.entry.is_compact;
        for (at, minutia) in detail.minutiae.iter().enumerate() {
            if minutia.quality >= MIN_INDEXED_QUALITY && entry.cylinders.len() < MAX_CYLINDERS {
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
        let mut vectors = self.pool[print % self.pool.len()].mean;
        for source in self.pool.choose_multiple(random, VECTORS_MIXED) {
            let sign = if random.random() { 1.0 } else { -1.0 };
            add_scaled(&mut vectors, &source.deviation, sign / (VECTORS_MIXED as f32).sqrt());
        }
        Patches::quantise(vectors.each_ref().map(Some))
    }

    /// Divides the finger's frame by the nearest of a few points, and gives each part to one print.
    fn pieces(&self, kin: &[usize], random: &mut ChaCha8Rng) -> Vec<(Minutia, Descriptor)> {
        let middles = [(); PIECES].map(|()| within(SPREAD, random));
        let mut minutiae = Vec::new();
        for (&middle, &source) in middles.iter().zip(kin.choose_multiple(random, PIECES)) {
            let (Source { print, aligned, .. }, shift) =
                (&self.pool[source], within(SHIFT, random));
            for (minutia, &descriptor) in aligned.iter().zip(&print.detail.descriptors) {
                let position = minutia.position + shift;
                let gap = |point: Point| (position - point).dot(position - point);
                if middles.iter().all(|&other| gap(other) >= gap(middle)) {
                    let position = position + within(JITTER, random);
                    minutiae.push((Minutia { position, ..*minutia }, descriptor));
                }
            }
        }
        minutiae.shuffle(random);
        minutiae
    }
}

impl Source {
    fn new(print: &Template, all: &[Template]) -> Self {
        let likeness = |&other: &usize| -> i32 {
            dots(&print.entry.patches, &all[other].entry.patches).iter().sum()
        };
        let mut kin = Vec::from_iter(0..all.len());
        kin.sort_by_cached_key(|other| -likeness(other));
        kin.truncate(KIN);
        let (mut mean, mut deviation) = ([[0.0; _]; _], widened(&print.entry.patches));
        for &other in &kin {
            add_scaled(&mut mean, &widened(&all[other].entry.patches), 1.0 / KIN as f32);
        }
        add_scaled(&mut deviation, &mean, -1.0);
        let aligned = print.detail.minutiae.iter().map(|it| print.pose.align(it)).collect();
        Self { print: print.clone(), aligned, kin, mean, deviation }
    }
}

fn within(reach: f32, random: &mut ChaCha8Rng) -> Point {
    Point::new(random.random_range(-reach..reach), random.random_range(-reach..reach))
}

/// Takes a minutia from the finger's frame to the print's, and turns it along the ridges there.
/// There is none where the print has no ridges.
fn laid_on(Template { pose, detail, .. }: &Template, aligned: Minutia) -> Option<Minutia> {
    let (position, own) = (pose.place(aligned.position), aligned.direction + pose.turn());
    let along = detail.field.at(position)?.0.normal().turned(Point::new(0.0, 1.0));
    let direction = (along * along.dot(own.unit()).signum()).angle();
    Some(Minutia { position, direction, ..aligned })
}

fn widened(patches: &Patches) -> Vectors {
    std::array::from_fn(|patch| patches.vector(patch).unwrap_or(&[0; _]).map(f32::from))
}

fn add_scaled(vectors: &mut Vectors, other: &Vectors, scale: f32) {
    for (sum, term) in vectors.as_flattened_mut().iter_mut().zip(other.as_flattened()) {
        *sum += scale * term;
    }
}
