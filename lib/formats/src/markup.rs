//! An examiner's marks on a print, as its file gives them.

use ridgeline_fingerprint::{Minutia, Point, Radians};

/// What an examiner noted in a Type-9 record.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Markup {
    /// A polygon around the ridges, or empty.
    pub region: Vec<Point>,
    /// Where the fingertip points, and how far off that may be.
    pub direction: Option<(Radians, Radians)>,
    pub mirror: Option<Mirror>,
    /// The fingers that it may be. Empty means any.
    pub fingers: Vec<u8>,
    /// Ridges are light and valleys dark, in all or part of the image.
    pub negative: bool,
    /// They are so in part of it only.
    pub partly_negative: bool,
    /// Marked on the image. Empty when the record's source is the minutiae themselves.
    pub minutiae: Vec<Minutia>,
}

/// Whether a print is laterally reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mirror {
    No,
    Yes,
    Maybe,
}
