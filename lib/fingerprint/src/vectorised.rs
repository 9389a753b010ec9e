//! Runs plain loops with the widest vector instructions that the CPU has.
//!
//! The compiler leaves a whole loop scalar if one step of it must be, such as a look-up in a table. A
//! `black_box` between two steps keeps them apart, so that the other step gets vector instructions.

use crate::Point;

/// The lanes that such loops are written for. Sums are taken in the same order on every CPU, and
/// Rust never fuses a multiplication with an addition, so the results agree to the last bit.
pub const LANES: usize = 16;

/// Only code that is inlined gains, so `work` should be an `#[inline(always)]` closure of plain loops.
#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+popcnt",
    "x86_64+avx2+popcnt"
))]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Unlike `std::array::from_fn`, it is always inlined.
#[inline(always)]
pub fn lanes<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut values = [T::default(); LANES];
    for (lane, own) in values.iter_mut().enumerate() {
        *own = value(lane);
    }
    values
}

/// Bit `lane` is set where `holds(lane)`.
#[inline(always)]
pub fn mask_of(holds: impl Fn(usize) -> bool) -> u16 {
    // The product gathers the lowest bits of eight bytes in its highest byte.
    let gathered = |bytes: u64| (bytes.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    let bytes = u128::from_le_bytes(std::hint::black_box(lanes(|lane| u8::from(holds(lane)))));
    u16::from_le_bytes([gathered(bytes as u64), gathered((bytes >> 64) as u64)])
}

/// The numbers of the set bits, rising.
#[inline(always)]
pub fn set_bits(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// A point in each lane.
#[derive(Clone, Copy, Default)]
pub(crate) struct Points {
    pub x: [f32; LANES],
    pub y: [f32; LANES],
}

impl Points {
    #[inline(always)]
    pub fn from_fn(point: impl Fn(usize) -> Point) -> Self {
        let mut points = Self::default();
        for lane in 0..LANES {
            points.set(lane, point(lane));
        }
        points
    }

    #[inline(always)]
    pub fn at(&self, lane: usize) -> Point {
        Point::new(self.x[lane], self.y[lane])
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, point: Point) {
        (self.x[lane], self.y[lane]) = (point.x, point.y);
    }
}
