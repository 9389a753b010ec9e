//! Runs the work that a coordinator does unasked. Every step is safe to repeat and to interrupt, so
//! a new leader simply takes the next one.

use std::time::Duration;

use ridgeline_proto::Result;
use tokio::time::sleep;

use crate::metastore::store::Store;

/// Never ends. A step that fails is tried again after the same pause.
pub async fn repeat(job: &str, pause: Duration, mut step: impl AsyncFnMut() -> Result<()>) {
    loop {
        if let Err(error) = step().await {
            tracing::debug!(job, %error, "a step will be tried again");
        }
        sleep(pause).await;
    }
}

/// Like [`repeat`], but only while this coordinator leads the store's group.
pub async fn repeat_as_leader(
    job: &str,
    store: &Store,
    pause: Duration,
    mut step: impl AsyncFnMut() -> Result<()>,
) {
    repeat(job, pause, async || if store.is_led_here() { step().await } else { Ok(()) }).await;
}
