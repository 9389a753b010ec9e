//! The structure of a JPEG file (ITU-T T.81): its frame, and its scans with their tables.

use crate::cursor::Cursor;
use crate::error::{FormatError, Result};
use crate::huffman::{Bits, Table};

pub const WHAT: &str = "JPEG image";

/// The markers of the frames that are read. Each names a coding process.
pub const BASELINE: u8 = 0xc0;
pub const EXTENDED: u8 = 0xc1;
pub const PROGRESSIVE: u8 = 0xc2;
pub const LOSSLESS: u8 = 0xc3;

const HUFFMAN_TABLES: u8 = 0xc4;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const RESTART_INTERVAL: u8 = 0xdd;

pub struct Frame {
    pub process: u8,
    pub bits: u8,
    pub width: usize,
    pub height: usize,
    pub components: Vec<Component>,
}

#[derive(Clone, Copy)]
pub struct Component {
    id: u8,
    /// How many of its blocks lie across and down a unit of interleaved data.
    pub sampling: (usize, usize),
}

pub struct Scan<'a> {
    /// Each one's place in the frame, and the numbers of its DC and its AC table.
    pub components: Vec<(usize, [usize; 2])>,
    /// The first coefficient. In a lossless scan it is the predictor.
    pub first: u8,
    pub last: u8,
    /// How many low bits of each value the scan leaves out.
    pub shift: u8,
    /// In units. 0 means that the data has no restart markers.
    pub restart_interval: usize,
    /// The DC tables, then the AC tables.
    pub tables: &'a [[Option<Table>; 4]; 2],
    data: Cursor<'a>,
}

pub fn damaged(how: &str) -> FormatError {
    FormatError::damaged(WHAT, how)
}

/// The next segment's marker and content, or `None` at the end of the image.
fn next<'a>(cursor: &mut Cursor<'a>) -> Result<Option<(u8, Cursor<'a>)>> {
    // Coded data, restart markers, stray bytes and fill bytes may come before a marker.
    while cursor.u8()? != 0xff || matches!(cursor.rest(), [0 | 0xd0..=0xd7 | 0xff, ..]) {}
    let marker = cursor.u8()?;
    if marker == END_OF_IMAGE {
        return Ok(None);
    }
    let length = cursor.u16()?;
    Ok(Some((marker, cursor.part(length.into(), 2)?)))
}

/// The segments before the first scan.
pub fn headers(bytes: &[u8]) -> impl Iterator<Item = (u8, Cursor<'_>)> {
    let mut cursor = Cursor::new(bytes.get(2..).unwrap_or_default(), WHAT);
    std::iter::from_fn(move || {
        next(&mut cursor).ok()?.filter(|(marker, _)| *marker != START_OF_SCAN)
    })
}

impl Frame {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        // The last is JPEG-LS.
        let is_frame =
            |marker| matches!(marker, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf | 0xf7);
        let found = headers(bytes).find(|(marker, _)| is_frame(*marker));
        let (process, mut cursor) = found.ok_or(FormatError::Truncated(WHAT))?;
        let (bits, height, width) = (cursor.u8()?, cursor.u16()?.into(), cursor.u16()?.into());
        let components = (0..cursor.u8()?).map(|_| {
            let [id, sampling, _quantiser] = cursor.array()?;
            let sampling = [sampling >> 4, sampling & 15].map(|blocks| usize::from(blocks.max(1)));
            Ok(Component { id, sampling: sampling.into() })
        });
        Ok(Self { process, bits, width, height, components: components.collect::<Result<_>>()? })
    }

    /// Calls `visit` with each scan up to the end of the image.
    pub fn each_scan(&self, bytes: &[u8], mut visit: impl FnMut(Scan) -> Result<()>) -> Result<()> {
        let mut cursor = Cursor::new(bytes, WHAT);
        cursor.skip(2)?;
        let (mut tables, mut restart_interval) = (<[[Option<Table>; 4]; 2]>::default(), 0);
        while let Some((marker, mut segment)) = next(&mut cursor)? {
            match marker {
                HUFFMAN_TABLES => {
                    while !segment.rest().is_empty() {
                        let slot = usize::from(segment.u8()?);
                        // Lossless scans have only DC tables, and NBIS files them under the AC class.
                        let class = usize::from(slot >= 16 && self.process != LOSSLESS);
                        tables[class][slot % 4] = Some(Table::read(&mut segment)?);
                    }
                }
                RESTART_INTERVAL => restart_interval = segment.u16()?.into(),
                START_OF_SCAN => {
                    let components = (0..segment.u8()?).map(|_| self.scanned(segment.array()?));
                    let components = components.collect::<Result<_>>()?;
                    let [first, last, shifts] = segment.array()?;
                    let (shift, tables, data) = (shifts & 15, &tables, cursor.clone());
                    visit(Scan { components, first, last, shift, restart_interval, tables, data })?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn scanned(&self, [id, tables]: [u8; 2]) -> Result<(usize, [usize; 2])> {
        let place = self.components.iter().position(|component| component.id == id);
        let place =
            place.ok_or_else(|| damaged("a scan names a component that the frame lacks"))?;
        Ok((place, [tables >> 4, tables].map(|number| usize::from(number % 4))))
    }
}

impl Scan<'_> {
    /// Calls `read` for each of the first `count` units, with its number and the data at its start.
    pub fn each_unit(
        &self,
        count: usize,
        mut read: impl FnMut(usize, &mut Bits) -> Result<()>,
    ) -> Result<()> {
        let mut data = self.data.clone();
        let mut bits = Bits::up_to_marker(&mut data, WHAT)?;
        for unit in 0..count {
            if unit > 0 && unit.is_multiple_of(self.restart_interval) {
                if !matches!(data.array()?, [0xff, 0xd0..=0xd7]) {
                    return Err(FormatError::Truncated(WHAT));
                }
                bits = Bits::up_to_marker(&mut data, WHAT)?;
            }
            read(unit, &mut bits)?;
        }
        Ok(())
    }
}
