//! What the extractor is given. Positions here are pixels of the file, from its top left.

use image::GrayImage;
use ridgeline_fingerprint::{Minutia, Point, Radians};
pub use ridgeline_formats::Mirror;

/// One decoded print whose resolution is settled.
#[derive(Clone, Debug)]
pub struct Impression {
    pub ppi: f32,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Image(GrayImage),
    /// Marked minutiae with no image, or with an image that is to be ignored.
    Minutiae(Vec<Minutia>),
}

/// What an examiner knows or suspects of a probe.
#[derive(Clone, Debug)]
pub struct Markup {
    /// A polygon around the ridges to use. When it is empty, they are found.
    pub region: Vec<Point>,
    /// Where the fingertip points in the file.
    pub direction: Radians,
    /// How far off `direction` may be. Pi allows any.
    pub tolerance: Radians,
    pub mirror: Mirror,
    /// Minutiae that the examiner marked. Each replaces a found one at the same spot.
    pub added: Vec<Minutia>,
    /// Spots where the examiner rejected a found minutia.
    pub removed: Vec<Point>,
}

impl Default for Markup {
    fn default() -> Self {
        Self {
            region: Vec::new(),
            direction: Radians::UP,
            tolerance: Radians(std::f32::consts::PI),
            mirror: Mirror::No,
            added: Vec::new(),
            removed: Vec::new(),
        }
    }
}
