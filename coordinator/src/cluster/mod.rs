//! How a coordinator reaches the other nodes: its peers, the shard nodes and the workers.

pub mod allocator;
pub mod founding;
pub mod overview;
pub mod roster;
pub mod shards;
pub mod switches;
pub mod workers;

use std::time::Duration;

/// The longest that one search or one file's enrolment may take. A caller's deadline can shorten it.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(300);
