//! Colour, alpha and deep samples to 8-bit grey. Every lossless form of an 8-bit grey image gives
//! that image back exactly.

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage};

/// Deep samples that would leave fewer grey levels than this are stretched.
const MIN_LEVELS: usize = 32;

pub fn of_image(image: DynamicImage) -> GrayImage {
    let (width, height, colour) = (image.width(), image.height(), image.color());
    let channels = usize::from(colour.channel_count());
    if let Some(deep) = image.as_flat_samples_u16() {
        of_deep(width, height, channels, deep.samples)
    } else if colour.bytes_per_pixel() == colour.channel_count() {
        of_bytes(width, height, channels, image.into_bytes())
    } else {
        of_image(image.into_rgba16().into())
    }
}

/// One to four interleaved channels. An even count ends with alpha, and is laid over white paper.
pub fn of_bytes(width: u32, height: u32, channels: usize, samples: Vec<u8>) -> GrayImage {
    let pixels = if channels == 1 {
        samples
    } else {
        // Writers that have no use for the alpha channel often leave it all zero.
        let see_through = channels.is_multiple_of(2)
            && samples.chunks_exact(channels).any(|pixel| pixel[channels - 1] != 0);
        let grey = |pixel: &[u8]| {
            let grey = if channels < 3 { pixel[0] } else { luma([pixel[0], pixel[1], pixel[2]]) };
            let alpha = if see_through { u32::from(pixel[channels - 1]) } else { 255 };
            255 - ((u32::from(255 - grey) * alpha + 127) / 255) as u8
        };
        samples.chunks_exact(channels).map(grey).collect()
    };
    GrayImage::from_raw(width, height, pixels).expect("the caller gives a sample for each pixel")
}

/// As [`of_bytes`], for samples of 16 bits of which a scanner may have used only 10, 12 or 14.
pub fn of_deep(width: u32, height: u32, channels: usize, samples: &[u16]) -> GrayImage {
    let is_alpha = |index: usize| channels.is_multiple_of(2) && index % channels == channels - 1;
    let mut counts = vec![0_usize; 1 << 16];
    for (_, &sample) in samples.iter().enumerate().filter(|(index, _)| !is_alpha(*index)) {
        counts[usize::from(sample)] += 1;
    }
    let levels = levels(&counts);
    let byte = |(index, &sample): (usize, &u16)| {
        if is_alpha(index) { (sample >> 8) as u8 } else { levels[usize::from(sample)] }
    };
    of_bytes(width, height, channels, samples.iter().enumerate().map(byte).collect())
}

/// The grey level for each 16-bit value, given how often each occurs.
fn levels(counts: &[usize]) -> Vec<u8> {
    let brightest = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
    let shift = [0, 2, 4, 6].into_iter().find(|shift| brightest >> shift < 256).unwrap_or(8);

    // A few stuck pixels must not decide the range.
    let stray = counts.iter().sum::<usize>() / 1000;
    let past_strays = |seen: &mut usize, count: &usize| {
        *seen += count;
        Some(*seen > stray)
    };
    let low = counts.iter().scan(0, past_strays).position(|past| past).unwrap_or(0);
    let high = counts.len()
        - 1
        - counts.iter().rev().scan(0, past_strays).position(|past| past).unwrap_or(0);
    let kept = (high >> shift) - (low >> shift) + 1;
    let distinct = counts[low..=high].iter().filter(|&&count| count > 0).count();

    let level = |value: usize| {
        if kept < MIN_LEVELS && distinct > kept {
            (value.clamp(low, high) - low) * 255 / (high - low)
        } else {
            (value >> shift).min(255)
        }
    };
    (0..counts.len()).map(|value| level(value) as u8).collect()
}

/// The weights of ITU-R BT.601.
pub fn luma(rgb: [u8; 3]) -> u8 {
    let [red, green, blue] = rgb.map(u32::from);
    ((299 * red + 587 * green + 114 * blue + 500) / 1000) as u8
}

/// A sample of `bits`, up to 8, spread over 0 to 255.
pub fn widened(sample: u16, bits: u8) -> u8 {
    let white = (1 << bits) - 1;
    (sample.min(white) * 255 / white) as u8
}

pub fn turned(image: GrayImage, orientation: Orientation) -> GrayImage {
    let mut image = DynamicImage::from(image);
    image.apply_orientation(orientation);
    image.into_luma8()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(samples: &[u16]) -> Vec<u8> {
        of_deep(samples.len() as u32, 1, 1, samples).into_raw()
    }

    #[test]
    fn every_way_to_deepen_an_image_is_undone() {
        let deepenings: [fn(u16) -> u16; 6] = [
            |v| v,
            |v| v << 2,
            |v| v << 4,
            |v| (f32::from(v) * 4095.0 / 255.0).round() as u16,
            |v| v << 8,
            |v| v * 257,
        ];
        for greys in [0..=255, 200..=210] {
            let bytes: Vec<u8> = greys.collect();
            for deepen in deepenings {
                assert_eq!(
                    reduced(&bytes.iter().map(|&v| deepen(v.into())).collect::<Vec<_>>()),
                    bytes
                );
            }
        }
    }

    #[test]
    fn a_faint_deep_scan_keeps_its_detail_beside_a_stuck_pixel() {
        let samples: Vec<u16> = (1000..3000).chain([u16::MAX]).collect();
        let greys = reduced(&samples);
        assert_eq!([greys[0], greys[1000], greys[1999]], [0, 127, 255]);
    }

    #[test]
    fn transparency_shows_white_paper_unless_it_is_unused() {
        assert_eq!(of_bytes(3, 1, 2, vec![0, 0, 0, 155, 40, 255]).into_raw(), [255, 100, 40]);
        assert_eq!(of_bytes(2, 1, 4, vec![9, 9, 9, 0, 255, 0, 0, 0]).into_raw(), [9, 76]);
    }
}
