//! A shard node's part in a backup. Where it writes, and with which key and credentials, comes from
//! its own environment and never from the caller.

use std::path::Path;

use anyhow::{Context, ensure};
use ridgeline_proto::{Code, Error, Result};
use tokio::task::spawn_blocking;

use crate::key::{KEY_FILE_VARIABLE, Key};
use crate::lease;
use crate::location::Location;
use crate::packs::Packs;
use crate::shard::{self, Task};
use crate::source::Source;

const LOCATION_VARIABLE: &str = "RIDGELINE_BACKUP_LOCATION";

/// Takes the `task` of a `BackUpShardRequest`, and gives the `outcome` of its response.
pub async fn back_up_on_node(source: &impl Source, task: &[u8]) -> Result<Vec<u8>> {
    run(source, task).await.map_err(|error| match error.downcast::<Error>() {
        Ok(of_shard) => of_shard,
        Err(error) => Code::Refused.because(format!("a shard node cannot back up: {error:#}")),
    })
}

async fn run(source: &impl Source, task: &[u8]) -> anyhow::Result<Vec<u8>> {
    let task: Task = serde_json::from_slice(task).context("the task is not of its release")?;
    let packs = spawn_blocking(own_packs).await??;
    ensure!(
        lease::is_held_by(&packs, &task.run).await?,
        "its {LOCATION_VARIABLE}, {}, or its {KEY_FILE_VARIABLE} is not the command's; a folder \
         must be mounted on every shard node",
        packs.location.path().display()
    );
    let mut outcome = shard::update(source, &packs, task).await?;
    outcome.tally.traffic = packs.traffic();
    Ok(serde_json::to_vec(&outcome)?)
}

fn own_packs() -> anyhow::Result<Packs> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let path =
        variable(LOCATION_VARIABLE).with_context(|| format!("it has no {LOCATION_VARIABLE}"))?;
    let key = variable(KEY_FILE_VARIABLE).map(|file| Key::read(Path::new(&file))).transpose()?;
    Ok(Packs::new(Location::open(Path::new(&path))?, key))
}
