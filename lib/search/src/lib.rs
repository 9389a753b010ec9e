//! The search protocol: score every shard, merge the histograms, cut once, and re-rank.
//!
//! [`search`] is the whole of it. It reaches the prints through [`Shards`], so the coordinator and
//! the benchmark run the same steps. [`Fanout`] gives the single steps, for measuring scores.

mod candidates;
mod driver;
mod fanout;
pub mod person;
mod plan;
mod readings;
mod shards;

pub use driver::{Outcome, Query, search};
pub use fanout::{Fanout, Findings};
pub use plan::Plan;
pub use readings::search_readings;
pub use shards::{Shards, unavailable};
