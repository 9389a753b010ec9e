//! The nodes that the cluster has had, and which of them are being drained.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ridgeline_node::{Directory, role_name};
use ridgeline_proto::peer::{Node, Role};
use ridgeline_proto::{Result, id_text};
use serde::{Deserialize, Serialize};

use super::store::{Records, Store};

const NODE_PREFIX: &str = "node/";
pub const DRAINING_KEY: &str = "draining";
/// Workers come and go, and are not registered.
const STATEFUL: [Role; 2] = [Role::Coordinator, Role::ShardNode];

/// A stored record, so that a node that is down is still known.
#[derive(PartialEq, Serialize, Deserialize)]
struct Registration {
    id: u64,
    role: String,
    address: String,
    zone: String,
}

#[derive(Clone)]
pub struct Nodes {
    pub metadata: Store,
    pub directory: Arc<Directory>,
}

impl Nodes {
    /// The registered nodes and those that are up, by id.
    pub fn all_nodes(&self, records: &mut Records) -> Result<Vec<Node>> {
        let mut nodes = BTreeMap::new();
        for Registration { id, role, address, zone } in records.all(NODE_PREFIX)? {
            let role =
                STATEFUL.into_iter().find(|known| role_name(*known) == role).unwrap_or_default();
            nodes.insert(id, Node { id, role: role.into(), address, zone, ..Node::default() });
        }
        nodes.extend(self.directory.up().into_iter().map(|node| (node.id, node)));
        Ok(nodes.into_values().collect())
    }

    pub async fn register_nodes(&self) -> Result<()> {
        let up = self.directory.up();
        let register = self.metadata.update(|records| {
            for node in up.iter().filter(|node| STATEFUL.contains(&node.role())) {
                let registration = Registration {
                    id: node.id,
                    role: role_name(node.role()).into(),
                    address: node.address.clone(),
                    zone: node.zone.clone(),
                };
                if records.get(&node_key(node.id))?.as_ref() != Some(&registration) {
                    records.put(&node_key(node.id), &registration);
                }
            }
            Ok(())
        });
        register.await
    }

    pub fn shard_nodes(&self, records: &mut Records) -> Result<Vec<Node>> {
        let mut nodes = self.all_nodes(records)?;
        nodes.retain(|node| node.role() == Role::ShardNode);
        Ok(nodes)
    }

    /// If it comes back, it joins as an empty node.
    pub async fn forget_node(&self, node: u64) -> Result<()> {
        tracing::info!(node = id_text(node), "forgetting a node that has left");
        let forget = self.metadata.update(|records| {
            let mut marked = draining(records)?;
            marked.remove(&node);
            records.put(DRAINING_KEY, &marked);
            records.delete(&node_key(node));
            Ok(())
        });
        forget.await
    }
}

pub fn draining(records: &mut Records) -> Result<BTreeSet<u64>> {
    Ok(records.get(DRAINING_KEY)?.unwrap_or_default())
}

fn node_key(id: u64) -> String {
    format!("{NODE_PREFIX}{}", id_text(id))
}
