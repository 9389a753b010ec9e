//! All three roles in this process, with one replica. They call each other through the same
//! services as in a cluster, and nothing listens.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ridgeline_coordinator::{Coordinator, Settings, grpc};
use ridgeline_node::{
    DataFolder, Directory, Metrics, Owner, describe, machine_memory, new_id, observed,
};
use ridgeline_proto::link::Link;
use ridgeline_proto::peer::{Cluster, Node, Role};
use ridgeline_shard_node::ShardNode;
use ridgeline_worker::service::WorkerService;

use crate::settings::{DEFAULT_MAX_SEARCHES, InferenceSettings};
use crate::{gauges, gpu_worker, shard_node};

pub struct EmbeddedSettings {
    pub(super) coordinator: Settings,
    pub(super) inference: InferenceSettings,
    pub(super) memory_bytes: Option<u64>,
}

impl Default for EmbeddedSettings {
    /// For one command. It erases no audit record, since it cannot know the retention that
    /// `serve` is given for the same folder.
    fn default() -> Self {
        let coordinator = Settings {
            replicas: 1,
            most_searches: DEFAULT_MAX_SEARCHES,
            audit_retention: Duration::MAX,
            reserve_bytes: 256 << 20,
            memory_bytes: machine_memory(),
        };
        Self { coordinator, inference: InferenceSettings::default(), memory_bytes: None }
    }
}

pub struct Embedded {
    pub coordinator: Arc<Coordinator>,
    pub directory: Arc<Directory>,
    pub shards: ShardNode,
    pub worker: (Node, Arc<WorkerService>),
    pub(super) metrics: Metrics,
    _folder: DataFolder,
}

impl Embedded {
    pub async fn open(data: &Path, settings: EmbeddedSettings) -> Result<Self> {
        let mut folder = DataFolder::open(data, Owner::Embedded)?;
        // The stores name their nodes, so these offsets never change.
        let [own_id, shard_id, worker_id] = [0, 1, 2].map(|offset| folder.node() + offset);
        let ready = |node| Node { ready: true, address: "in this process".into(), ..node };
        let directory = Arc::new(Directory::new(describe(own_id, Role::Coordinator), None));
        let metrics = Metrics::default();

        let (worker_node, worker) = gpu_worker::start(worker_id, &settings.inference)?;
        let shards = shard_node::open(
            &folder,
            shard_id,
            directory.clone(),
            settings.coordinator.reserve_bytes,
            settings.memory_bytes,
        )?;
        let store = folder.path().join(DataFolder::METADATA);
        let coordinator =
            Coordinator::open(&store, directory.clone(), metrics.clone(), settings.coordinator)?;
        gauges::of_indexes(&metrics, shards.host().memory().clone());
        gauges::of_worker(&metrics, worker.clone());
        gauges::of_host(&metrics, "shards", shards.host().clone(), shard_id);
        gauges::of_host(&metrics, "metadata", coordinator.host().clone(), own_id);
        let worker = (ready(worker_node), worker);
        directory
            .attach(worker.0.clone(), observed(gpu_worker::routes(worker.1.clone()), &metrics));
        directory.attach(
            ready(describe(shard_id, Role::ShardNode)),
            observed(shard_node::routes(&shards), &metrics),
        );
        directory.attach(ready(directory.own()), coordinator.peer_routes());

        let cluster =
            folder.cluster().unwrap_or_else(|| Cluster { id: new_id(), founders: vec![own_id] });
        if folder.cluster().is_none() {
            folder.enter(&cluster)?;
        }
        let embedded = Self { coordinator, directory, metrics, shards, worker, _folder: folder };
        embedded.coordinator.start(cluster).await?;
        embedded.coordinator.allocator.finish_galleries().await?;
        embedded.coordinator.allocator.erase_retired().await?;
        Ok(embedded)
    }

    /// The public API, for the process that holds the folder.
    pub fn link(&self) -> Link {
        Link::in_process(grpc::local_routes(&self.coordinator))
    }

    pub async fn keep_reenrolling(&self) {
        self.coordinator.backfill.run().await;
    }

    pub(super) fn is_ready(&self) -> bool {
        self.coordinator.is_ready() && self.shards.host().is_ready()
    }

    /// Waits until a store stops by itself, as when the disk fails.
    pub(super) async fn failed(&self) -> ridgeline_consensus::Error {
        tokio::select! {
            failure = self.coordinator.host().failed() => failure,
            failure = self.shards.host().failed() => failure,
        }
    }
}

impl Drop for Embedded {
    /// The stores must be closed before the lock is let go, and before the process runs RocksDB's
    /// own destructors, even when a command ends early with an error.
    fn drop(&mut self) {
        self.directory.detach_all();
        let (metadata, shards) = (self.coordinator.host(), self.shards.host());
        tokio::task::block_in_place(|| {
            tokio::runtime::Handle::current()
                .block_on(async { tokio::join!(metadata.shut_down(), shards.shut_down()) })
        });
    }
}
