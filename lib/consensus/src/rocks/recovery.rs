//! Opens RocksDB after a power cut.
//!
//! A file system may record a file's new length before its new contents, so the part of a log that
//! was not yet synced can read as zeros. RocksDB accepts a log that is cut short, but takes zeros
//! in the middle of a record for damage.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rocksdb::{DB, ErrorKind};

use crate::{Error, Result};

/// No synced record ends in this many zeros, so one that has merely rotted is never cut.
const MIN_ZEROS: usize = 8;

/// Tries `open`, and once more if it finds damage and a log had zeros to cut off.
pub fn open_after_crash(path: &Path, open: impl Fn() -> Result<DB, rocksdb::Error>) -> Result<DB> {
    let opened = open().map_err(classify);
    if matches!(opened, Err(Error::Damaged(_))) && cut_zeros(path).map_err(Error::at(path))? {
        return open().map_err(classify);
    }
    opened
}

pub fn classify(error: rocksdb::Error) -> Error {
    let is_missing = error.as_ref().contains("No such file or directory");
    if is_missing || error.kind() == ErrorKind::Corruption {
        return Error::damaged(error);
    }
    Error::Disk(error.into_string())
}

/// Oldest first.
pub fn write_ahead_logs(store: &Path) -> io::Result<Vec<PathBuf>> {
    numbered_files(store, |name| name.strip_suffix(".log"))
}

fn numbered_files(store: &Path, number: fn(&str) -> Option<&str>) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(store)? {
        let entry = entry?;
        let number = entry.file_name().to_str().and_then(|name| number(name)?.parse::<u64>().ok());
        files.extend(number.map(|number| (number, entry.path())));
    }
    files.sort();
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

/// Says whether there were any.
fn cut_zeros(store: &Path) -> io::Result<bool> {
    let manifests = numbered_files(store, |name| name.strip_prefix("MANIFEST-"))?;
    let mut has_cut = false;
    for files in [write_ahead_logs(store)?, manifests] {
        for path in files.iter().rev() {
            let bytes = fs::read(path)?;
            let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            if bytes.len() - end >= MIN_ZEROS {
                tracing::warn!(path = %path.display(), "cut off the zeros that a power cut left");
                let file = File::options().write(true).open(path)?;
                file.set_len(end as u64).and_then(|()| file.sync_all())?;
                has_cut = true;
            }
            // Cutting an older log would lose a write while keeping a later one.
            if end > 0 {
                break;
            }
        }
    }
    Ok(has_cut)
}
