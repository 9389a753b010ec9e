//! The public API, fan-out, reduction, access and audit.
//!
//! The methods of [`Coordinator`] are the service: each takes a [`Caller`] and the API's own
//! messages, checks the role and writes the audit record. [`grpc`] and [`http`] only carry them.

mod access;
mod admission;
mod audit;
mod backup;
mod blobs;
mod calibrate;
mod casework;
mod catalog;
mod enroll;
pub mod grpc;
pub mod http;
mod inspect;
mod intake;
mod layout;
mod names;
pub mod node;
mod overview;
mod placement;
mod prints;
mod purge;
mod reenroll;

mod roster;
mod search;
mod sessions;
mod shards;
mod store;
mod upkeep;
mod workers;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ridgeline_consensus::Host;
use ridgeline_proto::Result;
use ridgeline_proto::peer::Cluster;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

pub use access::{Caller, new_secret};
use admission::Admission;
pub use calibrate::MIN_PRINTS as MIN_CALIBRATION_PRINTS;
use node::{Directory, Metrics};
use roster::Roster;
use shards::Shards;
use store::{KeyValues, Store};
use workers::Workers;

/// The Raft group of nodes, galleries, models and tokens.
const METADATA_GROUP: u64 = 1;
const AUDIT_GROUP: u64 = 2;
/// The Raft group of cases and unsolved latents.
const CASEWORK_GROUP: u64 = 3;

/// The longest that one search or one file's enrolment may take. A caller's deadline can shorten it.
const LONGEST_CALL: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub struct Settings {
    /// How many shard nodes hold each shard of a new gallery.
    pub replicas: usize,
    /// How many searches may be in progress before more are refused.
    pub most_searches: usize,
    pub audit_retention: Duration,
    /// The free space at which enrolments stop, so that searches and deletes can still be recorded.
    pub reserve_bytes: u64,
}

pub struct Coordinator {
    settings: Settings,
    directory: Arc<Directory>,
    metrics: Metrics,
    host: Host<KeyValues>,
    metadata: Store,
    audit: Store,
    casework: Store,
    roster: Arc<Roster>,
    shards: Shards,
    workers: Workers,
    admission: Admission,
    /// Lets one of the files that find their gallery missing make it.
    creating: tokio::sync::Mutex<()>,
    /// Held while this node rewrites its files.
    purging: tokio::sync::Mutex<()>,
    draining: CancellationToken,
}

impl Coordinator {
    /// Opens the store in `path`. It blocks. Calls fail until [`Self::start`].
    pub fn open(
        path: &Path,
        directory: Arc<Directory>,
        metrics: Metrics,
        settings: Settings,
    ) -> Result<Arc<Self>> {
        let storage = ridgeline_consensus::Settings {
            reserve_bytes: settings.reserve_bytes,
            ..Default::default()
        };
        let host = Host::open(path, directory.own_id(), directory.clone(), storage)?;
        let metadata = Store::new(host.clone(), METADATA_GROUP);
        Ok(Arc::new(Self {
            audit: Store::new(host.clone(), AUDIT_GROUP),
            casework: Store::new(host.clone(), CASEWORK_GROUP),
            roster: Arc::new(Roster::new(directory.clone())),
            shards: Shards::new(directory.clone()),
            workers: Workers::new(directory.clone(), metadata.clone()),
            admission: Admission::new(settings.most_searches),
            creating: tokio::sync::Mutex::default(),
            purging: tokio::sync::Mutex::default(),
            draining: CancellationToken::new(),
            settings,
            directory,
            metrics,
            host,
            metadata,
        }))
    }

    /// Waits for the cluster of the coordinators at `seeds`, or founds it with them.
    pub async fn find_or_found(&self, seeds: &[String]) -> Cluster {
        self.roster.find_or_found(seeds).await
    }

    /// Takes this node's place in the metadata, audit and casework groups.
    pub async fn start(&self, cluster: Cluster) -> Result<()> {
        for group in [METADATA_GROUP, AUDIT_GROUP, CASEWORK_GROUP] {
            if cluster.founders.contains(&self.directory.own_id()) {
                self.host.bootstrap(group, &cluster.founders).await?;
            } else {
                self.host.join(group).await?;
            }
        }
        self.directory.enter(cluster);
        Ok(())
    }

    /// What other nodes call.
    pub fn peer_routes(&self) -> Routes {
        Routes::new(self.host.service()).add_service(self.roster.clone().service())
    }

    pub fn host(&self) -> &Host<KeyValues> {
        &self.host
    }

    /// Whether it has caught up and is in touch with a quorum, without which it can answer nothing.
    pub fn is_ready(&self) -> bool {
        self.host.is_ready()
            && self.host.status().replicas.iter().all(|replica| replica.leader != 0)
    }

    /// Has enrolment streams finish the files that they have begun, and end.
    pub fn drain(&self) {
        self.draining.cancel();
    }
}

/// Runs work that takes the CPU or the disk for a while, off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| ridgeline_proto::Code::Internal.because(error))?
}
