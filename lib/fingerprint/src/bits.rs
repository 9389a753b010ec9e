//! The unit of every score.

use serde::{Deserialize, Serialize};

/// `-log2` of a false match rate: one impostor in 1,024 scores 10 bits or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Bits(pub f32);

impl Bits {
    /// How many of `prints` impostors are expected to score this well.
    pub fn expected_false_matches(self, prints: u64) -> f64 {
        prints as f64 * f64::from(-self.0).exp2()
    }
}
