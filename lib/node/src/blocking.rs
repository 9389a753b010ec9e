//! Keeps slow work off the threads that serve the network and Raft.

use ridgeline_proto::{Code, Result};

/// Runs work that takes the CPU or the disk for a while, off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Code::Internal.because(error))?
}
