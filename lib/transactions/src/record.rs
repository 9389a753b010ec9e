//! Writes one tagged record. All text passes through here, so none of it can become a separator.

use std::collections::BTreeMap;

const RECORD_END: u8 = 0x1c;
const FIELD_END: char = '\x1d';
const SUBFIELD_END: &str = "\x1e";
const ITEM_END: &str = "\x1f";

/// A field's subfields, each as its items.
pub type Value = Vec<Vec<String>>;

/// The items of one subfield, from values of any types.
macro_rules! items {
    ($($item:expr),* $(,)?) => { vec![$($item.to_string()),*] };
}
pub(crate) use items;

#[derive(Clone)]
pub struct Record {
    pub kind: u32,
    fields: BTreeMap<u32, Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Characters {
    Ascii,
    Utf8,
}

impl Record {
    pub fn new(kind: u32) -> Self {
        Self { kind, fields: BTreeMap::new() }
    }

    /// A field of one item. Empty text sets nothing.
    pub fn set(&mut self, field: u32, text: impl ToString) -> &mut Self {
        self.list(field, Some(text.to_string()).filter(|text| !text.is_empty()))
    }

    /// A field with a subfield for each text.
    pub fn list(&mut self, field: u32, texts: impl IntoIterator<Item: ToString>) -> &mut Self {
        self.table(field, texts.into_iter().map(|text| items![text]))
    }

    /// With no subfields, the field keeps the value that it had.
    pub fn table(&mut self, field: u32, rows: impl IntoIterator<Item = Vec<String>>) -> &mut Self {
        let value = Vec::from_iter(rows);
        if !value.is_empty() {
            self.fields.insert(field, value);
        }
        self
    }

    pub fn is_ascii(&self) -> bool {
        self.fields.values().flatten().flatten().all(|item| item.is_ascii())
    }

    /// `image` becomes field 999, unless it is empty.
    pub fn encode(&self, characters: Characters, image: &[u8]) -> Vec<u8> {
        let (kind, mut text) = (self.kind, String::new());
        let subfield = |items: &Vec<String>| {
            Vec::from_iter(items.iter().map(|item| escaped(item, characters))).join(ITEM_END)
        };
        for (field, value) in &self.fields {
            let value = Vec::from_iter(value.iter().map(subfield)).join(SUBFIELD_END);
            text += &format!("{FIELD_END}{kind}.{field:03}:{value}");
        }
        if !image.is_empty() {
            text += &format!("{FIELD_END}{kind}.999:");
        }
        // The length counts its own digits.
        let tag = format!("{kind}.001:");
        let others = tag.len() + text.len() + image.len() + 1;
        let length = (1..).find(|digits| (others + digits).to_string().len() == *digits);
        let head = format!("{tag}{}{text}", others + length.expect("some count of digits fits"));
        [head.as_bytes(), image, &[RECORD_END]].concat()
    }
}

/// The standard has no escapes, so a character that a field cannot hold is spelt out as `\u{1d}`.
fn escaped(text: &str, characters: Characters) -> String {
    let is_allowed = |c: char| !c.is_control() && (c.is_ascii() || characters == Characters::Utf8);
    text.chars()
        .map(|c| if is_allowed(c) { c.into() } else { c.escape_unicode().to_string() })
        .collect()
}

/// Free text in pieces of up to `length` characters, broken at spaces where it has any.
pub fn pieces(text: &str, length: usize) -> Vec<String> {
    let (mut rest, mut pieces) = (text.trim(), Vec::new());
    while let Some((limit, _)) = rest.char_indices().nth(length) {
        let (piece, tail) = rest.split_at(rest[..limit].rfind(' ').unwrap_or(limit));
        pieces.push(piece.to_owned());
        rest = tail.trim_start();
    }
    pieces.extend((!rest.is_empty()).then(|| rest.to_owned()));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_states_its_own_length_across_a_power_of_ten() {
        for size in 1..1100 {
            let bytes = Record::new(2).set(6, "x".repeat(size)).encode(Characters::Utf8, &[]);
            assert!(bytes.starts_with(format!("2.001:{}\x1d", bytes.len()).as_bytes()));
        }
    }

    #[test]
    fn long_text_is_broken_at_spaces_and_loses_nothing() {
        assert_eq!(pieces(" one two thréeee", 5), ["one", "two", "thrée", "ee"]);
        assert!(pieces(" ", 5).is_empty());
    }
}
