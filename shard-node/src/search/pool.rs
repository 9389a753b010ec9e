//! The threads that scan and re-rank, apart from those of Raft and of the network.

use std::sync::{Arc, Weak};

use rayon::{ThreadPool, ThreadPoolBuilder};
use ridgeline_proto::{Code, Result};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

/// Most of these wait for the disk at any time.
const READERS_A_THREAD: usize = 6;

pub struct Pool {
    threads: ThreadPool,
    readers: ThreadPool,
    admitted: Semaphore,
    /// Work waits here, in order and cancellably, rather than inside rayon.
    running: Arc<Semaphore>,
}

/// Tells running work that its caller has gone.
pub struct Cancelled(Weak<()>);

impl Cancelled {
    pub fn check(&self) -> Result<()> {
        match self.0.strong_count() {
            0 => Err(Code::TimedOut.because("the search was cancelled")),
            _ => Ok(()),
        }
    }
}

impl Pool {
    /// With 0 threads there is one for each core.
    pub fn new(threads: usize, max_searches: usize) -> Self {
        let start = |name: &'static str, threads| {
            ThreadPoolBuilder::new()
                .num_threads(threads)
                .thread_name(move |number| format!("{name}-{number}"))
                // Fails the one search, where rayon would abort the node.
                .panic_handler(drop)
                .build()
                .expect("threads can be started")
        };
        let threads = start("scan", threads);
        let readers = start("rerank", READERS_A_THREAD * threads.current_num_threads());
        let running = Arc::new(Semaphore::new(threads.current_num_threads()));
        Self { threads, readers, admitted: Semaphore::new(max_searches), running }
    }

    /// A place in the queue, or a refusal at once.
    pub fn admit(&self) -> Result<SemaphorePermit<'_>> {
        let full = |_| Code::Overloaded.because("too many searches are waiting; retry shortly");
        self.admitted.try_acquire().map_err(full)
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cancelled) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on(&self.threads, work).await
    }

    /// For work that reads the store as it goes.
    pub async fn run_reading<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cancelled) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on(&self.readers, work).await
    }

    async fn run_on<T: Send + 'static>(
        &self,
        threads: &ThreadPool,
        work: impl FnOnce(&Cancelled) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.running.clone().acquire_owned().await;
        let waiting = Arc::new(());
        let cancelled = Cancelled(Arc::downgrade(&waiting));
        let (reply, answer) = oneshot::channel();
        let span = tracing::Span::current();
        threads.spawn(move || {
            let _ = reply.send(span.in_scope(|| work(&cancelled)));
            drop(permit);
        });
        answer.await.unwrap_or_else(|_| Err(Code::Internal.because("the scan panicked")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_refuses_until_a_place_is_free() {
        let pool = Pool::new(1, 1);
        let place = pool.admit().unwrap();
        assert_eq!(pool.admit().unwrap_err().code, Code::Overloaded);
        drop(place);
        assert!(pool.admit().is_ok());
    }

    #[tokio::test]
    async fn work_whose_caller_has_gone_stops_and_frees_its_thread() {
        let pool = Pool::new(1, 1);
        let (started, has_started) = oneshot::channel();
        let endless = pool.run::<()>(|cancelled| {
            started.send(()).unwrap();
            loop {
                cancelled.check()?;
                std::thread::yield_now();
            }
        });
        tokio::select! {
            _ = endless => unreachable!("it ends only when it is cancelled"),
            _ = has_started => {}
        }
        assert_eq!(pool.run(|_| Ok(7)).await, Ok(7));
    }

    #[tokio::test]
    async fn a_panic_fails_one_search_only() {
        let pool = Pool::new(1, 1);
        assert_eq!(
            pool.run::<()>(|_| panic!("on purpose")).await.unwrap_err().code,
            Code::Internal
        );
        assert_eq!(pool.run(|_| Ok(7)).await, Ok(7));
    }
}
