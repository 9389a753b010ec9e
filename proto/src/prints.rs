//! Converts a shard's record of a print to the forms that the public API shows.

use crate::peer::PrintRecord;
use crate::v1::Print;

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
