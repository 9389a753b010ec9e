//! What each channel of the front-end network's output holds.

use super::plane::Plane;

/// Pixels along the side of one output.
pub(super) const STRIDE: usize = 4;

pub(super) const CHANNELS: usize = 12;
pub(super) const MASK: usize = 0;
pub(super) const FLOW: usize = 1;
pub(super) const RIDGES: usize = 3;
pub(super) const HEAT: usize = 7;
pub(super) const OFFSET: usize = 8;
pub(super) const DIRECTION: usize = 10;

pub(super) type Outputs = Plane<[f32; CHANNELS]>;
