//! The text of a transaction: who sent it, and what it asks.

use super::text::CharacterSet;
use super::{parts, recognise};
use crate::cursor::Cursor;
use crate::error::{FormatError, Result};
use crate::fields::{self, Fields, Subfield, WHAT};

/// No field that addresses or steers a search comes near these. What lies past them is not read.
const MAX_SUBFIELDS: usize = 100;
const MAX_ITEMS: usize = 20;
const MAX_ITEM_BYTES: usize = 1000;

/// The Type-1 record, and the first Type-2 record.
pub struct Envelope<'a> {
    header: Fields<'a>,
    description: Option<Fields<'a>>,
    characters: CharacterSet,
}

impl<'a> Envelope<'a> {
    /// Only the Type-1 record must be sound, so that the sender of a damaged file can be told.
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        if !recognise(bytes) {
            let cause = "not an ANSI/NIST-ITL transaction in the traditional encoding";
            return Err(FormatError::Unsupported(cause.into()));
        }
        let mut cursor = Cursor::new(bytes, WHAT);
        let header = Fields::parse(fields::take_record(&mut cursor)?, 1)?;
        let description = match parts::split(&header, cursor.clone()) {
            Ok((parts, _)) => parts.iter().find(|part| part.kind == 2).map(|part| part.bytes),
            Err(_) if fields::record_type(cursor.rest()) == Some(2) => {
                fields::take_record(&mut cursor).ok()
            }
            Err(_) => None,
        };
        let description = description.and_then(|record| Fields::parse(record, 2).ok());
        Ok(Self { characters: CharacterSet::declared_in(&header), header, description })
    }

    /// The subfields of a Type-1 field, each as its items. Empty when the field is absent or blank.
    pub fn header(&self, field: u32) -> Vec<Vec<String>> {
        self.text(&self.header, field)
    }

    /// The same of a Type-2 field.
    pub fn description(&self, field: u32) -> Vec<Vec<String>> {
        self.description.as_ref().map(|fields| self.text(fields, field)).unwrap_or_default()
    }

    fn text(&self, fields: &Fields, field: u32) -> Vec<Vec<String>> {
        let item = |bytes: &[u8]| self.characters.item(&bytes[..bytes.len().min(MAX_ITEM_BYTES)]);
        let items = |subfield: Subfield| Vec::from_iter(subfield.items().take(MAX_ITEMS).map(item));
        let subfields = fields.subfields(field).take(MAX_SUBFIELDS).map(items);
        subfields.filter(|items| items.iter().any(|item| !item.is_empty())).collect()
    }
}
