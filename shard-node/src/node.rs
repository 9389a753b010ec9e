//! A shard node: its replicas, its scan threads and its upkeep.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ridgeline_consensus::{Host, Memory, NodeId, Result};
use ridgeline_proto::MAX_MESSAGE_BYTES;
use ridgeline_proto::link::Dial;
use ridgeline_proto::peer::shards_server::ShardsServer;

use crate::index::upkeep;
use crate::purge::{self, Purges};
use crate::search::Searches;
use crate::{Shard, capacity};

const UPKEEP_PAUSE: Duration = Duration::from_millis(250);
/// The share of a segment that may be deleted prints before it is rewritten to save scan time.
const TOLERATED_DELETES: f32 = 0.25;

#[derive(Clone, Debug)]
pub struct Settings {
    /// With less free disk than this, enrolments are refused.
    pub reserve_bytes: u64,
    /// What the indexes of all its shards may take.
    pub memory_bytes: u64,
    /// 0 gives one for each core.
    pub scan_threads: usize,
    /// How many searches may run or wait. One more is refused as overload.
    pub most_searches: usize,
    /// The time from one purge to the next.
    pub purge_interval: Duration,
    /// Its `reserve_bytes` and `memory` give way to the above.
    pub consensus: ridgeline_consensus::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        let consensus = ridgeline_consensus::Settings::default();
        Self {
            reserve_bytes: consensus.reserve_bytes,
            memory_bytes: capacity::default_memory_limit(),
            scan_threads: 0,
            most_searches: 64,
            purge_interval: Duration::from_secs(7 * 24 * 3600),
            consensus,
        }
    }
}

#[derive(Clone)]
pub struct ShardNode(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub host: Host<Shard>,
    pub searches: Searches,
    pub purges: tokio::sync::Mutex<Purges>,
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
        let parts = Arc::new(Parts { host, searches, purges: Purges::open(path)?.into() });
        tokio::spawn(purge::keep_schedule(Arc::downgrade(&parts), settings.purge_interval));
        let weak = Arc::downgrade(&parts);
        let thread = std::thread::Builder::new().name("upkeep".into());
        thread.spawn(move || keep_up(&weak)).expect("a thread can be started");
        Ok(Self(parts))
    }

    /// To be served to peers only, beside the host's own service: it checks no credential.
    pub fn service(&self) -> ShardsServer<Self> {
        ShardsServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn host(&self) -> &Host<Shard> {
        &self.0.host
    }

    /// Blocks until no segment is due to be sealed or merged.
    pub fn finish_upkeep(&self) {
        while self.0.keep_up_once() {}
    }
}

impl Parts {
    /// Says whether there was anything to do.
    fn keep_up_once(&self) -> bool {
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

fn keep_up(node: &Weak<Parts>) {
    while let Some(node) = node.upgrade() {
        node.searches.handles.drop_expired();
        let busy = node.keep_up_once();
        drop(node);
        if !busy {
            std::thread::sleep(UPKEEP_PAUSE);
        }
    }
}
