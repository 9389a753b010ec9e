//! The gauges of each role. Their labels hold nothing that a user named.

use std::sync::Arc;

use ridgeline_consensus::{Host, Memory, StateMachine};
use ridgeline_coordinator::Coordinator;
use ridgeline_node::{Directory, Metric, Metrics, role_name};
use ridgeline_proto::peer::{ReplicaState, Role};
use ridgeline_worker::service::{Lane, WorkerService};

const REPLICAS: Metric = Metric("ridgeline_replicas", "Raft replicas on this node, by state.");
const LEADERS: Metric = Metric("ridgeline_groups_led", "Raft groups that this node leads.");
const LEADERLESS: Metric =
    Metric("ridgeline_groups_leaderless", "Raft groups of this node that have no leader.");
const UNAPPLIED: Metric =
    Metric("ridgeline_entries_unapplied", "Committed log entries not yet applied.");
const LOG_BYTES: Metric = Metric("ridgeline_log_bytes", "The size of the Raft logs.");
const FREE_BYTES: Metric = Metric("ridgeline_disk_free_bytes", "Free space on the data volume.");
const RESERVE_BYTES: Metric =
    Metric("ridgeline_disk_reserve_bytes", "The free space at which enrolments stop.");
const INDEX_BYTES: Metric = Metric("ridgeline_index_bytes", "The memory that the indexes take.");
const INDEX_LIMIT: Metric = Metric("ridgeline_index_limit_bytes", "The memory that they may take.");
const NODES_UP: Metric =
    Metric("ridgeline_nodes_up", "Nodes that this coordinator hears from, by role.");
const NODES_DOWN: Metric =
    Metric("ridgeline_nodes_down", "Nodes of the cluster that it does not hear from, by role.");
const WAITING: Metric =
    Metric("ridgeline_extractions_waiting", "Prints in the worker's queue, by lane.");

/// `store` tells apart the two hosts of an embedded server.
pub fn of_host<M: StateMachine>(metrics: &Metrics, store: &'static str, host: Host<M>, node: u64) {
    metrics.on_scrape(move |metrics| {
        let status = host.status();
        let replicas = || status.replicas.iter();
        for (state, name) in [
            (ReplicaState::Serving, "serving"),
            (ReplicaState::Loading, "loading"),
            (ReplicaState::Empty, "empty"),
            (ReplicaState::Damaged, "damaged"),
        ] {
            let count = replicas().filter(|replica| replica.state() == state).count();
            metrics.set(REPLICAS, &[("store", store), ("state", name)], count as u64);
        }
        for (metric, value) in [
            (LEADERS, replicas().filter(|replica| replica.leader == node).count() as u64),
            (LEADERLESS, replicas().filter(|replica| replica.leader == 0).count() as u64),
            (
                UNAPPLIED,
                replicas().map(|replica| replica.committed.saturating_sub(replica.applied)).sum(),
            ),
            (LOG_BYTES, replicas().map(|replica| replica.log_bytes).sum()),
            (FREE_BYTES, status.free_bytes),
            (RESERVE_BYTES, status.reserve_bytes),
        ] {
            metrics.set(metric, &[("store", store)], value);
        }
    });
}

pub fn of_indexes(metrics: &Metrics, memory: Memory) {
    metrics.on_scrape(move |metrics| {
        metrics.set(INDEX_BYTES, &[], memory.claimed());
        metrics.set(INDEX_LIMIT, &[], memory.limit());
    });
}

pub fn of_nodes(metrics: &Metrics, directory: Arc<Directory>, coordinator: &Arc<Coordinator>) {
    let coordinator = Arc::downgrade(coordinator);
    metrics.on_scrape(move |metrics| {
        let down = coordinator.upgrade().and_then(|it| it.nodes_down().ok()).unwrap_or_default();
        for role in [Role::Coordinator, Role::ShardNode] {
            let count = down.iter().filter(|node| node.role() == role).count();
            metrics.set(NODES_DOWN, &[("role", role_name(role))], count as u64);
        }
        for role in [Role::Coordinator, Role::ShardNode, Role::Worker] {
            let count = directory.up().iter().filter(|node| node.role() == role).count();
            metrics.set(NODES_UP, &[("role", role_name(role))], count as u64);
        }
    });
}

pub fn of_worker(metrics: &Metrics, worker: Arc<WorkerService>) {
    metrics.on_scrape(move |metrics| {
        for (lane, name) in [(Lane::Urgent, "search"), (Lane::Bulk, "enrol")] {
            metrics.set(WAITING, &[("lane", name)], worker.waiting(lane) as u64);
        }
    });
}
