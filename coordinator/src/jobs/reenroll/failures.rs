//! The prints that a layout lacks because its models could not extract them.

use ridgeline_proto::{Result, id_text};
use serde::{Deserialize, Serialize};

use crate::metastore::gallery::Gallery;
use crate::metastore::store::{Records, from_json};

/// A stored record. It names no subject, so a purge has nothing to erase in it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub print: u64,
    /// Where the print is, in the layout that has it.
    pub shard: u32,
    /// The print is tried again if this is corrected.
    pub ppi: f32,
    pub cause: String,
}

impl Failure {
    pub fn key(lacking: &Gallery, print: u64) -> String {
        format!("{}/{}", folder(lacking), id_text(print))
    }

    pub fn all(records: &Records, lacking: &Gallery) -> Result<Vec<Self>> {
        let stored = records.page(&format!("{}/", folder(lacking)), "", usize::MAX)?;
        stored.iter().map(|(_, value)| from_json(value)).collect()
    }

    pub fn forget_all(records: &mut Records, lacking: &Gallery) {
        records.delete_under(&folder(lacking));
    }
}

fn folder(lacking: &Gallery) -> String {
    format!("failure/{}", lacking.number)
}
