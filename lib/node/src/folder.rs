//! A node's volume: its lock, its identity, and the places of its stores.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ridgeline_proto::peer::Cluster;
use ridgeline_proto::{Code, Error, Result};
use serde::{Deserialize, Serialize};

const IDENTITY_FILE: &str = "ridgeline.json";
const LOCK_FILE: &str = "ridgeline.lock";
const FORMAT: u32 = 1;

/// What a folder was made for. It serves nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Owner {
    Embedded,
    Coordinator,
    ShardNode,
    LocalCluster,
}

impl Owner {
    fn stores(self) -> &'static [&'static str] {
        match self {
            Self::Embedded => &[DataFolder::METADATA, DataFolder::SHARDS],
            Self::Coordinator => &[DataFolder::METADATA],
            Self::ShardNode => &[DataFolder::SHARDS],
            Self::LocalCluster => &[],
        }
    }

    fn usage(self) -> &'static str {
        match self {
            Self::Embedded => "galleries for `--data` and `ridgeline serve`",
            Self::Coordinator => "a coordinator's data; reach its galleries with --server",
            Self::ShardNode => "a shard node's data; reach its galleries with --server",
            Self::LocalCluster => {
                "a cluster; start it with `ridgeline cluster local` and reach it with --server"
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Identity {
    format: u32,
    owner: Owner,
    node: u64,
    /// Set once, when the node's stores exist and it has founded or joined a cluster.
    cluster: Option<u64>,
    founders: Vec<u64>,
}

/// A folder that this process alone uses until the value is dropped.
pub struct DataFolder {
    path: PathBuf,
    identity: Identity,
    _lock: File,
}

impl DataFolder {
    pub const METADATA: &str = "metadata.db";
    pub const SHARDS: &str = "shards.db";

    pub fn exists(path: &Path) -> bool {
        path.join(IDENTITY_FILE).exists()
    }

    /// Opens the folder, or makes it and a new node id.
    pub fn open(path: &Path, owner: Owner) -> Result<Self> {
        let refuse = |cause: String| Code::Refused.because(format!("{} {cause}", path.display()));
        let unusable = |error: io::Error| refuse(format!("cannot be used for data: {error}"));
        make_private(path).map_err(unusable)?;
        let lock = File::create(path.join(LOCK_FILE)).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => refuse(
                "is in use by another ridgeline process; to share it, run `ridgeline serve` and \
                 use --server"
                    .into(),
            ),
            TryLockError::Error(error) => unusable(error),
        })?;

        let has_store = |name: &&&str| path.join(name).exists();
        let identity = match fs::read(path.join(IDENTITY_FILE)) {
            Ok(bytes) => parse_identity(&bytes).map_err(refuse)?,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(unusable(error)),
            Err(_) if Owner::Embedded.stores().iter().any(|name| has_store(&name)) => {
                return Err(refuse(format!("holds data but has lost {IDENTITY_FILE}")));
            }
            Err(_) => {
                let (node, founders) = (new_id(), Vec::new());
                let identity = Identity { format: FORMAT, owner, node, cluster: None, founders };
                identity.save(path)?;
                identity
            }
        };
        if identity.owner != owner {
            return Err(refuse(format!("holds {}", identity.owner.usage())));
        }
        // Starting empty under the old id would forget votes, and pass for an empty gallery.
        let lost = owner.stores().iter().find(|name| !has_store(name));
        if let (Some(store), Some(_)) = (lost, identity.cluster) {
            return Err(refuse(format!(
                "has lost {store}; restore it, or start from an empty folder"
            )));
        }
        for store in owner.stores() {
            make_private(&path.join(store)).map_err(unusable)?;
        }
        Ok(Self { path: path.to_owned(), identity, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn node(&self) -> u64 {
        self.identity.node
    }

    pub fn cluster(&self) -> Option<Cluster> {
        self.identity.cluster.map(|id| Cluster { id, founders: self.identity.founders.clone() })
    }

    /// Binds the node to a cluster for good.
    pub fn enter(&mut self, cluster: &Cluster) -> Result<()> {
        self.identity.cluster = Some(cluster.id);
        self.identity.founders.clone_from(&cluster.founders);
        self.identity.save(&self.path)
    }
}

impl Identity {
    fn save(&self, folder: &Path) -> Result<()> {
        let json = serde_json::to_string_pretty(self).expect("an identity is plain data");
        write_private(&folder.join(IDENTITY_FILE), &json)
    }
}

/// A new id for a node or a cluster. Zero stands for none.
pub fn new_id() -> u64 {
    rand::random_range(1..u64::MAX / 2)
}

fn parse_identity(bytes: &[u8]) -> Result<Identity, String> {
    let damaged = |error| format!("has a damaged {IDENTITY_FILE}: {error}");
    let value: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
    match value["format"].as_u64() {
        Some(format) if format > FORMAT.into() => {
            Err(format!("has format {format}, and this release reads {FORMAT}; use a newer one"))
        }
        _ => serde_json::from_value(value).map_err(damaged),
    }
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Writes a file that only its owner can read, whole or not at all, and syncs it.
pub fn write_private(path: &Path, text: &str) -> Result<(), Error> {
    let write = || {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        make_private(folder)?;
        let draft = path.with_added_extension(format!("{:x}", new_id()));
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        writeln!(file, "{}", text.trim_end())?;
        file.sync_all()?;
        fs::rename(draft, &path)?;
        File::open(folder)?.sync_all()
    };
    write()
        .map_err(|error| Code::Refused.because(format!("cannot write {}: {error}", path.display())))
}

/// Reads a token's file, which an editor may have given a byte order mark or a line end.
pub fn read_token(file: &Path) -> Result<String> {
    let unreadable =
        |error| Code::Refused.because(format!("cannot read {}: {error}", file.display()));
    Ok(fs::read_to_string(file)
        .map_err(unreadable)?
        .trim_start_matches('\u{feff}')
        .trim()
        .to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(path: &Path, owner: Owner) -> String {
        DataFolder::open(path, owner).err().expect("a refusal").message
    }

    #[test]
    fn a_folder_keeps_its_node_and_serves_one_process_and_one_role() {
        let dir = tempfile::tempdir().unwrap();
        let mut folder = DataFolder::open(dir.path(), Owner::ShardNode).unwrap();
        let (node, cluster) = (folder.node(), Cluster { id: 7, founders: vec![1, 2] });
        folder.enter(&cluster).unwrap();
        assert!(refusal(dir.path(), Owner::ShardNode).contains("in use by another"));
        drop(folder);
        assert!(refusal(dir.path(), Owner::Embedded).contains("a shard node's data"));
        let folder = DataFolder::open(dir.path(), Owner::ShardNode).unwrap();
        assert_eq!((folder.node(), folder.cluster()), (node, Some(cluster)));
    }

    #[test]
    fn a_folder_that_lost_a_part_or_is_newer_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let cluster = Cluster { id: 7, founders: vec![1] };
        DataFolder::open(dir.path(), Owner::Embedded).unwrap().enter(&cluster).unwrap();
        fs::remove_dir(dir.path().join(DataFolder::SHARDS)).unwrap();
        assert!(refusal(dir.path(), Owner::Embedded).contains("has lost shards.db"));
        fs::write(dir.path().join(IDENTITY_FILE), r#"{"format": 2}"#).unwrap();
        assert!(refusal(dir.path(), Owner::Embedded).contains("has format 2"));
        fs::remove_file(dir.path().join(IDENTITY_FILE)).unwrap();
        assert!(refusal(dir.path(), Owner::Embedded).contains("has lost ridgeline.json"));
    }
}
