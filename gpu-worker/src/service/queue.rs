//! Runs jobs on threads of their own, searches ahead of bulk enrolment.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, Weak};

use ridgeline_proto::{Code, Result};
use tokio::sync::oneshot;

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
    run: Box<dyn FnOnce() + Send>,
}

#[derive(Default)]
struct Lanes {
    waiting: [VecDeque<Job>; 2],
    turns: usize,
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
        let job = order.into_iter().find_map(|lane| self.lane(lane).pop_front())?;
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
    pub fn new(threads: usize) -> Self {
        let shared = Arc::new((Mutex::default(), Condvar::new()));
        for _ in 0..threads {
            let shared = shared.clone();
            std::thread::spawn(move || work(&shared.0, &shared.1));
        }
        Self { shared, max_waiting: threads * WAITING_PER_THREAD }
    }

    pub fn waiting(&self, lane: Lane) -> usize {
        self.shared.0.lock().unwrap().lane(lane).len()
    }

    /// Refuses at once when the lane is full. Dropping the future cancels a job that has not begun.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (wanted, (sender, outcome)) = (Arc::new(()), oneshot::channel());
        let span = tracing::Span::current();
        let run = Box::new(move || drop(sender.send(span.in_scope(job))));
        self.push(lane, Job { wanted: Arc::downgrade(&wanted), run })?;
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

fn work(lanes: &Mutex<Lanes>, arrival: &Condvar) {
    let mut held = lanes.lock().unwrap();
    while !held.closed {
        held = match held.next() {
            Some(job) => {
                drop(held);
                // A panic drops the job's sender, which tells its caller, and the thread goes on.
                _ = catch_unwind(AssertUnwindSafe(job.run));
                lanes.lock().unwrap()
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
        let queue = Queue::new(1);
        let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel());
        let _busy = queued(queue.run(Lane::Bulk, move || Ok((started.send(()), released.recv()))));
        has_started.recv().unwrap();

        let (done, order) = mpsc::channel();
        let job = |lane| {
            let done = done.clone();
            queue.run(lane, move || Ok(done.send(lane)))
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
    async fn a_panic_fails_one_job_only() {
        let queue = Queue::new(1);
        let outcome: Result<()> = queue.run(Lane::Urgent, || panic!("on purpose")).await;
        assert_eq!(outcome.unwrap_err().code, Code::Internal);
        assert_eq!(queue.run(Lane::Urgent, || Ok(7)).await, Ok(7));
    }
}
