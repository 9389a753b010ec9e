//! Minutiae in every coding, brought to pixels from the top left and directions along the ridge.

mod lines;
pub(crate) mod min;
pub(crate) mod template;
pub(crate) mod type9;
mod units;
pub(crate) mod xyt;
