//! Works on many files of a stream at once, and takes no more than the cluster has room for.

use futures::stream::{self, Stream, StreamExt};
use ridgeline_proto::v1::{EnrollRequest, EnrollResponse};
use ridgeline_proto::{Code, Context, Result};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Enroller;
use crate::access::caller::Caller;

impl Enroller {
    /// Answers each file in order. Dropping the answers cancels the files in progress.
    pub fn enroll(
        self,
        caller: Caller,
        files: impl Stream<Item = Result<EnrollRequest>> + Send + 'static,
    ) -> Result<impl Stream<Item = Result<EnrollResponse>> + Send + 'static> {
        let (begun, in_order) = mpsc::channel(self.workers.prints_at_once());

        let (context, audit) = (Context::current(), self.audit.clone());
        tokio::spawn(async move {
            let mut files = std::pin::pin!(files);
            while let Ok(place) = begun.reserve().await {
                let file = tokio::select! {
                    biased;
                    () = begun.closed() => break,
                    () = self.draining.cancelled() => Err(Code::Unavailable.because(
                        "the coordinator is stopping; send the remaining files again",
                    )),
                    file = files.next() => match file {
                        Some(file) => file,
                        None => break,
                    },
                };
                let (is_last, mut task) = (file.is_err(), JoinSet::new());
                let size = file
                    .as_ref()
                    .ok()
                    .and_then(|file| file.file.as_ref())
                    .map_or(0, |file| file.content.len());
                let allowance = self.admission.enrolment(size).await;
                let (enroller, caller) = (self.clone(), caller.clone());
                task.spawn(context.clone().scope(async move {
                    let _allowance = allowance;
                    enroller.enroll_file(&caller, file?).await
                }));
                place.send(task);
                if is_last {
                    break;
                }
            }
        });
        Ok(stream::unfold((in_order, audit), |(mut in_order, audit)| async move {
            let ended = in_order.recv().await?.join_next().await.expect("the set has one task");
            // No later file's record will take this one's outcome along.
            if in_order.is_empty() {
                audit.flush().await;
            }
            let answer = ended.unwrap_or_else(|error| Err(Code::Internal.because(error)));
            Some((answer, (in_order, audit)))
        }))
    }
}
