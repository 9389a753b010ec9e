//! Bounds the work in progress. Searches and enrolments have separate allowances, so a bulk import
//! never takes a search's place.

use std::sync::Arc;

use ridgeline_proto::{Code, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

/// The most mebibytes of files being enrolled at once. A smaller file counts as one.
const MAX_ENROLMENT_MEBIBYTES: u64 = 1024;

#[derive(Clone)]
pub struct Admission {
    searches: Arc<Semaphore>,
    enrolments: Arc<Semaphore>,
    enrolment_mebibytes: usize,
}

impl Admission {
    pub fn new(most_searches: usize, memory_bytes: u64) -> Self {
        let enrolment_mebibytes =
            ((memory_bytes >> 20) / 16).clamp(1, MAX_ENROLMENT_MEBIBYTES) as usize;
        Self {
            searches: Arc::new(Semaphore::new(most_searches)),
            enrolments: Arc::new(Semaphore::new(enrolment_mebibytes)),
            enrolment_mebibytes,
        }
    }

    /// Refuses at once when full, since somebody is waiting for the answer.
    pub fn search(&self) -> Result<SemaphorePermit<'_>> {
        self.searches.try_acquire().map_err(|_| {
            Code::Overloaded.because("too many searches are in progress; retry shortly")
        })
    }

    /// Waits when full, which holds back the sender's stream.
    pub async fn enrolment(&self, file_bytes: usize) -> OwnedSemaphorePermit {
        let weight = ((file_bytes >> 20) + 1).min(self.enrolment_mebibytes) as u32;
        self.enrolments.clone().acquire_many_owned(weight).await.expect("it is never closed")
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_import_holds_back_imports_and_only_searches_refuse_searches() {
        let admission = Admission::new(1, u64::MAX);
        let _import = admission.enrolment(usize::MAX).await;
        assert!(admission.enrolment(1).now_or_never().is_none());
        let search = admission.search().unwrap();
        assert_eq!(admission.search().unwrap_err().code, Code::Overloaded);
        drop(search);
        assert!(admission.search().is_ok());
    }
}
