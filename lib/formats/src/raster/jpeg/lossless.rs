//! Lossless JPEG (ITU-T T.81, annex H), which ANSI/NIST-ITL calls JPEGL. Each sample is coded as
//! its difference from a prediction that its left and upper neighbours give.

use image::GrayImage;

use super::segments::{Frame, Scan, WHAT, damaged};
use crate::error::{FormatError, Result};
use crate::huffman::{Bits, Table};
use crate::limits;
use crate::raster::grey;

pub fn decode(frame: &Frame, bytes: &[u8]) -> Result<GrayImage> {
    let channels = frame.components.len();
    let subsampled = channels > 1 && frame.components.iter().any(|own| own.sampling != (1, 1));
    if !matches!(channels, 1 | 3) || subsampled || !(2..=16).contains(&frame.bits) {
        return Err(FormatError::Unsupported(
            "only grey or full RGB lossless JPEG is read; save the image as PNG".into(),
        ));
    }
    let (width, height, pixels) =
        (frame.width as u32, frame.height as u32, frame.width * frame.height);
    limits::check_image(width, height, (channels * size_of::<u16>()) as u64)?;
    // No sample takes less than a bit.
    if pixels * channels > 8 * bytes.len() {
        return Err(FormatError::Truncated(WHAT));
    }

    let (mut samples, mut shifts) = (vec![0; pixels * channels], vec![None; channels]);
    frame.each_scan(bytes, |scan| {
        if scan.components.iter().any(|&(place, _)| shifts[place].replace(scan.shift).is_some()) {
            return Err(damaged("a component has two scans"));
        }
        read_scan(frame, &scan, &mut samples)
    })?;
    let shifts: Vec<u8> =
        shifts.into_iter().collect::<Option<_>>().ok_or(FormatError::Truncated(WHAT))?;
    samples.iter_mut().zip(shifts.iter().cycle()).for_each(|(sample, shift)| *sample <<= shift);
    Ok(if frame.bits <= 8 {
        let greys = samples.into_iter().map(|sample| grey::widened(sample, frame.bits));
        grey::of_bytes(width, height, channels, greys.collect())
    } else {
        grey::of_deep(width, height, channels, &samples)
    })
}

fn read_scan(frame: &Frame, scan: &Scan, samples: &mut [u16]) -> Result<()> {
    let (width, channels) = (frame.width, frame.components.len());
    let is_sound =
        (1..=7).contains(&scan.first) && scan.shift < frame.bits && !scan.components.is_empty();
    if !is_sound || !scan.restart_interval.is_multiple_of(width) {
        return Err(damaged("a scan's header holds an impossible value"));
    }
    scan.each_unit(width * frame.height, |pixel, bits| {
        // Prediction starts afresh at a restart marker, as it does at the top of the image.
        let since_restart = pixel.checked_rem(scan.restart_interval).unwrap_or(pixel);
        for &(place, [table, _]) in &scan.components {
            let earlier = |pixels: usize| i32::from(samples[(pixel - pixels) * channels + place]);
            let prediction = match since_restart {
                0 => 1 << (frame.bits - scan.shift - 1),
                _ if since_restart < width => earlier(1),
                _ if pixel.is_multiple_of(width) => earlier(width),
                _ => predict(scan.first, earlier(1), earlier(width), earlier(width + 1)),
            };
            let table =
                scan.tables[0][table].as_ref().ok_or_else(|| damaged("a scan has no table"))?;
            samples[pixel * channels + place] = (prediction + difference(table, bits)?) as u16;
        }
        Ok(())
    })
}

fn predict(predictor: u8, left: i32, above: i32, corner: i32) -> i32 {
    match predictor {
        1 => left,
        2 => above,
        3 => corner,
        4 => left + above - corner,
        5 => left + ((above - corner) >> 1),
        6 => above + ((left - corner) >> 1),
        _ => (left + above) >> 1,
    }
}

/// A count of bits, then those bits. A leading zero marks a negative difference.
fn difference(table: &Table, bits: &mut Bits) -> Result<i32> {
    match table.symbol(bits)? {
        0 => Ok(0),
        size @ 1..=15 => {
            let value = bits.take(size.into())? as i32;
            Ok(if value >> (size - 1) == 0 { value + 1 - (1 << size) } else { value })
        }
        16 => Ok(1 << 15),
        _ => Err(damaged("its data holds an undefined symbol")),
    }
}
