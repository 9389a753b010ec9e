//! Accuracy figures from searches whose mates are known, and their report.
//!
//! Each search becomes a [`Trial`], a manifest's trials make a [`Summary`], and [`html`] draws the
//! summaries. Doubt always counts against the system: a tie with an impostor is lost, and a probe
//! that failed, or whose mate could not be enrolled, is a miss.

mod criterion;
mod detection;
mod impostors;
mod plot;
mod reduction;
mod report;
mod statistics;
mod summary;
mod trial;

pub use criterion::Criterion;
pub use impostors::{Impostors, Source};
pub use reduction::TradeOff;
pub use report::html;
pub use statistics::Share;
pub use summary::Summary;
pub use trial::{Candidate, Search, Trial, Truth};
