//! Erasure: takes what was deleted out of the segments, the Raft logs and RocksDB's files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ridgeline_consensus::{Error, GroupId, Host, NodeId, StateMachine};
use ridgeline_proto::{Code, Result};

use crate::upkeep;
use crate::{Shard, propose};

/// A file whose modification time is when the last purge began, so the schedule outlives restarts.
pub struct Purges {
    file: PathBuf,
    node: NodeId,
}

impl Purges {
    pub fn open(folder: &Path, node: NodeId) -> Result<Self, Error> {
        let purges = Self { file: folder.join("PURGED"), node };
        if !purges.file.exists() {
            purges.record(SystemTime::now())?;
        }
        Ok(purges)
    }

    fn record(&self, began: SystemTime) -> Result<(), Error> {
        let recorded = File::create(&self.file).and_then(|file| file.set_modified(began));
        recorded.map_err(Error::at(&self.file))
    }

    pub fn is_due(&self, interval: Duration) -> bool {
        let last = fs::metadata(&self.file).and_then(|file| file.modified()).unwrap_or(UNIX_EPOCH);
        let [last, now] = [last, SystemTime::now()].map(|time| round(self.node, interval, time));
        last != now
    }
}

/// Numbers a node's intervals. They begin at a time that depends on its id, which is random, so
/// nodes that were started or purged together do not fall due together.
fn round(node: NodeId, interval: Duration, time: SystemTime) -> u128 {
    let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    (millis + u128::from(node)) / interval.as_millis()
}

/// The caller holds the lock on `purges`, so that only one runs at a time.
pub async fn purge(host: &Host<Shard>, purges: &Purges) -> Result<()> {
    let began = SystemTime::now();
    // A shard that cannot be purged does not keep the others from it.
    let mut outcome = Ok(());
    for shard in host.status().replicas.iter().map(|replica| replica.group) {
        let naming =
            |error: ridgeline_proto::Error| error.code.because(format!("shard {shard:x}: {error}"));
        outcome = outcome.and(purge_shard(host, shard).await.map_err(naming));
    }
    outcome.and(host.purge_files().await.map_err(Into::into))?;
    tracing::info!("purged");
    Ok(purges.record(began)?)
}

async fn purge_shard(host: &Host<Shard>, shard: GroupId) -> Result<()> {
    propose::sweep_uploads(host, shard).await?;
    let view = host.read(shard).await?;
    let rewriting = tokio::task::spawn_blocking(move || {
        while upkeep::step(&view, 0.0)? {}
        // Segments that are not in memory were not rewritten.
        Ok(view.machine.fits()?)
    });
    rewriting.await.map_err(|error| Code::Internal.because(error))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_falls_due_once_a_week_and_in_an_hour_of_its_own() {
        let hour = |hour: u64| UNIX_EPOCH + Duration::from_secs(1_800_000_000 + 3600 * hour);
        let week = Duration::from_secs(168 * 3600);
        let due = [0x0d350f70cafd67c5, 0x41423cbc03de4ad3, 0x230041c76a316ad6].map(|node| {
            let round = |at| round(node, week, hour(at));
            Vec::from_iter((0..168).filter(|&at| round(at) != round(at + 1)))
        });
        assert!(due.iter().all(|hours| hours.len() == 1));
        assert!(due[0] != due[1] && due[1] != due[2] && due[0] != due[2], "{due:?}");
    }
}
