//! Restores grey to a one-bit scan that shows grey as a scatter of dots.

use image::{GrayImage, imageops};

/// Ridges and valleys are several pixels wide, so few of their runs are a single pixel. In
/// dithered grey most are.
const DITHERED_SHARE_OF_RUNS: f32 = 0.4;
/// In fewer pixels than this, two greys and short runs can be chance.
const MIN_PIXELS: usize = 32 * 32;
/// In pixels: merges neighbouring dots, and keeps ridges that lie six pixels apart.
const BLUR: f32 = 1.0;

/// Any other image comes back unchanged.
pub fn undithered(image: GrayImage) -> GrayImage {
    if image.len() >= MIN_PIXELS && is_dithered(&image) {
        imageops::blur(&image, BLUR)
    } else {
        image
    }
}

fn is_dithered(image: &GrayImage) -> bool {
    let mut greys = image.iter();
    let first = greys.next();
    let second = greys.find(|&grey| Some(grey) != first);
    if second.is_none() || greys.any(|grey| Some(grey) != first && Some(grey) != second) {
        return false;
    }
    let runs = || image.chunk_by(|a, b| a == b);
    let dots = runs().filter(|run| run.len() == 1).count();
    dots as f32 > DITHERED_SHARE_OF_RUNS * runs().count() as f32
}
