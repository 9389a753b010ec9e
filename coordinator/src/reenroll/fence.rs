//! Keeps enrolments and deletes from being lost to a switch.
//!
//! A switch first freezes the gallery, which changes its epoch, and then compares the layouts. A
//! write is acknowledged only if the epoch is the same after it as before, so the comparison sees it.
//! Any other write is made again.

use std::sync::Mutex;
use std::time::Duration;

use ridgeline_proto::peer::delete_prints_request::Target;
use ridgeline_proto::{Code, Result, v1};

use super::now;
use crate::Coordinator;
use crate::catalog::Gallery;
use ridgeline_proto::retry::through_failover;

const FROZEN_PAUSE: Duration = Duration::from_millis(200);

impl Coordinator {
    /// `write` must be safe to repeat.
    pub(crate) async fn fenced<T, F>(
        &self,
        gallery: &Gallery,
        write: impl Fn(Gallery) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut gallery = gallery.clone();
        loop {
            let (name, epoch) = (gallery.name.clone(), gallery.epoch);
            let outcome = match gallery.job.as_ref().and_then(|job| job.frozen_until) {
                None => Some(write(gallery).await),
                Some(until) => {
                    if until < now() {
                        // The switch has died. Failing here means that another has noticed.
                        _ = self.turn(&gallery, |_, _| Ok(())).await;
                    }
                    tokio::time::sleep(FROZEN_PAUSE).await;
                    None
                }
            };
            gallery = through_failover(|| self.gallery(&name)).await?;
            if let Some(outcome) = outcome.filter(|_| gallery.epoch == epoch) {
                return outcome;
            }
        }
    }

    /// Deletes from every layout that the gallery has.
    pub(crate) async fn delete_everywhere(
        &self,
        gallery: &Gallery,
        target: &Target,
    ) -> Result<Vec<v1::Print>> {
        let deleted = &Mutex::new(Vec::new());
        let delete = self.fenced(gallery, |gallery| async move {
            let prints = self.delete_from_both(&gallery, target).await?;
            deleted.lock().unwrap().extend(prints);
            Ok(())
        });
        let outcome = delete.await;
        let deleted = std::mem::take(&mut *deleted.lock().unwrap());
        match outcome {
            // An earlier try left nothing for the last one.
            Err(error) if error.code == Code::NotFound && !deleted.is_empty() => Ok(deleted),
            outcome => outcome.map(|()| deleted),
        }
    }

    /// The other layout gets its tombstone even if it has no such print, since a copy may be on
    /// its way there. It may also have a print that the serving layout failed to extract.
    async fn delete_from_both(&self, gallery: &Gallery, target: &Target) -> Result<Vec<v1::Print>> {
        match (self.delete_prints(gallery, target.clone()).await, gallery.other()) {
            (Ok(prints), Some(other)) if !prints.is_empty() => self
                .write_tombstone(other, &prints[0].subject, target.clone())
                .await
                .map(|_| prints),
            (Err(error), Some(other)) if error.code == Code::NotFound => {
                self.delete_prints(other, target.clone()).await
            }
            (outcome, _) => outcome,
        }
    }
}
