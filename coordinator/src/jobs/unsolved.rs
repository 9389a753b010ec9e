//! Has the leader of the casework group search the unsolved file against new prints.

use std::collections::BTreeMap;
use std::time::Duration;

use ridgeline_proto::{Context, Result};
use tokio::time::Instant;

use super::runner::repeat_as_leader;
use crate::casework::records::paused_until;
use crate::casework::reverse_search::{Frontier, Pace, ReverseSearch};
use crate::casework::store::CaseScope;
use crate::cluster::CALL_TIMEOUT;
use crate::metastore::gallery::Gallery;
use crate::metastore::store::Store;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// How long the work waits for enrolments to stop, before it goes on beside them.
const MAX_YIELD: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct UnsolvedJob {
    pub metadata: Store,
    pub casework: Store,
    pub reverse_search: ReverseSearch,
}

impl UnsolvedJob {
    /// Never ends.
    pub async fn run(&self) {
        let mut seen = BTreeMap::new();
        let step = async || {
            for gallery in Gallery::all(&mut self.metadata.read_stale()?)? {
                let seen = seen
                    .entry(gallery.name.clone())
                    .or_insert((Frontier::default(), Instant::now()));
                if let Err(error) = self.look(&CaseScope::of(gallery), seen).await {
                    tracing::warn!(code = ?error.code, "the unsolved file is behind, and will be tried again");
                }
            }
            Ok(())
        };
        repeat_as_leader("unsolved", &self.casework, LOOK_EVERY, step).await;
    }

    /// `seen` is the frontier at the last look, and when the work last had its turn.
    async fn look(&self, scope: &CaseScope, seen: &mut (Frontier, Instant)) -> Result<()> {
        let mut records = self.casework.read_stale()?;
        if records.page(&scope.keys.cursor(""), "", 1)?.is_empty()
            || paused_until(&mut records, &scope.keys)?.is_some()
        {
            return Ok(());
        }
        let frontier = Context::within(CALL_TIMEOUT, self.reverse_search.frontier(scope)).await?;
        let is_enrolling = std::mem::replace(&mut seen.0, frontier.clone()) != frontier;
        if is_enrolling && seen.1.elapsed() < MAX_YIELD {
            return Ok(());
        }
        let outcome = self.reverse_search.catch_up(scope, &frontier, Pace::Unasked).await;
        seen.1 = Instant::now();
        outcome
    }
}
