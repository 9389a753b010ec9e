//! What the process of every role has: an identity, a way to its peers, listeners and metrics.

mod announce;
mod certificates;
mod directory;
mod folder;
mod listener;
mod metrics;
mod observe;
mod peers;
mod probes;
mod tls;

pub use announce::{ANNOUNCE_EVERY, announce_to, find_cluster, keep_announcing};
pub use certificates::make_certificates;
pub use directory::{Directory, describe, role_name};
pub use folder::{DataFolder, Owner, write_private};
pub use listener::Listener;
pub use metrics::{Metric, Metrics};
pub use observe::observed;
pub use peers::{caller_cluster, peers_only};
pub use probes::probes;
pub use ridgeline_proto::id_text;
pub use tls::Credentials;

/// A new id for a node or a cluster. Zero stands for none.
pub fn new_id() -> u64 {
    rand::random_range(1..u64::MAX / 2)
}
