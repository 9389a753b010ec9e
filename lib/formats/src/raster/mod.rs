//! Images of every coding, decoded to 8-bit grey.

mod directory;
mod grey;
mod jpeg;
mod jpeg2000;
mod raw;
mod size;
mod tags;
mod tiff;

use std::error::Error;
use std::fmt::Display;
use std::io;

use image::{DynamicImage, GrayImage, ImageDecoder, ImageError, ImageFormat, ImageReader};
use serde::{Deserialize, Serialize};

use crate::{Claim, FormatError, Result, limits, wsq};
pub(crate) use raw::Raw;
pub(crate) use size::dimensions;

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

pub(crate) fn decode(coding: ImageCoding, bytes: &[u8]) -> Result<GrayImage> {
    match coding {
        ImageCoding::Png => by_library(bytes, ImageFormat::Png, "PNG image"),
        ImageCoding::Jpeg => {
            jpeg::check(bytes).and_then(|()| by_library(bytes, ImageFormat::Jpeg, jpeg::WHAT))
        }
        ImageCoding::Tiff => tiff::decode(bytes),
        ImageCoding::Bmp => by_library(bytes, ImageFormat::Bmp, "BMP image"),
        ImageCoding::Pnm => by_library(bytes, ImageFormat::Pnm, "PNM image"),
        ImageCoding::Jpeg2000 => jpeg2000::decode(bytes),
        ImageCoding::Wsq => wsq::decode(bytes),
        ImageCoding::Raw(raw) => raw.decode(bytes),
    }
}

fn by_library(bytes: &[u8], format: ImageFormat, what: &'static str) -> Result<GrayImage> {
    let failed = |error| library_error(what, error);
    let mut reader = ImageReader::with_format(io::Cursor::new(bytes), format);
    let mut allowance = image::Limits::default();
    allowance.max_alloc = Some(2 * limits::MAX_SAMPLE_BYTES);
    reader.limits(allowance);
    let mut decoder = reader.into_decoder().map_err(failed)?;
    let (width, height) = decoder.dimensions();
    limits::check_image(width, height, decoder.color_type().bytes_per_pixel().into())?;
    let orientation = decoder.orientation().map_err(failed)?;
    let image = DynamicImage::from_decoder(decoder).map_err(failed)?;
    Ok(grey::turned(grey::of_image(image), orientation))
}

fn library_error(what: &'static str, error: ImageError) -> FormatError {
    let cut = |error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof;
    match error {
        ImageError::IoError(error) if cut(&error) => FormatError::Truncated(what),
        ImageError::Unsupported(error) => {
            FormatError::Unsupported(format!("this {what} is not read: {error}"))
        }
        ImageError::Limits(_) => {
            FormatError::TooLarge(format!("the {what} is past the limit on decoded size"))
        }
        ImageError::Decoding(error) => FormatError::damaged(what, error.source().unwrap_or(&error)),
        error => FormatError::damaged(what, error),
    }
}
