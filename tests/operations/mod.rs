//! Scaling, backup and re-enrolment.

mod backup;
mod backup_stores;
mod costs;
pub mod gallery;
mod processes;
mod reenrolment;
mod repair;
mod scaling;

pub use gallery::other_models;
