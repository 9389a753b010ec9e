//! The dot product of a vector with the signs of another, by looking up four signs at a time.

/// The components that one set of tables covers, and one `u64` holds the signs of.
pub const COMPONENTS: usize = 64;
/// Sixteen entries must add up within a signed byte.
const LARGEST_ENTRY: f32 = 7.0;

/// For each four components, their sum under each pattern of signs.
pub type Tables = [[i8; 16]; COMPONENTS / 4];

/// Bit `i` is set when component `i` is negative.
#[inline]
pub fn negatives(components: &[i8; COMPONENTS]) -> u64 {
    // The product moves the top bit of byte `i` to bit `56 + i`.
    let of_eight = |eight: [i8; 8]| {
        let tops = u64::from_le_bytes(eight.map(i8::cast_unsigned)) & 0x8080_8080_8080_8080;
        (tops.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u8
    };
    u64::from_le_bytes(std::array::from_fn(|byte| of_eight(components.as_chunks().0[byte])))
}

/// The sums are counted in units of `step`, which should be 0.8 of a component's usual size.
pub fn tables(components: &[i8; COMPONENTS], step: f32) -> Tables {
    let table = |quad: [i8; 4]| {
        std::array::from_fn(|negatives| {
            let signed = |i: usize| i16::from(quad[i]) * (1 - 2 * (negatives as i16 >> i & 1));
            let steps = f32::from((0..4).map(signed).sum::<i16>()) / step;
            // A cast rounds towards zero, and is far quicker than `round` without SSE4.
            (steps.clamp(-LARGEST_ENTRY, LARGEST_ENTRY) + 0.5_f32.copysign(steps)) as i8
        })
    };
    std::array::from_fn(|quad| table(components.as_chunks().0[quad]))
}

#[inline]
pub fn look_up(tables: &Tables, negatives: u64) -> i8 {
    (0..).zip(tables).map(|(quad, table)| table[(negatives >> (4 * quad)) as usize % 16]).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_up_gives_the_dot_product_with_the_signs() {
        let own: [i8; COMPONENTS] = std::array::from_fn(|i| (i % 3) as i8 * 10 - 10);
        for seed in 1..50 {
            let other: [i8; COMPONENTS] = std::array::from_fn(|i| (i * i * seed % 251) as i8);
            let products =
                own.iter().zip(other).map(|(own, other)| if other < 0 { -own } else { *own });
            let dot: i32 = products.map(i32::from).sum();
            assert_eq!(10 * i32::from(look_up(&tables(&own, 10.0), negatives(&other))), dot);
        }
    }
}
