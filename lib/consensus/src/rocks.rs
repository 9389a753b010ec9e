//! The store in RocksDB.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rocksdb::{
    BlockBasedOptions, BottommostLevelCompaction, ColumnFamily, ColumnFamilyDescriptor,
    CompactOptions, DB, DBCompressionType, DBRecoveryMode, ErrorKind, LogLevel, Options,
    ReadOptions, Snapshot, WriteBatch,
};

use crate::disk::{Batch, Disk, Durability, Edit, Keys, Reader, Visitor};
use crate::stored::LOG_ENTRY;
use crate::{Error, Result};

/// Log entries die young, so they are kept out of the compactions of the data.
const LOG_FAMILY: &str = "log";
const DATA_FAMILY: &str = "default";

pub struct Rocks {
    db: Mutex<Option<Arc<DB>>>,
    damage: OnceLock<Error>,
}

impl Rocks {
    pub fn open(path: &Path) -> Result<Self> {
        let mut options = Options::default();
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        // Buffered writes wait in the process until the next sync, which saves a system call each.
        options.set_manual_wal_flush(true);
        // The default drops, in silence, all that follows a damaged record.
        options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
        options.set_track_and_verify_wals_in_manifest(true);
        options.set_max_total_wal_size(256 << 20);
        options.set_max_open_files(256);
        options.set_log_level(LogLevel::Warn);
        options.set_keep_log_file_num(2);
        let families = [(DATA_FAMILY, data_options()), (LOG_FAMILY, Options::default())]
            .map(|(name, options)| ColumnFamilyDescriptor::new(name, options));
        let db = DB::open_cf_descriptors(&options, path, families).map_err(classify)?;
        Ok(Self { db: Mutex::new(Some(Arc::new(db))), damage: OnceLock::new() })
    }

    /// The first failed checksum. After one, every call fails.
    pub fn damage(&self) -> Option<&Error> {
        self.damage.get()
    }

    /// Rewrites every file, so that nothing deleted is left in any.
    pub fn rewrite(&self) -> Result<()> {
        let db = self.db()?;
        // A compaction keeps whatever a frozen reader can still see.
        if db.property_int_value("rocksdb.num-snapshots") != Ok(Some(0)) {
            return Err(Error::Unavailable("a snapshot is being sent"));
        }
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        let families = [family(&db, &[]), family(&db, &[LOG_ENTRY])];
        for family in families {
            db.flush_cf(family).map_err(|error| self.note(error))?;
        }
        let collect_blobs = |share| {
            db.set_options_cf(families[0], &[("blob_garbage_collection_age_cutoff", share)])
                .map_err(|error| self.note(error))
        };
        collect_blobs("1.0")?;
        for family in families {
            db.compact_range_cf_opt(family, None::<&[u8]>, None::<&[u8]>, &options);
        }
        collect_blobs("0")?;
        // A compaction reports nothing, but one that failed fails the next write.
        self.write(vec![Edit::Delete(vec![0])], Durability::Synced)
    }

    /// Returns once the files are closed. Calls in progress are cut short.
    pub fn close(&self) {
        let Some(db) = self.db.lock().unwrap().take() else { return };
        if let Err(error) = db.flush_wal(true) {
            tracing::warn!(%error, "the store was closed without a last sync");
        }
        db.cancel_all_background_work(false);
        let mut shared = db;
        while let Err(in_use) = Arc::try_unwrap(shared) {
            shared = in_use;
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn db(&self) -> Result<Arc<DB>> {
        match self.damage() {
            Some(damage) => Err(damage.clone()),
            None => self.db.lock().unwrap().clone().ok_or(Error::STOPPED),
        }
    }

    fn note(&self, error: rocksdb::Error) -> Error {
        match classify(error) {
            damage @ Error::Damaged(_) => self.damage.get_or_init(|| damage).clone(),
            other => other,
        }
    }
}

fn data_options() -> Options {
    let mut options = Options::default();
    options.set_compression_type(DBCompressionType::Lz4);
    // Images, templates and segments are large and never change: compactions move only their keys.
    options.set_enable_blob_files(true);
    options.set_min_blob_size(4096);
    // Only `rewrite` collects dead ones. Keys are scattered, so the default would have every
    // compaction copy blobs, and a bulk enrolment would slow as the store grows.
    options.set_enable_blob_gc(true);
    options.set_blob_gc_age_cutoff(0.0);
    let mut table = BlockBasedOptions::default();
    table.set_bloom_filter(10.0, false);
    options.set_block_based_table_factory(&table);
    options
}

fn classify(error: rocksdb::Error) -> Error {
    match error.kind() {
        ErrorKind::Corruption => Error::damaged(error),
        _ => Error::Disk(error.into_string()),
    }
}

fn family<'a>(db: &'a DB, key: &[u8]) -> &'a ColumnFamily {
    let name = if key.first() == Some(&LOG_ENTRY) { LOG_FAMILY } else { DATA_FAMILY };
    db.cf_handle(name).expect("both families were opened")
}

/// Reads the latest state, or a snapshot.
struct Reading<'a> {
    rocks: &'a Rocks,
    db: &'a DB,
    snapshot: Option<Snapshot<'a>>,
}

impl Reading<'_> {
    fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        if let Some(snapshot) = &self.snapshot {
            options.set_snapshot(snapshot);
        }
        options
    }

    fn scan_with(&self, mut options: ReadOptions, keys: Keys, visit: Visitor) -> Result<()> {
        options.fill_cache(false);
        options.set_iterate_upper_bound(keys.end);
        let mut cursor = self.db.raw_iterator_cf_opt(family(self.db, &keys.start), options);
        cursor.seek(&keys.start);
        while let Some((key, value)) = cursor.item() {
            if !visit(key, value)? {
                break;
            }
            // Gives way to `close`.
            self.rocks.db()?;
            cursor.next();
        }
        cursor.status().map_err(|error| self.rocks.note(error))
    }
}

impl Reader for Reading<'_> {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let value = self.db.get_cf_opt(family(self.db, key), key, &self.options());
        value.map_err(|error| self.rocks.note(error))
    }

    fn scan(&self, keys: Keys, visit: Visitor) -> Result<()> {
        self.scan_with(self.options(), keys, visit)
    }
}

impl Reader for Rocks {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Reading { rocks: self, db: &*self.db()?, snapshot: None }.get(key)
    }

    fn scan(&self, keys: Keys, visit: Visitor) -> Result<()> {
        Reading { rocks: self, db: &*self.db()?, snapshot: None }.scan(keys, visit)
    }
}

impl Disk for Rocks {
    fn scan_unchecked(&self, keys: Keys, visit: Visitor) -> Result<()> {
        let mut options = ReadOptions::default();
        options.set_verify_checksums(false);
        Reading { rocks: self, db: &*self.db()?, snapshot: None }.scan_with(options, keys, visit)
    }

    fn write(&self, batch: Batch, durability: Durability) -> Result<()> {
        let db = self.db()?;
        let mut edits = WriteBatch::default();
        for edit in batch {
            match edit {
                Edit::Put(key, value) => edits.put_cf(family(&db, &key), &key, value),
                Edit::Delete(key) => edits.delete_cf(family(&db, &key), &key),
                Edit::DeleteRange(keys) => {
                    edits.delete_range_cf(family(&db, &keys.start), &keys.start, &keys.end);
                }
            }
        }
        db.write(edits).map_err(|error| self.note(error))?;
        match durability {
            Durability::Buffered => Ok(()),
            Durability::Synced => db.flush_wal(true).map_err(|error| self.note(error)),
        }
    }

    fn frozen(&self, read: &mut dyn FnMut(&dyn Reader) -> Result<()>) -> Result<()> {
        let db = self.db()?;
        read(&Reading { rocks: self, db: &db, snapshot: Some(db.snapshot()) })
    }
}
