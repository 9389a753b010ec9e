//! Keeps a second run out of a backup, and shows a node that it sees what the client sees.
//!
//! A folder is locked. A bucket has no locks, so a run rewrites the file `run` while it lives, and
//! makes sure that the file is still its own before it replaces or deletes anything.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::key::Key;
use crate::packs::Packs;

const FILE: &str = "run";
const RENEW_EVERY: Duration = Duration::from_secs(30);
const LAPSES_AFTER: Duration = Duration::from_secs(120);

pub struct Lease<'a> {
    packs: &'a Packs,
    pub run: String,
    _lock: Option<File>,
}

/// False too if the run has another key.
pub async fn is_held_by(packs: &Packs, run: &str) -> Result<bool> {
    Ok(packs.location.read(FILE).await? == Some(packs.hash(run.as_bytes()).into()))
}

impl<'a> Lease<'a> {
    pub async fn take(packs: &'a Packs) -> Result<Self> {
        let path = packs.location.path().display();
        let (mut lock, taken) = (None, format!("another backup is writing to {path}"));
        if let Some(folder) = packs.location.folder() {
            let file = File::create(folder.join("lock"));
            lock.insert(file.with_context(|| format!("cannot write to {path}"))?)
                .try_lock()
                .context(taken)?;
        } else if let Some(file) = packs.location.look_at(FILE).await? {
            ensure!(
                file.modified.elapsed().is_ok_and(|age| age > LAPSES_AFTER),
                "{taken}, or was killed within the last {} seconds",
                LAPSES_AFTER.as_secs()
            );
        }
        let lease = Self { packs, run: hex::encode(Key::random().0), _lock: lock };
        lease.renew().await.map(|()| lease)
    }

    pub async fn check(&self) -> Result<()> {
        let path = self.packs.location.path().display();
        ensure!(is_held_by(self.packs, &self.run).await?, "another backup has taken over {path}");
        Ok(())
    }

    /// Ends only when the lease is lost.
    pub async fn keep(&self) -> anyhow::Error {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            if let Err(error) = async {
                self.check().await?;
                self.renew().await
            }
            .await
            {
                return error;
            }
        }
    }

    /// A lease that cannot be given up lapses.
    pub async fn release(self) {
        if self.check().await.is_ok() {
            _ = self.packs.location.delete(vec![FILE.into()]).await;
        }
    }

    async fn renew(&self) -> Result<()> {
        self.packs.location.write(FILE, self.packs.hash(self.run.as_bytes()).into()).await
    }
}
