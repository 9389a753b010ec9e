//! The rules for what users name, and the ids that follow from it. The hashes here place stored
//! prints, so they never change.

use std::collections::BTreeMap;

use ridgeline_proto::text::invisible;
use ridgeline_proto::{Code, Result};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

pub const DEFAULT_GALLERY: &str = "default";
const MAX_NAME_BYTES: usize = 64;
const MAX_LINE_BYTES: usize = 256;
const MAX_ATTRIBUTES: usize = 32;

pub fn gallery_name(name: &str) -> Result<&str> {
    if name.is_empty() { Ok(DEFAULT_GALLERY) } else { plain_name("a gallery", name) }
}

pub fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || "._-@".contains(character)
}

/// A name that is safe in a key, a path and a URL.
pub fn plain_name<'a>(of: &str, name: &'a str) -> Result<&'a str> {
    let plain = name.chars().all(is_plain);
    if plain && name.starts_with(char::is_alphanumeric) && name.len() <= MAX_NAME_BYTES {
        return Ok(name);
    }
    Err(Code::Invalid.because(format!(
        "the name of {of} begins with a letter or digit, and has up to {MAX_NAME_BYTES} letters, \
         digits, dots, dashes, underscores and at signs"
    )))
}

/// A subject is any line of text. Space around it is no part of it.
pub fn subject(text: &str) -> Result<String> {
    line("the subject", text)
}

/// A name that people choose freely. An accent counts the same whether it is typed with its letter
/// or, as macOS has it, after it.
pub fn line(what: &str, text: &str) -> Result<String> {
    let line: String = text.trim().nfc().collect();
    let fault = match &*line {
        "" => "is empty".into(),
        _ if line.len() > MAX_LINE_BYTES => {
            format!("is longer than {MAX_LINE_BYTES} bytes")
        }
        _ if line.contains(char::is_control) => "holds a control character".into(),
        _ => return Ok(line),
    };
    Err(Code::Invalid.because(format!("{what} {fault}")))
}

/// A name for something new, which must not look like another and differ from it. Names that are
/// stored already are read with [`line`], so that they can still be found and deleted.
pub fn new_line(what: &str, text: &str) -> Result<String> {
    let line = line(what, text)?;
    let first = invisible(&line).next();
    match first {
        None => Ok(line),
        Some((_, hidden)) => Err(Code::Invalid.because(format!(
            "{what} holds the invisible character U+{:04X}; remove it",
            u32::from(hidden)
        ))),
    }
}

/// A subject's attributes, with their names in lower case. A value may be empty.
pub fn attributes(
    given: impl IntoIterator<Item = (String, String)>,
) -> Result<BTreeMap<String, String>> {
    let mut attributes = BTreeMap::new();
    for (name, value) in given {
        let name = new_line("an attribute's name", &name)?.to_lowercase();
        // A cell of a spreadsheet may have several lines, and a Type-2 field several items.
        let words = value.split(|it: char| it.is_whitespace() || it.is_control());
        let value = match Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ") {
            value if value.is_empty() => value,
            value => line(&format!("the attribute {name:?}"), &value)?,
        };
        if name.contains('=') || attributes.insert(name.clone(), value).is_some() {
            return Err(Code::Invalid
                .because(format!("the attribute {name:?} holds \"=\", or is given twice")));
        }
    }
    if attributes.len() > MAX_ATTRIBUTES {
        return Err(
            Code::Invalid.because(format!("up to {MAX_ATTRIBUTES} attributes can be given"))
        );
    }
    Ok(attributes)
}

/// Stands in a key for a name that may hold slashes, or that must not stay behind.
pub fn digest(name: &str) -> String {
    hex::encode(&Sha256::digest(name)[..16])
}

pub fn shard_of(subject: &str, shards: u32) -> u32 {
    (first_word(&Sha256::digest(subject)) % u64::from(shards)) as u32
}

/// `source_hash` is the SHA-256 of the print's encoded source.
pub fn print_id(subject: &str, finger: u8, source_hash: &[u8; 32]) -> u64 {
    first_word(
        &Sha256::new()
            .chain_update(source_hash)
            .chain_update([finger])
            .chain_update(subject)
            .finalize(),
    )
}

pub fn parse_print_id(text: &str) -> Result<u64> {
    let mut bytes = [0; 8];
    hex::decode_to_slice(text.trim(), &mut bytes)
        .map_err(|_| Code::Invalid.because("a print's id is 16 hexadecimal digits"))?;
    Ok(u64::from_be_bytes(bytes))
}

/// The number under which shards keep a generation's templates.
pub fn generation_number(generation: &str) -> u64 {
    first_word(&Sha256::digest(generation))
}

fn first_word(hash: &[u8]) -> u64 {
    u64::from_be_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values come from Python's hashlib. Stored galleries depend on them.
    #[test]
    fn placement_and_ids_never_change() {
        assert_eq!(shard_of("s-17", 1000), 92);
        assert_eq!(print_id("s-17", 2, &[7; 32]), 0xbcf9_d84b_1b94_be23);
        assert_eq!(generation_number("abc"), 0xba78_16bf_8f01_cfea);
    }

    #[test]
    fn a_subject_stays_as_it_was_typed() {
        assert_eq!(subject(" 007 ").unwrap(), "007");
        assert_eq!(subject("山田 <b>\"太郎\"").unwrap(), "山田 <b>\"太郎\"");
        assert_eq!(subject("Mu\u{308}ller").unwrap(), "M\u{fc}ller");
        for text in [" ", "a\nb", &"x".repeat(257)] {
            assert_eq!(subject(text).unwrap_err().code, Code::Invalid);
        }
    }

    #[test]
    fn a_new_name_hides_nothing_and_an_old_one_is_still_read() {
        for text in
            ["a\u{200b}b", "\u{202e}71", "17\u{200d}", "a\u{200c}b", "a\u{2028}b", "a\u{ad}b"]
        {
            assert!(new_line("it", text).unwrap_err().message.contains("invisible"), "{text:?}");
            assert_eq!(subject(text).unwrap(), text);
        }
        // Persian needs the non-joiner between letters.
        assert!(new_line("it", "علی\u{200c}رضا").is_ok());
    }

    #[test]
    fn a_gallery_name_cannot_be_a_path() {
        assert_eq!(gallery_name("").unwrap(), "default");
        assert_eq!(gallery_name("Zürich-2.old").unwrap(), "Zürich-2.old");
        assert!(["..", "a/b", "a b"].iter().all(|name| gallery_name(name).is_err()));
    }
}
