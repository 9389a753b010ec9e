//! Marks the nodes that are to be emptied. Placement empties shard nodes, and membership coordinators.

use std::collections::BTreeSet;

use ridgeline_proto::peer::{Node, Role};
use ridgeline_proto::v1::{DrainRequest, DrainResponse};
use ridgeline_proto::{Code, Result, id_text};
use serde_json::json;

use super::Placement;
use crate::access::audit::{Action, AuditEntry};
use crate::access::caller::Caller;
use crate::metastore::gallery::Gallery;
use crate::metastore::nodes::{DRAINING_KEY, draining};
use crate::metastore::store::Records;

/// The fewest that survive the loss of one. A cluster that keeps fewer replicas may have fewer.
const MIN_COORDINATORS: usize = 3;

impl Placement {
    pub async fn drain_nodes(
        &self,
        caller: &Caller,
        request: DrainRequest,
    ) -> Result<DrainResponse> {
        let mark = self.metadata.update(|records| {
            let nodes = concerned(self.nodes.all_nodes(records)?, &request);
            let (chosen, mut marked) = (choose(&nodes, &request)?, draining(records)?);
            if request.all_but {
                marked.retain(|id| nodes.iter().all(|node| node.id != *id));
            }
            if request.cancel {
                marked.retain(|node| !chosen.contains(node));
            } else if !chosen.is_empty() {
                marked.extend(&chosen);
                let stays =
                    |node: &&Node| !marked.contains(&node.id) && self.directory.is_up(node.id);
                for role in nodes.iter().filter(|node| chosen.contains(&node.id)).map(Node::role) {
                    let staying = nodes.iter().filter(stays).filter(|node| node.role() == role);
                    self.check_enough_stay(records, role, staying.count())?;
                }
            }
            records.put(DRAINING_KEY, &marked);
            Ok(DrainResponse { nodes: chosen.into_iter().map(id_text).collect() })
        });
        let settings =
            json!({ "nodes": request.nodes, "all_but": request.all_but, "cancel": request.cancel });
        let entry = AuditEntry::new(caller, Action::Drain, settings);
        self.audit.record_change(entry, mark, |marked| json!({ "nodes": marked.nodes })).await
    }

    fn check_enough_stay(&self, records: &mut Records, role: Role, staying: usize) -> Result<()> {
        let layouts = Gallery::layouts(records)?;
        let copies = layouts.iter().flat_map(|layout| &layout.shards).map(Vec::len);
        let (who, needed, what) = match role {
            Role::Coordinator => {
                ("the cluster", self.replicas.min(MIN_COORDINATORS), "coordinators")
            }
            _ => ("each shard", copies.fold(self.replicas, usize::max), "shard nodes"),
        };
        if staying >= needed {
            return Ok(());
        }
        Err(Code::Refused.because(format!(
            "{who} needs {needed} {what}, and only {staying} that are up would stay; start more first"
        )))
    }
}

fn is_called(node: &Node, name: &str) -> bool {
    [&id_text(node.id), &node.address].iter().any(|own| own.eq_ignore_ascii_case(name.trim()))
}

/// The nodes of the roles that the request names, or the shard nodes if it names no known node.
fn concerned(mut nodes: Vec<Node>, request: &DrainRequest) -> Vec<Node> {
    nodes.retain(|node| node.role() != Role::Worker);
    let named = nodes.iter().filter(|node| request.nodes.iter().any(|name| is_called(node, name)));
    let mut roles = BTreeSet::from_iter(named.map(Node::role));
    if roles.is_empty() {
        roles.insert(Role::ShardNode);
    }
    nodes.retain(|node| roles.contains(&node.role()));
    nodes
}

fn choose(nodes: &[Node], request: &DrainRequest) -> Result<BTreeSet<u64>> {
    if request.nodes.is_empty() || request.all_but && request.cancel {
        return Err(Code::Invalid.because("name the nodes to drain, to keep, or to stop draining"));
    }
    let is_unknown = |name: &&String| !nodes.iter().any(|node| is_called(node, name));
    // A node that is to be kept may not have started yet.
    if let Some(name) = request.nodes.iter().find(is_unknown).filter(|_| !request.all_but) {
        return Err(Code::NotFound
            .because(format!("no shard node or coordinator has the id or address {name:?}")));
    }
    let is_named = |node: &Node| request.nodes.iter().any(|name| is_called(node, name));
    Ok(nodes.iter().filter(|node| is_named(node) != request.all_but).map(|node| node.id).collect())
}
