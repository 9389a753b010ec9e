//! The state of every node and Raft group, as they report it themselves.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use ridgeline_node::{Directory, role_name};
use ridgeline_proto::peer::raft_client::RaftClient;
use ridgeline_proto::peer::{self, Node, ReplicaState, ReplicasRequest, ReplicasResponse};
use ridgeline_proto::v1::{ClusterStatusResponse, GroupStatus, NodeStatus, ReplicaStatus};
use ridgeline_proto::{Context, Result, id_text};

use crate::metastore::gallery::Gallery;
use crate::metastore::nodes::{Nodes, draining};
use crate::metastore::store::Store;
use crate::metastore::{AUDIT_GROUP, CASEWORK_GROUP, METADATA_GROUP};

const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const SERVING: &str = "serving";
const READY: &str = "ready";

/// What the nodes that answered said, by node.
pub type Reports = BTreeMap<u64, ReplicasResponse>;

#[derive(Clone)]
pub struct Overview {
    /// How many shard nodes hold each shard of a new gallery.
    pub replicas: usize,
    pub metadata: Store,
    pub directory: Arc<Directory>,
    pub nodes: Nodes,
}

impl Overview {
    pub async fn cluster_status(&self) -> Result<ClusterStatusResponse> {
        let mut records = self.metadata.read_stale()?;
        let mut nodes = self.nodes.all_nodes(&mut records)?;
        nodes.sort_by_key(|node| (node.role, node.address.clone()));
        let reports = reports_of(&self.directory, &nodes).await;

        let mut groups = vec![
            group_status("metadata".into(), METADATA_GROUP, &[], &reports),
            group_status("audit".into(), AUDIT_GROUP, &[], &reports),
            group_status("casework".into(), CASEWORK_GROUP, &[], &reports),
        ];
        let layouts = Gallery::layouts(&mut records)?;
        for gallery in &layouts {
            let mut others = layouts.iter().filter_map(Gallery::other);
            let is_other = others.any(|other| other.number == gallery.number);
            let suffix = if is_other { " (other)" } else { "" };
            groups.extend(gallery.shard_numbers().zip(&gallery.shards).map(|(shard, placed)| {
                group_status(
                    format!("{}{suffix}/{shard}", gallery.name),
                    gallery.group(shard),
                    placed,
                    &reports,
                )
            }));
        }

        let count = |role| nodes.iter().filter(|node| node.role() == role).count();
        let staffed =
            count(peer::Role::Worker) > 0 && count(peer::Role::ShardNode) >= self.replicas;
        let draining = draining(&mut records)?;
        let with_load = |node: Node| {
            let placed = layouts.iter().flat_map(Gallery::holders).filter(|it| *it == node.id);
            let (placed, draining) = (placed.count(), draining.contains(&node.id));
            // A drained coordinator keeps its replicas, which no longer count for anything.
            let report = reports.get(&node.id).filter(|_| node.role() == peer::Role::ShardNode);
            let held = report.map_or(0, |report| report.replicas.len());
            let status = node_status(node, &reports);
            let members = groups.iter().flat_map(|group| &group.replicas);
            let member_of = members.filter(|replica| replica.node == status.id).count();
            NodeStatus { draining, replicas: placed.max(held).max(member_of) as u32, ..status }
        };
        let nodes: Vec<_> = nodes.into_iter().map(with_load).collect();
        let is_drained = |node: &NodeStatus| node.draining && node.replicas == 0;
        let whole = |group: &GroupStatus| {
            group.available && group.replicas.iter().all(|replica| replica.state == SERVING)
        };
        Ok(ClusterStatusResponse {
            cluster: self
                .directory
                .cluster()
                .map(|cluster| id_text(cluster.id))
                .unwrap_or_default(),
            healthy: staffed
                && nodes
                    .iter()
                    .all(|node| is_drained(node) || node.state == READY && !node.disk_full)
                && groups.iter().all(whole),
            nodes,
            groups,
        })
    }
}

fn node_status(node: Node, reports: &Reports) -> NodeStatus {
    let report = reports.get(&node.id);
    let state = match report.is_some() || node.role() == peer::Role::Worker {
        true if node.ready => READY,
        true => "not ready",
        false => "down",
    };
    NodeStatus {
        id: id_text(node.id),
        role: role_name(node.role()).into(),
        state: state.into(),
        free_bytes: report.map(|report| report.free_bytes),
        disk_full: report.is_some_and(|report| report.free_bytes <= report.reserve_bytes),
        address: node.address,
        zone: node.zone,
        version: node.version,
        runtime: node.runtime,
        ..NodeStatus::default()
    }
}

/// `placed` names the group's nodes when none of them answers.
fn group_status(name: String, group: u64, placed: &[u64], reports: &Reports) -> GroupStatus {
    let replica_on =
        |node: &u64| reports.get(node)?.replicas.iter().find(|replica| replica.group == group);
    let newest =
        reports.keys().filter_map(replica_on).max_by_key(|replica| (replica.term, replica.applied));
    let members = match newest {
        Some(newest) if !newest.members.is_empty() => {
            newest.members.iter().map(|member| member.node).collect()
        }
        _ => placed.to_vec(),
    };
    let leads = |node: &&u64| replica_on(node).is_some_and(|replica| replica.leader == **node);
    let leader = members
        .iter()
        .filter(leads)
        .max_by_key(|node| replica_on(node).map(|replica| replica.term));
    let replicas: Vec<_> = (members.iter())
        .map(|node| ReplicaStatus {
            node: id_text(*node),
            state: match replica_on(node).map(|replica| replica.state()) {
                Some(ReplicaState::Serving) => SERVING,
                Some(ReplicaState::Loading) => "loading",
                Some(ReplicaState::Damaged) => "damaged",
                _ if reports.contains_key(node) => "empty",
                _ => "down",
            }
            .into(),
            applied: replica_on(node).map_or(0, |replica| replica.applied),
        })
        .collect();
    let serving = replicas.iter().filter(|replica| replica.state == SERVING).count();
    GroupStatus {
        name,
        leader: leader.copied().map(id_text).unwrap_or_default(),
        available: leader.is_some() && serving > replicas.len() / 2,
        replicas,
    }
}

pub async fn reports_of(directory: &Directory, nodes: &[Node]) -> Reports {
    join_all(nodes.iter().map(|node| report_of(directory, node)))
        .await
        .into_iter()
        .flatten()
        .collect()
}

async fn report_of(directory: &Directory, node: &Node) -> Option<(u64, ReplicasResponse)> {
    if node.role() == peer::Role::Worker || !directory.is_up(node.id) {
        return None;
    }
    let call = directory.call(node.id, |link| async move {
        Ok(RaftClient::new(link).replicas(ReplicasRequest {}).await?.into_inner())
    });
    Some((node.id, Context::within(ANSWER_WITHIN, call).await.ok()?))
}
