//! An examiner's work: cases, their lifts, and the file of unsolved latents.
//!
//! A case's record is a list of entries, which `log` appends and `standing` interprets. An entry names
//! its print in full, so that it outlives a failed re-enrolment, and `erasure` takes the person out
//! of it again. Saved searches and leads name a print by id alone, and look it up when they are read.

pub mod blind;
pub mod cases;
pub mod conclusions;
pub mod convergence;
pub mod corrections;
pub mod erasure;
pub mod history;
pub mod keys;
pub mod lifts;
pub mod links;
pub mod lists;
pub mod log;
pub mod migration;
pub mod pages;
pub mod persons;
pub mod probes;
pub mod records;
pub mod report;
pub mod restrictions;
pub mod retention;
pub mod reverse_search;
pub mod searches;
pub mod standing;
pub mod store;
pub mod unsolved;
