//! `ridgeline cluster recover`: gives the groups of a stopped node a majority without the lost nodes.

use std::path::Path;

use anyhow::{Result, bail};
use ridgeline_consensus::recover_groups;
pub use ridgeline_consensus::{Recovery, RecoveryOutcome};
use ridgeline_coordinator::KeyValues;
use ridgeline_node::{DataFolder, Owner};
use ridgeline_proto::id_text;
use ridgeline_shard_node::Shard;

use crate::settings::WrongCall;

/// Gives the node's own id, and what became of each of its groups.
pub fn run(data: &Path, lost: &[u64]) -> Result<(u64, Vec<Recovery>)> {
    if !DataFolder::exists(data) {
        bail!(WrongCall(format!("{} is not the data folder of a node", data.display())));
    }
    let is_coordinator = data.join(DataFolder::METADATA).exists();
    let owner = if is_coordinator { Owner::Coordinator } else { Owner::ShardNode };
    // This takes the folder's lock, so it fails while the node runs.
    let folder = DataFolder::open(data, owner)?;
    if lost.contains(&folder.node()) {
        bail!(WrongCall(format!("{} is this node, which is not lost", id_text(folder.node()))));
    }
    let recoveries = match owner {
        Owner::Coordinator => recover_groups::<KeyValues>(&data.join(DataFolder::METADATA), lost),
        _ => recover_groups::<Shard>(&data.join(DataFolder::SHARDS), lost),
    };
    Ok((folder.node(), recoveries?))
}
