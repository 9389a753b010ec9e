//! A backup's data: files of length-delimited messages, named by their hash and never changed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use prost::Message;
use ridgeline_proto::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use crate::key::{Key, SEAL_BYTES};
use crate::location::{Location, UNFINISHED};

pub const FOLDER: &str = "packs";
/// A pack is held in memory, and is one message of a restore.
const FULL_BYTES: usize = 8 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pack {
    /// Of its messages. In an encrypted backup it is an HMAC.
    pub sha256: String,
    /// The length of its file.
    pub bytes: u64,
    pub items: u64,
}

impl Pack {
    /// In 256 subfolders, since a large gallery has hundreds of thousands.
    pub fn file(&self) -> String {
        format!("{FOLDER}/{:.2}/{}", self.sha256, self.sha256)
    }
}

/// The messages of a pack that is not yet written.
#[derive(Default)]
pub struct Draft {
    bytes: Vec<u8>,
    pub items: u64,
}

impl Draft {
    pub fn push(&mut self, item: &impl Message) {
        item.encode_length_delimited(&mut self.bytes).expect("a vector grows");
        self.items += 1;
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES
    }
}

/// The bytes of the packs that a run has read and written.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Traffic {
    pub read: u64,
    pub written: u64,
}

/// The packs of one backup.
#[derive(Clone)]
pub struct Packs {
    pub location: Location,
    pub key: Option<Key>,
    traffic: Arc<Mutex<Traffic>>,
}

impl Packs {
    pub fn new(location: Location, key: Option<Key>) -> Self {
        Self { location, key, traffic: Arc::default() }
    }

    pub fn traffic(&self) -> Traffic {
        *self.traffic.lock().unwrap()
    }

    pub fn count(&self, more: Traffic) {
        let mut traffic = self.traffic.lock().unwrap();
        traffic.read += more.read;
        traffic.written += more.written;
    }

    pub fn hash(&self, bytes: &[u8]) -> String {
        self.key.as_ref().map_or_else(|| sha256(bytes), |key| key.hash(bytes))
    }

    pub fn seal(&self, bytes: Vec<u8>) -> Vec<u8> {
        match &self.key {
            Some(key) => key.seal(bytes),
            None => bytes,
        }
    }

    pub fn open(&self, bytes: Vec<u8>) -> Option<Vec<u8>> {
        match &self.key {
            Some(key) => key.open(bytes),
            None => Some(bytes),
        }
    }

    pub async fn verify(&self, pack: &Pack) -> Result<Bytes> {
        ensure!(is_hash(&pack.sha256), "the manifest names a pack wrongly");
        let path = self.location.path().join(pack.file());
        let stored = (self.location.read(&pack.file()).await?)
            .with_context(|| format!("the backup is incomplete: {} is missing", path.display()))?;
        self.count(Traffic { read: stored.len() as u64, written: 0 });
        let (this, name) = (self.clone(), pack.sha256.clone());
        let check = move || this.open(stored).filter(|bytes| this.hash(bytes) == name);
        spawn_blocking(check).await?.map(Bytes::from).with_context(|| {
            format!("the backup is damaged: {} does not match its checksum", path.display())
        })
    }

    pub async fn read<M: Message + Default>(&self, pack: &Pack) -> Result<Vec<M>> {
        let mut bytes = self.verify(pack).await?;
        (0..pack.items).map(|_| Ok(M::decode_length_delimited(&mut bytes)?)).collect()
    }

    /// Does not write a pack that is there already. `is_sound` may vouch for it, to save reading it.
    pub async fn write(&self, draft: Draft, is_sound: impl Fn(&Pack) -> bool) -> Result<Pack> {
        let (this, Draft { bytes, items }) = (self.clone(), draft);
        let length = bytes.len() + self.key.as_ref().map_or(0, |_| SEAL_BYTES);
        let (sha256, stored) =
            spawn_blocking(move || (this.hash(&bytes), this.seal(bytes))).await?;
        let pack = Pack { sha256, bytes: length as u64, items };
        if !is_sound(&pack) && self.verify(&pack).await.is_err() {
            self.location.write(&pack.file(), stored).await?;
            self.count(Traffic { read: 0, written: pack.bytes });
        }
        Ok(pack)
    }

    /// Deletes those of the files that are other packs, and leaves any that is no pack.
    pub async fn keep_only<'a>(
        &self,
        kept: impl Iterator<Item = &'a Pack>,
        mut files: Vec<String>,
    ) -> Result<()> {
        let kept: BTreeSet<_> = kept.map(|pack| &*pack.sha256).collect();
        files.retain(|file| match Vec::from_iter(file.split('/'))[..] {
            [_, _, name] => name.starts_with(UNFINISHED) || is_hash(name) && !kept.contains(name),
            _ => false,
        });
        self.location.delete(files).await
    }
}

/// In hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A short hash, for telling things apart that nobody has made to collide.
pub fn digest(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(*Sha256::digest(bytes).first_chunk().expect("a hash has 32 bytes"))
}

fn is_hash(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
