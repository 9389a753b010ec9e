//! Erasure: takes what was deleted out of the segments, the Raft logs and RocksDB's files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::{Duration, SystemTime};

use ridgeline_consensus::{Error, GroupId, StateMachine};
use ridgeline_proto::{Code, Result};

use crate::index::upkeep;
use crate::node::Parts;
use crate::{ShardNode, write};

/// Also keeps a purge out of a short run of the command line.
const CHECK_INTERVAL: Duration = Duration::from_secs(600);

/// A file whose modification time is when the last purge began, so the schedule outlives restarts.
pub struct Purges(PathBuf);

impl Purges {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let purges = Self(folder.join("PURGED"));
        if !purges.0.exists() {
            purges.record(SystemTime::now())?;
        }
        Ok(purges)
    }

    fn record(&self, began: SystemTime) -> Result<(), Error> {
        let recorded = File::create(&self.0).and_then(|file| file.set_modified(began));
        recorded.map_err(|error| Error::Disk(format!("{}: {error}", self.0.display())))
    }

    fn is_due(&self, interval: Duration) -> bool {
        let last = fs::metadata(&self.0).and_then(|file| file.modified()).ok();
        last.and_then(|last| last.elapsed().ok()).is_none_or(|since| since >= interval)
    }
}

pub async fn keep_schedule(node: Weak<Parts>, interval: Duration) {
    loop {
        tokio::time::sleep(interval.min(CHECK_INTERVAL)).await;
        let Some(node) = node.upgrade().map(ShardNode) else { return };
        let is_due = node.0.purges.lock().await.is_due(interval);
        if is_due && let Err(error) = purge(node).await {
            tracing::warn!(%error, "the scheduled purge failed, and will be tried again");
        }
    }
}

pub async fn purge(node: ShardNode) -> Result<()> {
    let purges = node.0.purges.lock().await;
    let began = SystemTime::now();
    for shard in node.host().status().replicas.iter().map(|replica| replica.group) {
        let naming =
            |error: ridgeline_proto::Error| error.code.because(format!("shard {shard:x}: {error}"));
        purge_shard(&node, shard).await.map_err(naming)?;
    }
    node.host().purge_files().await?;
    tracing::info!("purged");
    Ok(purges.record(began)?)
}

async fn purge_shard(node: &ShardNode, shard: GroupId) -> Result<()> {
    write::sweep_uploads(node.host(), shard).await?;
    let view = node.host().read(shard).await?;
    let rewriting = tokio::task::spawn_blocking(move || {
        while upkeep::step(&view, 0.0)? {}
        // Segments that are not in memory were not rewritten.
        Ok(view.machine.fits()?)
    });
    rewriting.await.map_err(|error| Code::Internal.because(error))?
}
