//! Makes a gallery's other layout equal to the one that serves.
//!
//! A pass keeps no place: it compares the two lists and mends what differs, so any coordinator can
//! begin one after any crash.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use futures::stream::{self, StreamExt, TryStreamExt};
use ridgeline_proto::peer::delete_prints_request::Target;
use ridgeline_proto::peer::extract_request::Resolution;
use ridgeline_proto::peer::{DeletePrintsRequest, ExtractRequest, PrintRecord, PutOutcome};
use ridgeline_proto::{Code, Context, Result};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::failures::Failure;
use crate::catalog::Gallery;
use crate::layout::WholePrint;
use crate::{Coordinator, LONGEST_CALL};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A job that has caught up rests for this many times the length of its last pass.
const REST_FACTOR: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(600);
const SHARDS_AT_ONCE: usize = 16;
const MAX_PRINTS_AT_ONCE: usize = 256;

impl Coordinator {
    /// Never ends.
    pub async fn keep_reenrolling(&self) {
        // By gallery and epoch, so that any turn of a job ends its rest.
        let mut rests = BTreeMap::<(u32, u64), Instant>::new();
        loop {
            rests.retain(|_, until| *until > Instant::now());
            let is_due = |gallery: &&Gallery| {
                gallery.job.as_ref().is_some_and(|job| !job.paused && job.frozen_until.is_none())
                    && !rests.contains_key(&(gallery.number, gallery.epoch))
                    && self.metadata.is_led_here(self.directory.own_id())
            };
            let galleries = self.metadata.read_stale().and_then(|mut it| Gallery::all(&mut it));
            let galleries = galleries.unwrap_or_default();
            let passes =
                Vec::from_iter(galleries.iter().filter(is_due).map(|it| self.pass_and_note(it)));
            rests.extend(join_all(passes).await);
            sleep(LOOK_EVERY).await;
        }
    }

    /// Gives the end of the rest that follows.
    async fn pass_and_note(&self, gallery: &Gallery) -> ((u32, u64), Instant) {
        let began = Instant::now();
        let deposed = async {
            let own_id = self.directory.own_id();
            while self.metadata.is_led_here(own_id) {
                sleep(LOOK_EVERY).await;
            }
        };
        let trouble = tokio::select! {
            outcome = self.mirror(gallery) => outcome.err().map(|error| error.message),
            () = deposed => return ((gallery.number, gallery.epoch), Instant::now()),
        };
        let was_caught_up = gallery.job.as_ref().is_some_and(|job| job.caught_up);
        if !was_caught_up || gallery.job.as_ref().is_some_and(|job| job.trouble != trouble) {
            let note = self.note(gallery, |job| {
                job.caught_up |= trouble.is_none();
                job.trouble.clone_from(&trouble);
            });
            if let Err(error) = note.await {
                tracing::debug!(%error, "the end of a pass was not noted");
            }
        }
        let rest = if was_caught_up { began.elapsed() * REST_FACTOR } else { Duration::ZERO };
        ((gallery.number, gallery.epoch), Instant::now() + rest.clamp(SHORTEST_REST, LONGEST_REST))
    }

    /// One pass. Afterwards the other layout has every write that was made before it, but for the
    /// prints that are listed as failures.
    pub(super) async fn mirror(&self, gallery: &Gallery) -> Result<()> {
        let threads: u32 = self.workers.up().iter().map(|worker| worker.threads).sum();
        let places = Semaphore::new((2 * threads as usize + 4).min(MAX_PRINTS_AT_ONCE));
        let pass =
            Pass { coordinator: self, serving: gallery, other: &gallery.job()?.other, places };
        pass.compare(pass.serving, pass.other).await?;
        pass.compare(pass.other, pass.serving).await?;
        pass.forget_settled_failures().await
    }
}

struct Pass<'a> {
    coordinator: &'a Coordinator,
    serving: &'a Gallery,
    other: &'a Gallery,
    places: Semaphore,
}

impl Pass<'_> {
    /// Mends each print of `listed` that `asked` does not have just so.
    async fn compare(&self, listed: &Gallery, asked: &Gallery) -> Result<()> {
        let shards = listed.shard_numbers().map(|shard| self.compare_shard(listed, shard, asked));
        stream::iter(Vec::from_iter(shards)).buffer_unordered(SHARDS_AT_ONCE).try_collect().await
    }

    async fn compare_shard(&self, listed: &Gallery, shard: u32, asked: &Gallery) -> Result<()> {
        let (shards, mut after) = (&self.coordinator.shards, None);
        loop {
            let page =
                Context::within(LONGEST_CALL, shards.page(listed, shard, None, after)).await?;
            let mut ids = BTreeMap::<u32, Vec<u64>>::new();
            for print in &page.prints {
                ids.entry(asked.shard_of(&print.subject)).or_default().push(print.id);
            }
            let lookups =
                Vec::from_iter(ids.iter().map(|(shard, ids)| shards.lookup(asked, *shard, ids)));
            let found = Context::within(LONGEST_CALL, try_join_all(lookups)).await?;
            let found: BTreeMap<_, _> = found
                .iter()
                .flat_map(|found| &found.prints)
                .map(|print| (print.id, print))
                .collect();
            let differing = page.prints.iter().filter(|print| found.get(&print.id) != Some(print));
            let mends = Vec::from_iter(differing.map(|print| self.mend_in_turn(print)));
            stream::iter(mends).buffer_unordered(MAX_PRINTS_AT_ONCE).try_collect::<()>().await?;
            if !page.more {
                return Ok(());
            }
            after = page.prints.last().cloned();
        }
    }

    async fn mend_in_turn(&self, print: &PrintRecord) -> Result<()> {
        let _place = self.places.acquire().await;
        Context::within(LONGEST_CALL, self.mend(&print.subject, print.id)).await
    }

    /// The order of the reads makes a write that is held up harmless. Its `as_of` is from before
    /// the serving layout was read, so a delete that came after the read blocks it. And it is from
    /// before the epoch was checked, so it cannot undo what is written once the other layout serves.
    async fn mend(&self, subject: &str, id: u64) -> Result<()> {
        let Coordinator { shards, metadata, .. } = self.coordinator;
        let (origin, shard) = (self.serving.shard_of(subject), self.other.shard_of(subject));
        loop {
            let mut copy = shards.lookup(self.other, shard, &[id]).await?;
            let mut records = metadata.read().await?;
            self.serving.unchanged(&mut records)?;
            let original = shards.lookup(self.serving, origin, &[id]).await?.prints.pop();
            let mut failure = |lacking| records.get::<Failure>(&Failure::key(lacking, id));
            match (original, copy.prints.pop()) {
                (original, copy) if original == copy => return Ok(()),
                // It is kept for a rollback.
                (None, _) if failure(self.serving)?.is_some() => return Ok(()),
                (Some(print), None)
                    if failure(self.other)?.is_some_and(|it| it.ppi == print.ppi) =>
                {
                    return Ok(());
                }
                (Some(_), None) => {
                    if let Some(print) = shards.read_whole(self.serving, origin, id).await?
                        && self.copy(print, copy.as_of).await?
                    {
                        return Ok(());
                    }
                }
                _ => {
                    let (group, target) = (self.other.group(shard), Some(Target::Print(id)));
                    let request = &DeletePrintsRequest { shard: group, as_of: copy.as_of, target };
                    let delete = shards.call(self.other, shard, |mut client| async move {
                        Ok(client.delete(request.clone()).await?)
                    });
                    delete.await?;
                }
            }
        }
    }

    /// Whether the print is now stored or listed as a failure.
    async fn copy(&self, mut print: WholePrint, as_of: u64) -> Result<bool> {
        let generation = &self.other.generation;
        if generation.hash != self.serving.generation.hash {
            let request = ExtractRequest {
                generation: generation.hash.clone(),
                source: print.source.clone(),
                resolution: Some(Resolution::GivenPpi(print.record.ppi)),
                markup: None,
            };
            match self.coordinator.workers.template(generation, &request).await {
                Ok(extracted) => print.template = extracted.features,
                Err(error) if matches!(error.code, Code::Invalid | Code::Internal) => {
                    return self.list_failure(&print.record, error.message).await.map(|()| true);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(self.coordinator.shards.put_whole(self.other, as_of, print).await? == PutOutcome::Added)
    }

    async fn list_failure(&self, print: &PrintRecord, cause: String) -> Result<()> {
        let shard = self.serving.shard_of(&print.subject);
        let failure = Failure { print: print.id, shard, ppi: print.ppi, cause };
        let list = self.coordinator.metadata.update(|records| {
            self.serving.unchanged(records)?;
            records.put(&Failure::key(self.other, print.id), &failure);
            Ok(())
        });
        list.await
    }

    /// A failure stands for as long as one layout has the print and the other lacks it.
    async fn forget_settled_failures(&self) -> Result<()> {
        let Coordinator { shards, metadata, .. } = self.coordinator;
        for (lacking, holding) in [(self.other, self.serving), (self.serving, self.other)] {
            let failures = Failure::all(&metadata.read().await?, lacking)?;
            for Failure { print, shard, .. } in failures {
                if let Some(held) = shards.lookup(holding, shard, &[print]).await?.prints.pop()
                    && shards
                        .lookup(lacking, lacking.shard_of(&held.subject), &[print])
                        .await?
                        .prints
                        .is_empty()
                {
                    continue;
                }
                let forget = metadata.update(|records| {
                    self.serving.unchanged(records)?;
                    records.delete(&Failure::key(lacking, print));
                    Ok(())
                });
                forget.await?;
            }
        }
        Ok(())
    }
}
