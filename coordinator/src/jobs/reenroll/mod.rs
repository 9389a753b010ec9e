//! Re-enrolment: a gallery gets a second layout, with other models or another number of shards.
//!
//! [`backfill`] keeps the second layout equal to the one that serves. `switch` exchanges the two, so
//! a rollback is the same step again.

pub mod backfill;
mod control;
mod failures;
mod marks;
mod status;
mod switch;

use std::sync::Arc;

use ridgeline_node::Directory;

use self::backfill::Backfill;
use crate::access::audit::AuditTrail;
use crate::cluster::allocator::Allocator;
use crate::cluster::shards::Shards;
use crate::gallery::moves::Moves;
use crate::metastore::catalog::Catalog;
use crate::metastore::nodes::Nodes;
use crate::metastore::store::Store;

#[derive(Clone)]
pub struct Reenroller {
    pub metadata: Store,
    pub directory: Arc<Directory>,
    pub shards: Shards,
    pub catalog: Catalog,
    pub nodes: Nodes,
    pub audit: AuditTrail,
    pub allocator: Allocator,
    pub backfill: Backfill,
    pub moves: Moves,
}
