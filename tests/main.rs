//! Tests of the whole program, which run the `ridgeline` binary as a user would.
//!
//! They are one test target of the `cli` crate, so that Cargo builds the binary first and links
//! them once: `cargo test --release --workspace --test program [FILTER]`.

mod fixtures;

mod access;
mod api;
mod calibrate;
mod casework;
mod cluster;
mod eval;
mod faults;
mod forms;
mod gallery;
mod http;
mod import;
mod operations;
mod people;
mod rights;
mod screen;
mod slaps;
mod storage;
mod synth;
mod transactions;
mod uploads;
