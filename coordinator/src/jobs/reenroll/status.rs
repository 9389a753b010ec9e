//! How far a re-enrolment has come.

use ridgeline_proto::Result;
use ridgeline_proto::v1::{FailedPrint, Print, Reenrolment, ReenrolmentStatusRequest};

use super::Reenroller;
use super::failures::Failure;
use crate::metastore::clock::unix_seconds;
use crate::metastore::gallery::Gallery;

impl Reenroller {
    pub async fn reenrolment_status(
        &self,
        request: ReenrolmentStatusRequest,
    ) -> Result<Reenrolment> {
        let mut status = self.describe_job(&request.gallery).await?;
        let gallery = self.catalog.gallery(&request.gallery).await?;
        let Some(other) = gallery.other().filter(|_| request.failures) else { return Ok(status) };
        for (lacking, holding) in [(other, &gallery), (&gallery, other)] {
            for failure in self.failures_of(lacking).await? {
                let found = self.shards.lookup(holding, failure.shard, &[failure.print]).await?;
                status.failures.extend(found.prints.into_iter().map(|print| FailedPrint {
                    print: Some(Print::from(print)),
                    cause: failure.cause.clone(),
                }));
            }
        }
        Ok(status)
    }

    pub async fn describe_job(&self, name: &str) -> Result<Reenrolment> {
        let gallery = self.catalog.gallery(name).await?;
        let serving = Some(gallery.summary());
        let Some(job) = &gallery.job else {
            return Ok(Reenrolment { state: "none".into(), serving, ..Default::default() });
        };
        let (prints, copied) =
            tokio::try_join!(self.shards.prints_in(&gallery), self.shards.prints_in(&job.other))?;
        let failed =
            self.failures_of(&job.other).await?.len() + self.failures_of(&gallery).await?.len();
        let state = match job {
            _ if job.frozen_until.is_some_and(|until| until >= unix_seconds()) => "switching",
            _ if job.switched => "switched",
            _ if job.paused => "paused",
            _ if job.caught_up => "ready",
            _ => "building",
        };
        let (since, copied_then) = job.resumed;
        let left =
            prints.saturating_sub(copied + failed as u64) * unix_seconds().saturating_sub(since);
        Ok(Reenrolment {
            state: state.into(),
            serving,
            other: Some(job.other.summary()),
            prints,
            copied,
            failed: failed as u64,
            seconds_left: left
                .checked_div(copied.saturating_sub(copied_then))
                .filter(|_| state == "building"),
            trouble: job.trouble.clone().unwrap_or_default(),
            failures: Vec::new(),
        })
    }

    async fn failures_of(&self, lacking: &Gallery) -> Result<Vec<Failure>> {
        Failure::all(&self.metadata.read().await?, lacking)
    }
}
