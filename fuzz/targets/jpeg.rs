//! The walk through a JPEG file's scans, and the lossless decoder.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ridgeline_fuzz::read_file(bytes, &[b"\xff\xd8"]));
