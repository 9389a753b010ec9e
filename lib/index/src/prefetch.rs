//! Asks for memory before it is read, so that many cache misses overlap.

const CACHE_LINE: usize = 64;

/// Starts to fetch the cache line in which the item begins. Only x86-64 is asked.
#[inline(always)]
#[allow(unsafe_code, reason = "a hint, which reads and writes nothing")]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(item: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(item).cast());
    }
}

/// The same for a whole slice of items that are no larger than a line.
#[inline(always)]
pub fn prefetch_all<T>(items: &[T]) {
    items.iter().step_by(CACHE_LINE / size_of::<T>()).for_each(prefetch);
}
