//! Has every coordinator and shard node erase what was deleted.

use std::sync::Arc;
use std::time::Duration;

use ridgeline_consensus::Host;
use ridgeline_node::Directory;
use ridgeline_proto::peer::{self, Node, PurgeNodeRequest};
use ridgeline_proto::v1::{Lead, PurgeResponse, PurgedNode, SavedSearch};
use ridgeline_proto::{Code, Result, id_text};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::sleep;

use super::runner::repeat;
use crate::access::audit::{Action, AuditEntry, AuditTrail};
use crate::access::caller::Caller;
use crate::casework::keys::Finding;
use crate::casework::store::{CaseScope, CaseStore};
use crate::cluster::shards::Shards;
use crate::metastore::clock::unix_seconds;
use crate::metastore::gallery::Gallery;
use crate::metastore::nodes::Nodes;
use crate::metastore::store::{KeyValues, Store};

/// A JSON [`Round`]. Under it, by node, is the number of the last round that each has done.
const ROUND_KEY: &str = "purge";
const PURGE_EVERY: Duration = Duration::from_secs(7 * 86_400);
/// How long a coordinator waits for each one that purges before it.
const TURN_SECONDS: u64 = 1800;
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A stored record: the last purge that was asked for.
#[derive(Serialize, Deserialize)]
struct Round {
    number: u64,
    /// Seconds since 1970.
    began: u64,
}

fn done_key(node: u64) -> String {
    format!("{ROUND_KEY}/{}", id_text(node))
}

#[derive(Clone)]
pub struct Purger {
    pub host: Host<KeyValues>,
    pub metadata: Store,
    pub casework: Store,
    pub directory: Arc<Directory>,
    pub shards: Shards,
    /// Held while this node rewrites its files.
    pub purging: Arc<tokio::sync::Mutex<()>>,
    pub nodes: Nodes,
    pub audit: AuditTrail,
    pub case_store: CaseStore,
}

impl Purger {
    /// Never ends. The leader begins a purge each week, and the coordinators do their parts in turn.
    pub async fn run(&self) {
        repeat("purge", LOOK_EVERY, async || self.purge_if_due().await).await;
    }

    pub async fn purge(&self, caller: &Caller) -> Result<PurgeResponse> {
        let describe = |purged: &PurgeResponse| {
            let (failed, done): (Vec<_>, Vec<_>) =
                purged.nodes.iter().partition(|node| node.failure.is_some());
            let ids = |nodes: Vec<&PurgedNode>| {
                Vec::from_iter(nodes.iter().map(|node| node.node.clone()))
            };
            json!({ "purged": ids(done), "failed": ids(failed) })
        };
        self.audit
            .record_change(
                AuditEntry::new(caller, Action::Purge, json!({})),
                self.purge_nodes(),
                describe,
            )
            .await
    }

    /// One node at a time, so that every shard keeps replicas whose disks are not busy. A node that
    /// is down is asked too, since its failure is part of the answer.
    async fn purge_nodes(&self) -> Result<PurgeResponse> {
        let mut known = self.nodes.all_nodes(&mut self.metadata.read().await?)?;
        known.sort_by_key(|node| node.id);
        let mut nodes = self.purge_casework(&known).await;
        for node in known.iter().filter(|node| node.role() == peer::Role::ShardNode) {
            let purge = self.shards.call_node(node.id, |mut client| async move {
                Ok(client.purge(PurgeNodeRequest {}).await?)
            });
            nodes.push(PurgedNode {
                node: id_text(node.id),
                failure: purge.await.err().map(Into::into),
            });
        }
        Ok(PurgeResponse { nodes })
    }

    /// Returns when each coordinator has done it, or has failed to.
    async fn purge_casework(&self, known: &[Node]) -> Vec<PurgedNode> {
        let round = self.begin_purge().await;
        let mut purged = Vec::new();
        for node in known.iter().filter(|node| node.role() == peer::Role::Coordinator) {
            let done = async { self.until_purged(node.id, round.clone()?).await };
            purged.push(PurgedNode {
                node: id_text(node.id),
                failure: done.await.err().map(Into::into),
            });
        }
        purged
    }

    async fn until_purged(&self, node: u64, round: u64) -> Result<()> {
        if node == self.directory.own_id() {
            self.casework.read().await?;
            return self.purge_own_files().await;
        }
        while self.casework.read().await?.get(&done_key(node))? < Some(round) {
            if !self.directory.is_up(node) {
                return Err(Code::Unavailable
                    .because("the coordinator is down, and will purge when it is back"));
            }
            sleep(LOOK_EVERY / 4).await;
        }
        Ok(())
    }

    async fn purge_if_due(&self) -> Result<()> {
        let is_leader = self.casework.is_led_here();
        match self.casework.read_stale()?.get::<Round>(ROUND_KEY)? {
            None if is_leader => {
                let start_the_clock = self.casework.update(|records| {
                    if records.get::<Round>(ROUND_KEY)?.is_none() {
                        records.put(ROUND_KEY, &Round { number: 0, began: unix_seconds() });
                    }
                    Ok(())
                });
                start_the_clock.await?;
            }
            Some(last) if is_leader && last.began + PURGE_EVERY.as_secs() < unix_seconds() => {
                self.begin_purge().await?;
            }
            _ => {}
        }
        if self.is_own_turn()? { self.purge_own_files().await } else { Ok(()) }
    }

    /// Coordinators purge in the order of their ids, so that a majority always has idle disks. One
    /// that is down or stuck is passed over.
    fn is_own_turn(&self) -> Result<bool> {
        let (mut records, own) = (self.casework.read_stale()?, self.directory.own_id());
        let Some(round) = records.get::<Round>(ROUND_KEY)? else { return Ok(false) };
        let (mut earlier, mut is_waiting) = (0, false);
        for node in self.nodes.all_nodes(&mut self.metadata.read_stale()?)? {
            if node.role() == peer::Role::Coordinator && node.id < own {
                earlier += 1;
                is_waiting |= self.directory.is_up(node.id)
                    && records.get(&done_key(node.id))?.unwrap_or(0) < round.number;
            }
        }
        Ok(!is_waiting || round.began + earlier * TURN_SECONDS < unix_seconds())
    }

    /// Gives the number of the round.
    async fn begin_purge(&self) -> Result<u64> {
        let mut galleries = Gallery::all(&mut self.metadata.read().await?)?;
        galleries.retain(|gallery| gallery.check_restored().is_ok());
        for scope in galleries.into_iter().map(CaseScope::of) {
            self.case_store.migrate(&scope).await?;
            self.case_store.forget_deleted::<SavedSearch>(&scope, Finding::Search).await?;
            self.case_store.forget_deleted::<Lead>(&scope, Finding::Lead).await?;
        }
        let begin = self.casework.update(|records| {
            let number = records.get::<Round>(ROUND_KEY)?.map_or(0, |last| last.number) + 1;
            records.put(ROUND_KEY, &Round { number, began: unix_seconds() });
            Ok(number)
        });
        begin.await
    }

    async fn purge_own_files(&self) -> Result<()> {
        let _turn = self.purging.lock().await;
        let (mut records, key) = (self.casework.read_stale()?, done_key(self.directory.own_id()));
        let asked = records.get::<Round>(ROUND_KEY)?.map_or(0, |round| round.number);
        if records.get(&key)?.unwrap_or(0) >= asked {
            return Ok(());
        }
        self.host.purge_files().await?;
        let note = self.casework.update(|records| {
            records.put(&key, &asked);
            Ok(())
        });
        note.await
    }
}
