//! `ridgeline cluster drain`: empties nodes, and waits until they can be stopped.

use std::time::Duration;

use anyhow::{Result, ensure};
use ridgeline_proto::v1::{ClusterStatusRequest, DrainRequest, NodeStatus};
use ridgeline_proto::{Error, retry};
use serde_json::json;

use crate::connection::{Need, Place};
use crate::output::{Outcome, Output};
use crate::progress;

const ASK_EVERY: Duration = Duration::from_millis(500);
/// How often a coordinator that is behind the others may say that a node is not being drained.
const MAX_DENIALS: u32 = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Shard nodes or coordinators, by id or address as `cluster status` shows them
    #[arg(required = true, value_name = "NODE", value_delimiter = ',')]
    nodes: Vec<String>,
    /// Keep these nodes, and drain all the others of their roles
    #[arg(long)]
    all_but: bool,
    /// Let these nodes take replicas again
    #[arg(long, conflicts_with = "all_but")]
    cancel: bool,
    #[command(flatten)]
    place: Place,
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let connection = args.place.open(Need::Existing).await?;
    let request = DrainRequest { nodes: args.nodes, all_but: args.all_but, cancel: args.cancel };
    let drain = retry(|| async { connection.operations().drain(request.clone()).await });
    let chosen = drain.await.map_err(Error::from)?.into_inner().nodes;

    let (bar, mut denials) = (progress::bar("Draining", 0, "replicas"), 0);
    while !args.cancel && !chosen.is_empty() {
        let status = retry(|| async {
            connection.operations().cluster_status(ClusterStatusRequest {}).await
        });
        let mut nodes = status.await.map_err(Error::from)?.into_inner().nodes;
        nodes.retain(|node| chosen.contains(&node.id));
        let left: u64 = nodes.iter().map(|node| u64::from(node.replicas)).sum();
        if !nodes.iter().all(|node: &NodeStatus| node.draining) {
            denials += 1;
            ensure!(denials < MAX_DENIALS, "the drain was cancelled");
        } else if left == 0 {
            break;
        }
        let total = bar.length().unwrap_or(0).max(left);
        bar.set_length(total);
        bar.set_position(total - left);
        tokio::time::sleep(ASK_EVERY).await;
    }
    drop(bar);
    for node in chosen {
        match (output.json, args.cancel) {
            (true, _) => output.line(&json!({ "node": node, "drained": !args.cancel }))?,
            (false, true) => output.text(format_args!("{node} takes replicas again."))?,
            (false, false) => output.text(format_args!("{node} is empty and can be stopped."))?,
        }
    }
    Ok(Outcome::Done)
}
