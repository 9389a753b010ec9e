//! An examiner's work: cases, their lifts, and the file of unsolved latents.
//!
//! Its records name a gallery print by id alone. Subject and finger are looked up when a record is
//! read, so a deleted print leaves every answer at once, whatever was in flight at the time.

pub mod cases;
pub mod convergence;
pub mod findings;
pub mod history;
pub mod keys;
pub mod lifts;
pub mod links;
pub mod probes;
pub mod records;
pub mod reverse_search;
pub mod store;
pub mod unsolved;
