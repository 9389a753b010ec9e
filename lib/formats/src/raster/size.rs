//! An image's size, from its header alone.

use std::io::Cursor;

use hayro_jpeg2000::{DecodeSettings, Image};
use image::ImageReader;

use super::ImageCoding;
use crate::wsq;

/// `None` if the header is damaged, which decoding will explain.
pub(crate) fn dimensions(coding: ImageCoding, bytes: &[u8]) -> Option<(u32, u32)> {
    match coding {
        ImageCoding::Raw(raw) => Some((raw.width, raw.height)),
        ImageCoding::Wsq => wsq::dimensions(bytes),
        ImageCoding::Jpeg2000 => {
            let image = Image::new(bytes, &DecodeSettings::default()).ok()?;
            Some((image.width(), image.height()))
        }
        ImageCoding::Tiff => {
            ::tiff::decoder::Decoder::new(Cursor::new(bytes)).ok()?.dimensions().ok()
        }
        _ => {
            ImageReader::new(Cursor::new(bytes)).with_guessed_format().ok()?.into_dimensions().ok()
        }
    }
}
