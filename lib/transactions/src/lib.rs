//! Reads what an ANSI/NIST-ITL transaction asks, and writes replies and exports. It searches nothing.
//!
//! The profiles are the FBI's EBTS 11.2 and INTERPOL's INT-I 5.03, in the traditional encoding.
//! `docs/reference/transactions.md` lists every field, and where its definition was read.

mod ebts;
mod efs;
pub mod export;
mod findings;
mod interpol;
mod prints;
mod record;
pub mod reply;
mod request;
pub mod spool;
mod transaction;

pub use findings::{Candidate, Findings, UnsolvedMatch};
pub use prints::{Image, Marks, Print};
pub use request::{Request, Task};
pub use transaction::{Profile, Stamp, Transaction};
