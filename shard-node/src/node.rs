//! A shard node: its replicas, its scan threads and its upkeep.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ridgeline_consensus::{Host, Memory, NodeId, Result, StateMachine};
use ridgeline_proto::MAX_MESSAGE_BYTES;
use ridgeline_proto::link::Dial;
use ridgeline_proto::peer::shards_server::ShardsServer;
use tokio::sync::Semaphore;

use crate::purge::{self, Purges};
use crate::search::Searches;
use crate::{Settings, Shard, backup, upkeep};

const UPKEEP_PAUSE: Duration = Duration::from_millis(250);
/// Also keeps a purge out of a short run of the command line.
const PURGE_CHECK_INTERVAL: Duration = Duration::from_secs(600);
/// The share of a segment that may be deleted prints before it is rewritten to save scan time.
const TOLERATED_DELETES: f32 = 0.25;

#[derive(Clone)]
pub struct ShardNode(pub(crate) Arc<NodeState>);

pub(crate) struct NodeState {
    pub host: Host<Shard>,
    pub searches: Searches,
    pub purges: tokio::sync::Mutex<Purges>,
    pub backups: Semaphore,
}

impl ShardNode {
    /// Opens or makes the folder. It blocks, and must be called inside a tokio runtime. The shards
    /// load in the background.
    pub fn open(
        path: &Path,
        node: NodeId,
        dial: Arc<dyn Dial>,
        settings: Settings,
    ) -> Result<Self> {
        let searches = Searches::new(&settings);
        let consensus = ridgeline_consensus::Settings {
            reserve_bytes: settings.reserve_bytes,
            memory: Memory::limited_to(settings.memory_bytes),
            ..settings.consensus
        };
        let host = Host::open(path, node, dial, consensus)?;
        let state = Arc::new(NodeState {
            host,
            searches,
            purges: Purges::open(path, node)?.into(),
            backups: Semaphore::new(backup::SHARDS_AT_ONCE),
        });
        tokio::spawn(purge_on_schedule(Arc::downgrade(&state), settings.purge_interval));
        let weak = Arc::downgrade(&state);
        let thread = std::thread::Builder::new().name("upkeep".into());
        thread.spawn(move || run_upkeep(&weak)).expect("a thread can be started");
        Ok(Self(state))
    }

    /// To be served to peers only, beside the host's own service: it checks no credential.
    pub fn service(&self) -> ShardsServer<Self> {
        ShardsServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn host(&self) -> &Host<Shard> {
        &self.0.host
    }

    /// Whether every replica has caught up, and has its index in memory.
    pub fn is_ready(&self) -> bool {
        let fits = |shard| self.host().read_stale(shard).is_ok_and(|it| it.machine.fits().is_ok());
        self.host().is_ready() && self.host().status().replicas.iter().all(|it| fits(it.group))
    }

    /// Blocks until no segment is due to be sealed or merged.
    pub fn finish_upkeep(&self) {
        while self.0.upkeep_step() {}
    }
}

impl NodeState {
    /// Says whether there was anything to do.
    fn upkeep_step(&self) -> bool {
        let mut busy = false;
        for shard in self.host.status().replicas.iter().map(|replica| replica.group) {
            let Ok(view) = self.host.read_stale(shard) else { continue };
            match upkeep::step(&view, TOLERATED_DELETES) {
                Ok(worked) => busy |= worked,
                Err(error) => tracing::debug!(shard, %error, "a segment was not written"),
            }
        }
        busy
    }
}

fn run_upkeep(node: &Weak<NodeState>) {
    while let Some(node) = node.upgrade() {
        node.searches.handles.drop_expired();
        let busy = node.upkeep_step();
        drop(node);
        if !busy {
            std::thread::sleep(UPKEEP_PAUSE);
        }
    }
}

async fn purge_on_schedule(node: Weak<NodeState>, interval: Duration) {
    loop {
        tokio::time::sleep(interval.min(PURGE_CHECK_INTERVAL)).await;
        let Some(node) = node.upgrade() else { return };
        let purges = node.purges.lock().await;
        if purges.is_due(interval)
            && let Err(error) = purge::purge(&node.host, &purges).await
        {
            tracing::warn!(%error, "the scheduled purge failed, and will be tried again");
        }
    }
}
