//! The extraction pipeline: front end, ridge areas, pose, patch vectors, descriptors and IQ.

mod areas;
mod channels;
mod descriptors;
mod front_end;
mod iq;
mod looks;
mod minutia_query;
mod overlay;
mod patch_vectors;
pub(crate) mod plane;
mod pose;
mod ridge_map;
mod scene;
mod sketch;
mod view;

use image::{GrayImage, RgbImage};
use ridgeline_fingerprint::lsh::MAX_GATES;
use ridgeline_fingerprint::probe::Reading;
use ridgeline_fingerprint::{Bits, Detail, Hypothesis, Minutia, Pose, Probe, Template};

use looks::Looks;
use ridge_map::RidgeMap;
use scene::Scene;

use crate::inference::{Network, NetworkError};
use crate::{Content, Impression, Markup, Mirror, ModelError, Models, Runtime, models};

#[derive(Debug, thiserror::Error)]
pub enum ExtractError {
    #[error("no ridge detail found")]
    NoRidges,
    #[error("too little ridge detail: only {0} minutiae found")]
    TooFewMinutiae(usize),
    #[error("{0} separate ridge areas found, and at most {most} are searched at once: mark one with --roi", most = areas::MAX_AREAS)]
    TooManyAreas(usize),
    #[error("the region lies outside the image")]
    RegionOutside,
    #[error("the print covers {0:.0} x {1:.0} mm, and the limit is {most:.0} mm a side: check --ppi, or crop it", most = scene::MAX_MILLIMETRES)]
    TooLarge(f32, f32),
    #[error("{0} minutiae are marked, and the limit is {most}", most = scene::MAX_MARKED)]
    TooManyMinutiae(usize),
    #[error("the resolution or the markup holds a value that is not a usable number")]
    NotFinite,
    #[error(transparent)]
    Network(#[from] NetworkError),
}

impl ExtractError {
    /// Whether the print is at fault, so that another worker would fail on it too.
    pub fn is_input(&self) -> bool {
        !matches!(self, Self::Network(_))
    }
}

/// What was found in a print, for people to look at.
pub struct Inspection {
    /// In pixels of the file.
    pub minutiae: Vec<Minutia>,
    /// In pixels of the file.
    pub pose: Pose,
    pub iq: Bits,
    /// The whole print at 500 ppi.
    pub enhanced: GrayImage,
    /// The whole print at 500 ppi: white where ridges are used.
    pub mask: GrayImage,
    /// The whole print at 500 ppi, with mask, pose, patches and minutiae.
    pub overlay: RgbImage,
}

/// One generation's networks, ready to run from any number of threads.
pub struct Extractor {
    front_end: Network,
    latent_front_end: Option<Network>,
    pose: Network,
    patches: Network,
    descriptors: Option<Network>,
    iq: Network,
    iq_reads_traits: bool,
    makes_compact_templates: bool,
}

impl Extractor {
    pub fn new(runtime: &Runtime, models: &Models) -> Result<Self, ModelError> {
        let optional = |file| models.has(file).then(|| runtime.load(models, file)).transpose();
        Ok(Self {
            front_end: runtime.load(models, models::FRONT_END)?,
            latent_front_end: optional(models::LATENT_FRONT_END)?,
            pose: runtime.load(models, models::POSE)?,
            patches: runtime.load(models, models::PATCHES)?,
            descriptors: optional(models::DESCRIPTORS)?,
            iq: runtime.load(models, models::IQ)?,
            iq_reads_traits: models.calibration().finds_constellations,
            makes_compact_templates: !models.calibration().fuses_mcc(),
        })
    }

    /// The features of a gallery print, which is one finger and most likely upright.
    pub fn template(&self, impression: &Impression) -> Result<Template, ExtractError> {
        let scene = Scene::new(impression, &Markup::default(), false)?;
        let finger = areas::whole_finger(&self.ridge_map(&scene, Looks::Once)?)?;
        let pose = pose::Belief::about(&self.pose, &finger, pose::upright_prior)?.likeliest();
        let patches = patch_vectors::describe(&self.patches, &finger, &[pose])?.remove(0);
        let detail = self.detail(&finger)?;
        let mut entry = minutia_query::entry(patches, &detail, &pose);
        entry.is_compact = self.makes_compact_templates;
        Ok(Template { pose, entry, detail })
    }

    /// The features of a print to search for.
    pub fn probe(&self, impression: &Impression, markup: &Markup) -> Result<Probe, ExtractError> {
        Ok(self.probe_with_summary(impression, markup)?.0)
    }

    /// Also gives what the IQ network read, which training needs.
    pub fn probe_with_summary(
        &self,
        impression: &Impression,
        markup: &Markup,
    ) -> Result<(Probe, Vec<f32>), ExtractError> {
        let sides: &[bool] = match markup.mirror {
            Mirror::No => &[false],
            Mirror::Yes => &[true],
            Mirror::Maybe => &[false, true],
        };
        let read = |&mirrored: &bool| self.read_side(impression, markup, mirrored);
        self.probe_of(&sides.iter().map(read).collect::<Result<Vec<_>, _>>()?)
    }

    pub fn inspect(
        &self,
        impression: &Impression,
        markup: &Markup,
    ) -> Result<Inspection, ExtractError> {
        let side = self.read_side(impression, markup, false)?;
        let (probe, _) = self.probe_of(std::slice::from_ref(&side))?;
        let (scene, map) = side;
        let pose = probe.hypotheses[0].pose;
        let minutiae = probe.readings.iter().flat_map(|reading| &reading.detail.minutiae);
        let backdrop = overlay::backdrop(impression, &map)?;
        Ok(Inspection {
            minutiae: minutiae
                .map(|found| Minutia { position: scene.in_file(found.position), ..*found })
                .collect(),
            pose: Pose { centre: scene.in_file(pose.centre), ..pose },
            iq: probe.iq,
            enhanced: overlay::enhanced(&map, backdrop.dimensions()),
            mask: overlay::mask(&probe, backdrop.dimensions()),
            overlay: overlay::draw(&backdrop, &probe),
        })
    }

    /// A probe on one side of the mirror.
    fn read_side(
        &self,
        impression: &Impression,
        markup: &Markup,
        mirrored: bool,
    ) -> Result<(Scene, RidgeMap), ExtractError> {
        let scene = Scene::new(impression, markup, mirrored)?;
        let looks = self.latent_front_end.as_ref().map_or(Looks::Twice, Looks::Closer);
        let map = self.ridge_map(&scene, looks)?;
        Ok((scene, map))
    }

    fn probe_of(&self, sides: &[(Scene, RidgeMap)]) -> Result<(Probe, Vec<f32>), ExtractError> {
        let mut probe = Probe {
            iq: Bits(f32::MAX),
            hypotheses: Vec::new(),
            minutia_query: Default::default(),
            readings: Vec::new(),
        };
        let mut summaries = Vec::new();
        for (scene, map) in sides {
            let areas = areas::separate(map, scene)?;
            let gates = MAX_GATES / (areas.len() * sides.len());
            for area in &areas {
                summaries.push(self.add_reading(&mut probe, area, scene, gates)?);
            }
        }

        // The shortlist must be long enough for the poorest area.
        let (traits, mut poorest) = (self.iq_reads_traits.then(|| probe.traits()), Vec::new());
        for summary in summaries {
            let summary = Vec::from_iter(traits.into_iter().flatten().chain(summary));
            let iq = iq::predict(&self.iq, &summary)?;
            if iq < probe.iq {
                (probe.iq, poorest) = (iq, summary);
            }
        }
        Ok((probe, poorest))
    }

    fn detail(&self, area: &RidgeMap) -> Result<Detail, ExtractError> {
        let mut detail = area.detail();
        if let Some(network) = &self.descriptors {
            detail.descriptors = descriptors::describe(network, area)?;
        }
        Ok(detail)
    }

    fn ridge_map(&self, scene: &Scene, looks: Looks) -> Result<RidgeMap, ExtractError> {
        let mut map = match &scene.content {
            Content::Image(image) => front_end::read(&self.front_end, image, scene.origin, looks)?,
            Content::Minutiae(minutiae) => sketch::from_minutiae(minutiae)?,
        };
        scene.mark_up(&mut map);
        Ok(map)
    }

    /// Adds one ridge area to all three parts of a probe, and sums it up for the IQ network.
    fn add_reading(
        &self,
        probe: &mut Probe,
        area: &RidgeMap,
        scene: &Scene,
        gates: usize,
    ) -> Result<Vec<f32>, ExtractError> {
        let (direction, tolerance) = (scene.markup.direction, scene.markup.tolerance);
        let posed = || -> Result<_, ExtractError> {
            let prior = pose::examiner_prior(direction, tolerance);
            let belief = pose::Belief::about(&self.pose, area, prior)?;
            let guesses = belief.hypotheses();
            let poses: Vec<Pose> = guesses.iter().map(|guess| guess.pose).collect();
            Ok((patch_vectors::describe(&self.patches, area, &poses)?, guesses, belief))
        };
        let (posed, detail) = rayon::join(posed, || self.detail(area));
        let ((patches, guesses, belief), detail) = (posed?, detail?);
        let summary = iq::summarise(&detail, &guesses, &patches[0]);

        for (guess, patches) in guesses.iter().zip(patches) {
            probe.hypotheses.push(Hypothesis {
                pose: guess.pose,
                handicap: guess.handicap(&guesses[0]),
                patches,
            });
        }
        let reading = Reading { detail, mirrored: scene.mirrored, direction, tolerance };
        minutia_query::add(&mut probe.minutia_query, &reading, &belief.gates(gates));
        probe.readings.push(reading);
        Ok(summary)
    }
}
