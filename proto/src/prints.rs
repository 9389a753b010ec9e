//! Converts a shard's record of a print to the forms that the public API shows.

use std::collections::BTreeSet;

use prost::Message;

use crate::peer::PrintRecord;
use crate::v1::{BackupPrint, Person, Print};

/// How the id of a print, a node or a cluster is written.
pub fn id_text(id: u64) -> String {
    format!("{id:016x}")
}

impl From<PrintRecord> for Print {
    fn from(record: PrintRecord) -> Self {
        let PrintRecord { id, subject, finger, ppi, name, minutiae_only, impression, .. } = record;
        Self { id: id_text(id), subject, finger, ppi, name, minutiae_only, impression }
    }
}

impl Person {
    /// `None` for no prints. They must all be of one subject.
    pub fn of(prints: &[PrintRecord]) -> Option<Self> {
        let PrintRecord { subject, attributes, .. } = prints.first()?.clone();
        let merges = prints.iter().flat_map(|print| &print.merges);
        let merged = BTreeSet::from_iter(merges.map(|merge| merge.subject.clone()));
        Some(Self {
            subject,
            attributes,
            prints: prints.len() as u32,
            merged: Vec::from_iter(merged),
        })
    }
}

// A `BackupPrint` is a `PrintRecord` with two more fields, and the shared ones have the same numbers.

impl From<PrintRecord> for BackupPrint {
    /// Without its source and template.
    fn from(record: PrintRecord) -> Self {
        Self::decode(&*record.encode_to_vec()).expect("the fields agree")
    }
}

impl BackupPrint {
    pub fn record(&self) -> PrintRecord {
        let bare =
            Self { source: Default::default(), template: Default::default(), ..self.clone() };
        PrintRecord::decode(&*bare.encode_to_vec()).expect("the fields agree")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_keeps_every_field_of_a_record() {
        let record = PrintRecord {
            id: 1,
            subject: "s".into(),
            finger: 2,
            impression: Some(3),
            ppi: 500.0,
            ppi_given: true,
            name: "n".into(),
            minutiae_only: true,
            enrolled_at: 4,
            alias: 5,
            attributes: [("sex".into(), "F".into())].into(),
            merges: vec![Default::default()],
        };
        let print = BackupPrint { source: vec![7].into(), ..record.clone().into() };
        assert_eq!((&*print.subject, &*print.name, print.enrolled_at), ("s", "n", 4));
        assert_eq!(print.record(), record);
    }
}
