//! One print's original bytes, and how to read them.

use std::fmt;
use std::sync::Arc;

use image::GrayImage;
use ridgeline_fingerprint::Minutia;
use serde::{Deserialize, Serialize};

use crate::raster::{self, ImageCoding};
use crate::transaction::features::{self, Frame};
use crate::{FormatError, Result, iso, xyt};

/// The first byte of a stored source.
const VERSION: u8 = 1;

/// What a gallery keeps, so that a new model can start again from it. It leaves out the scale that a
/// container states: correcting that must not change the print's id.
#[derive(Clone, PartialEq)]
pub struct Source {
    coding: Coding,
    bytes: Arc<[u8]>,
}

/// Stored by position: add variants at the end, and change no field.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Coding {
    Image(ImageCoding),
    /// One finger view of an ISO/IEC 19794-2 or INCITS 378 record, counted from 0.
    MinutiaeRecord {
        view: u16,
    },
    Type9(Frame),
    Xyt,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Turned as its file asks, with 0 for black.
    Image(GrayImage),
    Minutiae(Vec<Minutia>),
}

impl Source {
    pub(crate) fn new(coding: Coding, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self { coding, bytes: bytes.into() }
    }

    pub fn is_minutiae(&self) -> bool {
        !matches!(self.coding, Coding::Image(_))
    }

    /// An image's two sides as its header states them, in either order.
    pub fn sides(&self) -> Option<(u32, u32)> {
        let Coding::Image(coding) = self.coding else { return None };
        raster::dimensions(coding, &self.bytes)
    }

    pub fn decode(&self) -> Result<Content> {
        let bytes = &self.bytes;
        Ok(match self.coding {
            Coding::Image(coding) => Content::Image(raster::decode(coding, bytes)?),
            Coding::MinutiaeRecord { view } => {
                Content::Minutiae(iso::minutiae::decode(bytes, view)?)
            }
            Coding::Type9(frame) => Content::Minutiae(features::markup(bytes, frame)?.minutiae),
            Coding::Xyt => Content::Minutiae(xyt::decode(bytes)?),
        })
    }

    /// The stored form: a version byte, the coding in postcard, then the original bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut stored = postcard::to_extend(&self.coding, vec![VERSION])
            .expect("writing to a vector cannot fail");
        stored.extend_from_slice(&self.bytes);
        stored
    }

    pub fn from_bytes(stored: &[u8]) -> Result<Self> {
        match stored.split_first() {
            Some((&VERSION, rest)) => postcard::take_from_bytes(rest)
                .map(|(coding, bytes)| Self::new(coding, bytes))
                .map_err(|error| FormatError::damaged("stored print", error)),
            Some((version, _)) => Err(FormatError::Unsupported(format!(
                "the stored print has format version {version}, and this release reads {VERSION}"
            ))),
            None => Err(FormatError::Truncated("stored print")),
        }
    }
}

impl fmt::Debug for Source {
    /// Leaves out the bytes, which must never reach a log.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Source({:?}, {} bytes)", self.coding, self.bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raster::Raw;

    /// Print ids hash these bytes, so they can never change.
    #[test]
    fn the_stored_form_is_pinned() {
        let raw = Raw { width: 300, height: 2, bits: 12, channels: 1, packed: true };
        let forms: [(Coding, &[u8]); 11] = [
            (Coding::Image(ImageCoding::Png), &[0, 0]),
            (Coding::Image(ImageCoding::Jpeg), &[0, 1]),
            (Coding::Image(ImageCoding::Tiff), &[0, 2]),
            (Coding::Image(ImageCoding::Bmp), &[0, 3]),
            (Coding::Image(ImageCoding::Pnm), &[0, 4]),
            (Coding::Image(ImageCoding::Jpeg2000), &[0, 5]),
            (Coding::Image(ImageCoding::Wsq), &[0, 6]),
            (Coding::Image(ImageCoding::Raw(raw)), &[0, 7, 0xac, 2, 2, 12, 1, 1]),
            (Coding::MinutiaeRecord { view: 3 }, &[1, 3]),
            (Coding::Type9(Frame { ppi: 500.0, height: Some(9) }), &[2, 0, 0, 0xfa, 0x43, 1, 9]),
            (Coding::Xyt, &[3]),
        ];
        for (coding, header) in forms {
            let (source, stored) = (Source::new(coding, *b"ab"), [&[1], header, b"ab"].concat());
            assert_eq!(source.to_bytes(), stored);
            assert_eq!(Source::from_bytes(&stored), Ok(source));
        }
        assert!(Source::from_bytes(&[2, 3]).unwrap_err().to_string().contains("version 2"));
    }
}
