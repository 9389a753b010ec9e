//! Gu's fixed-length representation: ten patch vectors, and the reference for their score.

use serde::{Deserialize, Serialize};

use crate::{Point, Pose};

/// The central patch, then a 3 x 3 grid row by row.
pub const PATCHES: usize = 10;
pub const DIMENSIONS: usize = 128;
/// A unit vector is stored times this. Components past 127 are clipped, so -128 never occurs.
pub const SCALE: f32 = 360.0;

const CENTRAL_SIDE: f32 = 416.0;
const LOCAL_SIDE: f32 = 224.0;
const GRID_STEP: f32 = 96.0;

/// The centre and side of a patch in the finger's frame.
pub fn square(patch: usize) -> (Point, f32) {
    let Some(cell) = patch.checked_sub(1) else {
        return (Point::default(), CENTRAL_SIDE);
    };
    let (column, row) = ((cell % 3) as f32 - 1.0, (cell / 3) as f32 - 1.0);
    (Point::new(column, row) * GRID_STEP, LOCAL_SIDE)
}

/// A print's quantised patch vectors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patches {
    valid: u16,
    /// The valid patches only, one after another.
    vectors: Vec<i8>,
}

impl Patches {
    pub fn none() -> Self {
        Self { valid: 0, vectors: Vec::new() }
    }

    /// Normalises and quantises the vectors. `None` is a patch with too little foreground.
    pub fn quantise(vectors: [Option<&[f32; DIMENSIONS]>; PATCHES]) -> Self {
        let mut patches = Self::none();
        for (patch, vector) in vectors.into_iter().enumerate() {
            let Some(vector) = vector else { continue };
            let factor = SCALE / vector.iter().map(|v| v * v).sum::<f32>().sqrt();
            patches.valid |= 1 << patch;
            patches.vectors.extend(vector.map(|v| (v * factor).round().clamp(-127.0, 127.0) as i8));
        }
        patches
    }

    /// Bit `i` is set when patch `i` is valid.
    pub fn valid(&self) -> u16 {
        self.valid
    }

    pub fn vector(&self, patch: usize) -> Option<&[i8; DIMENSIONS]> {
        let earlier = (self.valid & ((1 << patch) - 1)).count_ones() as usize;
        self.vectors.as_chunks().0.get(earlier).filter(|_| self.valid >> patch & 1 == 1)
    }
}

/// The patch vectors that a probe has if it lies in this pose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hypothesis {
    pub pose: Pose,
    /// Taken off the patch score, so that an unlikely pose needs more evidence.
    pub handicap: f32,
    pub patches: Patches,
}

/// How the patches' cosines make one score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchWeights {
    /// Positive, and summing to 1.
    pub weights: [f32; PATCHES],
}

impl PatchWeights {
    /// The weighted mean cosine of the patches in `common`, times the root of their weight: chance
    /// agreement over a small overlap is that much larger. `dots` are those of the stored vectors.
    #[inline]
    pub fn combine(&self, dots: &[i32; PATCHES], common: u16) -> Option<f32> {
        let (mut sum, mut overlap) = (0.0, 0.0);
        for (patch, (&dot, weight)) in dots.iter().zip(self.weights).enumerate() {
            if common >> patch & 1 == 1 {
                sum += weight * dot as f32;
                overlap += weight;
            }
        }
        (common != 0).then(|| sum / (SCALE * SCALE * overlap.sqrt()))
    }

    /// The score of the best hypothesis, or `None` when none shares a valid patch with the print.
    pub fn score(&self, hypotheses: &[Hypothesis], print: &Patches) -> Option<f32> {
        let of_one = |hypothesis: &Hypothesis| {
            let common = hypothesis.patches.valid & print.valid;
            Some(self.combine(&dots(&hypothesis.patches, print), common)? - hypothesis.handicap)
        };
        hypotheses.iter().filter_map(of_one).reduce(f32::max)
    }
}

/// The dot product of each pair of patches, or 0 where one is not valid.
pub fn dots(probe: &Patches, print: &Patches) -> [i32; PATCHES] {
    std::array::from_fn(|patch| match (probe.vector(patch), print.vector(patch)) {
        (Some(a), Some(b)) => a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum(),
        _ => 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alike(valid: u16) -> Patches {
        let vector = std::array::from_fn(|i| if i % 2 == 0 { 1.0 } else { -1.0 });
        Patches::quantise(std::array::from_fn(|patch| (valid >> patch & 1 == 1).then_some(&vector)))
    }

    fn score(probe: u16, print: u16) -> Option<f32> {
        let weights = PatchWeights { weights: [0.1; PATCHES] };
        weights.combine(&dots(&alike(probe), &alike(print)), probe & print)
    }

    #[test]
    fn the_same_print_scores_one_and_a_single_patch_less() {
        assert!((score(0x3ff, 0x3ff).unwrap() - 1.0).abs() < 0.02);
        assert!((score(0b110, 0b011).unwrap() - 0.1_f32.sqrt()).abs() < 0.01);
    }

    #[test]
    fn prints_without_a_common_patch_have_no_score() {
        assert_eq!(score(0b01, 0b10), None);
    }
}
