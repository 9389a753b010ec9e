//! The tagged records of a transaction: `14.013:` and a value, whose subfields hold items.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::cursor::Cursor;
use crate::error::{FormatError, Result};
use crate::limits;

pub const WHAT: &str = "transaction";

const RECORD_END: u8 = 0x1c;
const FIELD_END: u8 = 0x1d;
const SUBFIELD_END: u8 = 0x1e;
const ITEM_END: u8 = 0x1f;
/// Binary, and runs to the end of its record. In Types 1, 2 and 9 it is text like any other.
pub const DATA: u32 = 999;
const MAX_FIELDS: usize = 10_000;
/// More than a tag and a length need.
const LONGEST_HEAD: usize = 40;

pub struct Fields<'a> {
    kind: u32,
    values: BTreeMap<u32, &'a [u8]>,
}

#[derive(Clone, Copy)]
pub struct Subfield<'a> {
    kind: u32,
    field: u32,
    bytes: &'a [u8],
}

/// Takes a whole tagged record, whose first field is its length.
pub fn take_record<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let rest = cursor.rest();
    let end =
        rest.iter().take(LONGEST_HEAD).position(|&byte| byte == FIELD_END || byte == RECORD_END);
    if end.is_none() && rest.len() < LONGEST_HEAD {
        return Err(FormatError::Truncated(WHAT));
    }
    let length = end.and_then(|end| split_tag(&rest[..end])).and_then(|(_, value)| parse(value));
    let length = length
        .ok_or_else(|| FormatError::damaged(WHAT, "a record does not begin with its length"))?;
    let record = cursor.take(length)?;
    if record.last() != Some(&RECORD_END) {
        return Err(FormatError::damaged(WHAT, "a record does not end where its length says"));
    }
    Ok(record)
}

/// The type in the tag of a record's length, if the bytes begin with one.
pub fn record_type(bytes: &[u8]) -> Option<u32> {
    let (1, _) = split_tag(bytes)? else { return None };
    parse(bytes.split(|&byte| byte == b'.').next()?)
}

/// The field's number, and all that follows its colon. Some writers get the type before the dot wrong.
fn split_tag(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let colon = bytes.iter().take(LONGEST_HEAD).position(|&byte| byte == b':')?;
    let (kind, field) = str::from_utf8(&bytes[..colon]).ok()?.split_once('.')?;
    kind.parse::<u32>().ok()?;
    Some((field.parse().ok()?, &bytes[colon + 1..]))
}

fn parse<T: FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.trim().parse().ok()
}

impl<'a> Fields<'a> {
    /// Of a field that occurs twice, the first counts.
    pub fn parse(record: &'a [u8], kind: u32) -> Result<Self> {
        let mut rest = record.strip_suffix(&[RECORD_END]).unwrap_or(record);
        let mut values = BTreeMap::new();
        while !rest.is_empty() {
            let untagged = || FormatError::damaged(WHAT, format!("a Type-{kind} field has no tag"));
            let (field, tail) = split_tag(rest).ok_or_else(untagged)?;
            let binary = field == DATA && kind >= 10;
            let end = if binary { None } else { tail.iter().position(|&byte| byte == FIELD_END) };
            values.entry(field).or_insert(&tail[..end.unwrap_or(tail.len())]);
            limits::check_count(values.len(), MAX_FIELDS, "fields in a record")?;
            rest = end.map_or(&[], |end| &tail[end + 1..]);
        }
        Ok(Self { kind, values })
    }

    /// `None` when the field is absent or empty.
    pub fn bytes(&self, field: u32) -> Option<&'a [u8]> {
        self.values.get(&field).copied().filter(|value| !value.is_empty())
    }

    pub fn subfields(&self, field: u32) -> impl Iterator<Item = Subfield<'a>> + use<'a> {
        let (kind, value) = (self.kind, self.bytes(field).unwrap_or_default());
        let subfields = value.split(|&byte| byte == SUBFIELD_END).filter(|bytes| !bytes.is_empty());
        subfields.map(move |bytes| Subfield { kind, field, bytes })
    }

    /// The first subfield, which has no items when the field is absent.
    pub fn first(&self, field: u32) -> Subfield<'a> {
        self.subfields(field).next().unwrap_or(Subfield { kind: self.kind, field, bytes: &[] })
    }

    pub fn number<T: FromStr>(&self, field: u32) -> Result<T> {
        self.first(field).number(0)
    }

    pub fn optional<T: FromStr>(&self, field: u32) -> Result<Option<T>> {
        self.first(field).optional(0)
    }

    /// Every position code that a field lists.
    pub fn positions(&self, field: u32) -> Vec<u8> {
        self.subfields(field).flat_map(Subfield::positions).take(u8::MAX.into()).collect()
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.values.keys().copied()
    }
}

impl<'a> Subfield<'a> {
    pub fn items(self) -> impl Iterator<Item = &'a [u8]> {
        self.bytes.split(|&byte| byte == ITEM_END)
    }

    /// The position codes among its items. The standard wants a subfield for each position, and some
    /// writers use an item.
    pub fn positions(self) -> impl Iterator<Item = u8> {
        self.items().filter_map(parse)
    }

    fn item(self, index: usize) -> &'a [u8] {
        self.items().nth(index).unwrap_or_default()
    }

    /// An item that is a code. Empty when it is absent.
    pub fn text(self, index: usize) -> &'a str {
        str::from_utf8(self.item(index)).unwrap_or("?").trim()
    }

    pub fn number<T: FromStr>(self, index: usize) -> Result<T> {
        parse(self.item(index)).ok_or_else(|| self.invalid())
    }

    pub fn optional<T: FromStr>(self, index: usize) -> Result<Option<T>> {
        (!self.text(index).is_empty()).then(|| self.number(index)).transpose()
    }

    pub fn invalid(self) -> FormatError {
        let state = if self.bytes.is_empty() { "is missing" } else { "holds an invalid value" };
        FormatError::damaged(WHAT, format!("field {}.{:03} {state}", self.kind, self.field))
    }
}
