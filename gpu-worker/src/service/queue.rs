//! Runs jobs on threads of their own, searches ahead of bulk enrolment.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, Weak};

use rayon::{ThreadPool, ThreadPoolBuilder};
use ridgeline_proto::{Code, Result};
use tokio::sync::oneshot;

use crate::cancellation;

/// How many jobs may wait in a lane, for each thread.
const WAITING_PER_THREAD: usize = 16;
/// Bulk work gets one turn in this many, so that a flood of searches does not stop it altogether.
const BULK_SHARE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Urgent,
    Bulk,
}

struct Job {
    /// Dangles once the caller has stopped waiting.
    wanted: Weak<()>,
    bytes: u64,
    run: Box<dyn FnOnce() + Send>,
}

#[derive(Default)]
struct Lanes {
    waiting: [VecDeque<Job>; 2],
    turns: usize,
    /// The memory that the running jobs may take together, and what they do take.
    max_bytes: u64,
    bytes: u64,
    closed: bool,
}

impl Lanes {
    /// The lane's jobs, less those that were cancelled.
    fn lane(&mut self, lane: Lane) -> &mut VecDeque<Job> {
        let jobs = &mut self.waiting[lane as usize];
        jobs.retain(|job| job.wanted.strong_count() > 0);
        jobs
    }

    fn next(&mut self) -> Option<Job> {
        let order = match (self.turns + 1) % BULK_SHARE {
            0 => [Lane::Bulk, Lane::Urgent],
            _ => [Lane::Urgent, Lane::Bulk],
        };
        let lane = order.into_iter().find(|&lane| !self.lane(lane).is_empty())?;
        // Smaller jobs do not pass one that waits for memory, or it might wait for ever.
        let (taken, max_bytes) = (self.bytes, self.max_bytes);
        let job =
            self.lane(lane).pop_front_if(|job| taken == 0 || taken + job.bytes <= max_bytes)?;
        self.bytes += job.bytes;
        self.turns += 1;
        Some(job)
    }
}

/// Its threads end when it is dropped.
pub struct Queue {
    shared: Arc<(Mutex<Lanes>, Condvar)>,
    max_waiting: usize,
}

impl Queue {
    /// Its jobs share the process's rayon threads, and are limited only by their number.
    pub fn for_ordinary_images(threads: usize) -> Self {
        Self::new(threads, u64::MAX, || None)
    }

    /// Each job gets two threads to itself, so that no ordinary one waits in rayon behind its long
    /// steps, and so that all its steps know when it is cancelled.
    pub fn for_large_images(threads: usize, max_bytes: u64) -> Self {
        let pool =
            || ThreadPoolBuilder::new().num_threads(2).build().expect("threads can be started");
        Self::new(threads, max_bytes, move || Some(pool()))
    }

    fn new(threads: usize, max_bytes: u64, pool: impl Fn() -> Option<ThreadPool>) -> Self {
        let shared =
            Arc::new((Mutex::new(Lanes { max_bytes, ..Lanes::default() }), Condvar::new()));
        for _ in 0..threads {
            let (shared, pool) = (shared.clone(), pool());
            std::thread::spawn(move || work(&shared.0, &shared.1, pool));
        }
        Self { shared, max_waiting: threads * WAITING_PER_THREAD }
    }

    pub fn waiting(&self, lane: Lane) -> usize {
        self.shared.0.lock().unwrap().lane(lane).len()
    }

    /// Refuses at once when the lane is full. Dropping the future cancels the job, which is
    /// taken to need `bytes` of memory.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        bytes: u64,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (wanted, (sender, outcome)) = (Arc::new(()), oneshot::channel());
        let span = tracing::Span::current();
        let run = Box::new(move || drop(sender.send(span.in_scope(job))));
        self.push(lane, Job { wanted: Arc::downgrade(&wanted), bytes, run })?;
        outcome
            .await
            .unwrap_or_else(|_| Err(Code::Internal.because("the worker failed on this print")))
    }

    fn push(&self, lane: Lane, job: Job) -> Result<()> {
        let mut lanes = self.shared.0.lock().unwrap();
        let jobs = lanes.lane(lane);
        if jobs.len() >= self.max_waiting {
            return Err(Code::Overloaded.because("the workers are busy; retry shortly"));
        }
        jobs.push_back(job);
        self.shared.1.notify_one();
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.shared.0.lock().unwrap().closed = true;
        self.shared.1.notify_all();
    }
}

fn work(lanes: &Mutex<Lanes>, arrival: &Condvar, pool: Option<ThreadPool>) {
    let mut held = lanes.lock().unwrap();
    while !held.closed {
        held = match held.next() {
            Some(job) => {
                drop(held);
                // A panic drops the job's sender, which tells its caller, and the thread goes on.
                _ = catch_unwind(AssertUnwindSafe(|| match &pool {
                    Some(pool) => {
                        pool.broadcast(|_| cancellation::work_for(&job.wanted));
                        pool.install(job.run);
                    }
                    None => {
                        cancellation::work_for(&job.wanted);
                        (job.run)();
                    }
                }));
                let mut held = lanes.lock().unwrap();
                held.bytes -= job.bytes;
                // The memory that it has freed may be enough for several jobs.
                if job.bytes > 0 {
                    arrival.notify_all();
                }
                held
            }
            None => arrival.wait(held).unwrap(),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;
    use std::sync::mpsc;
    use std::task::{Context, Waker};

    use super::*;

    /// Polls once, which queues the job.
    fn queued<F: Future>(job: F) -> Pin<Box<F>> {
        let mut job = Box::pin(job);
        assert!(job.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        job
    }

    #[tokio::test]
    async fn a_search_passes_a_full_bulk_lane_and_cancelled_jobs_never_run() {
        let queue = Queue::for_ordinary_images(1);
        let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel());
        let _busy =
            queued(queue.run(Lane::Bulk, 0, move || Ok((started.send(()), released.recv()))));
        has_started.recv().unwrap();

        let (done, order) = mpsc::channel();
        let job = |lane| {
            let done = done.clone();
            queue.run(lane, 0, move || Ok(done.send(lane)))
        };
        let mut bulk: Vec<_> = (0..WAITING_PER_THREAD).map(|_| queued(job(Lane::Bulk))).collect();
        assert_eq!(job(Lane::Bulk).await.unwrap_err().code, Code::Overloaded);
        let _search = queued(job(Lane::Urgent));
        let last = bulk.pop().unwrap();
        bulk.clear();
        release.send(()).unwrap();
        last.await.unwrap().unwrap();
        assert_eq!(Vec::from_iter(order.try_iter()), [Lane::Urgent, Lane::Bulk]);
    }

    #[tokio::test]
    async fn a_large_job_waits_for_the_memory_of_another_which_stops_when_its_caller_leaves() {
        let queue = Queue::for_large_images(2, 100);
        let (started, has_started) = mpsc::channel();
        let endless = queued(queue.run(Lane::Urgent, 150, move || {
            started.send(()).unwrap();
            rayon::broadcast(|_| {
                while !cancellation::is_cancelled() {
                    std::thread::yield_now();
                }
            });
            Ok(())
        }));
        has_started.recv().unwrap();
        let next = queued(queue.run(Lane::Urgent, 1, || Ok(cancellation::is_cancelled())));
        assert!(queue.shared.0.lock().unwrap().next().is_none());
        assert_eq!(queue.waiting(Lane::Urgent), 1);
        drop(endless);
        assert_eq!(next.await, Ok(false));
    }

    #[tokio::test]
    async fn a_panic_fails_one_job_only() {
        let queue = Queue::for_ordinary_images(1);
        let outcome: Result<()> = queue.run(Lane::Urgent, 0, || panic!("on purpose")).await;
        assert_eq!(outcome.unwrap_err().code, Code::Internal);
        assert_eq!(queue.run(Lane::Urgent, 0, || Ok(7)).await, Ok(7));
    }
}
