//! Searches each filed latent against the prints that it has not met.
//!
//! Shards number their rows, and a cursor notes the last one searched in each. So enrolment
//! writes nothing for the unsolved file, a crash loses nothing, and prints that arrive together are
//! searched together.

use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use ridgeline_fingerprint::{Bits, Calibration};
use ridgeline_node::{Directory, Metric, Metrics};
use ridgeline_proto::peer::{FiledProbe, UnsolvedCursor};
use ridgeline_proto::v1::{Backlog, Candidate, Lead, SearchOptions};
use ridgeline_proto::{Code, Context, Error, Result};
use ridgeline_search::{Plan, Query};
use tokio::time::{Instant, sleep};

use super::history::{print_ids, with_ids_only};
use super::keys::Finding;
use super::probes::FiledProbes;
use super::records::{paused_until, under};
use super::store::{CaseScope, CaseStore};
use crate::cluster::CALL_TIMEOUT;
use crate::cluster::shards::{GalleryShards, Shards};
use crate::cluster::switches::check_unswitched;
use crate::metastore::clock::now;
use crate::metastore::gallery::Gallery;
use crate::metastore::store::{Records, Store, from_protobuf};

const LEADS: Metric = Metric("ridgeline_leads_total", "Strong pairs found for unsolved latents.");
/// How many candidates a search first asks for, and how many leads one transaction writes.
const LEADS_AT_ONCE: u32 = 100;
/// Latents that are searched together share their commits, and fill each other's waits for the shards.
/// An examiner's search may have to queue behind them all.
const LATENTS_AT_ONCE: usize = 8;
const MIN_LEAD_BITS: f32 = 14.0;

/// How far a gallery has been enrolled.
#[derive(Clone, Default, PartialEq)]
pub struct Frontier {
    /// Rows that were counted under another numbering say nothing of these.
    numbering: String,
    last_rows: Vec<u64>,
    prints: u64,
}

impl Frontier {
    /// The last row of each shard that the cursor has passed.
    fn searched_rows(&self, cursor: &UnsolvedCursor) -> Vec<u64> {
        let counted = if cursor.numbering == self.numbering { &cursor.last_rows[..] } else { &[] };
        (0..self.last_rows.len()).map(|shard| counted.get(shard).copied().unwrap_or(0)).collect()
    }

    /// A latent with a fault is tried again only with other models.
    pub fn is_ahead_of(&self, cursor: &UnsolvedCursor) -> bool {
        let is_given_up = is_faulty(cursor) && cursor.numbering == self.numbering;
        !is_given_up
            && self.searched_rows(cursor).iter().zip(&self.last_rows).any(|(met, last)| met < last)
    }

    /// Whether a pair is queued. By either score, one latent in 16 is expected to reach the bar by
    /// chance over the whole gallery. The re-ranker's scores level off for clear mates, so among
    /// millions its word alone would miss them, and it need only agree with the index.
    fn is_strong(&self, score: f32, index_score: f32) -> bool {
        let bar = (self.prints as f32).log2() + 4.0;
        score >= MIN_LEAD_BITS && score.max(index_score) >= bar
    }
}

fn is_faulty(cursor: &UnsolvedCursor) -> bool {
    cursor.filing.as_ref().is_some_and(|filing| !filing.fault.is_empty())
}

/// The default settings, but with no upper bound on the shortlist.
fn uncut_plan() -> Result<Plan> {
    Plan::new(SearchOptions {
        top: Some(LEADS_AT_ONCE),
        max_shortlist: Some(u64::MAX),
        ..Default::default()
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Somebody waits for it.
    Asked,
    /// With a rest after every few latents, as long as they took, until a pause.
    Unasked,
}

#[derive(Clone)]
pub struct ReverseSearch {
    pub metadata: Store,
    pub casework: Store,
    pub directory: Arc<Directory>,
    pub metrics: Metrics,
    pub shards: Shards,
    pub case_store: CaseStore,
    pub probes: FiledProbes,
}

impl ReverseSearch {
    pub async fn frontier(&self, scope: &CaseScope) -> Result<Frontier> {
        let Some(gallery) = &scope.gallery else { return Ok(Frontier::default()) };
        let counts =
            try_join_all(gallery.shard_numbers().map(|shard| self.shards.count(gallery, shard)))
                .await?;
        let cluster = self.directory.cluster().map_or(0, |cluster| cluster.id);
        Ok(Frontier {
            numbering: format!(
                "{cluster:x}/{:x}/{}/{}",
                gallery.group(0),
                counts.len(),
                gallery.generation.hash
            ),
            last_rows: counts.iter().map(|count| count.last_row).collect(),
            prints: counts.iter().map(|count| count.prints).sum(),
        })
    }

    pub async fn backlog(&self, scope: &CaseScope) -> Result<Backlog> {
        let frontier = self.frontier(scope).await?;
        let count = self.case_store.read(scope, move |records, keys| {
            let paused_until = paused_until(records, keys)?.unwrap_or_default();
            let mut backlog = Backlog { paused_until, ..Backlog::default() };
            records.scan(&keys.cursor(""), "", |_, value| {
                let cursor = from_protobuf(value)?;
                backlog.filed += 1;
                backlog.waiting += u64::from(frontier.is_ahead_of(&cursor));
                backlog.faulty += u64::from(is_faulty(&cursor));
                Ok(true)
            })?;
            Ok(backlog)
        });
        count.await
    }

    /// One latent that cannot be searched holds up no other.
    pub async fn catch_up(&self, scope: &CaseScope, frontier: &Frontier, pace: Pace) -> Result<()> {
        let cursors = self
            .case_store
            .read(scope, |records, keys| under::<UnsolvedCursor>(records, &keys.cursors()));
        let (mut cursors, mut outcome) = (cursors.await?, Ok(()));
        cursors.retain(|cursor| frontier.is_ahead_of(cursor));
        let Some(gallery) = &scope.gallery else { return outcome };
        let calibration = &gallery.generation.read_calibration(&self.metadata).await?;
        // A latent that has met no print needs every core for its scan, and goes alone.
        let is_new = |cursor: &_| frontier.searched_rows(cursor).iter().all(|&row| row == 0);
        let alike = cursors.chunk_by(|a, b| !is_new(a) && !is_new(b));
        for cursors in Vec::from_iter(alike.flat_map(|alike| alike.chunks(LATENTS_AT_ONCE))) {
            let start = Instant::now();
            let advances = cursors.iter().map(|cursor| {
                Context::within(CALL_TIMEOUT, self.advance(scope, frontier, cursor, calibration))
            });
            for advanced in join_all(Vec::from_iter(advances)).await {
                match advanced {
                    // A latent that took too long still waits, and the others have their turn.
                    Err(error) if error.is_transient() && error.code != Code::TimedOut => {
                        return Err(error);
                    }
                    Err(error) if error.code == Code::NotFound => {}
                    advanced => outcome = outcome.and(advanced),
                }
            }
            if pace == Pace::Unasked {
                sleep(start.elapsed()).await;
                if paused_until(&mut self.casework.read_stale()?, &scope.keys)?.is_some() {
                    break;
                }
            }
        }
        outcome
    }

    /// The cursor moves only after every lead of the rows that it passes is written.
    async fn advance(
        &self,
        scope: &CaseScope,
        frontier: &Frontier,
        cursor: &UnsolvedCursor,
        calibration: &Calibration,
    ) -> Result<()> {
        let Some(gallery) = &scope.gallery else { return Ok(()) };
        let mut advanced = UnsolvedCursor {
            numbering: frontier.numbering.clone(),
            last_rows: Vec::new(),
            ..cursor.clone()
        };
        let (leads, fault) = match self.probes.filed_probe(scope, cursor).await {
            Ok(probe) => {
                advanced.last_rows = frontier.last_rows.clone();
                let met = frontier.searched_rows(cursor);
                (self.find_leads(gallery, probe, met, frontier, calibration).await?, String::new())
            }
            Err(error) if error.code == Code::Invalid => (Vec::new(), error.message),
            Err(error) => return Err(error),
        };
        advanced.filing.get_or_insert_default().fault = fault;

        let keys = &scope.keys;
        let is_unchanged = |records: &mut Records| {
            Ok::<_, Error>(records.message(&keys.cursor(&cursor.lift))?.as_ref() == Some(cursor))
        };
        for leads in leads.chunks(LEADS_AT_ONCE as usize) {
            let note = self.casework.update(|records| {
                let leads = if is_unchanged(records)? { leads } else { &[] };
                for mut lead in leads.iter().cloned().map(with_ids_only) {
                    let print = print_ids([&mut lead]).pop_first().unwrap_or_default();
                    records.put_message(&keys.finding(Finding::Lead, &cursor.lift, &print), &lead);
                }
                Ok(leads.len())
            });
            (0..note.await?).for_each(|_| self.metrics.count(LEADS, &[]));
        }
        let advance = self.casework.update(|records| {
            if is_unchanged(records)? {
                records.put_message(&keys.cursor(&cursor.lift), &advanced);
            }
            Ok(())
        });
        advance.await
    }

    /// A search of the rows past `met`. Nobody will search them for this latent again, so neither
    /// the shortlist nor the list of candidates may be cut short.
    async fn find_leads(
        &self,
        gallery: &Gallery,
        probe: FiledProbe,
        met: Vec<u64>,
        frontier: &Frontier,
        calibration: &Calibration,
    ) -> Result<Vec<Lead>> {
        let queries = Vec::from_iter([&probe].into_iter().chain(&probe.others).map(|reading| {
            let FiledProbe { features, iq, ppi, fingers, reading, .. } = reading.clone();
            (
                reading,
                Query { probe: features, iq: Bits(iq), ppi, fingers, after_rows: met.clone() },
            )
        }));
        let (shards, mut plan) = (GalleryShards(&self.shards, gallery), uncut_plan()?);
        let mut strong = loop {
            let (_, found) =
                ridgeline_search::search_readings(&shards, queries.clone(), &plan, calibration)
                    .await?;
            match found.candidates.get(plan.top as usize - 1) {
                Some(last) if last.score >= MIN_LEAD_BITS => plan.top = plan.top.saturating_mul(8),
                _ => break found.candidates,
            }
        };
        check_unswitched(&self.metadata, gallery).await?;
        strong.retain(|candidate| frontier.is_strong(candidate.score, candidate.index_score));
        for (rank, candidate) in (1..).zip(&mut strong) {
            // Chance is reckoned over the whole gallery, and not over the new rows alone.
            candidate.expected_false_matches =
                Bits(candidate.score).expected_false_matches(frontier.prints);
            candidate.rank = rank;
        }
        let lead = |candidate: Candidate| Lead {
            ppi: candidate.probe_ppi,
            candidate: Some(candidate),
            found: now(),
            generation: gallery.generation.hash.clone(),
        };
        Ok(strong.into_iter().map(lead).collect())
    }
}

#[cfg(test)]
mod tests {
    use ridgeline_fingerprint::reduction::{Histogram, Level, Shortlist};
    use ridgeline_proto::v1::Filing;

    use super::*;

    #[test]
    fn a_cursor_starts_again_when_the_rows_are_numbered_anew() {
        let frontier = Frontier { numbering: "new".into(), last_rows: vec![4, 9], prints: 13 };
        let cursor = |numbering: &str, last_rows: &[u64], fault: &str| UnsolvedCursor {
            numbering: numbering.into(),
            last_rows: last_rows.into(),
            filing: Some(Filing { fault: fault.into(), ..Filing::default() }),
            ..UnsolvedCursor::default()
        };
        assert!(!frontier.is_ahead_of(&cursor("new", &[4, 9], "")));
        assert!(frontier.is_ahead_of(&cursor("new", &[5, 8], "")));
        assert_eq!(frontier.searched_rows(&cursor("old", &[4, 9], "")), [0, 0]);
        assert!(!frontier.is_ahead_of(&cursor("new", &[], "no ridges")));
        assert!(frontier.is_ahead_of(&cursor("old", &[], "no ridges")));
    }

    #[test]
    fn a_reverse_search_keeps_all_that_the_rule_keeps() {
        let scores = Histogram::from_bins((0..1000).map(|level| (Level(level), 1000)));
        let shortlist = Shortlist::new(300_000, uncut_plan().unwrap().bounds, &scores);
        assert_eq!((shortlist.size, shortlist.truncated), (300_000, false));
    }

    #[test]
    fn a_larger_gallery_asks_more_of_a_lead_and_still_queues_a_clear_mate() {
        let pairs = [(13.0, 49.0), (15.0, 9.0), (21.7, 49.0), (25.0, 9.0)];
        let queued = |prints| {
            let frontier = Frontier { prints, ..Frontier::default() };
            pairs.map(|(score, index_score)| frontier.is_strong(score, index_score))
        };
        assert_eq!(queued(10), [false, true, true, true]);
        assert_eq!(queued(1 << 20), [false, false, true, true]);
    }
}
