//! What a backup reads from a cluster, and what a restore writes to one. The client
//! and the shard nodes write the files.

mod export;
mod import;

use std::sync::Arc;

use ridgeline_node::Directory;
use ridgeline_proto::v1::RecordSet;
use ridgeline_proto::{Code, Result};

use crate::access::audit::AuditTrail;
use crate::casework::erasure::Erasure;
use crate::cluster::allocator::Allocator;
use crate::cluster::shards::Shards;
use crate::gallery::moves::Moves;
use crate::metastore::catalog::Catalog;
use crate::metastore::store::Store;

#[derive(Clone)]
pub struct Backups {
    pub metadata: Store,
    pub casework: Store,
    pub directory: Arc<Directory>,
    pub shards: Shards,
    pub catalog: Catalog,
    pub audit: AuditTrail,
    pub allocator: Allocator,
    pub erasure: Erasure,
    pub moves: Moves,
}

impl Backups {
    fn record_set(&self, set: RecordSet) -> Result<&Store> {
        match set {
            RecordSet::Audit => Ok(&self.audit.store),
            RecordSet::Casework => Ok(&self.casework),
            RecordSet::Unspecified => Err(Code::Invalid.because("the request names no records")),
        }
    }
}
