//! Joins the inputs of concurrent requests into one run, which is what keeps a GPU busy.
//!
//! No request waits for company. Those that arrive while the device is busy go together next.

use std::sync::mpsc::{Sender, TryRecvError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Input values in one run, unless a single request has more.
pub(super) const MAX_VALUES: usize = 8 << 20;

type Answer = Result<Vec<f32>, String>;

struct Request {
    shape: Vec<usize>,
    input: Vec<f32>,
    reply: Sender<Answer>,
}

#[derive(Default)]
pub(super) struct Batcher {
    waiting: Mutex<Vec<Request>>,
    device: Mutex<()>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Batcher {
    /// `network` must treat the rows of its first axis separately.
    pub fn run(
        &self,
        shape: &[usize],
        input: &[f32],
        network: impl Fn(&[usize], &[f32]) -> Answer,
    ) -> Answer {
        let (reply, answer) = channel();
        lock(&self.waiting).push(Request { shape: shape.to_vec(), input: input.to_vec(), reply });
        loop {
            let _device = lock(&self.device);
            match answer.try_recv() {
                Ok(answer) => return answer,
                Err(TryRecvError::Disconnected) => return Err("its batch was abandoned".to_owned()),
                Err(TryRecvError::Empty) => run_together(&self.next_batch(), &network),
            }
        }
    }

    /// The oldest request, and those of the same shape that fit beside it.
    fn next_batch(&self) -> Vec<Request> {
        let mut waiting = lock(&self.waiting);
        let (row_shape, mut values) = (waiting[0].shape[1..].to_vec(), 0);
        let joins = |request: &mut Request| {
            let fits = values == 0 || values + request.input.len() <= MAX_VALUES;
            let joins = fits && request.shape[1..] == row_shape;
            values += if joins { request.input.len() } else { 0 };
            joins
        };
        waiting.extract_if(.., joins).collect()
    }
}

fn run_together(batch: &[Request], network: impl Fn(&[usize], &[f32]) -> Answer) {
    let mut shape = batch[0].shape.clone();
    shape[0] = batch.iter().map(|request| request.shape[0]).sum();
    let input: Vec<f32> = batch.iter().flat_map(|request| &request.input).copied().collect();
    let mut output =
        network(&shape, &input).map(|output| (output.len() / shape[0].max(1), output.into_iter()));
    for request in batch {
        let own = match &mut output {
            Ok((row, values)) => Ok(values.take(request.shape[0] * *row).collect()),
            Err(cause) => Err(cause.clone()),
        };
        request.reply.send(own).expect("each caller waits for its answer");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_requests_of_one_shape_share_a_run_and_get_their_own_rows() {
        let (batcher, runs) = (Batcher::default(), Mutex::new(Vec::new()));
        let row_sums = |shape: &[usize], input: &[f32]| {
            lock(&runs).push(shape.to_vec());
            Ok(input.chunks(shape[1]).map(|row| row.iter().sum()).collect())
        };
        let busy = lock(&batcher.device);
        let answers = std::thread::scope(|scope| {
            let callers = [
                scope.spawn(|| batcher.run(&[1, 2], &[1.0, 2.0], row_sums)),
                scope.spawn(|| batcher.run(&[1, 3], &[1.0, 1.0, 7.0], row_sums)),
                scope.spawn(|| batcher.run(&[2, 2], &[5.0, 5.0, 0.0, 4.0], row_sums)),
            ];
            while lock(&batcher.waiting).len() < callers.len() {
                std::thread::yield_now();
            }
            drop(busy);
            callers.map(|caller| caller.join().unwrap().unwrap())
        });
        assert_eq!(answers, [vec![3.0], vec![9.0], vec![10.0, 4.0]]);
        lock(&runs).sort();
        assert_eq!(*lock(&runs), [[1, 3], [3, 2]]);
    }
}
