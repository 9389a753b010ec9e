//! Works on many files of a stream at once, and takes no more than the cluster has room for.

use futures::stream::{Stream, StreamExt};
use ridgeline_proto::v1::{EnrollRequest, EnrollResponse};
use ridgeline_proto::{Code, Context, Result};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_stream::wrappers::ReceiverStream;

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

        let context = Context::current();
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
        Ok(ReceiverStream::new(in_order).then(|mut task| async move {
            let ended = task.join_next().await.expect("the set has one task");
            ended.map_err(|error| Code::Internal.because(error))?
        }))
    }
}
