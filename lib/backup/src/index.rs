//! Says where each print of a shard is, and holds its key.
//!
//! Every print is sealed with a random key of its own. A run erases a deleted print by writing an
//! index without that key, so it need not rewrite the pack.

use anyhow::{Context, Result};
use prost::Message;
use ridgeline_proto::Bytes;
use ridgeline_proto::v1::BackupPrint;
use serde::{Deserialize, Serialize};

use crate::key::Key;
use crate::packs::{Pack, digest};

#[derive(Clone, Serialize, Deserialize)]
pub struct Index {
    /// An [`Entry`] for each print.
    pub pack: Pack,
    /// The number and digest of the shard's last change that it is sure to hold.
    pub mark: (u64, u64),
}

#[derive(Message)]
pub struct Entry {
    #[prost(fixed64, tag = "1")]
    pub print: u64,
    /// See [`record_digest`].
    #[prost(fixed64, tag = "2")]
    pub record: u64,
    /// Its place among the shard's packs, and among that pack's items.
    #[prost(uint32, tag = "3")]
    pub pack: u32,
    #[prost(uint32, tag = "4")]
    pub item: u32,
    #[prost(bytes = "vec", tag = "5")]
    key: Vec<u8>,
}

impl Entry {
    /// Gives the sealed print too. The entry has no place yet.
    pub fn seal(print: &BackupPrint) -> (Self, Bytes) {
        let key = Key::random();
        let sealed = key.seal(print.encode_to_vec()).into();
        let record = record_digest(print);
        (Self { print: print.id, record, pack: 0, item: 0, key: key.0.into() }, sealed)
    }

    /// Takes the print from the items of its pack.
    pub fn open(&self, items: &[Bytes]) -> Result<BackupPrint> {
        let open = || {
            let sealed = items.get(self.item as usize)?.to_vec();
            let bytes = Key(self.key[..].try_into().ok()?).open(sealed)?;
            BackupPrint::decode(Bytes::from(bytes)).ok()
        };
        open().context("the backup is damaged: an index does not fit its packs")
    }
}

/// A print's source and template change only together with its record.
pub fn record_digest(print: &BackupPrint) -> u64 {
    digest(&print.record().encode_to_vec())
}

/// The entries of each of a shard's packs.
pub fn by_pack(entries: impl IntoIterator<Item = Entry>, packs: usize) -> Result<Vec<Vec<Entry>>> {
    let mut groups = Vec::from_iter((0..packs).map(|_| Vec::new()));
    for entry in entries {
        let group = groups.get_mut(entry.pack as usize);
        group.context("the backup is damaged: an index names a pack that it lacks")?.push(entry);
    }
    Ok(groups)
}
