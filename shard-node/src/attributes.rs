//! The subjects' attributes as a scan reads them: hashed, and in memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::RwLock;

use prost::Message;
use ridgeline_consensus::{Data, Result};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::stored::{self, subject_hash};

/// What Unicode does not decompose, as it is typed in capitals or on a keyboard that lacks it.
const PLAIN_SPELLINGS: [(char, &str); 9] = [
    ('ß', "ss"),
    ('æ', "ae"),
    ('œ', "oe"),
    ('ø', "o"),
    ('ł', "l"),
    ('đ', "d"),
    ('ı', "i"),
    ('ς', "σ"),
    ('’', "'"),
];

/// One subject's attributes. It is a stored record.
#[derive(Clone, PartialEq, Message)]
pub struct Tags {
    /// The hash of each name, and then that of its value.
    #[prost(fixed64, repeated, tag = "1")]
    hashes: Vec<u64>,
}

impl Tags {
    pub fn of(attributes: &BTreeMap<String, String>) -> Self {
        let tags = attributes.iter().filter_map(|(name, value)| tags_of(name, value));
        Self { hashes: tags.flatten().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    pub fn pairs(&self) -> &[[u64; 2]] {
        self.hashes.as_chunks().0
    }

    pub fn value_of(&self, name: u64) -> Option<u64> {
        self.pairs().iter().find(|[own, _]| *own == name).map(|[_, value]| *value)
    }
}

/// What stands for an attribute's name and its value, or `None` if the value says that it is unknown.
/// Transactions give a sex as a letter and spreadsheets as a word, and one gallery may hold both.
pub fn tags_of(name: &str, value: &str) -> Option<[u64; 2]> {
    let (name, value) = (plain(name), plain(value));
    let value = match (matches!(&*name, "sex" | "gender"), &*value) {
        (_, "unknown") | (true, "u") => return None,
        (true, "female") => "f",
        (true, "male") => "m",
        (_, value) => value,
    };
    Some([&*name, value].map(subject_hash))
}

fn plain(text: &str) -> String {
    Vec::from_iter(folded(text).split_whitespace()).join(" ")
}

/// Without capitals and accents, which people type or leave out as they please.
pub fn folded(text: &str) -> String {
    let mut folded = String::new();
    for letter in text.nfkd().filter(|&it| !is_combining_mark(it)).flat_map(char::to_lowercase) {
        match PLAIN_SPELLINGS.iter().find(|(own, _)| *own == letter) {
            Some((_, plain)) => folded.push_str(plain),
            None => folded.push(letter),
        }
    }
    folded
}

/// By the hash of the subject. A subject without attributes is left out.
#[derive(Default)]
pub struct TagTable(pub RwLock<HashMap<u64, Tags>>);

impl TagTable {
    pub fn load(data: &Data) -> Result<Self> {
        let table = Self::default();
        data.scan(stored::TAGS, b"", |key, value| {
            table.set(stored::subject_of_tags(key)?, Tags::decode(value)?);
            Ok(true)
        })?;
        Ok(table)
    }

    pub fn set(&self, subject: u64, tags: Tags) {
        let mut table = self.0.write().unwrap();
        _ = if tags.is_empty() { table.remove(&subject) } else { table.insert(subject, tags) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_same_in_capitals_and_on_a_plain_keyboard() {
        assert_eq!(plain("Łukasz  Ørjan O’Brien-Straße"), plain("LUKASZ ORJAN O'BRIEN-STRASSE"));
        assert_eq!(plain("Yıldız Νίκος"), plain("YILDIZ ΝΙΚΟΣ"));
    }

    #[test]
    fn a_sex_is_the_same_as_a_word_and_as_a_letter_and_an_unknown_one_is_left_out() {
        assert_eq!(tags_of("sex", "Female"), tags_of("Sex", "F"));
        assert_ne!(tags_of("sex", "male"), tags_of("sex", "F"));
        assert_ne!(tags_of("name", "Male"), tags_of("name", "M"));
        assert_eq!([tags_of("gender", "U"), tags_of("region", "Unknown")], [None; 2]);
    }
}
