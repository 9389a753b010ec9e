//! A host's folder: the format version, and a note and a store for each group.
//!
//! The notes lie outside the stores so that they outlive them. They tell a node that has lost a
//! store which group to get back, and stop it from founding that group a second time.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::folder::{Folder, replace_file};
use crate::{Error, FORMAT_VERSION, GroupId, Result};

/// Whether other nodes hold a group too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replication {
    /// This node is the only voter, so nobody can refill it.
    Alone,
    Replicated,
    Removed,
}

impl Replication {
    const WORDS: [(Self, &str); 3] =
        [(Self::Alone, "alone"), (Self::Replicated, "replicated"), (Self::Removed, "removed")];
}

pub struct Volume {
    folder: Folder,
    notes: BTreeMap<GroupId, Replication>,
}

impl Volume {
    /// Has `migrate` convert a folder of format 1, and writes nothing to one of a later format.
    pub fn open(path: &Path, migrate: fn(&Self) -> Result<()>) -> Result<Self> {
        let folder = Folder(path.to_owned());
        let format = folder.format();
        if ![&format, &folder.stores(), &folder.shared_store()].iter().any(|path| path.exists()) {
            fs::create_dir_all(folder.notes()).map_err(Error::at(path))?;
            replace_file(&format, &FORMAT_VERSION.to_string())?;
        }
        let found = fs::read_to_string(&format).map_err(Error::at(&format))?.trim().to_owned();
        let Ok(version @ 1..=FORMAT_VERSION) = found.parse() else {
            return Err(Error::Format { path: path.to_owned(), found });
        };
        let volume = Self { notes: read_notes(&folder)?, folder };
        // No folder of format 1 lacks its store while it has those of format 2. One that seems to
        // has a damaged version, and converting it would discard them.
        if version == 1
            && (volume.folder.shared_store().exists() || !volume.folder.stores().exists())
        {
            migrate(&volume)?;
        }
        volume.folder.discard(&volume.folder.shared_store())?;
        fs::create_dir_all(volume.folder.stores()).map_err(Error::at(path))?;
        Ok(volume)
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn replication(&self, group: GroupId) -> Option<Replication> {
        self.notes.get(&group).copied()
    }

    /// The groups that have not been removed.
    pub fn groups(&self) -> Vec<GroupId> {
        let held = self.notes.iter().filter(|(_, note)| **note != Replication::Removed);
        held.map(|(group, _)| *group).collect()
    }

    pub fn note(&mut self, group: GroupId, replication: Replication) -> Result<()> {
        if self.replication(group) != Some(replication) {
            let path = self.folder.notes().join(format!("{group:016x}"));
            replace_file(&path, Replication::WORDS[replication as usize].1)?;
            self.notes.insert(group, replication);
        }
        Ok(())
    }
}

fn read_notes(folder: &Folder) -> Result<BTreeMap<GroupId, Replication>> {
    let read = |group| {
        let path = folder.notes().join(format!("{group:016x}"));
        let text = fs::read(&path).map_err(Error::at(&path))?;
        let known =
            Replication::WORDS.into_iter().find(|(_, word)| word.as_bytes() == text.trim_ascii());
        // An unreadable note is taken in the way that discards nothing and founds nothing. The
        // replica corrects it once it has loaded.
        let has_store = folder.store(group).exists() || folder.shared_store().exists();
        let assumed = if has_store { Replication::Alone } else { Replication::Removed };
        Ok((group, known.map_or(assumed, |(replication, _)| replication)))
    };
    folder.groups_in(&folder.notes())?.into_iter().map(read).collect()
}
