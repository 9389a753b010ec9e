//! How long the coordinator retries when every node that could answer has failed.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Long enough for a node to be missed and a new leader to be elected.
const RETRY_TIMEOUT: Duration = Duration::from_secs(6);
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct RetryBudget {
    first_failure: Option<Instant>,
}

impl RetryBudget {
    /// Pauses before another try, or says that it is time to give up.
    pub async fn wait(&mut self) -> bool {
        if self.first_failure.get_or_insert_with(Instant::now).elapsed() > RETRY_TIMEOUT {
            return false;
        }
        sleep(PAUSE).await;
        true
    }
}
