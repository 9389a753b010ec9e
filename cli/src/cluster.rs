//! `ridgeline cluster`: start one on this machine, look at one, or make its certificates.

use std::path::PathBuf;

use anyhow::Result;
use ridgeline_node::make_certificates;
use ridgeline_proto::Error;
use ridgeline_proto::v1::{ClusterStatusRequest, ClusterStatusResponse};
use ridgeline_server::local_cluster;
use serde_json::{Value, json};

use crate::connection::{Need, Place};
use crate::output::{Outcome, Output, printable};
use crate::servers;
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::{drain, recover};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a replicated cluster of processes on loopback, until Ctrl-C
    Local(local_cluster::Args),
    /// Show every node and every Raft group, and exit with 1 unless all is well
    Status(Place),
    /// Move every replica off some shard nodes or coordinators, and wait until they can be stopped
    Drain(drain::Args),
    /// Bring back the groups of a stopped node whose majority is gone for good; writes may be lost
    Recover(recover::Args),
    /// Make the certificates that a cluster's nodes and clients need
    Certs {
        /// The folder to write; an authority that is there already is kept
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// The names and addresses by which clients reach the coordinators, besides localhost
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        host: Vec<String>,
    },
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    match args.command {
        Command::Local(args) => servers::local_cluster(args, output).await?,
        Command::Drain(args) => return drain::run(args, output).await,
        Command::Recover(args) => return recover::run(args, output),
        Command::Status(place) => {
            let connection = place.open(Need::Existing).await?;
            let status = connection.operations().cluster_status(ClusterStatusRequest {}).await;
            let status = status.map_err(Error::from)?.into_inner();
            if output.json {
                output.line(&status_line(&status))?
            } else {
                output.text(status_tables(&status))?
            }
            return Ok(Outcome::of_failures(usize::from(!status.healthy)));
        }
        Command::Certs { out, host } => {
            let (tls, ca, ca_key) =
                (make_certificates(&out, &host)?, out.join("ca.crt"), out.join("ca.key"));
            if output.json {
                output.line(&json!({ "tls": tls, "ca": ca, "ca_key": ca_key }))?;
            } else {
                let [tls, ca, ca_key] =
                    [tls, ca, ca_key].map(|path| printable(&path.to_string_lossy()));
                output.text(format_args!(
                    "For every node, and nobody else:  --tls {tls}\n\
                     For clients:                      --ca {ca}\n\
                     Keep off the nodes:               {ca_key}"
                ))?;
            }
        }
    }
    Ok(Outcome::Done)
}

fn status_line(status: &ClusterStatusResponse) -> Value {
    let nodes = status.nodes.iter().map(|node| {
        json!({
            "id": node.id, "role": node.role, "address": node.address, "zone": node.zone, "state": node.state,
            "version": node.version, "runtime": node.runtime, "free_bytes": node.free_bytes, "disk_full": node.disk_full,
            "draining": node.draining, "replicas": node.replicas,
        })
    });
    let groups = status.groups.iter().map(|group| {
        let replicas = group.replicas.iter();
        let replicas = replicas.map(|replica| json!({ "node": replica.node, "state": replica.state, "applied": replica.applied }));
        let leader = Some(&group.leader).filter(|leader| !leader.is_empty());
        json!({ "name": group.name, "leader": leader, "available": group.available, "replicas": Vec::from_iter(replicas) })
    });
    json!({
        "cluster": status.cluster, "healthy": status.healthy,
        "nodes": Vec::from_iter(nodes), "groups": Vec::from_iter(groups),
    })
}

fn status_tables(status: &ClusterStatusResponse) -> String {
    let mut nodes = Table::new([
        Left("Node"),
        Left("Role"),
        Left("Address"),
        Left("Zone"),
        Left("State"),
        Right("Replicas"),
        Right("Free GiB"),
        Left("Runtime"),
    ]);
    for node in status.nodes.iter().cloned() {
        let free = node
            .free_bytes
            .map(|bytes| format!("{:.1}", bytes as f64 / f64::from(1 << 30)))
            .unwrap_or_default();
        let state = if node.disk_full { format!("{}, disk full", node.state) } else { node.state };
        let state = if node.draining { format!("{state}, draining") } else { state };
        let replicas = node.replicas.to_string();
        nodes.row([
            node.id,
            node.role,
            node.address,
            node.zone,
            state,
            replicas,
            free,
            node.runtime,
        ]);
    }
    let mut groups = Table::new([Left("Group"), Left("Leader"), Right("Serving"), Left("Trouble")]);
    for group in &status.groups {
        let (serving, others): (Vec<_>, Vec<_>) =
            group.replicas.iter().partition(|replica| replica.state == "serving");
        let others = others.iter().map(|replica| format!("{} is {}", replica.node, replica.state));
        let trouble: Vec<_> =
            (!group.available).then(|| "UNAVAILABLE".into()).into_iter().chain(others).collect();
        let serving = format!("{} of {}", serving.len(), group.replicas.len());
        groups.row([group.name.clone(), group.leader.clone(), serving, trouble.join(", ")]);
    }
    let verdict = if status.healthy { "is healthy" } else { "needs attention" };
    format!("Cluster {} {verdict}.\n\n{nodes}\n\n{groups}", printable(&status.cluster))
}
