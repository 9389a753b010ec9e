//! Large arrays on huge pages, which are quicker to fill and to read at random.

use std::mem::MaybeUninit;

/// An empty vector with this capacity.
pub fn on_huge_pages<T>(capacity: usize) -> Vec<T> {
    let mut vector = Vec::with_capacity(capacity);
    prefer_huge_pages(vector.spare_capacity_mut());
    vector
}

/// The items, in a vector with no room to spare.
pub fn collect_on_huge_pages<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut vector = on_huge_pages(items.len());
    vector.extend(items);
    vector
}

/// Only Linux is asked, and it may decline.
#[allow(unsafe_code, reason = "a system call on the slice's own memory")]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn prefer_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let (bytes, start) = (size_of_val(memory), memory.as_mut_ptr().cast::<u8>());
        let skipped = start.align_offset(HUGE_PAGE);
        let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole_pages > 0 {
            let advice = rustix::mm::Advice::LinuxHugepage;
            // SAFETY: the range lies inside the slice, and this advice changes no contents.
            let _ = unsafe { rustix::mm::madvise(start.add(skipped).cast(), whole_pages, advice) };
        }
    }
}
