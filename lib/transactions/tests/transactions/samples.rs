//! Requests and prints to test with, and short ways to read what was written.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use ridgeline_formats::{Document, Entry, Envelope, Overrides, Record};
use ridgeline_transactions::{Image, Print, Stamp, Transaction};

/// 2 January 2027.
pub fn time() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_848_000)
}

/// A Type-1 and a Type-2 record. In a value, `|` ends an item and `;` a subfield.
pub fn request(header: &[(u32, &str)], description: &[(u32, &str)]) -> Vec<u8> {
    let record = |kind: u32, fields: &[(u32, &str)]| {
        let field = |(tag, value): &(u32, &str)| format!("\x1d{kind}.{tag:03}:{value}");
        let body = String::from_iter(fields.iter().map(field)).replace('|', "\x1f");
        format!("{kind}.001:{:06}{}\x1c", body.len() + 13, body.replace(';', "\x1e"))
    };
    let header = record(1, &[&[(3, "1|1;2|00")], header].concat());
    (header + &record(2, &[&[(2, "00")], description].concat())).into()
}

pub fn ebts(kind: &str, description: &[(u32, &str)]) -> Vec<u8> {
    request(&[(4, kind), (7, "AFIS00000"), (8, "LAB000001"), (9, "TCN0000001")], description)
}

pub fn interpol(kind: &str, description: &[(u32, &str)]) -> Vec<u8> {
    let header = [(4, kind), (7, "DE/AFIS"), (8, "NL/LAB"), (9, "1100000002A"), (13, "INT-I|5.03")];
    request(&header, description)
}

pub fn sample(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../formats/tests/samples").join(name))
        .unwrap()
}

pub fn records(file: &[u8]) -> Vec<Record> {
    let entries = Document::read(file).unwrap().for_inspection(&Overrides::default()).unwrap();
    let record = |entry| match entry {
        Entry::Print(record) => record,
        other => panic!("{other:?}"),
    };
    entries.into_iter().map(record).collect()
}

pub fn print(name: &str, finger: u8, ppi: f32) -> Print {
    let image = Some(Image::of(&records(&sample(name))[0].source).unwrap());
    Print {
        finger,
        impression: None,
        ppi,
        has_guessed_scale: false,
        received: time(),
        image,
        marks: None,
        comment: String::new(),
    }
}

/// Its bytes, which are also left under `name` for the other reader.
pub fn written(transaction: &Transaction, name: &str) -> Vec<u8> {
    let bytes = transaction.to_bytes(Stamp { time: time(), serial: 1_798_848_000 });
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("transactions");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{name}.{}", transaction.kind().to_lowercase())), &bytes)
        .unwrap();
    bytes
}

/// Type-1 or Type-2 fields, spelt as for [`request`].
pub fn fields<const N: usize>(file: &[u8], kind: u32, tags: [u32; N]) -> [String; N] {
    let envelope = Envelope::read(file).unwrap();
    tags.map(|tag| {
        let value = if kind == 1 { envelope.header(tag) } else { envelope.description(tag) };
        Vec::from_iter(value.iter().map(|items| items.join("|"))).join(";")
    })
}
