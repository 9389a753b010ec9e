//! Lets the stores of a node wait for the disk together.

const MAX_THREADS: usize = 16;

/// Maps the items in order, on several threads. A single item needs no thread.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let map = |items: &[T]| Vec::from_iter(items.iter().map(&work));
    let mut shares = items.chunks(items.len().div_ceil(MAX_THREADS).max(1));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others = Vec::from_iter(shares.map(|share| scope.spawn(|| map(share))));
        let others = others.into_iter().flat_map(|other| other.join().expect("the work returns"));
        map(own).into_iter().chain(others).collect()
    })
}
