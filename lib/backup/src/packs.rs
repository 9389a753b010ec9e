//! A backup's data: files of length-delimited messages, named by their SHA-256 and never changed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use prost::Message;
use ridgeline_proto::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// A pack is held in memory, and is one message of a restore.
const FULL_BYTES: usize = 8 << 20;
const UNFINISHED: &str = "unfinished-";

#[derive(Clone, Serialize, Deserialize)]
pub struct Pack {
    pub sha256: String,
    pub bytes: u64,
    pub items: u64,
}

/// The folder of a backup's packs.
pub struct Packs(pub PathBuf);

impl Packs {
    pub fn of(backup: &Path) -> Self {
        Self(backup.join("packs"))
    }

    /// In 256 subfolders, since a large gallery has hundreds of thousands.
    fn path(&self, sha256: &str) -> Result<PathBuf> {
        ensure!(is_hash(sha256), "the manifest names a pack wrongly");
        Ok(self.0.join(&sha256[..2]).join(sha256))
    }

    pub fn verify(&self, pack: &Pack) -> Result<Bytes> {
        let path = self.path(&pack.sha256)?;
        let bytes = fs::read(&path)
            .with_context(|| format!("the backup is incomplete: cannot read {}", path.display()))?;
        let is_whole = sha256(&bytes) == pack.sha256;
        ensure!(is_whole, "the backup is damaged: {} does not match its checksum", path.display());
        Ok(bytes.into())
    }

    pub fn read<M: Message + Default>(&self, pack: &Pack) -> Result<Vec<M>> {
        let mut bytes = self.verify(pack)?;
        (0..pack.items).map(|_| Ok(M::decode_length_delimited(&mut bytes)?)).collect()
    }

    pub fn writer(&self) -> Writer<'_> {
        Writer { packs: self, open: Vec::new(), items: 0, written: Vec::new() }
    }

    fn write(&self, bytes: &[u8], items: u64) -> Result<Pack> {
        let pack = Pack { sha256: sha256(bytes), bytes: bytes.len() as u64, items };
        if self.verify(&pack).is_ok() {
            return Ok(pack);
        }
        let path = self.path(&pack.sha256)?;
        let folder = path.parent().expect("a pack is in a subfolder");
        let write = || {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            sync_folder(folder).and_then(|()| sync_folder(&self.0))
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        self.verify(&pack).map(|_| pack)
    }

    /// Deletes the other packs, and leaves any file that is no pack.
    pub fn keep_only<'a>(&self, kept: impl Iterator<Item = &'a Pack>) -> Result<()> {
        let kept: BTreeSet<_> = kept.map(|pack| &*pack.sha256).collect();
        for file in WalkDir::new(&self.0).min_depth(2).max_depth(2) {
            let file = file?;
            let name = file.file_name().to_string_lossy();
            if name.starts_with(UNFINISHED) || is_hash(&name) && !kept.contains(&*name) {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }
}

pub struct Writer<'a> {
    packs: &'a Packs,
    open: Vec<u8>,
    items: u64,
    written: Vec<Pack>,
}

impl Writer<'_> {
    pub fn push(&mut self, item: &impl Message) -> Result<()> {
        item.encode_length_delimited(&mut self.open)?;
        self.items += 1;
        if self.open.len() >= FULL_BYTES { self.close() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Vec<Pack>> {
        if self.items > 0 {
            self.close()?;
        }
        Ok(self.written)
    }

    fn close(&mut self) -> Result<()> {
        self.written.push(self.packs.write(&self.open, self.items)?);
        self.open.clear();
        self.items = 0;
        Ok(())
    }
}

/// In hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn is_hash(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    Ok(File::open(folder)?.sync_all()?)
}
