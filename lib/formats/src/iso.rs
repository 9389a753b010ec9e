//! The binary records of ISO/IEC 19794 and their INCITS kin: finger images (19794-4 of 2005 and 2011,
//! INCITS 381) and minutiae (19794-2, INCITS 378).

use std::sync::Arc;

use crate::claim::Claim;
use crate::cursor::Cursor;
use crate::error::{FormatError, Result};
use crate::exhibit::{Body, Exhibit};
use crate::limits;
use crate::minutiae::template::{self, View, skip_capture_details};
use crate::raster::{self, ImageCoding, Raw};
use crate::source::{Coding, Source};

const WHAT: &str = "finger image record";

/// How the pixels are stored. The 2005 edition states it once, and that of 2011 for each view.
#[derive(Clone, Copy)]
struct Storage {
    claim: Claim,
    bits: u8,
    compression: u8,
}

pub(crate) fn read_minutiae(bytes: &[u8]) -> Result<Vec<Exhibit>> {
    let shared = Arc::<[u8]>::from(bytes);
    let exhibit = |(index, view): (u16, View)| {
        let source = Source::new(Coding::MinutiaeRecord { view: index }, Arc::clone(&shared));
        let note = "the record's pixels a centimetre are too many, and were read as pixels an inch";
        Exhibit {
            position: view.position,
            impression: Some(view.impression),
            notes: Vec::from_iter(view.mistakes_the_unit().then(|| note.into())),
            ..Exhibit::of(Body::Print(source, view.claim()))
        }
    };
    Ok(labelled((0..).zip(template::views(bytes)?).map(exhibit).collect()))
}

/// Numbers the views, if there are several.
fn labelled(mut views: Vec<Exhibit>) -> Vec<Exhibit> {
    if views.len() > 1 {
        (1..).zip(&mut views).for_each(|(number, view)| view.label = format!("view {number}"));
    }
    views
}

pub(crate) fn read_images(bytes: &[u8]) -> Result<Vec<Exhibit>> {
    let mut cursor = Cursor::new(bytes, WHAT);
    cursor.skip(4)?;
    let views = match &cursor.array()? {
        // INCITS 381 has the same version, and a product id of four bytes in its header.
        b"010\0" => {
            read_2005(cursor.clone(), 0).or_else(|error| read_2005(cursor, 4).or(Err(error)))
        }
        b"020\0" => read_2011(cursor),
        version => Err(FormatError::Unsupported(format!(
            "version \"{}\" of the {WHAT} is not read",
            version[..3].escape_ascii()
        ))),
    };
    views.map(labelled)
}

fn read_2005(mut cursor: Cursor, product_id: usize) -> Result<Vec<Exhibit>> {
    cursor.skip(2)?;
    let length = cursor.u32()? as usize;
    let mut cursor = cursor.part(length, 14)?;
    // The device, the acquisition level, and a count of fingers that leaves out repeated views.
    cursor.skip(product_id + 5)?;
    let storage = Storage::read(&mut cursor)?;
    cursor.skip(2)?;
    let mut views = Vec::new();
    while !cursor.rest().is_empty() {
        limits::check_records(views.len() + 1)?;
        let length = cursor.u32()? as usize;
        let mut view = cursor.part(length, 4)?;
        let [position, _views, _view, _quality, impression] = view.array()?;
        let size = (view.u16()?, view.u16()?);
        view.skip(1)?;
        views.push(storage.exhibit(position, impression, size, view.rest()));
    }
    Ok(views)
}

fn read_2011(mut cursor: Cursor) -> Result<Vec<Exhibit>> {
    cursor.skip(4)?;
    let count = cursor.u16()?;
    limits::check_records(count.into())?;
    let [certified, _fingers] = cursor.array()?;
    let view = |_| {
        let length = cursor.u32()? as usize;
        let mut view = cursor.part(length, 4)?;
        skip_capture_details(&mut view, certified != 0)?;
        let [position, _view] = view.array()?;
        let storage = Storage::read(&mut view)?;
        let (impression, size) = (view.u8()?, (view.u16()?, view.u16()?));
        let length = view.u32()? as usize;
        Ok(storage.exhibit(position, impression, size, view.take(length)?))
    };
    (0..count).map(view).collect()
}

impl Storage {
    fn read(cursor: &mut Cursor) -> Result<Self> {
        let units = cursor.u8()?;
        // The scanner's resolution comes before the image's.
        cursor.skip(4)?;
        let claim = Claim::scale(units.into(), cursor.u16()?.into(), cursor.u16()?.into());
        Ok(Self { claim, bits: cursor.u8()?, compression: cursor.u8()? })
    }

    fn exhibit(self, position: u8, impression: u8, size: (u16, u16), data: &[u8]) -> Exhibit {
        let coding = match self.compression {
            0 | 1 => Ok(ImageCoding::Raw(Raw {
                width: size.0.into(),
                height: size.1.into(),
                bits: self.bits,
                channels: 1,
                packed: self.compression == 1,
            })),
            code => raster::recognise_compressed(data, code),
        };
        let body = coding.map_or_else(Body::Unreadable, |coding| {
            Body::Print(
                Source::new(Coding::Image(coding), data),
                self.claim.or_else(|| raster::tag(coding, data)),
            )
        });
        Exhibit { position, impression: Some(impression), ..Exhibit::of(body) }
    }
}
