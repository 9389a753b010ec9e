//! Cases, the examination of their lifts, erasure, and the file of unsolved latents.

mod erasure;
mod examination;
mod random;
mod released;
pub mod unit;
mod unsolved;
