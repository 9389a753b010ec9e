//! Tests of the crate's public face. They leave a transaction of each kind in
//! `target/tmp/transactions`, which `../check_with_nistitl.py` gives to another reader.

mod exports;
mod replies;
mod samples;
mod spool;
