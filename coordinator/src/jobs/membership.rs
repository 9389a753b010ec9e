//! Registers nodes, finishes half-made galleries, and keeps the members of the coordinators' groups.

use std::sync::Arc;
use std::time::Duration;

use ridgeline_consensus::{Change, Host};
use ridgeline_node::Directory;
use ridgeline_proto::peer::{MemberRole, Node, Role};
use ridgeline_proto::{Context, Result, id_text};

use super::runner::repeat;
use crate::cluster::allocator::Allocator;
use crate::metastore::GROUPS;
use crate::metastore::nodes::Nodes;
use crate::metastore::store::{KeyValues, Store};

const EVERY: Duration = Duration::from_millis(500);
const ROUND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Membership {
    pub host: Host<KeyValues>,
    pub metadata: Store,
    pub directory: Arc<Directory>,
    pub nodes: Nodes,
    pub allocator: Allocator,
}

impl Membership {
    /// Never ends.
    pub async fn run(&self) {
        repeat("membership", EVERY, async || Context::within(ROUND_TIMEOUT, self.tidy()).await)
            .await;
    }

    async fn tidy(&self) -> Result<()> {
        if self.metadata.is_led_here() {
            self.nodes.register_nodes().await?;
            self.allocator.finish_galleries().await?;
        }
        for group in GROUPS {
            if self.host.leader(group) == Some(self.directory.own_id()) {
                self.admit_coordinators(group).await?;
            }
        }
        Ok(())
    }

    /// Adds a new coordinator to the group. Once it votes, removes a coordinator that is down and
    /// whose address it has taken: that one's disk was replaced.
    async fn admit_coordinators(&self, group: u64) -> Result<()> {
        let status = self.host.status().replicas.into_iter().find(|replica| replica.group == group);
        let members = status.map(|replica| replica.members).unwrap_or_default();
        let member = |node: &Node| members.iter().find(|member| member.node == node.id);
        let nodes = self.nodes.all_nodes(&mut self.metadata.read_stale()?)?.into_iter();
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
                self.nodes.forget_node(old.id).await?;
            }
        }
        Ok(())
    }
}
