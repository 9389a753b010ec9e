//! How much a file may hold. Each limit is checked before the memory that it guards is allocated.

use crate::error::{FormatError, Result};

/// Holds a 50-megapixel photograph as an uncompressed TIFF with four channels of 16 bits.
pub const MAX_FILE_BYTES: usize = 512 << 20;
/// Holds a card of 8 x 8 inches at 2000 ppi.
pub const MAX_PIXELS: u64 = 256_000_000;
/// What ANSI/NIST-ITL allows in one transaction.
pub const MAX_RECORDS: usize = 1000;
/// A rolled finger has up to about 200.
pub const MAX_MINUTIAE: usize = 1000;

/// For a workbook's unpacked parts, and again for the cells of one sheet.
pub(crate) const MAX_WORKBOOK_BYTES: u64 = 512 << 20;
pub(crate) const MAX_WORKBOOK_SHEETS: usize = 100;

const LONGEST_SIDE: u32 = 65_535;
/// Decoded samples of all channels together.
pub(crate) const MAX_SAMPLE_BYTES: u64 = 1 << 30;

/// Lets a caller refuse a file before reading it.
pub fn check_file_size(bytes: u64) -> Result<()> {
    if bytes > MAX_FILE_BYTES as u64 {
        let (size, most) = (bytes.div_ceil(1 << 20), MAX_FILE_BYTES >> 20);
        return Err(FormatError::TooLarge(format!(
            "the file has {size} MiB, and the limit is {most} MiB"
        )));
    }
    Ok(())
}

pub(crate) fn check_image(width: u32, height: u32, bytes_a_pixel: u64) -> Result<()> {
    let pixels = u64::from(width) * u64::from(height);
    let limit = if pixels == 0 {
        return Err(FormatError::damaged("image", format!("its size is {width} x {height}")));
    } else if pixels > MAX_PIXELS {
        format!("{} megapixels", MAX_PIXELS / 1_000_000)
    } else if width.max(height) > LONGEST_SIDE {
        format!("{LONGEST_SIDE} pixels a side")
    } else if pixels.saturating_mul(bytes_a_pixel) > MAX_SAMPLE_BYTES {
        format!("{} GiB when decoded; save it as 8-bit grey", MAX_SAMPLE_BYTES >> 30)
    } else {
        return Ok(());
    };
    Err(FormatError::TooLarge(format!(
        "the image has {width} x {height} pixels, and the limit is {limit}"
    )))
}

pub(crate) fn check_records(count: usize) -> Result<()> {
    check_count(count, MAX_RECORDS, "records")
}

pub(crate) fn check_minutiae(count: usize) -> Result<()> {
    check_count(count, MAX_MINUTIAE, "minutiae")
}

pub(crate) fn check_count(count: usize, most: usize, things: &str) -> Result<()> {
    if count > most {
        return Err(FormatError::TooLarge(format!(
            "the file has {count} {things}, and the limit is {most}"
        )));
    }
    Ok(())
}
