//! What the leading coordinator does unasked. Every step is safe to repeat and to interrupt.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use ridgeline_consensus::Change;
use ridgeline_proto::peer::{CreateReplicaRequest, MemberRole, Node, Role};
use ridgeline_proto::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::catalog::Gallery;
use crate::node::{id_text, role_name};
use crate::store::Records;
use crate::{AUDIT_GROUP, CASEWORK_GROUP, Coordinator, METADATA_GROUP};

const NODE_PREFIX: &str = "node/";
const EVERY: Duration = Duration::from_millis(500);
const LONGEST_ROUND: Duration = Duration::from_secs(30);
const ROUNDS_BETWEEN_EXPIRIES: u64 = 120;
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

impl Coordinator {
    /// Never ends.
    pub async fn keep_up(&self) {
        tokio::join!(
            self.keep_tidy(),
            self.run_reverse_searches(),
            self.keep_purging(),
            self.keep_reenrolling()
        );
    }

    async fn keep_tidy(&self) {
        for round in 0.. {
            let work = async {
                self.tidy().await?;
                if round % ROUNDS_BETWEEN_EXPIRIES == 0
                    && self.audit.is_led_here(self.directory.own_id())
                {
                    self.expire_audit().await?;
                }
                Ok(())
            };
            if let Err(error) = Context::within(LONGEST_ROUND, work).await {
                tracing::debug!(%error, "upkeep will be tried again");
            }
            sleep(EVERY).await;
        }
    }

    /// Finishes making any gallery whose making was cut short.
    pub async fn finish_galleries(&self) -> Result<()> {
        for gallery in Gallery::layouts(&mut self.metadata.read().await?)? {
            self.found_shards(&gallery).await?;
        }
        Ok(())
    }

    async fn tidy(&self) -> Result<()> {
        if self.metadata.is_led_here(self.directory.own_id()) {
            self.register_nodes().await?;
            self.finish_galleries().await?;
        }
        for group in [METADATA_GROUP, AUDIT_GROUP, CASEWORK_GROUP] {
            if self.host.leader(group) == Some(self.directory.own_id()) {
                self.admit_coordinators(group).await?;
            }
        }
        Ok(())
    }

    /// The registered nodes and those that are up, by id.
    pub(crate) fn all_nodes(&self, records: &mut Records) -> Result<Vec<Node>> {
        let mut nodes = BTreeMap::new();
        for Registration { id, role, address, zone } in records.all(NODE_PREFIX)? {
            let role =
                STATEFUL.into_iter().find(|known| role_name(*known) == role).unwrap_or_default();
            nodes.insert(id, Node { id, role: role.into(), address, zone, ..Node::default() });
        }
        nodes.extend(self.directory.up().into_iter().map(|node| (node.id, node)));
        Ok(nodes.into_values().collect())
    }

    /// Has each node that has not done so start its replicas of the gallery's shards. A node that is
    /// down is asked again later; one that has answered never is, or it could forget its votes.
    pub(crate) async fn found_shards(&self, gallery: &Gallery) -> Result<()> {
        let found_on = |node: u64| async move {
            let shards = gallery
                .shard_numbers()
                .zip(&gallery.shards)
                .filter(|(_, nodes)| nodes.contains(&node));
            let requests = shards.map(|(shard, founders)| CreateReplicaRequest {
                shard: gallery.group(shard),
                founders: founders.clone(),
            });
            let calls = requests.map(|request| {
                self.shards.call_node(node, |mut client| async move {
                    Ok(client.create_replica(request).await?)
                })
            });
            try_join_all(calls).await.ok().map(|_| node)
        };
        let waiting = gallery.unfounded.iter().copied().filter(|node| self.directory.is_up(*node));
        let founded: Vec<_> = join_all(waiting.map(found_on)).await.into_iter().flatten().collect();
        if founded.is_empty() {
            return Ok(());
        }
        self.change_layout(gallery, |now| now.unfounded.retain(|node| !founded.contains(node)))
            .await
    }

    async fn register_nodes(&self) -> Result<()> {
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

    /// Adds a new coordinator to the group. Once it votes, removes a coordinator that is down and
    /// whose address it has taken: that one's disk was replaced.
    async fn admit_coordinators(&self, group: u64) -> Result<()> {
        let status = self.host.status().replicas.into_iter().find(|replica| replica.group == group);
        let members = status.map(|replica| replica.members).unwrap_or_default();
        let member = |node: &Node| members.iter().find(|member| member.node == node.id);
        let nodes = self.all_nodes(&mut self.metadata.read_stale()?)?.into_iter();
        let (up, down): (Vec<_>, Vec<_>) = nodes
            .filter(|node| node.role() == Role::Coordinator)
            .partition(|node| self.directory.is_up(node.id));

        if let Some(new) = up.iter().find(|node| member(node).is_none()) {
            tracing::info!(node = id_text(new.id), group, "adding a coordinator");
            return Ok(self.host.reconfigure(group, Change::AddVoter(new.id)).await?);
        }
        let votes =
            |node: &Node| member(node).is_some_and(|member| member.role() == MemberRole::Voter);
        for old in
            down.iter().filter(|old| up.iter().any(|new| new.address == old.address && votes(new)))
        {
            if member(old).is_some() {
                tracing::info!(
                    node = id_text(old.id),
                    group,
                    "removing a coordinator that was replaced"
                );
                return Ok(self.host.reconfigure(group, Change::Remove(old.id)).await?);
            }
            let replicas = self.host.status().replicas;
            if replicas
                .iter()
                .flat_map(|replica| &replica.members)
                .all(|member| member.node != old.id)
            {
                let forget = self.metadata.update(|records| {
                    records.delete(&node_key(old.id));
                    Ok(())
                });
                forget.await?;
            }
        }
        Ok(())
    }
}

pub fn node_key(id: u64) -> String {
    format!("{NODE_PREFIX}{}", id_text(id))
}
