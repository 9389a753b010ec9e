//! The retry policies. Every call that is given to them must be safe to repeat.

use std::error::Error as _;
use std::time::Duration;

use backon::{Backoff, ConstantBuilder, ExponentialBuilder, Retryable};
use tokio::time::Instant;
use tonic::Status;

use crate::link::TRY_ANOTHER_HEADER;
use crate::{Code, Error, Result};

/// Long enough for a node to be missed and a new leader to be elected.
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(6);

/// The pauses between tries while a failover lasts. The clock starts at the first failure.
pub fn failover_backoff() -> impl Backoff {
    let mut first_failure = None;
    std::iter::repeat(Duration::from_millis(100)).take_while(move |_| {
        first_failure.get_or_insert_with(Instant::now).elapsed() <= FAILOVER_TIMEOUT
    })
}

/// Repeats a call that fails transiently, for as long as a failover takes.
pub async fn through_failover<T, F>(call: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    call.retry(failover_backoff()).when(Error::is_transient).await
}

/// Repeats background work until there is room for it. The caller's deadline ends the wait.
pub async fn while_overloaded<T, F>(call: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let backoff = ConstantBuilder::new().with_delay(Duration::from_millis(200)).without_max_times();
    call.retry(backoff).when(|error| error.code == Code::Overloaded).await
}

/// A client's policy. It waits up to a minute for an overloaded server, and tries a few times when
/// the server is out of reach or cut off, since the link may have another.
pub async fn retry<T, F>(call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<T, Status>>,
{
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(2))
        .with_total_delay(Some(Duration::from_secs(60)))
        .without_max_times();
    let mut breaks = 0;
    let may_succeed = |status: &Status| {
        if status.source().is_some() || status.metadata().contains_key(TRY_ANOTHER_HEADER) {
            breaks += 1;
            return breaks <= 3;
        }
        status.code() == Code::Overloaded.grpc()
    };
    call.retry(backoff).when(may_succeed).await
}
