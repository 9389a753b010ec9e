//! ANSI/NIST-ITL transactions in the traditional encoding.

mod envelope;
mod features;
mod images;
mod parts;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use crate::cursor::Cursor;
use crate::error::{FormatError, Result};
use crate::exhibit::Exhibit;
use crate::fields::{self, Fields, WHAT};
pub use envelope::Envelope;
use parts::Part;
use text::CharacterSet;

/// The types of transaction, in field 1.004, with which the FBI is sent latents to search.
const LATENT_SEARCHES: [&str; 2] = ["LFFS", "LFIS"];

/// The Type-2 field that holds the subject, such as `2.015`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubjectField(u32);

impl SubjectField {
    pub(crate) fn number(self) -> u32 {
        self.0
    }
}

impl FromStr for SubjectField {
    type Err = FormatError;

    /// Fields 2.001 and 2.002 are the record's length and number, and Type-1 names no person.
    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim().strip_prefix("2.").and_then(|number| number.parse().ok());
        number.filter(|&number| number > 2).map(Self).ok_or_else(|| {
            FormatError::BadValue(format!(
                "the subject field {text:?} is not a Type-2 field from 2.003 up, such as 2.015"
            ))
        })
    }
}

pub(crate) struct Transaction {
    /// The records that hold images or minutiae.
    pub exhibits: Vec<Exhibit>,
    /// The texts of each Type-2 field. It has several when Type-2 records disagree.
    pub descriptions: BTreeMap<u32, BTreeSet<String>>,
    /// Why the end of the file was not read.
    pub remainder: Option<FormatError>,
}

pub(crate) fn recognise(bytes: &[u8]) -> bool {
    [&b"1.001:"[..], b"1.01:", b"1.1:", b"1.0001:"].iter().any(|tag| bytes.starts_with(tag))
}

pub(crate) fn read(bytes: &[u8]) -> Result<Transaction> {
    let mut cursor = Cursor::new(bytes, WHAT);
    let header = Fields::parse(fields::take_record(&mut cursor)?, 1)?;
    let (parts, remainder) = parts::split(&header, cursor)?;
    let mut exhibits = exhibits(&parts, &header);
    if exhibits.is_empty() {
        return Err(
            remainder.unwrap_or(FormatError::NoPrint("no finger image in this transaction".into()))
        );
    }
    if LATENT_SEARCHES.contains(&header.first(4).text(0)) {
        exhibits.iter_mut().for_each(|exhibit| exhibit.latent = exhibit.is_probe());
    }

    let (characters, mut descriptions) =
        (CharacterSet::declared_in(&header), BTreeMap::<_, BTreeSet<_>>::new());
    for part in parts.iter().filter(|part| part.kind == 2) {
        let description = Fields::parse(part.bytes, 2)?;
        // The FBI's cards note missing fingers here, since Type-4 has no field for it.
        for exhibit in exhibits.iter_mut().filter(|exhibit| !exhibit.latent) {
            images::apply_absences(exhibit, &description, 84);
        }
        for field in description.numbers() {
            let text = Some(characters.field(&description, field)).filter(|text| !text.is_empty());
            descriptions.entry(field).or_default().extend(text);
        }
    }
    Ok(Transaction { exhibits, descriptions, remainder })
}

/// In the file's order, with each image's Type-9 records joined to it.
fn exhibits(parts: &[Part], header: &Fields) -> Vec<Exhibit> {
    let mut unclaimed: Vec<&Part> = parts.iter().filter(|part| part.kind == 9).collect();
    let can_be_marked = |part: &Part| matches!(part.kind, 3..=7 | 13..=15 | 19);
    let mut exhibits = Vec::new();
    for part in parts {
        let image = images::exhibit(part, header)
            .map(|image| Exhibit { label: part.label.clone(), ..image });
        let has_image = || parts.iter().any(|other| other.idc == part.idc && can_be_marked(other));
        if can_be_marked(part) || part.kind == 9 && !has_image() {
            let records: Vec<_> =
                unclaimed.extract_if(.., |record| record.idc == part.idc).collect();
            exhibits.extend(features::exhibits(image.as_ref(), &records));
        } else {
            exhibits.extend(image);
        }
    }
    exhibits
}
