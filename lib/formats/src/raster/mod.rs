//! Images of every coding, decoded to 8-bit grey.

mod directory;
mod dither;
mod fax;
mod grey;
mod jpeg;
mod jpeg2000;
mod library;
mod raw;
mod tags;
mod tiff;

use std::fmt::Display;

use image::imageops::{self, FilterType};
use image::metadata::Orientation;
use image::{GrayImage, ImageFormat};
use serde::{Deserialize, Serialize};

use crate::claim::Claim;
use crate::error::{FormatError, Result};
use crate::{limits, wsq};
use dither::undithered;
pub(crate) use raw::Raw;

/// Stored by position: add variants at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ImageCoding {
    Png,
    Jpeg,
    Tiff,
    Bmp,
    Pnm,
    Jpeg2000,
    Wsq,
    Raw(Raw),
}

pub(crate) fn recognise(bytes: &[u8]) -> Option<ImageCoding> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => ImageCoding::Png,
        [0xff, 0xd8, 0xff, ..] => ImageCoding::Jpeg,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => ImageCoding::Tiff,
        [b'B', b'M', ..] => ImageCoding::Bmp,
        [b'P', b'1'..=b'7', b' ' | b'\t' | b'\r' | b'\n', ..] => ImageCoding::Pnm,
        [0, 0, 0, 12, b'j', b'P', b' ', b' ', ..] | [0xff, 0x4f, 0xff, 0x51, ..] => {
            ImageCoding::Jpeg2000
        }
        [0xff, 0xa0, 0xff, ..] => ImageCoding::Wsq,
        _ => return None,
    })
}

/// The coding of data that its record says is compressed. Editions of the standards number the
/// compressions differently, and every one of them begins with its own signature.
pub(crate) fn recognise_compressed(data: &[u8], stated: impl Display) -> Result<ImageCoding> {
    recognise(data).ok_or_else(|| {
        let how = format!(
            "its record states compression {stated}, but it is not WSQ, JPEG, JPEG 2000 or PNG"
        );
        FormatError::damaged("image", how)
    })
}

/// Whether a PNG is 8-bit grey, with no chunk for transparency or orientation.
pub(crate) fn is_plain_png(bytes: &[u8]) -> bool {
    bytes.get(24..26) == Some(&[8, 0])
        && !bytes.windows(4).any(|name| name == b"eXIf" || name == b"tRNS")
}

/// The resolution that the image states.
pub(crate) fn tag(coding: ImageCoding, bytes: &[u8]) -> Claim {
    let claim = match coding {
        ImageCoding::Png => tags::png(bytes),
        ImageCoding::Jpeg => jpeg::tag(bytes),
        ImageCoding::Tiff => tags::tiff(bytes),
        ImageCoding::Bmp => tags::bmp(bytes),
        ImageCoding::Jpeg2000 => tags::jpeg2000(bytes),
        ImageCoding::Wsq => wsq::tag(bytes),
        ImageCoding::Pnm | ImageCoding::Raw(_) => None,
    };
    claim.unwrap_or(Claim::Unknown)
}

/// The width and height that the header states, before any turn that the file asks for.
pub(crate) fn size(coding: ImageCoding, bytes: &[u8]) -> Option<(u32, u32)> {
    match coding {
        ImageCoding::Png => library::size(bytes, ImageFormat::Png),
        ImageCoding::Jpeg => jpeg::size(bytes),
        ImageCoding::Tiff => tiff::size(bytes),
        ImageCoding::Bmp => library::size(bytes, ImageFormat::Bmp),
        ImageCoding::Pnm => library::size(bytes, ImageFormat::Pnm),
        ImageCoding::Jpeg2000 => jpeg2000::size(bytes),
        ImageCoding::Wsq => wsq::size(bytes),
        ImageCoding::Raw(raw) => Some((raw.width, raw.height)),
    }
}

/// Refuses an image that has too little data for its size, which the decoders would fill in.
/// [`decode`] does not ask this, so that whatever a gallery already stores stays readable.
pub(crate) fn check_whole(coding: ImageCoding, bytes: &[u8]) -> Result<()> {
    match coding {
        ImageCoding::Jpeg => jpeg::check_whole(bytes),
        ImageCoding::Jpeg2000 => jpeg2000::check_whole(bytes),
        _ => Ok(()),
    }
}

/// `pixel_aspect` is a pixel's height over its width. Rows are resampled to make pixels square.
pub(crate) fn decode(coding: ImageCoding, bytes: &[u8], pixel_aspect: f32) -> Result<GrayImage> {
    let upright = |image| (image, Orientation::NoTransforms);
    let (mut image, orientation) = match coding {
        ImageCoding::Png => library::decode(bytes, ImageFormat::Png, "PNG image")?,
        ImageCoding::Jpeg => jpeg::decode(bytes)?,
        ImageCoding::Tiff => tiff::decode(bytes)?,
        ImageCoding::Bmp => library::decode(bytes, ImageFormat::Bmp, "BMP image")?,
        ImageCoding::Pnm => library::decode(bytes, ImageFormat::Pnm, "PNM image")?,
        ImageCoding::Jpeg2000 => upright(jpeg2000::decode(bytes)?),
        ImageCoding::Wsq => upright(wsq::decode(bytes)?),
        ImageCoding::Raw(raw) => upright(raw.decode(bytes)?),
    };
    image = undithered(image);
    // The two resolutions belong to the stored rows and columns, so the turn comes last.
    if pixel_aspect != 1.0 {
        let (width, height) =
            (image.width(), (image.height() as f32 * pixel_aspect).round() as u32);
        // The resampler works in four channels of floats.
        limits::check_image(width, height, 4 * size_of::<f32>() as u64)?;
        image = imageops::resize(&image, width, height, FilterType::CatmullRom);
    }
    Ok(grey::turned(image, orientation))
}
