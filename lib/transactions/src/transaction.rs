//! Puts records together under their Type-1 record.

use std::time::SystemTime;

use chrono::{DateTime, Utc};

use crate::record::{Characters, Record, items};

/// Whose rules give the types of transaction and the Type-2 fields their meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Ebts,
    Interpol,
}

/// What makes a transaction one of a kind.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub time: SystemTime,
    /// Never used twice. INT-I has room for its last eight digits.
    pub serial: u64,
}

/// A transaction that lacks only its stamp.
pub struct Transaction {
    profile: Profile,
    kind: &'static str,
    pub(crate) origin: String,
    pub(crate) destination: String,
    /// The control number of the request that it answers.
    pub(crate) reference: String,
    /// That of its Type-4 record, which has no field for one.
    pub(crate) ppi: Option<f32>,
    is_ascii: bool,
    /// The type and IDC of each record in `body`.
    content: Vec<(u32, u8)>,
    body: Vec<u8>,
}

impl Transaction {
    /// The agencies are placeholders, of the form that the profile asks for.
    pub(crate) fn new(profile: Profile, kind: &'static str) -> Self {
        let prefix = if profile == Profile::Interpol { "ZZ/" } else { "" };
        Self {
            profile,
            kind,
            origin: format!("{prefix}RIDGELINE"),
            destination: format!("{prefix}UNKNOWN00"),
            reference: String::new(),
            ppi: None,
            is_ascii: true,
            content: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Field 1.004, such as `SRL`.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Empty names change nothing.
    pub(crate) fn address(&mut self, origin: &str, destination: &str) {
        for (agency, name) in [(&mut self.origin, origin), (&mut self.destination, destination)] {
            if !name.is_empty() {
                *agency = name.into();
            }
        }
    }

    /// Adds the Type-2 record. INT-I keeps its first one to ASCII, so other text comes in a second.
    pub(crate) fn describe(&mut self, description: &Record) {
        if self.profile == Profile::Interpol && !description.is_ascii() {
            let ascii = description.clone().set(2, "00").encode(Characters::Ascii, &[]);
            self.push_encoded(2, 0, &ascii);
        }
        self.push(description, 0, &[]);
    }

    pub(crate) fn push(&mut self, record: &Record, idc: u8, image: &[u8]) {
        self.is_ascii &= record.is_ascii();
        let bytes = record.clone().set(2, format!("{idc:02}")).encode(Characters::Utf8, image);
        self.push_encoded(record.kind, idc, &bytes);
    }

    pub(crate) fn push_encoded(&mut self, kind: u32, idc: u8, bytes: &[u8]) {
        self.content.push((kind, idc));
        self.body.extend_from_slice(bytes);
    }

    /// Field 1.009.
    pub fn control_number(&self, stamp: Stamp) -> String {
        match self.profile {
            // Two installations can draw the same serial number, but hardly for the same content.
            Profile::Ebts => format!("RL{:010}{:08X}", stamp.serial, crc32fast::hash(&self.body)),
            Profile::Interpol => {
                const CHECK_LETTERS: &[u8; 23] = b"ZABCDEFGHJKLMNPQRTUVWXY";
                let year = DateTime::<Utc>::from(stamp.time).format("%y");
                let digits = format!("{year}{:08}", stamp.serial % 100_000_000);
                let number: u64 = digits.parse().expect("they are ten digits");
                format!("{digits}{}", char::from(CHECK_LETTERS[(number % 23) as usize]))
            }
        }
    }

    pub fn to_bytes(&self, stamp: Stamp) -> Vec<u8> {
        let (version, domain) = match self.profile {
            Profile::Ebts => ("0502", items!["NORAM", "EBTS 11.2"]),
            Profile::Interpol => ("0400", items!["INT-I", "5.03"]),
        };
        let listed = self.content.iter().map(|(kind, idc)| items![kind, format!("{idc:02}")]);
        let pixels_a_mm = format!("{:05.2}", self.ppi.unwrap_or(0.0) / 25.4);
        let mut header = Record::new(1);
        header
            .set(2, version)
            .table(3, [items![1, self.content.len()]].into_iter().chain(listed))
            .set(4, self.kind)
            .set(5, date(stamp.time))
            .set(7, &self.destination)
            .set(8, &self.origin)
            .set(9, self.control_number(stamp))
            .set(10, &self.reference)
            .set(11, &pixels_a_mm)
            .set(12, &pixels_a_mm)
            .table(13, [domain])
            .set(14, DateTime::<Utc>::from(stamp.time).format("%Y%m%d%H%M%SZ"))
            .table(15, (!self.is_ascii).then(|| items!["003", "UTF-8"]));
        [&header.encode(Characters::Ascii, &[]), &self.body[..]].concat()
    }
}

/// As every date field has it, in UTC.
pub(crate) fn date(time: SystemTime) -> String {
    DateTime::<Utc>::from(time).format("%Y%m%d").to_string()
}
