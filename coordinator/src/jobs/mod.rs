//! The work that runs in the background, and the calls that steer it.

pub mod backup;
pub mod duplicates;
pub mod membership;
pub mod placement;
pub mod purge;
pub mod reenroll;
pub mod removal;
pub mod runner;
pub mod unsolved;
