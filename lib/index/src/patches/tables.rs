//! Half a patch of a probe, as tables of what each pattern of a print's signs adds up to.
//!
//! The components are rounded first, so the sum is the same however a kernel groups them.

use ridgeline_fingerprint::signs::{COMPONENTS, Tables};

/// The stored units in a step of a table: half of a component's usual size.
pub const STEP: f32 = 16.0;
pub const SIXES: usize = 11;

#[repr(align(64))]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub struct HalfTables {
    /// For the low six signs of each of the eight bytes. Then for the top two of bytes 0 to 2, of
    /// 3 to 5, and of 6 and 7.
    pub sixes: [[i8; 64]; SIXES],
    pub fours: Tables,
}

impl HalfTables {
    pub fn new(components: &[i8; COMPONENTS]) -> Self {
        let steps = rounded(components);
        let bytes = steps.as_chunks::<8>().0;
        let tops = Vec::from_iter(bytes.iter().flat_map(|byte| [byte[6], byte[7]]));
        let mut sixes = bytes.iter().map(|byte| &byte[..6]).chain(tops.chunks(6));
        Self {
            sixes: std::array::from_fn(|_| table(sixes.next().unwrap_or_default())),
            fours: std::array::from_fn(|quad| table(&steps[4 * quad..][..4])),
        }
    }
}

/// Every sum must fit a signed byte, so the rare half that holds most of its patch is shrunk.
fn rounded(components: &[i8; COMPONENTS]) -> [i8; COMPONENTS] {
    let mut step = STEP;
    loop {
        let steps = components.map(|it| (f32::from(it) / step + 0.5_f32.copysign(it.into())) as i8);
        if steps.iter().map(|&it| i32::from(it).abs()).sum::<i32>() <= i8::MAX.into() {
            return steps;
        }
        step *= 1.05;
    }
}

/// Bit `i` of an entry's number says that component `i` counts negatively.
fn table<const ENTRIES: usize>(steps: &[i8]) -> [i8; ENTRIES] {
    let mut table = [0; ENTRIES];
    for (bit, &step) in steps.iter().enumerate() {
        for (negatives, entry) in (0_u8..).zip(&mut table) {
            *entry += if negatives & 1 << bit == 0 { step } else { -step };
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use ridgeline_fingerprint::signs::{look_up, negatives};

    use super::*;

    #[test]
    fn a_half_that_holds_a_whole_patch_agrees_with_itself_without_overflow() {
        for size in [30, 45, 127] {
            let components = std::array::from_fn(|at| if at % 3 == 0 { -size } else { size });
            let sum = look_up(&HalfTables::new(&components).fours, negatives(&components));
            assert!(sum >= 64, "{sum}");
        }
    }
}
