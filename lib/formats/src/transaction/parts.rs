//! Cuts a transaction into its logical records.
//!
//! Field 1.003 lists them, but tools that add a record often leave the list as it was. So the file is
//! read to its end, and the list is trusted only for what a record does not say of itself.

use crate::cursor::Cursor;
use crate::error::{FormatError, Result};
use crate::fields::{self, Fields, WHAT};
use crate::limits;

/// The length, IDC, impression type, positions, scale, size and compression of a binary image.
const BINARY_HEADER_BYTES: usize = 18;

/// One logical record, not yet parsed.
pub struct Part<'a> {
    pub kind: u32,
    /// Equal in records that show the same impression.
    pub idc: Option<u32>,
    pub bytes: &'a [u8],
    pub label: String,
}

/// The records after the first, and the cause if some of the file is left unread.
pub fn split<'a>(
    header: &Fields,
    mut cursor: Cursor<'a>,
) -> Result<(Vec<Part<'a>>, Option<FormatError>)> {
    limits::check_records(header.subfields(3).count())?;
    let listed = header.subfields(3).skip(1).map(|entry| Ok((entry.number(0)?, entry.number(1)?)));
    let mut awaited: Vec<(u32, u32)> = listed.collect::<Result<_>>()?;
    let (promised, mut parts) = (awaited.len(), Vec::new());
    while parts.len() < promised {
        parts.push(take(&mut cursor, &mut awaited, parts.len())?);
    }
    loop {
        // Transfers leave line ends and padding after the last record.
        let is_padding =
            |byte: &&u8| matches!(**byte, 0 | 0x1a | 0x1c) || byte.is_ascii_whitespace();
        let padding = cursor.rest().iter().take_while(is_padding).count();
        let rest = &cursor.rest()[padding..];
        match fields::record_type(rest) {
            Some(1) => {
                let advice = "a second transaction follows the first; save each as its own file";
                return Ok((parts, Some(FormatError::Unsupported(advice.into()))));
            }
            Some(_) => cursor.skip(padding)?,
            None if rest.len() < BINARY_HEADER_BYTES => return Ok((parts, None)),
            None => {}
        }
        limits::check_records(parts.len() + 2)?;
        let Ok(part) = take(&mut cursor, &mut awaited, parts.len()) else {
            let how = format!("its last {} bytes are not a whole record", rest.len());
            return Ok((parts, Some(FormatError::damaged(WHAT, how))));
        };
        parts.push(part);
    }
}

fn is_binary(kind: u32) -> bool {
    (3..=8).contains(&kind)
}

/// Takes the next record, and strikes it from the `awaited` types and IDCs.
fn take<'a>(
    cursor: &mut Cursor<'a>,
    awaited: &mut Vec<(u32, u32)>,
    earlier: usize,
) -> Result<Part<'a>> {
    let first_awaited =
        |binary| awaited.iter().map(|&(kind, _)| kind).find(|&kind| is_binary(kind) == binary);
    let (kind, bytes, own_idc) = match (fields::record_type(cursor.rest()), first_awaited(true)) {
        (None, kind) if kind.is_some() || first_awaited(false).is_none() => {
            let bytes = cursor.take(cursor.clone().u32()? as usize)?;
            let idc = *bytes.get(4).ok_or(FormatError::Truncated(WHAT))?;
            // A binary record does not state its type, and nearly all are Type-4.
            (kind.unwrap_or(4), bytes, Some(idc.into()))
        }
        (own, _) => {
            let bytes = fields::take_record(cursor)?;
            let kind =
                own.filter(|&kind| kind == 2 || kind >= 9).or(first_awaited(false)).unwrap_or(0);
            (kind, bytes, Fields::parse(bytes, kind).and_then(|fields| fields.number(2)).ok())
        }
    };
    let place = awaited.iter().position(|&(listed, _)| listed == kind);
    let listed_idc = place.map(|place| awaited.remove(place).1);
    let label = format!("record {} (Type-{kind})", earlier + 2);
    Ok(Part { kind, idc: own_idc.or(listed_idc), bytes, label })
}
