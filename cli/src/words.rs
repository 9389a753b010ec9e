//! How values read in tables and sentences.

use std::collections::BTreeMap;

use ridgeline_formats::finger;
use ridgeline_proto::v1::PpiOrigin;

/// Such as "1 print" and "2 prints".
pub fn count(number: impl TryInto<u64>, thing: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

pub fn finger(code: u32) -> &'static str {
    finger::name(code.try_into().unwrap_or(finger::UNKNOWN))
}

/// Such as "name: Ada Quill, sex: F".
pub fn attributes(attributes: &BTreeMap<String, String>) -> String {
    Vec::from_iter(attributes.iter().map(|(name, value)| format!("{name}: {value}"))).join(", ")
}

/// A file, or one record of it.
pub fn place(file: &str, record: &str) -> String {
    if record.is_empty() { file.to_owned() } else { format!("{file}, {record}") }
}

/// The value of `ppi_origin` in JSON.
pub fn origin(origin: PpiOrigin) -> Option<&'static str> {
    match origin {
        PpiOrigin::Unspecified => None,
        PpiOrigin::Given => Some("given"),
        PpiOrigin::File => Some("file"),
        PpiOrigin::Ridges => Some("ridges"),
        PpiOrigin::Assumed => Some("assumed"),
    }
}

/// A resolution, marked when neither the user nor the file stated it.
pub fn resolution(ppi: f32, origin: PpiOrigin) -> String {
    match origin {
        PpiOrigin::Ridges => format!("{ppi} ppi (judged from the ridges)"),
        PpiOrigin::Assumed => format!("{ppi} ppi (assumed)"),
        _ => format!("{ppi} ppi"),
    }
}
