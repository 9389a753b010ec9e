//! The frame header and the quantiser.

use super::subbands::{self, Area};
use crate::cursor::Cursor;
use crate::error::Result;

/// The last four of the 64 subbands are never coded.
const CODED_SUBBANDS: usize = 60;

pub struct Frame {
    pub width: usize,
    pub height: usize,
    /// A pixel is `scale` times its restored value, plus `mean`.
    pub mean: f32,
    pub scale: f32,
}

pub struct Quantiser {
    /// Where in its bin a coefficient is put back.
    centre: f32,
    bins: Vec<Bins>,
}

#[derive(Clone, Copy)]
pub struct Bins {
    /// 0 for a subband that is left out.
    width: f32,
    zero_width: f32,
}

/// Numbers are written as a count of decimal places and an integer.
pub fn decimal(places: u8, digits: u32) -> f32 {
    (f64::from(digits) / 10_f64.powi(places.into())) as f32
}

fn short_decimal(cursor: &mut Cursor) -> Result<f32> {
    Ok(decimal(cursor.u8()?, cursor.u16()?.into()))
}

impl Frame {
    pub fn read(mut cursor: Cursor) -> Result<Self> {
        // The scanner's black and white.
        cursor.skip(2)?;
        let (height, width) = (cursor.u16()?.into(), cursor.u16()?.into());
        Ok(Self {
            width,
            height,
            mean: short_decimal(&mut cursor)?,
            scale: short_decimal(&mut cursor)?,
        })
    }
}

impl Quantiser {
    pub fn read(mut cursor: Cursor) -> Result<Self> {
        let centre = short_decimal(&mut cursor)?;
        let bins = |_| {
            Ok(Bins { width: short_decimal(&mut cursor)?, zero_width: short_decimal(&mut cursor)? })
        };
        Ok(Self { centre, bins: (0..CODED_SUBBANDS).map(bins).collect::<Result<_>>()? })
    }

    /// The subbands that the file holds, in its order.
    pub fn coded(&self, frame: &Frame) -> impl Iterator<Item = (Bins, Area)> {
        let areas = subbands::subbands(frame.width, frame.height);
        self.bins.iter().copied().zip(areas).filter(|(bins, _)| bins.width != 0.0)
    }

    /// Lays the coefficients out in a plane of the image's size.
    pub fn restore(&self, frame: &Frame, coefficients: &[i16]) -> Vec<f32> {
        let mut plane = vec![0.0; frame.width * frame.height];
        let mut coefficients = coefficients.iter().map(|&index| f32::from(index));
        for (bins, area) in self.coded(frame) {
            for y in area.y..area.y + area.height {
                let row = &mut plane[y * frame.width + area.x..][..area.width];
                for (value, index) in
                    row.iter_mut().zip(&mut coefficients).filter(|(_, index)| *index != 0.0)
                {
                    *value = index.signum()
                        * ((index.abs() - self.centre) * bins.width + bins.zero_width / 2.0);
                }
            }
        }
        plane
    }
}
