//! The text of Type-2 fields, in the character set that field 1.015 declares.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, WINDOWS_1252};

use crate::fields::{Fields, Subfield};

const CHARACTER_SETS: u32 = 15;

#[derive(Clone, Copy)]
pub enum CharacterSet {
    Known(&'static Encoding),
    Utf32,
}

impl CharacterSet {
    /// Each entry is a code and a name. Codes from 128 up are the user's, so only their name tells.
    pub fn declared_in(header: &Fields) -> Self {
        let declared = header.subfields(CHARACTER_SETS).find_map(|entry| match entry.number(0) {
            Ok(0_u16) => None,
            Ok(1) => Some(Self::Known(WINDOWS_1252)),
            Ok(2) => Some(Self::Known(UTF_16BE)),
            Ok(3) => Some(Self::Known(UTF_8)),
            Ok(4) => Some(Self::Utf32),
            _ => Encoding::for_label(entry.text(1).as_bytes()).map(Self::Known),
        });
        declared.unwrap_or(Self::Known(UTF_8))
    }

    /// The whole field: items joined by commas, and subfields by semicolons.
    pub fn field(self, fields: &Fields, field: u32) -> String {
        let joined = |mut parts: Vec<String>, separator| {
            parts.truncate(
                parts.iter().rposition(|part| !part.is_empty()).map_or(0, |last| last + 1),
            );
            parts.join(separator)
        };
        let subfield = |subfield: Subfield| {
            joined(subfield.items().map(|item| self.item(item)).collect(), ", ")
        };
        joined(fields.subfields(field).map(subfield).collect(), "; ")
    }

    /// Bytes that the set does not allow become escapes, so that two different values stay different.
    pub fn item(self, bytes: &[u8]) -> String {
        // The declared set applies only where ASCII will not do, so numbers stay in ASCII.
        let is_plain = bytes.iter().all(|byte| matches!(byte, b' '..=b'~'));
        let text = match if is_plain { Self::Known(UTF_8) } else { self } {
            Self::Known(encoding) => {
                let (text, _, malformed) = encoding.decode(bytes);
                (!malformed).then(|| text.into_owned())
            }
            Self::Utf32 => {
                let character =
                    |word: &[u8]| char::from_u32(u32::from_be_bytes(word.try_into().ok()?));
                bytes.chunks(4).map(character).collect()
            }
        };
        text.map_or_else(
            || bytes.trim_ascii().escape_ascii().to_string(),
            |text| text.trim().into(),
        )
    }
}
