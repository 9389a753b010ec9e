//! Keeps a search's scores for the short time until it comes back with its cut-off.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_secs(60);

/// A search that has not come back for this long has most likely been abandoned.
const LIFETIME_WHEN_SHORT: Duration = Duration::from_secs(5);

pub struct Handles<T> {
    capacity: usize,
    /// Oldest first.
    kept: Mutex<VecDeque<(u64, Instant, T)>>,
}

impl<T> Handles<T> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, kept: Mutex::default() }
    }

    /// The handle is random, so that one from before a restart names nothing.
    pub fn keep(&self, scores: T) -> u64 {
        let handle = rand::random();
        self.put_back(handle, scores);
        handle
    }

    /// Keeps scores that were taken, under the handle that they had.
    pub fn put_back(&self, handle: u64, scores: T) {
        let mut kept = self.kept.lock().unwrap();
        if kept.len() >= self.capacity {
            kept.pop_front();
        }
        kept.push_back((handle, Instant::now(), scores));
    }

    pub fn take(&self, handle: u64) -> Option<T> {
        let mut kept = self.kept.lock().unwrap();
        let position = kept.iter().position(|(own, ..)| *own == handle)?;
        kept.remove(position).map(|(.., scores)| scores)
    }

    pub fn drop_expired(&self) {
        self.drop_older_than(LIFETIME);
    }

    /// For when memory is short. A search that does come back has its shards scored again.
    pub fn drop_idle(&self) {
        self.drop_older_than(LIFETIME_WHEN_SHORT);
    }

    fn drop_older_than(&self, age: Duration) {
        self.kept.lock().unwrap().retain(|(_, since, _)| since.elapsed() < age);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_serves_once_and_the_oldest_gives_way() {
        let handles = Handles::new(2);
        let [a, b, c] = ['a', 'b', 'c'].map(|scores| handles.keep(scores));
        assert_eq!(
            [a, b, c, c].map(|handle| handles.take(handle)),
            [None, Some('b'), Some('c'), None]
        );
    }
}
