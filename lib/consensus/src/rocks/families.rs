//! The column families of a store, and RocksDB's options for each.

use std::sync::{Arc, LazyLock, Mutex};

use rocksdb::compaction_filter::Decision;
use rocksdb::{
    BlockBasedOptions, Cache, ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType,
    DBRecoveryMode, LogLevel, Options,
};

use super::sealing::LiveValues;
use crate::stored::{DERIVED, LOG_ENTRY};

/// One for all the stores of the process, where RocksDB would make one for each family.
static BLOCK_CACHE: LazyLock<Cache> = LazyLock::new(|| Cache::new_lru_cache(64 << 20));

/// The size of the files of sealed values, and so the most that reclaiming one has to write.
pub const SEALED_FILE_BYTES: usize = 32 << 20;

/// What lives and dies at different rates is kept apart, so that no compaction copies one kind for
/// the sake of another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Every key of the data, with its value if that is small, and otherwise with its seal.
    Records,
    /// The large values, encrypted, in the order in which they were written.
    Sealed,
    Derived,
    Log,
}

impl Family {
    pub const ALL: [Self; 4] = [Self::Records, Self::Sealed, Self::Derived, Self::Log];

    pub fn of(key: &[u8]) -> Self {
        match key.first() {
            Some(&LOG_ENTRY) => Self::Log,
            Some(&DERIVED) => Self::Derived,
            _ => Self::Records,
        }
    }

    pub fn name(self) -> &'static str {
        ["default", "sealed", "derived", "log"][self as usize]
    }

    pub fn handle(self, db: &DB) -> &ColumnFamily {
        db.cf_handle(self.name()).expect("every family was opened")
    }

    /// Compactions drop the sealed values that `live` shows to be dead.
    pub fn descriptor(self, live: &Arc<Mutex<LiveValues>>) -> ColumnFamilyDescriptor {
        let (mut options, mut table) = (Options::default(), BlockBasedOptions::default());
        table.set_block_cache(&BLOCK_CACHE);
        options.set_compression_type(DBCompressionType::None);
        match self {
            Self::Records => {
                options.set_write_buffer_size(8 << 20);
                options.set_compression_type(DBCompressionType::Lz4);
                table.set_bloom_filter(10.0, false);
            }
            Self::Sealed => {
                // Keys only rise and are never deleted, so no two files overlap. RocksDB moves each
                // to the last level without copying it, and only a purge touches it again.
                // Left to itself, it would copy each once to clear its sequence numbers, and every
                // 30 days to pass it through the filter.
                let never = format!("bottommost_file_compaction_delay={}", u32::MAX);
                options = options.get_options_from_string(never).expect("RocksDB has this option");
                options.set_periodic_compaction_seconds(0);
                options.set_ttl(0);
                options.set_write_buffer_size(SEALED_FILE_BYTES);
                options.set_num_levels(2);
                options.set_level_zero_file_num_compaction_trigger(1);
                let live = live.clone();
                options.set_compaction_filter("dead", move |_, key: &[u8], _: &[u8]| {
                    if live.lock().unwrap().is_dead(key) {
                        Decision::Remove
                    } else {
                        Decision::Keep
                    }
                });
            }
            Self::Derived => {
                // Each value has a blob file to itself, which RocksDB deletes as soon as a
                // compaction of the keys finds the value replaced.
                options.set_enable_blob_files(true);
                options.set_blob_file_size(1);
                options.set_level_zero_file_num_compaction_trigger(1);
            }
            Self::Log => options.set_write_buffer_size(16 << 20),
        }
        options.set_block_based_table_factory(&table);
        ColumnFamilyDescriptor::new(self.name(), options)
    }
}

pub fn store_options() -> Options {
    // Otherwise each store reserves tens of megabytes for its write-ahead log, however little it holds.
    let options = Options::default().get_options_from_string("allow_fallocate=false");
    let mut options = options.expect("RocksDB has this option");
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    // Buffered writes wait in the process until the next sync, which saves a system call each.
    options.set_manual_wal_flush(true);
    // The default drops, in silence, all that follows a damaged record.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    options.set_track_and_verify_wals_in_manifest(true);
    options.set_max_total_wal_size(128 << 20);
    // With the default of one compaction thread, a purge would hold up the ordinary compactions
    // until RocksDB stalls the Raft thread's writes.
    options.set_max_background_jobs(8);
    options.set_max_open_files(256);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(2);
    options
}
