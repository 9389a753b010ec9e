//! Exchanges a gallery's two layouts, in one change of its record.

use std::time::Duration;

use ridgeline_proto::v1::ChangeReenrolmentRequest;
use ridgeline_proto::{Code, Error, Result};

use super::Reenroller;
use super::failures::Failure;
use crate::metastore::clock::unix_seconds;
use crate::metastore::gallery::Gallery;

/// How long writes go on waiting for a switch whose coordinator has died.
const FREEZE_SECONDS: u64 = 20;
const RENEW_EVERY: Duration = Duration::from_secs(5);

impl Reenroller {
    /// Searches go on throughout. Writes wait during the last pass.
    pub async fn switch(
        &self,
        gallery: &Gallery,
        request: &ChangeReenrolmentRequest,
    ) -> Result<()> {
        let job = gallery.job()?;
        if !job.switched && !job.caught_up {
            return Err(Code::Refused.because("the new generation is still being built"));
        }
        let (serving, other) = (&gallery.generation, &job.other.generation);
        let loses_calibration =
            serving.hash != other.hash && serving.measured.is_some() && other.measured.is_none();
        if loses_calibration && !job.switched && !request.uncalibrated {
            return Err(Code::Refused.because(
                "the gallery is calibrated and its new generation is not; run `ridgeline \
                 calibrate --next`, or give --uncalibrated",
            ));
        }
        self.moves.settle(&gallery.name).await?;
        self.backfill.synchronise(gallery).await?;
        self.check_failures(gallery, request.accept_failures).await?;

        let freeze = self.catalog.change_epoch(gallery, |gallery, _| {
            gallery
                .job
                .iter_mut()
                .for_each(|job| job.frozen_until = Some(unix_seconds() + FREEZE_SECONDS));
            Ok(())
        });
        let frozen = freeze.await?;
        let last_pass = async {
            // A pass could miss a print that moves under it. A later correction waits for the thaw.
            self.moves.check_settled(&gallery.name).await?;
            self.backfill.synchronise(&frozen).await?;
            self.check_failures(&frozen, request.accept_failures).await
        };
        let outcome = tokio::select! {
            outcome = last_pass => outcome,
            error = self.keep_frozen(&frozen) => Err(error),
        };
        let thaw = self.catalog.change_epoch(&frozen, |gallery, _| {
            if outcome.is_ok() {
                exchange(gallery);
            }
            Ok(())
        });
        let thawed = thaw.await;
        outcome.and(thawed.map(drop))
    }

    async fn keep_frozen(&self, frozen: &Gallery) -> Error {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let renew = self
                .catalog
                .update_job(frozen, |job| job.frozen_until = Some(unix_seconds() + FREEZE_SECONDS));
            if let Err(error) = renew.await {
                return error;
            }
        }
    }

    async fn check_failures(&self, gallery: &Gallery, accepted: u64) -> Result<()> {
        let failed = Failure::all(&self.metadata.read().await?, &gallery.job()?.other)?.len();
        if failed as u64 <= accepted {
            return Ok(());
        }
        Err(Code::Refused.because(format!(
            "{failed} of the prints failed, and would no longer be searched; `ridgeline reenroll \
             status` lists them, and --accept-failures {failed} goes on without them"
        )))
    }
}

fn exchange(gallery: &mut Gallery) {
    let Some(mut job) = gallery.job.take() else { return };
    if job.other.generation.hash == gallery.generation.hash {
        job.other.generation = gallery.generation.clone();
    }
    std::mem::swap(gallery, &mut job.other);
    gallery.restore = job.other.restore.take();
    (job.switched, job.caught_up, job.trouble) = (!job.switched, true, None);
    gallery.job = Some(job);
}
