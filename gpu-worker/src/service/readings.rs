//! The ways in which a request's print may be read: at which scales, and with which axes.

use image::imageops;
use ridgeline_formats::resolution::{self, Origin, Settled};
use ridgeline_formats::{Claim, Content as Decoded, Source};
use ridgeline_proto::peer::extract_request::Resolution;
use ridgeline_proto::peer::{ExtractRequest, Extracted};
use ridgeline_proto::v1::{Point, PpiOrigin};
use ridgeline_proto::{Result, invalid};

use super::marks;
use crate::{Content, Impression, Markup};

/// A smaller region has too few pixels to measure ridges in.
const MIN_REGION_SIDE: u32 = 128;

/// One reading, ready for the extractor.
pub struct Prepared {
    pub impression: Impression,
    pub markup: Markup,
    pub origin: PpiOrigin,
}

impl Prepared {
    pub fn new(decoded: Decoded, settled: Settled, request: &ExtractRequest) -> Self {
        let given = request.markup.clone().unwrap_or_default();
        let mut markup = marks::markup(&given);
        let content = match decoded {
            Decoded::Minutiae(minutiae) => Content::Minutiae(minutiae),
            Decoded::Image(_) if given.minutiae_only => {
                Content::Minutiae(std::mem::take(&mut markup.added))
            }
            Decoded::Image(image) => Content::Image(image),
        };
        let origin = match settled.origin {
            Origin::Given => PpiOrigin::Given,
            Origin::Tagged => PpiOrigin::File,
            Origin::Measured => PpiOrigin::Ridges,
            Origin::Assumed => PpiOrigin::Assumed,
        };
        Self { impression: Impression { ppi: settled.ppi, content }, markup, origin }
    }

    pub fn extracted(&self, features: Vec<u8>, iq: f32) -> Extracted {
        Extracted {
            features: features.into(),
            ppi: self.impression.ppi,
            ppi_origin: self.origin.into(),
            iq,
            ..Extracted::default()
        }
    }
}

pub fn decode(source: &[u8]) -> Result<Decoded> {
    Source::from_bytes(source).and_then(|source| source.decode()).map_err(invalid)
}

pub fn claim(request: &ExtractRequest) -> Claim {
    match request.resolution {
        Some(Resolution::GivenPpi(ppi)) => Claim::Given(ppi),
        Some(Resolution::TaggedPpi(tag)) => Claim::Tagged { x: tag.x, y: tag.y },
        None => Claim::Unknown,
    }
}

/// The likeliest first. Only the ridges of the examiner's region are asked, if there is one.
pub fn scales(decoded: &Decoded, request: &ExtractRequest) -> Result<Vec<Settled>> {
    let region = request.markup.as_ref().map_or(&[][..], |markup| &markup.region);
    let span = |of: fn(&Point) -> f32| {
        let edges = || region.iter().map(|corner| of(corner) as u32);
        edges().min().zip(edges().max()).map(|(first, last)| (first, last - first))
    };
    let marked = match (decoded, span(|corner| corner.x).zip(span(|corner| corner.y))) {
        (Decoded::Image(image), Some(((left, width), (top, height)))) => {
            let part = imageops::crop_imm(image, left, top, width, height).to_image();
            (part.width().min(part.height()) >= MIN_REGION_SIDE).then_some(Decoded::Image(part))
        }
        _ => None,
    };
    resolution::possible(marked.as_ref().unwrap_or(decoded), claim(request)).map_err(invalid)
}

/// What the file's numbers give under each convention but the likeliest, with its description.
pub fn conventions(request: &ExtractRequest) -> Result<Vec<(Decoded, String)>> {
    let others = Source::from_bytes(&request.source).map_err(invalid)?.alternatives();
    others.into_iter().map(|(source, name)| Ok((source.decode().map_err(invalid)?, name))).collect()
}

/// Describes a reading in the likeliest convention.
pub fn name(decoded: &Decoded, scale: Settled) -> String {
    match decoded {
        Decoded::Image(_) => format!("{} ppi", scale.ppi),
        Decoded::Minutiae(_) => "the usual axes".into(),
    }
}
