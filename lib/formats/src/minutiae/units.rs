//! The units that the codings of minutiae share.

use ridgeline_fingerprint::Radians;

/// `mindtct` knows 32 directions, this many degrees apart.
pub const NBIS_STEP: f32 = 11.25;

/// From degrees anticlockwise from the x axis, along the ridge that ends.
pub fn direction(degrees: f32) -> Radians {
    Radians(-degrees.to_radians()).wrapped()
}

/// From a scale of 1 to `best`. Other values mean that none was reported.
pub fn quality(value: u8, best: u8) -> f32 {
    if (1..=best).contains(&value) { f32::from(value) / f32::from(best) } else { 1.0 }
}
