//! The codings that the `image` crate decodes.

use std::error::Error;
use std::io;

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

use super::grey;
use crate::error::{FormatError, Result};
use crate::limits;

pub fn size(bytes: &[u8], format: ImageFormat) -> Option<(u32, u32)> {
    ImageReader::with_format(io::Cursor::new(bytes), format).into_dimensions().ok()
}

/// The pixels as they are stored, and the turn that the file asks for.
pub fn decode(
    bytes: &[u8],
    format: ImageFormat,
    what: &'static str,
) -> Result<(GrayImage, Orientation)> {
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
    Ok((grey::of_image(image), orientation))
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
