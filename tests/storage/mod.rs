//! What is on the disk: that it can be erased, and that later releases can still read it.

mod purge;
mod samples;

use std::path::{Path, PathBuf};

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}
