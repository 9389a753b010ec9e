//! TIFF. The `image` crate reads RGB and CMYK; the forms that scanners use for grey prints go to the
//! `tiff` crate beneath it, which hands over bare samples.

use std::borrow::Cow;
use std::io::{self, Cursor};

use image::metadata::Orientation;
use image::{GrayImage, ImageFormat};
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use super::directory::Directory;
use super::{fax, grey, library, raw};
use crate::error::{FormatError, Result};
use crate::limits;

const WHAT: &str = "TIFF image";

const WHITE_IS_ZERO: u16 = 0;
const BLACK_IS_ZERO: u16 = 1;
const PALETTE: u16 = 3;
const Y_CB_CR: u16 = 6;

type Tiff<'a> = Decoder<Cursor<&'a [u8]>>;

impl From<TiffError> for FormatError {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Truncated(WHAT)
            }
            TiffError::UnsupportedError(error) => {
                Self::Unsupported(format!("this {WHAT} is not read: {error}"))
            }
            error => Self::damaged(WHAT, error),
        }
    }
}

pub fn size(bytes: &[u8]) -> Option<(u32, u32)> {
    open(bytes).ok()?.dimensions().ok()
}

/// The pixels as they are stored, and the turn that the file asks for.
pub fn decode(bytes: &[u8]) -> Result<(GrayImage, Orientation)> {
    check_single_page(open(bytes)?)?;
    let photometric = open(bytes)?.get_tag_unsigned(Tag::PhotometricInterpretation)?;
    let (bytes, relabelled) = match photometric {
        WHITE_IS_ZERO | PALETTE => as_black_is_zero(bytes),
        BLACK_IS_ZERO | Y_CB_CR => (Cow::Borrowed(bytes), false),
        _ => return library::decode(bytes, ImageFormat::Tiff, WHAT),
    };
    let mut tiff = open(&bytes)?;
    let palette = (photometric == PALETTE).then(|| palette(&mut tiff)).transpose()?;
    let image = match fax::decode(&mut tiff, &bytes)? {
        Some(mut image) => {
            let tones = match (palette.as_deref(), photometric) {
                (Some(&[zero, one, ..]), _) => [zero, one],
                (_, WHITE_IS_ZERO) => [u8::MAX, 0],
                _ => [0, u8::MAX],
            };
            image.iter_mut().for_each(|sample| *sample = tones[usize::from(*sample != 0)]);
            image
        }
        None => first_channel(
            &mut tiff,
            palette.as_deref(),
            relabelled && photometric == WHITE_IS_ZERO,
        )?,
    };
    let orientation =
        tiff.find_tag_unsigned(Tag::Orientation).ok().flatten().and_then(Orientation::from_exif);
    Ok((image, orientation.unwrap_or(Orientation::NoTransforms)))
}

fn open(bytes: &[u8]) -> Result<Tiff<'_>> {
    let mut allowance = Limits::default();
    allowance.decoding_buffer_size = limits::MAX_SAMPLE_BYTES as usize;
    allowance.intermediate_buffer_size = limits::MAX_FILE_BYTES;
    Ok(Decoder::new(Cursor::new(bytes))?.with_limits(allowance))
}

/// Reading only the first page would lose the other prints silently. Thumbnails are not pages.
fn check_single_page(mut tiff: Tiff) -> Result<()> {
    const THUMBNAIL_OR_MASK: u32 = 0b101;
    for _ in 0..limits::MAX_RECORDS {
        if !tiff.more_images() || tiff.next_image().is_err() {
            break;
        }
        if tiff.find_tag_unsigned(Tag::NewSubfileType)?.unwrap_or(0) & THUMBNAIL_OR_MASK == 0 {
            return Err(FormatError::Unsupported(
                "the TIFF has several pages; save each as its own file".into(),
            ));
        }
    }
    Ok(())
}

/// The library refuses palettes, and inverts 12 bits in 16 wrongly. Relabelled, it gives the samples
/// as they are stored. Also tells whether relabelling was possible.
fn as_black_is_zero(bytes: &[u8]) -> (Cow<'_, [u8]>, bool) {
    let directory = Directory::new(bytes);
    let place =
        directory.as_ref().and_then(|found| found.place(Tag::PhotometricInterpretation.to_u16()));
    let Some((directory, place)) = directory.zip(place) else {
        return (Cow::Borrowed(bytes), false);
    };
    let value = if directory.little_endian {
        BLACK_IS_ZERO.to_le_bytes()
    } else {
        BLACK_IS_ZERO.to_be_bytes()
    };
    let mut copy = bytes.to_vec();
    copy[place..place + 2].copy_from_slice(&value);
    (Cow::Owned(copy), true)
}

/// The grey of each index. The map lists all reds, then all greens, then all blues.
fn palette(tiff: &mut Tiff) -> Result<Vec<u8>> {
    let map = tiff.get_tag_u16_vec(Tag::ColorMap)?;
    // Some writers put 8-bit colours in the 16-bit entries.
    let shift = if map.iter().all(|&value| value < 256) { 0 } else { 8 };
    let colours = map.len() / 3;
    let grey = |index| {
        grey::luma([0, 1, 2].map(|channel| (map[channel * colours + index] >> shift) as u8))
    };
    Ok((0..colours).map(grey).collect())
}

/// Grey, a palette index or luma, over white paper if the second channel is alpha.
fn first_channel(tiff: &mut Tiff, palette: Option<&[u8]>, negative: bool) -> Result<GrayImage> {
    let (width, height) = tiff.dimensions()?;
    let (bits, channels) = match tiff.colortype()? {
        ColorType::Gray(bits) => (bits, 1),
        ColorType::YCbCr(bits) => (bits, 3),
        ColorType::Multiband { bit_depth, num_samples } => (bit_depth, usize::from(num_samples)),
        other => return Err(unread(format!("{other:?}"))),
    };
    limits::check_image(width, height, channels as u64 * u64::from(bits.div_ceil(8)))?;
    let mut decoded = DecodingResult::U8(Vec::new());
    let layout = tiff.read_image_to_buffer(&mut decoded)?;
    let step = if layout.planes > 1 { 1 } else { channels };
    let (row_samples, pixels) = (width as usize * step, width as usize * height as usize);
    let first = |samples: &mut dyn Iterator<Item = u16>| {
        samples.step_by(step).take(pixels).collect::<Vec<_>>()
    };
    let mut samples = match &decoded {
        DecodingResult::U8(bytes) if (1..=8).contains(&bits) => {
            let rows = bytes.chunks((row_samples * usize::from(bits)).div_ceil(8));
            first(&mut rows.flat_map(|row| raw::unpacked(row, bits).take(row_samples)))
        }
        DecodingResult::U16(values) if bits == 16 => first(&mut values.iter().copied()),
        _ => return Err(unread(format!("{bits}-bit {:?}", layout.sample_format))),
    };
    if samples.len() != pixels {
        return Err(FormatError::Truncated(WHAT));
    }
    let mut image = if bits == 16 && palette.is_none() {
        grey::of_deep(width, height, 1, &samples)
    } else {
        let grey = |sample: u16| match palette {
            Some(palette) => palette.get(usize::from(sample)).copied().unwrap_or(0),
            None => grey::widened(sample, bits),
        };
        grey::of_bytes(width, height, 1, samples.drain(..).map(grey).collect())
    };
    if negative {
        image::imageops::invert(&mut image);
    }
    if let (2, 2, DecodingResult::U8(bytes)) = (channels, step, &decoded)
        && bits == 8
    {
        let with_alpha =
            image.iter().zip(bytes.chunks_exact(2)).flat_map(|(&grey, pixel)| [grey, pixel[1]]);
        image = grey::of_bytes(width, height, 2, with_alpha.collect());
    }
    Ok(image)
}

fn unread(samples: String) -> FormatError {
    FormatError::Unsupported(format!(
        "a TIFF with {samples} samples is not read; save it with 8 or 16 bits"
    ))
}
