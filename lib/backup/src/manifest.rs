//! The one file that says what a backup consists of.
//!
//! Its first line gives the format and the SHA-256 of the rest. It is replaced in one step, after
//! every pack that it names is on the disk.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::packs::{Pack, sha256, sync_folder};

pub const FINISHED: &str = "manifest";
/// Lists the shards that a run has done so far, so that the next one need not fetch them again.
pub const UNFINISHED: &str = "progress";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    sha256: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub cluster: String,
    /// RFC 3339. It holds every write that was acknowledged by then.
    pub began: String,
    pub galleries: Vec<Gallery>,
    pub audit: Vec<Pack>,
    pub casework: Vec<Pack>,
}

#[derive(Serialize, Deserialize)]
pub struct Gallery {
    pub name: String,
    pub layout: u32,
    pub models: Pack,
    /// The packs of each shard's prints.
    pub shards: Vec<Vec<Pack>>,
}

impl Gallery {
    pub fn prints(&self) -> u64 {
        self.shards.iter().flatten().map(|pack| pack.items).sum()
    }
}

impl Manifest {
    /// `None` if the folder has none.
    pub fn read(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = folder.join(name);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let damaged = || format!("{} is damaged", path.display());
        let text = String::from_utf8(bytes).ok().with_context(damaged)?;
        let (header, body) = text.split_once('\n').with_context(damaged)?;
        let header: Header = serde_json::from_str(header).ok().with_context(damaged)?;
        if header.format != FORMAT {
            bail!(
                "the backup has format version {}, and this release reads version {FORMAT}; nothing was changed",
                header.format
            );
        }
        ensure!(header.sha256 == sha256(body.as_bytes()), damaged());
        serde_json::from_str(body).with_context(damaged)
    }

    pub fn write(&self, folder: &Path, name: &str) -> Result<()> {
        let body = serde_json::to_string_pretty(self)? + "\n";
        let header = Header { format: FORMAT, sha256: sha256(body.as_bytes()) };
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(format!("{}\n{body}", serde_json::to_string(&header)?).as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(folder.join(name))?;
        sync_folder(folder)
    }

    pub fn packs_of(&self, layout: u32, shard: u32) -> impl Iterator<Item = &Pack> {
        let galleries = self.galleries.iter().filter(move |gallery| gallery.layout == layout);
        galleries.filter_map(move |gallery| gallery.shards.get(shard as usize)).flatten()
    }

    pub fn packs(&self) -> impl Iterator<Item = &Pack> {
        let of_galleries = (self.galleries.iter())
            .flat_map(|gallery| gallery.shards.iter().flatten().chain([&gallery.models]));
        of_galleries.chain(&self.audit).chain(&self.casework)
    }
}
