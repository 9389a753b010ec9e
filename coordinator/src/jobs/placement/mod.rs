//! Which shard nodes hold which shards.
//!
//! The metadata says where each shard belongs. Every round compares that with what the nodes report
//! and takes the next step, so a new leader goes on where the last one stopped.

mod drain;
mod driver;
mod leaders;
mod plan;
mod step;

use std::sync::Arc;

use ridgeline_node::{Directory, Metrics};

use crate::access::audit::AuditTrail;
use crate::cluster::allocator::Allocator;
use crate::cluster::shards::Shards;
use crate::metastore::catalog::Catalog;
use crate::metastore::nodes::Nodes;
use crate::metastore::store::Store;

#[derive(Clone)]
pub struct Placement {
    /// How many shard nodes hold each shard of a new gallery.
    pub replicas: usize,
    pub metadata: Store,
    pub directory: Arc<Directory>,
    pub metrics: Metrics,
    pub shards: Shards,
    pub catalog: Catalog,
    pub nodes: Nodes,
    pub audit: AuditTrail,
    pub allocator: Allocator,
}
