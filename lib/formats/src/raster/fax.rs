//! The fax codings of one-bit TIFF files that the `tiff` crate lacks: modified Huffman, Group 3,
//! and Group 4 with the lowest bit of each byte first.

use std::io::Cursor;

use hayro_ccitt::{DecodeSettings, EncodingMode};
use image::GrayImage;
use tiff::decoder::Decoder;
use tiff::tags::Tag;

use crate::error::{FormatError, Result};
use crate::limits;

const WHAT: &str = "TIFF image";

const MODIFIED_HUFFMAN: u16 = 2;
const GROUP_3: u16 = 3;
const GROUP_4: u16 = 4;
const LOWEST_BIT_FIRST: u16 = 2;
const GROUP_3_OPTIONS: Tag = Tag::Unknown(292);
const TWO_DIMENSIONAL: u32 = 1;

/// The rows so far. The coding's "white" is sample 0, whichever tone the file gives that.
struct Rows {
    width: usize,
    samples: Vec<u8>,
}

impl hayro_ccitt::Decoder for Rows {
    fn push_row(&mut self, changes: &[u32]) {
        let start = self.samples.len();
        let ends = changes.iter().map(|&end| self.width.min(end as usize)).chain([self.width]);
        for (end, sample) in ends.zip([0, u8::MAX].into_iter().cycle()) {
            self.samples.resize(self.samples.len().max(start + end), sample);
        }
    }
}

/// Samples of 0 and 255, or `None` when the file has another coding.
pub fn decode(tiff: &mut Decoder<Cursor<&[u8]>>, bytes: &[u8]) -> Result<Option<GrayImage>> {
    let compression = tiff.find_tag_unsigned(Tag::Compression)?.unwrap_or(0);
    let reversed = tiff.find_tag_unsigned(Tag::FillOrder)? == Some(LOWEST_BIT_FIRST);
    let options: u32 = tiff.find_tag_unsigned(GROUP_3_OPTIONS)?.unwrap_or(0);
    let encoding = match compression {
        GROUP_3 if options & TWO_DIMENSIONAL != 0 => EncodingMode::Group3_2D,
        GROUP_3 | MODIFIED_HUFFMAN => EncodingMode::Group3_1D,
        GROUP_4 if reversed => EncodingMode::Group4,
        _ => return Ok(None),
    };
    let (width, height) = tiff.dimensions()?;
    limits::check_image(width, height, 1)?;
    let strip_rows = tiff.find_tag_unsigned(Tag::RowsPerStrip)?.unwrap_or(height).clamp(1, height);
    let offsets = tiff.get_tag_u64_vec(Tag::StripOffsets)?;
    let lengths = tiff.get_tag_u64_vec(Tag::StripByteCounts)?;
    // Strips that overlap would let a small file be read over and over.
    if lengths.iter().fold(0_u64, |sum, &length| sum.saturating_add(length)) > bytes.len() as u64 {
        return Err(FormatError::Truncated(WHAT));
    }

    let mut rows = Rows { width: width as usize, samples: Vec::new() };
    let tops = (0..height).step_by(strip_rows as usize);
    for (top, (offset, length)) in tops.zip(offsets.into_iter().zip(lengths)) {
        let strip = bytes.get(offset as usize..).and_then(|rest| rest.get(..length as usize));
        let mut strip = strip.ok_or(FormatError::Truncated(WHAT))?.to_vec();
        if reversed {
            strip.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        let settings = DecodeSettings {
            columns: width,
            rows: strip_rows.min(height - top),
            end_of_block: false,
            end_of_line: compression == GROUP_3,
            rows_are_byte_aligned: compression == MODIFIED_HUFFMAN,
            encoding,
            strict: true,
            cancel: None,
        };
        hayro_ccitt::decode(&strip, &mut rows, &settings)
            .map_err(|error| FormatError::damaged(WHAT, error))?;
    }
    GrayImage::from_raw(width, height, rows.samples).map(Some).ok_or(FormatError::Truncated(WHAT))
}
