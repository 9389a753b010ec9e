//! How far the changes of a gallery's two layouts have been compared.

use std::collections::BTreeMap;

use ridgeline_proto::Result;
use ridgeline_proto::v1::ChangeMark;
use serde::{Deserialize, Serialize};

use crate::metastore::gallery::Gallery;
use crate::metastore::store::Records;

/// A stored record, by Raft group. Wherever the layouts differ, a shard has a change after its mark
/// or the print is listed as a failure.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Marks(BTreeMap<u64, (u64, u64)>);

impl Marks {
    pub fn read(records: &mut Records, gallery: &Gallery) -> Result<Self> {
        Ok(records.get(&key(gallery))?.unwrap_or_default())
    }

    pub fn write(&self, records: &mut Records, gallery: &Gallery) {
        records.put(&key(gallery), self);
    }

    /// The next pass then compares every print.
    pub fn forget(records: &mut Records, gallery: &Gallery) {
        records.delete(&key(gallery));
    }

    pub fn of(&self, group: u64) -> Option<ChangeMark> {
        self.0.get(&group).map(|&(number, digest)| ChangeMark { number, digest })
    }

    pub fn set(&mut self, group: u64, mark: ChangeMark) {
        self.0.insert(group, (mark.number, mark.digest));
    }
}

fn key(gallery: &Gallery) -> String {
    format!("compared/{}", gallery.name)
}
