//! Finger minutiae records: ISO/IEC 19794-2 and INCITS 378.
//!
//! The two share their magic and version numbers and differ in their unit of angle, so each layout
//! of a version is tried, and the one that accounts for the record's length is taken.

use ridgeline_fingerprint::{Minutia, Point};

use super::units::{direction, quality};
use crate::claim::Claim;
use crate::cursor::Cursor;
use crate::error::{FormatError, Result};
use crate::limits;

const WHAT: &str = "minutiae record";
const ISO_DEGREES: f32 = 360.0 / 256.0;
const INCITS_DEGREES: f32 = 2.0;
/// How many bytes off a stated length may be. Writers disagree on whether one counts its own header.
const SLACK: usize = 4;
/// This many pixels a centimetre would be over 1,140 ppi, at which nobody extracts minutiae. Writers
/// that mistake the unit put 500 or 1000 there.
const SURELY_PIXELS_AN_INCH: u16 = 450;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Iso2005,
    /// ISO 2005 as `nbis-py` writes it: one view, uncounted, with no extension block after it.
    Iso2005Bare,
    Iso2011,
    Incits2004,
    /// The draft of the 2009 edition, whose header is a byte shorter.
    Incits2007,
    Incits2009,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct View<'a> {
    pub position: u8,
    pub impression: u8,
    pixels_a_cm: (u16, u16),
    /// Entries of `entry_bytes` each.
    minutiae: &'a [u8],
    entry_bytes: usize,
}

impl View<'_> {
    /// Whether its field of pixels a centimetre holds pixels an inch.
    pub fn mistakes_the_unit(&self) -> bool {
        self.pixels_a_cm.0 >= SURELY_PIXELS_AN_INCH
    }

    /// [`decode`] makes the pixels square, so the horizontal scale holds both ways.
    pub fn claim(&self) -> Claim {
        let scale = f32::from(self.pixels_a_cm.0);
        Claim::scale(if self.mistakes_the_unit() { 1 } else { 2 }, scale, scale)
    }
}

pub(crate) fn views(bytes: &[u8]) -> Result<Vec<View<'_>>> {
    Ok(parse(bytes)?.1)
}

pub(crate) fn decode(bytes: &[u8], index: u16) -> Result<Vec<Minutia>> {
    let (layout, views) = parse(bytes)?;
    let view = views.get(usize::from(index)).ok_or(FormatError::Truncated(WHAT))?;
    let (degrees, best_quality) = match layout {
        Layout::Iso2005 | Layout::Iso2011 => (ISO_DEGREES, 100),
        Layout::Iso2005Bare => (ISO_DEGREES, 63),
        Layout::Incits2004 | Layout::Incits2007 | Layout::Incits2009 => (INCITS_DEGREES, 100),
    };
    let squared_up = match view.pixels_a_cm {
        (0, _) | (_, 0) => 1.0,
        (x, y) => f32::from(x) / f32::from(y),
    };
    let coordinate = |high, low| f32::from(u16::from_be_bytes([high, low]) & 0x3fff);
    let minutia = |entry: &[u8]| Minutia {
        position: Point::new(
            coordinate(entry[0], entry[1]),
            coordinate(entry[2], entry[3]) * squared_up,
        ),
        direction: direction(f32::from(entry[4]) * degrees),
        quality: quality(entry.get(5).copied().unwrap_or(0), best_quality),
    };
    Ok(view.minutiae.chunks_exact(view.entry_bytes).map(minutia).collect())
}

fn parse(bytes: &[u8]) -> Result<(Layout, Vec<View<'_>>)> {
    let mut cursor = Cursor::new(bytes, WHAT);
    cursor.skip(4)?;
    let layouts: &[Layout] = match &cursor.array()? {
        // Only INCITS has a length of two bytes here; they are the top of ISO's four.
        b" 20\0" | b"020\0" if cursor.clone().u16()? != 0 => &[Layout::Incits2004],
        b" 20\0" | b"020\0" => &[Layout::Iso2005, Layout::Iso2005Bare, Layout::Incits2004],
        b"030\0" | b" 30\0" => &[Layout::Iso2011, Layout::Incits2009, Layout::Incits2007],
        b"035\0" => &[Layout::Incits2009],
        version => {
            let version = version[..3].escape_ascii();
            return Err(FormatError::Unsupported(format!(
                "version \"{version}\" of the {WHAT} is not read"
            )));
        }
    };
    for &layout in layouts {
        let mut cursor = cursor.clone();
        let stated = layout.length(&mut cursor)?;
        if let Ok(views) = layout.views(&mut cursor)
            && stated.abs_diff(bytes.len() - cursor.rest().len()) <= SLACK
        {
            return Ok((layout, views));
        }
    }
    if layouts[0].length(&mut cursor)? > bytes.len() {
        return Err(FormatError::Truncated(WHAT));
    }
    Err(FormatError::damaged(WHAT, "its finger views do not add up to its length"))
}

impl Layout {
    fn length(self, cursor: &mut Cursor) -> Result<usize> {
        let short = if self == Self::Incits2004 { cursor.u16()? } else { 0 };
        Ok(if short == 0 { cursor.u32()? as usize } else { short.into() })
    }

    fn views<'a>(self, cursor: &mut Cursor<'a>) -> Result<Vec<View<'a>>> {
        // Product and device ids come first, and in the older editions the image's size.
        cursor.skip(match self {
            Self::Iso2005 | Self::Iso2005Bare | Self::Incits2007 => 6,
            Self::Incits2004 => 10,
            Self::Incits2009 => 7,
            Self::Iso2011 => return views_2011(cursor),
        })?;
        let scale_in_views = matches!(self, Self::Incits2007 | Self::Incits2009);
        let scale = if scale_in_views { None } else { Some((cursor.u16()?, cursor.u16()?)) };
        let [count, _reserved] = cursor.array()?;
        if let (Self::Iso2005Bare, 0, Some(pixels_a_cm)) = (self, count, scale) {
            let count = cursor.u16()?.into();
            limits::check_minutiae(count)?;
            let minutiae = cursor.take(6 * count)?;
            return Ok(vec![View { pixels_a_cm, minutiae, entry_bytes: 6, ..View::default() }]);
        }
        (0..count).map(|_| view(cursor, scale)).collect()
    }
}

/// `scale` is the record's, where its views have none of their own.
fn view<'a>(cursor: &mut Cursor<'a>, scale: Option<(u16, u16)>) -> Result<View<'a>> {
    let [position, view_and_impression, quality_or_impression] = cursor.array()?;
    let (impression, pixels_a_cm) = match scale {
        Some(scale) => (view_and_impression & 0x0f, scale),
        None => {
            // The quality, its algorithm, and the image's size.
            cursor.skip(9)?;
            (quality_or_impression, (cursor.u16()?, cursor.u16()?))
        }
    };
    let count = usize::from(cursor.u8()?);
    let minutiae = cursor.take(6 * count)?;
    let (extension, left) = (usize::from(cursor.u16()?), cursor.rest().len());
    cursor.skip(if extension <= left + SLACK { extension.min(left) } else { extension })?;
    Ok(View { position, impression, pixels_a_cm, minutiae, entry_bytes: 6 })
}

fn views_2011<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<View<'a>>> {
    let (count, certified) = (cursor.u16()?, cursor.u8()? != 0);
    limits::check_records(count.into())?;
    let view = |_| {
        let length = cursor.u32()? as usize;
        let mut view = cursor.part(length, 4)?;
        skip_capture_details(&mut view, certified)?;
        let [position, _view] = view.array()?;
        let (pixels_a_cm, impression) = ((view.u16()?, view.u16()?), view.u8()?);
        // The image's size.
        view.skip(4)?;
        let entry_bytes = if view.u8()? >> 4 == 5 { 5 } else { 6 };
        let count = usize::from(view.u8()?);
        let minutiae = view.take(entry_bytes * count)?;
        Ok(View { position, impression, pixels_a_cm, minutiae, entry_bytes })
    };
    (0..count).map(view).collect()
}

/// Skips what the 2011 editions of ISO/IEC 19794 put before a finger's position: the date, the
/// device, and the quality and certification blocks.
pub(crate) fn skip_capture_details(cursor: &mut Cursor, certified: bool) -> Result<()> {
    cursor.skip(9 + 5)?;
    let qualities = cursor.u8()?;
    cursor.skip(5 * usize::from(qualities))?;
    let certificates = if certified { cursor.u8()? } else { 0 };
    cursor.skip(3 * usize::from(certificates))
}
