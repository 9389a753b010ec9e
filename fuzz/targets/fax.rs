//! TIFF directories and strips, from samples in the fax codings.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ridgeline_fuzz::read_file(bytes, &[b"II", b"MM"]));
