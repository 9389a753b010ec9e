//! Large arrays on huge pages, which are quicker to fill and to read at random.

/// An empty vector with this capacity. Only Linux is asked, and it may decline.
#[allow(unsafe_code, reason = "a system call on the vector's own memory")]
pub fn on_huge_pages<T>(capacity: usize) -> Vec<T> {
    #[cfg_attr(not(target_os = "linux"), allow(unused_mut))]
    let mut vector = Vec::<T>::with_capacity(capacity);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let (start, bytes) = (vector.as_mut_ptr().cast::<u8>(), capacity * size_of::<T>());
        let skipped = start.align_offset(HUGE_PAGE);
        let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole_pages > 0 {
            let advice = rustix::mm::Advice::LinuxHugepage;
            // SAFETY: the range lies inside the allocation, and this advice changes no contents.
            let _ = unsafe { rustix::mm::madvise(start.add(skipped).cast(), whole_pages, advice) };
        }
    }
    vector
}
