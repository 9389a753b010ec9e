//! Puts the buffers into which RocksDB reads a segment on huge pages.
//!
//! It takes two for each segment with `new[]`, and has no setting for them. They are too large for
//! glibc to reuse, and touching their small pages for the first time would be half of a restart.

#![allow(unsafe_code, reason = "replaces an allocation function, as C++ lets a program do")]

use std::mem::MaybeUninit;

/// From this size on, glibc maps every allocation afresh.
const LARGE: usize = 32 << 20;

unsafe extern "C-unwind" {
    /// `operator new(size_t)`, which throws rather than return null.
    #[link_name = "_Znwm"]
    safe fn new(bytes: usize) -> *mut MaybeUninit<u8>;
}

/// `operator new[](size_t)`. The standard one also calls `operator new`, so `delete[]` still fits.
#[unsafe(export_name = "_Znam")]
extern "C-unwind" fn new_array(bytes: usize) -> *mut MaybeUninit<u8> {
    let start = new(bytes);
    if bytes >= LARGE {
        // SAFETY: this is a new allocation of that size, which nobody else has seen.
        ridgeline_index::prefer_huge_pages(unsafe { std::slice::from_raw_parts_mut(start, bytes) });
    }
    start
}
