//! What can be done with a gallery: make it, enrol, search, list, delete and calibrate.

pub mod admission;
pub mod calibrate;
pub mod creation;
pub mod delete;
pub mod deleted;
pub mod enroll;
pub mod inspect;
pub mod intake;
pub mod moves;
pub mod people;
pub mod prints;
pub mod search;
pub mod slaps;
