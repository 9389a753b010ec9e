//! The `.min` report of NBIS, which has no signature.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ridgeline_fuzz::read_file(bytes, &[b""]));
