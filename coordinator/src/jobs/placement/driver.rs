//! Carries out placement's steps and plans its moves, on the coordinator that leads the metadata.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use ridgeline_node::Metric;
use ridgeline_proto::peer::raft_client::RaftClient;
use ridgeline_proto::peer::reconfigure_request::Change;
use ridgeline_proto::peer::{CreateReplicaRequest, Node, ReconfigureRequest, ReplicasResponse};
use ridgeline_proto::{Context, Result, id_text};
use tokio::time::{Instant, sleep};

use super::Placement;
use super::leaders::{Led, next_transfer};
use super::plan::{Condition, Holder, Placed, next_move};
use super::step::{Group, Step};
use crate::cluster::overview::Reports;
use crate::metastore::gallery::Gallery;
use crate::metastore::nodes::draining;

const MOVES: Metric = Metric("ridgeline_replica_moves_total", "Replicas moved to another node.");
const BUSY_PAUSE: Duration = Duration::from_millis(200);
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const ROUND_TIMEOUT: Duration = Duration::from_secs(30);
/// A new leader may not have heard yet from a node that is up.
const FORGET_DRAINED_AFTER: Duration = Duration::from_secs(5);

/// When this leader first missed each node that is down.
type Absences = BTreeMap<u64, Instant>;

impl Placement {
    /// Never ends. A node that has been down for `rebuild_after` is taken for dead.
    pub async fn run(&self, rebuild_after: Duration) {
        let mut absences = Absences::new();
        loop {
            let mut is_busy = false;
            if self.metadata.is_led_here() {
                let round =
                    Context::within(ROUND_TIMEOUT, self.place_once(&mut absences, rebuild_after));
                is_busy = round.await.unwrap_or_else(|error| {
                    tracing::debug!(%error, "placement will be tried again");
                    false
                });
            } else {
                absences.clear();
            }
            sleep(if is_busy { BUSY_PAUSE } else { IDLE_PAUSE }).await;
        }
    }

    /// Whether there is more to do.
    async fn place_once(&self, absences: &mut Absences, rebuild_after: Duration) -> Result<bool> {
        // The reports come first, so that the metadata knows of every replica in them.
        let (nodes, reports) = self.allocator.shard_reports().await?;
        let mut records = self.metadata.read().await?;
        let (layouts, draining) = (Gallery::layouts(&mut records)?, draining(&mut records)?);
        absences.retain(|node, _| !self.directory.is_up(*node));
        let mut holders = BTreeMap::new();
        for node in &nodes {
            let absence = (!self.directory.is_up(node.id))
                .then(|| absences.entry(node.id).or_insert_with(Instant::now).elapsed());
            let is_replaced = |other: &Node| {
                other.id != node.id
                    && other.address == node.address
                    && reports.contains_key(&other.id)
            };
            let has_space = |report: &ReplicasResponse| report.free_bytes > report.reserve_bytes;
            let condition = match absence {
                Some(time) if time >= rebuild_after || nodes.iter().any(is_replaced) => {
                    Condition::Dead
                }
                _ if draining.contains(&node.id) => Condition::Draining,
                Some(_) => Condition::Down,
                None if node.ready && reports.get(&node.id).is_some_and(has_space) => {
                    Condition::Ready
                }
                None => Condition::Busy,
            };
            holders.insert(node.id, Holder { zone: node.zone.clone(), condition });
        }

        self.allocator.erase_retired_among(&reports).await?;
        let mut shards = Vec::new();
        for layout in &layouts {
            shards.extend(self.tend(layout, &holders, &reports).await?);
        }
        let addresses: Vec<_> = (layouts.iter())
            .flat_map(|layout| layout.shard_numbers().map(move |shard| (layout, shard)))
            .collect();
        while let Some((index, next)) = next_move(&holders, &shards) {
            let (layout, shard) = addresses[index];
            let begin = self.catalog.change_layout(layout, |now| {
                if now.shards[shard as usize] == layout.shards[shard as usize] {
                    now.moves.entry(shard).or_insert(next);
                }
            });
            begin.await?;
            let (group, from, to) = (layout.group(shard), id_text(next.from), id_text(next.to));
            tracing::info!(group, from, to, "moving a replica");
            shards[index].moving = Some(next);
        }

        let in_use: BTreeSet<_> = layouts.iter().flat_map(Gallery::holders).collect();
        for (node, since) in absences.iter() {
            let has_left = holders.get(node).is_some_and(|holder| holder.condition.is_leaving());
            if has_left && !in_use.contains(node) && since.elapsed() > FORGET_DRAINED_AFTER {
                self.nodes.forget_node(*node).await?;
            }
        }
        let is_busy = shards.iter().any(|shard| shard.moving.is_some() || !shard.at_rest);
        if !is_busy {
            self.even_out_leaders(&layouts, &holders, &reports).await?;
        }
        Ok(is_busy)
    }

    /// One shard a round, since its writes wait while the lead changes hands.
    async fn even_out_leaders(
        &self,
        layouts: &[Gallery],
        holders: &BTreeMap<u64, Holder>,
        reports: &Reports,
    ) -> Result<()> {
        let is_ready =
            |node: &u64| holders.get(node).is_some_and(|it| it.condition == Condition::Ready);
        let mut shards = Vec::new();
        for layout in layouts {
            for (shard, nodes) in layout.shard_numbers().zip(&layout.shards) {
                let (id, candidates) =
                    (layout.group(shard), nodes.iter().copied().filter(is_ready));
                let leader = group(id, reports).leader().map(|(node, _)| node);
                shards.extend(leader.map(|leader| Led {
                    group: id,
                    leader,
                    candidates: candidates.collect(),
                }));
            }
        }
        let Some((shard, to)) = next_transfer(&shards) else { return Ok(()) };
        self.reconfigure(shard.group, shard.leader, Change::TransferLeader(to)).await
    }

    /// Takes the next step for each of the layout's shards.
    async fn tend(
        &self,
        layout: &Gallery,
        holders: &BTreeMap<u64, Holder>,
        reports: &Reports,
    ) -> Result<Vec<Placed>> {
        let is_leaving = |node: &u64| holders.get(node).is_none_or(|it| it.condition.is_leaving());
        let groups: Vec<_> =
            layout.shard_numbers().map(|shard| group(layout.group(shard), reports)).collect();
        // A founder is told the first members, so those must stand until it has started or left.
        if !layout.unfounded.is_empty()
            && layout.unfounded.iter().all(is_leaving)
            && groups.iter().all(|group| group.leader().is_some())
        {
            self.catalog.change_layout(layout, |now| now.unfounded.clear()).await?;
        }
        let is_full =
            |node: &u64| reports.get(node).is_some_and(|it| it.free_bytes <= it.reserve_bytes);
        let (is_leaving, is_full) = (&is_leaving, &is_full);

        let tend_shard = async |shard: u32, group: &Group<'_>| {
            let (nodes, moving) =
                (layout.shards[shard as usize].clone(), layout.moves.get(&shard).copied());
            let leader =
                group.leader().map(|(node, _)| node).filter(|_| layout.unfounded.is_empty());
            let step = leader.zip(group.next_step(&nodes, moving));
            let outcome = match step {
                _ if moving.is_some_and(|it| is_leaving(&it.to) || is_full(&it.to)) => {
                    self.catalog.change_layout(layout, |now| _ = now.moves.remove(&shard)).await
                }
                Some((leader, step)) => self.take_step(layout, shard, leader, step).await,
                None => Ok(()),
            };
            if let Err(error) = outcome {
                tracing::debug!(%error, group = layout.group(shard), "a step will be tried again");
            }
            Placed {
                gallery: layout.number,
                nodes,
                moving,
                at_rest: leader.is_some() && step.is_none(),
            }
        };
        let mut steps = Vec::new();
        for (shard, group) in (0..).zip(&groups) {
            steps.push(tend_shard(shard, group));
        }
        Ok(join_all(steps).await)
    }

    async fn take_step(&self, layout: &Gallery, shard: u32, leader: u64, step: Step) -> Result<()> {
        let group = layout.group(shard);
        let change = match step {
            Step::Add(node) => Change::AddVoter(node),
            Step::Lead(node) => Change::TransferLeader(node),
            Step::Remove(node) => Change::Remove(node),
            Step::Erase(node) => return self.allocator.erase_replica(node, group).await,
            Step::Create(node) => {
                let request = CreateReplicaRequest { shard: group, founders: Vec::new() };
                let create = self.shards.call_node(node, |mut client| async move {
                    Ok(client.create_replica(request).await?)
                });
                return create.await.map(drop);
            }
            Step::Arrive(made) => {
                let arrive = self.catalog.change_layout(layout, |now| {
                    if now.moves.get(&shard) == Some(&made) {
                        now.moves.remove(&shard);
                        now.shards[shard as usize].retain(|node| *node != made.from);
                        now.shards[shard as usize].push(made.to);
                    }
                });
                return arrive.await.map(|()| self.metrics.count(MOVES, &[]));
            }
        };
        self.reconfigure(group, leader, change).await
    }

    async fn reconfigure(&self, group: u64, leader: u64, change: Change) -> Result<()> {
        let request = ReconfigureRequest { group, change: Some(change) };
        let reconfigure = self.directory.call(leader, |link| async move {
            Ok(RaftClient::new(link).reconfigure(request).await?)
        });
        reconfigure.await.map(drop)
    }
}

fn group(id: u64, reports: &Reports) -> Group<'_> {
    let replicas = (reports.iter())
        .map(|(node, report)| (*node, report.replicas.iter().find(|replica| replica.group == id)));
    Group { replicas: replicas.collect() }
}
