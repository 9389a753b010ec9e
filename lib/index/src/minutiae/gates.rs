//! Where a voter's gates lie, and which strips of minutiae they reach.

use ridgeline_fingerprint::lsh::{Gate, Place};

use super::sites::{Extents, coordinates};

/// The gates that a kernel tests at once.
pub const LANES: usize = 8;

/// A gate around the place that a voter has under it.
#[derive(Clone, Copy)]
pub struct PlacedGate {
    pub gate: Gate,
    pub place: Place,
}

/// `None` where the voter has no place.
pub type GateLanes = [Option<PlacedGate>; LANES];

impl PlacedGate {
    pub fn squared_radius(self) -> u16 {
        u16::from(self.gate.radius).pow(2)
    }

    /// The first direction admitted, and how many more follow it round the circle.
    pub fn arc(self) -> (u8, u8) {
        let tolerance = self.gate.tolerance;
        (self.place.direction.wrapping_sub(tolerance), tolerance.saturating_mul(2))
    }

    /// Sets to 1 each strip whose box has a point inside the gate. The loop has no branch, so the
    /// compiler vectorises it.
    #[inline(always)]
    pub fn mark_strips(self, [xs, ys, directions]: &[Extents; 3], reached: &mut [u8]) {
        let strips = xs.least.len();
        let reached = &mut reached[..strips];
        let (left, right) = (&xs.least[..strips], &xs.greatest[..strips]);
        let (top, bottom) = (&ys.least[..strips], &ys.greatest[..strips]);
        let (first, last) = (&directions.least[..strips], &directions.greatest[..strips]);

        let ([x, y, _], (arc_start, arc)) = (coordinates(self.place), self.arc());
        for strip in 0..strips {
            let dx = u16::from(left[strip].saturating_sub(x) | x.saturating_sub(right[strip]));
            let dy = u16::from(top[strip].saturating_sub(y) | y.saturating_sub(bottom[strip]));
            let near = (dx * dx).saturating_add(dy * dy) <= self.squared_radius();
            let spread = last[strip] - first[strip];
            let aligned = last[strip].wrapping_sub(arc_start) <= arc.saturating_add(spread);
            reached[strip] |= u8::from(near & aligned);
        }
    }
}
