//! Reads a store of format 1, in which all the groups of a node shared one database.

use std::path::Path;

use rocksdb::{DB, ReadOptions};

use super::families::{Family, store_options};
use super::recovery::{classify, open_after_crash};
use crate::Result;
use crate::disk::{Keys, Reader, Visitor};

/// It has the records and the log, and no value is sealed.
pub struct SharedStore(DB);

impl SharedStore {
    pub fn open(path: &Path) -> Result<Self> {
        let families = [Family::Records, Family::Log].map(Family::name);
        let mut options = store_options();
        options.create_if_missing(false);
        open_after_crash(path, || DB::open_cf_for_read_only(&options, path, families, false))
            .map(Self)
    }
}

impl Reader for SharedStore {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.0.get_cf(Family::of(key).handle(&self.0), key).map_err(classify)
    }

    fn scan(&self, keys: Keys, visit: Visitor) -> Result<()> {
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(keys.end);
        let family = Family::of(&keys.start).handle(&self.0);
        let mut cursor = self.0.raw_iterator_cf_opt(family, options);
        cursor.seek(&keys.start);
        while let Some((key, value)) = cursor.item()
            && visit(key, value)?
        {
            cursor.next();
        }
        cursor.status().map_err(classify)
    }
}
