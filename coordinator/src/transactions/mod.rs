//! Answers other systems' transactions, and exports latents and subjects as transactions.
//!
//! The searches and the casework are those of the other services, with their checks and their audit
//! records. `lib/transactions` knows the fields.

pub mod answer;
pub mod export;
pub mod writer;
