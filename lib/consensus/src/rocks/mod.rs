//! One replica's store, which is a RocksDB database of its own.
//!
//! RocksDB stops writing to a database in which it meets a bad checksum. With one for each
//! replica, damage and compaction stop at the edge of a group.

mod families;
mod format_1;
mod purge;
mod recovery;
mod sealing;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rocksdb::{DB, ReadOptions, Snapshot, WriteBatch};

use self::families::Family;
pub use self::format_1::SharedStore;
use self::recovery::{classify, open_after_crash};
use self::sealing::{LiveValues, MIN_SEALED_BYTES, Seal, Value};
use crate::disk::{Batch, Disk, Durability, Edit, Keys, Reader, Visitor};
use crate::{Error, Result};

#[derive(Default)]
pub struct Rocks {
    path: PathBuf,
    db: Mutex<Option<Arc<DB>>>,
    damage: OnceLock<Error>,
    /// The number of the next sealed value. It stays locked until the value is written, so every
    /// lower number is in the store.
    next_number: Mutex<u64>,
    /// Shared with the compaction filter. It calls nothing dead except while space is reclaimed.
    live: Arc<Mutex<LiveValues>>,
    purging: Mutex<()>,
    /// A whole copy of the group's data was deleted, so there may be much space to reclaim.
    dropped_a_slot: AtomicBool,
}

impl Rocks {
    /// Opens or makes the store. One that is damaged is given too, and fails every call.
    pub fn open(path: &Path) -> Result<Self> {
        let rocks = Self { path: path.to_owned(), ..Self::default() };
        if !path.exists() {
            let parent = path.parent().expect("a store lies in a folder");
            fs::create_dir_all(path)
                .and_then(|()| File::open(parent)?.sync_all())
                .map_err(Error::at(path))?;
        }
        match rocks.open_db() {
            Err(damage @ Error::Damaged(_)) => drop(rocks.note(damage)),
            opened => opened?,
        }
        Ok(rocks)
    }

    fn open_db(&self) -> Result<()> {
        let db = open_after_crash(&self.path, || {
            let families = Family::ALL.map(|family| family.descriptor(&self.live));
            DB::open_cf_descriptors(&families::store_options(), &self.path, families)
        })?;
        let mut cursor = db.raw_iterator_cf(Family::Sealed.handle(&db));
        cursor.seek_to_last();
        cursor.status().map_err(classify)?;
        let last = cursor.key().and_then(sealing::number_of);
        drop(cursor);
        *self.next_number.lock().unwrap() = last.map_or(0, |last| last + 1);
        *self.db.lock().unwrap() = Some(Arc::new(db));
        Ok(())
    }

    /// The first failed checksum. After one, every call fails.
    pub fn damage(&self) -> Option<&Error> {
        self.damage.get()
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

    fn note(&self, error: Error) -> Error {
        match error {
            Error::Damaged(_) => self.damage.get_or_init(|| error).clone(),
            other => other,
        }
    }

    fn checked<T>(&self, outcome: Result<T, rocksdb::Error>) -> Result<T> {
        outcome.map_err(|error| self.note(classify(error)))
    }

    /// Segments are tens of megabytes. In the write-ahead log they would hold up Raft's next sync,
    /// so they go straight to their files.
    fn write_past_the_log(&self, db: &DB, derived: WriteBatch) -> Result<()> {
        // What they were derived from must be durable before they are.
        self.checked(db.flush_wal(true))?;
        self.checked(db.write_without_wal(derived))?;
        self.checked(db.flush_cf(Family::Derived.handle(db)))
    }
}

/// Reads the latest state, or a snapshot.
struct Reading<'a> {
    rocks: &'a Rocks,
    db: &'a DB,
    snapshot: Option<Snapshot<'a>>,
}

impl Reading<'_> {
    fn options(&self, fill_cache: bool) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.fill_cache(fill_cache);
        if let Some(snapshot) = &self.snapshot {
            options.set_snapshot(snapshot);
        }
        options
    }

    fn stored(&self, family: Family, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let options = self.options(family == Family::Records);
        self.rocks.checked(self.db.get_cf_opt(family.handle(self.db), key, &options))
    }

    fn decode<'r>(&self, record: &'r [u8]) -> Result<Value<'r>> {
        Value::decode(record).map_err(|error| self.rocks.note(error))
    }

    fn unseal(&self, seal: &Seal) -> Result<Option<Vec<u8>>> {
        let sealed = self.stored(Family::Sealed, &seal.number.to_be_bytes())?;
        sealed.map(|sealed| seal.open(sealed)).transpose().map_err(|error| self.rocks.note(error))
    }

    fn missing_value(&self) -> Error {
        self.rocks.note(Error::damaged("a sealed value is missing"))
    }

    /// Visits the values as they are stored. The keys must be of one family.
    fn scan_stored(&self, mut options: ReadOptions, keys: Keys, visit: Visitor) -> Result<()> {
        options.set_iterate_upper_bound(keys.end);
        let family = Family::of(&keys.start).handle(self.db);
        let mut cursor = self.db.raw_iterator_cf_opt(family, options);
        cursor.seek(&keys.start);
        while let Some((key, value)) = cursor.item() {
            if !visit(key, value)? {
                break;
            }
            // Gives way to `close`.
            self.rocks.check()?;
            cursor.next();
        }
        self.rocks.checked(cursor.status())
    }

    /// Needs a snapshot, which keeps a purge from dropping the sealed values on its way.
    fn scan_with(&self, options: ReadOptions, keys: Keys, visit: Visitor) -> Result<()> {
        if Family::of(&keys.start) != Family::Records {
            return self.scan_stored(options, keys, visit);
        }
        self.scan_stored(options, keys, &mut |key, record| match self.decode(record)? {
            Value::Inline(value) => visit(key, value),
            Value::Sealed(seal) => {
                visit(key, &self.unseal(&seal)?.ok_or_else(|| self.missing_value())?)
            }
        })
    }
}

impl Reader for Reading<'_> {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let family = Family::of(key);
        if family != Family::Records {
            return self.stored(family, key);
        }
        // A value can be deleted and purged between the two reads. It is missing only if the
        // record still points to it afterwards.
        let mut tried = None;
        while let Some(record) = self.stored(family, key)? {
            match self.decode(&record)? {
                Value::Inline(value) => return Ok(Some(value.to_vec())),
                Value::Sealed(seal) if tried.replace(seal) == Some(seal) => {
                    return Err(self.missing_value());
                }
                Value::Sealed(seal) => {
                    if let Some(value) = self.unseal(&seal)? {
                        return Ok(Some(value));
                    }
                }
            }
        }
        Ok(None)
    }

    fn scan(&self, keys: Keys, visit: Visitor) -> Result<()> {
        self.scan_with(self.options(false), keys, visit)
    }
}

impl Reader for Rocks {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Reading { rocks: self, db: &*self.db()?, snapshot: None }.get(key)
    }

    fn scan(&self, keys: Keys, visit: Visitor) -> Result<()> {
        self.frozen(&mut |frozen| frozen.scan(keys.clone(), visit))
    }
}

impl Disk for Rocks {
    fn check(&self) -> Result<()> {
        self.db().map(drop)
    }

    fn scan_unchecked(&self, keys: Keys, visit: Visitor) -> Result<()> {
        let db = self.db()?;
        let reading = Reading { rocks: self, db: &db, snapshot: Some(db.snapshot()) };
        let mut options = reading.options(false);
        options.set_verify_checksums(false);
        reading.scan_with(options, keys, visit)
    }

    fn write(&self, batch: Batch, durability: Durability) -> Result<()> {
        let db = self.db()?;
        let (mut logged, mut derived) = (WriteBatch::default(), WriteBatch::default());
        let mut next_number = self.next_number.lock().unwrap();
        for edit in batch {
            let family = Family::of(edit.key());
            let handle = family.handle(&db);
            match (family, edit) {
                (Family::Records, Edit::Put(key, value)) if value.len() < MIN_SEALED_BYTES => {
                    logged.put_cf(handle, key, Value::Inline(&value).encode());
                }
                (Family::Records, Edit::Put(key, mut value)) => {
                    let seal = Seal::close(*next_number, &mut value);
                    *next_number += 1;
                    logged.put_cf(Family::Sealed.handle(&db), seal.number.to_be_bytes(), value);
                    logged.put_cf(handle, key, Value::Sealed(seal).encode());
                }
                (Family::Derived, Edit::Put(key, value)) => derived.put_cf(handle, key, value),
                (Family::Derived, Edit::Delete(key)) => derived.delete_cf(handle, key),
                (_, Edit::Put(key, value)) => logged.put_cf(handle, key, value),
                // A sealed value stays behind when its record goes, until a purge reclaims it.
                (_, Edit::Delete(key)) => logged.delete_cf(handle, key),
                (_, Edit::DeleteRange(keys)) => {
                    self.dropped_a_slot.fetch_or(family == Family::Derived, Ordering::Relaxed);
                    logged.delete_range_cf(handle, keys.start, keys.end);
                }
            }
        }
        if !logged.is_empty() {
            self.checked(db.write(logged))?;
        }
        drop(next_number);
        if !derived.is_empty() {
            return self.write_past_the_log(&db, derived);
        }
        match durability {
            Durability::Buffered => Ok(()),
            Durability::Synced => self.checked(db.flush_wal(true)),
        }
    }

    fn frozen(&self, read: &mut dyn FnMut(&dyn Reader) -> Result<()>) -> Result<()> {
        let db = self.db()?;
        read(&Reading { rocks: self, db: &db, snapshot: Some(db.snapshot()) })
    }
}
