//! Uncompressed pixels, whose size only their record knows.

use image::GrayImage;
use serde::{Deserialize, Serialize};

use super::grey;
use crate::error::{FormatError, Result};
use crate::limits;

const WHAT: &str = "uncompressed image";

/// Part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Raw {
    pub width: u32,
    pub height: u32,
    /// In each sample.
    pub bits: u8,
    pub channels: u8,
    /// Samples follow each other bit by bit. Otherwise each fills one byte or two, the high one first.
    pub packed: bool,
}

impl Raw {
    fn samples(self) -> usize {
        self.width as usize * self.height as usize * usize::from(self.channels)
    }

    fn stored_bits(self) -> u8 {
        if self.packed { self.bits } else { self.bits.next_multiple_of(8) }
    }

    /// Whether `data` has the length that the record promises.
    pub fn check(self, data: &[u8]) -> Result<()> {
        if !(1..=16).contains(&self.bits) || !matches!(self.channels, 1 | 3) {
            return Err(FormatError::Unsupported(format!(
                "samples of {} bits are not read",
                self.bits
            )));
        }
        limits::check_image(
            self.width,
            self.height,
            u64::from(self.channels * self.bits.div_ceil(8)),
        )?;
        let needed = (self.samples() * usize::from(self.stored_bits())).div_ceil(8);
        if data.len() < needed {
            Err(FormatError::Truncated(WHAT))
        } else if data.len() - needed >= self.width.min(self.height) as usize {
            // With a wrong width, every row would be shifted against the last.
            let how = format!(
                "{} bytes are too many for {} x {} pixels",
                data.len(),
                self.width,
                self.height
            );
            Err(FormatError::damaged(WHAT, how))
        } else {
            Ok(())
        }
    }

    pub fn decode(self, data: &[u8]) -> Result<GrayImage> {
        self.check(data)?;
        let (width, height, channels) = (self.width, self.height, self.channels.into());
        let samples = unpacked(data, self.stored_bits()).take(self.samples());
        Ok(match self.bits {
            8 => grey::of_bytes(width, height, channels, data[..self.samples()].to_vec()),
            ..8 => grey::of_bytes(
                width,
                height,
                channels,
                samples.map(|v| grey::widened(v, self.bits)).collect(),
            ),
            _ => grey::of_deep(width, height, channels, &samples.collect::<Vec<_>>()),
        })
    }
}

/// Samples of 1 to 16 `bits`, the highest bit first.
pub fn unpacked(data: &[u8], bits: u8) -> impl Iterator<Item = u16> {
    let bits = usize::from(bits);
    (0..data.len() * 8 / bits).map(move |index| {
        let start = index * bits;
        let byte = |offset| data.get(start / 8 + offset).copied().unwrap_or(0);
        (u32::from_be_bytes([byte(0), byte(1), byte(2), 0]) << (start % 8) >> (32 - bits)) as u16
    })
}
