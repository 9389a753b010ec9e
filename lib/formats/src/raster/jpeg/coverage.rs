//! Whether the scans of a JPEG file cover its image. When they stop early and an end marker follows,
//! the library fills the rest with grey and reports nothing.

use super::segments::{Frame, PROGRESSIVE, Scan, WHAT};
use crate::error::{FormatError, Result};
use crate::huffman::{Bits, Table};

const BLOCK_SIDE: usize = 8;
const COEFFICIENTS: u8 = 64;

pub fn check(frame: &Frame, bytes: &[u8]) -> Result<()> {
    // A bit for each coefficient of the first component, which is the brightness.
    let mut complete = 0_u64;
    frame.each_scan(bytes, |scan| {
        let mut coefficients = 0..=COEFFICIENTS - 1;
        if frame.process == PROGRESSIVE {
            // A cut loses the scans after it, so their headers tell of it.
            if scan.shift > 0 {
                return Ok(());
            }
            coefficients = scan.first..=scan.last.min(COEFFICIENTS - 1);
        } else {
            skip_blocks(frame, &scan)?;
        }
        if scan.components.iter().any(|&(place, _)| place == 0) {
            coefficients.for_each(|coefficient| complete |= 1 << coefficient);
        }
        Ok(())
    })?;
    if complete == u64::MAX { Ok(()) } else { Err(FormatError::Truncated(WHAT)) }
}

/// Reads past every block of a sequential scan.
fn skip_blocks(frame: &Frame, scan: &Scan) -> Result<()> {
    let sampling = |place: usize| frame.components[place].sampling;
    let (most_across, most_down) = (0..frame.components.len())
        .map(sampling)
        .fold((1, 1), |most, own| (most.0.max(own.0), most.1.max(own.1)));
    // In a scan of one component, each block is a unit by itself.
    let alone = match scan.components[..] {
        [] => return Ok(()),
        [(place, _)] => Some(sampling(place)),
        _ => None,
    };
    let (across, down) = alone.unwrap_or((1, 1));
    let units = (frame.width * across).div_ceil(BLOCK_SIDE * most_across)
        * (frame.height * down).div_ceil(BLOCK_SIDE * most_down);

    let mut blocks = Vec::new();
    for &(place, [dc, ac]) in &scan.components {
        // Video frames leave out their tables, and the library supplies the usual ones.
        let (Some(dc), Some(ac)) = (&scan.tables[0][dc], &scan.tables[1][ac]) else {
            return Ok(());
        };
        let (across, down) = if alone.is_some() { (1, 1) } else { sampling(place) };
        blocks.extend(std::iter::repeat_n((dc, ac), across * down));
    }
    // Some encoders drop the last few bits, which costs only a corner of the image.
    scan.each_unit(units.saturating_sub(1), |_, bits| {
        blocks.iter().try_for_each(|(dc, ac)| skip_block(dc, ac, bits))
    })
}

fn skip_block(dc: &Table, ac: &Table, bits: &mut Bits) -> Result<()> {
    const SIXTEEN_ZEROS: u8 = 0xf0;
    let size = dc.symbol(bits)?;
    bits.take(usize::from(size & 15))?;
    let mut coefficient = 1;
    while coefficient < COEFFICIENTS {
        let symbol = ac.symbol(bits)?;
        let (zeros, size) = (symbol >> 4, symbol & 15);
        if size == 0 && symbol != SIXTEEN_ZEROS {
            break;
        }
        bits.take(size.into())?;
        coefficient += zeros + 1;
    }
    Ok(())
}
