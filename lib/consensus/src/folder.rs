//! The paths in a host's folder, and what is done to whole stores. Calls block.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Error, FORMAT_VERSION, GroupId, Result};

/// A damaged store is kept until its groups are refilled, in case the other replicas are lost too.
const SET_ASIDE: &str = "damaged-store-";
/// Deleting a store takes long and can be cut short, so it is renamed first.
const DISCARDED: &str = "discarded-";

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn format(&self) -> PathBuf {
        self.0.join("FORMAT")
    }

    pub fn notes(&self) -> PathBuf {
        self.0.join("groups")
    }

    pub fn stores(&self) -> PathBuf {
        self.0.join("stores")
    }

    pub fn store(&self, group: GroupId) -> PathBuf {
        self.stores().join(format!("{group:016x}"))
    }

    /// The one store of format 1.
    pub fn shared_store(&self) -> PathBuf {
        self.0.join("store")
    }

    pub fn finish_migration(&self, is_damaged: bool) -> Result<()> {
        replace_file(&self.format(), &FORMAT_VERSION.to_string())?;
        if is_damaged { self.set_aside(&self.shared_store()) } else { Ok(()) }
    }

    pub fn set_aside(&self, store: &Path) -> Result<()> {
        self.rename(store, SET_ASIDE)
    }

    /// Does nothing if there is no such store. [`Self::delete_discarded`] must follow.
    pub fn discard(&self, store: &Path) -> Result<()> {
        if store.exists() { self.rename(store, DISCARDED) } else { Ok(()) }
    }

    fn rename(&self, store: &Path, prefix: &str) -> Result<()> {
        let name = store.file_name().unwrap_or_default().display();
        let renamed = self.0.join(format!("{prefix}{name}-{:08x}", rand::random::<u32>()));
        fs::rename(store, renamed).map_err(Error::at(store))
    }

    pub fn stores_set_aside(&self) -> Result<Vec<PathBuf>> {
        self.named(SET_ASIDE)
    }

    pub fn delete_discarded(&self) -> Result<()> {
        for store in self.named(DISCARDED)? {
            match fs::remove_dir_all(&store) {
                // Another thread was quicker.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                deleted => deleted.map_err(Error::at(&store))?,
            }
        }
        Ok(())
    }

    fn named(&self, prefix: &str) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.0).map_err(Error::at(&self.0))?.flatten();
        let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        Ok(named.map(|entry| entry.path()).collect())
    }

    /// The groups after which the entries of a folder are named.
    pub fn groups_in(&self, folder: &Path) -> Result<Vec<GroupId>> {
        let mut groups = Vec::new();
        for entry in fs::read_dir(folder).map_err(Error::at(folder))? {
            let name = entry.map_err(Error::at(folder))?.file_name();
            groups.extend(u64::from_str_radix(&name.to_string_lossy(), 16));
        }
        Ok(groups)
    }

    /// The size of the files in a store.
    pub fn bytes_in(&self, store: &Path) -> Result<u64> {
        let files = fs::read_dir(store).map_err(Error::at(store))?;
        Ok(files.flatten().flat_map(|file| file.metadata()).map(|file| file.len()).sum())
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let space =
            rustix::fs::statvfs(&self.0).map_err(|errno| Error::at(&self.0)(errno.into()))?;
        Ok(space.f_bavail.saturating_mul(space.f_frsize))
    }
}

/// Replaces a one-line file, so that a crash leaves the old line or the new.
pub fn replace_file(path: &Path, line: &str) -> Result<()> {
    let replace = || {
        let draft = path.with_extension("new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{line}")?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        // The folder above too, since this one may be new.
        let folders = fs::canonicalize(path)?;
        folders.ancestors().skip(1).take(2).try_for_each(|folder| File::open(folder)?.sync_all())
    };
    replace().map_err(Error::at(path))
}
