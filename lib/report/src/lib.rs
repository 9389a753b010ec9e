//! A case's report for court, as a PDF. It is a pure function of the case and its images.
//!
//! `case` says what the report holds, `plate` draws the prints, and `document` lays out the pages.

mod case;
mod document;
mod font;
mod plate;
mod search;

pub use case::{Report, pictured};
