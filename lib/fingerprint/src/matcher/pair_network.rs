//! The re-ranker's last stage: a small convolutional network that looks at an aligned pair.
//!
//! The evidence sums over the whole overlap, so a corner that was misread counts against a true
//! mate. The network scores each part apart, and adds up the parts. It is written out here, and not
//! run by an inference library, so that every replica gets the same score to the last bit.

use serde::{Deserialize, Serialize};

use super::Evidence;
use super::pair_map::{CHANNELS, Cells, PairMap};
use crate::vectorised::vectorised;

const WIDTH: usize = 24;
/// Past this many nats the summed parts count for less, since neighbouring parts overlap.
const KNEE: f32 = 10.0;
/// What a score that was not looked at again keeps of its lead over the bar: only its order.
const UNSEEN_SHARE: f32 = 0.01;

/// A convolution followed by ReLU. Weights run by row, column, input and output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub weights: Vec<f32>,
    pub biases: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairNetwork {
    /// An alignment that the score model puts below this keeps that score, and is not looked at.
    pub bar: f32,
    pub layers: [Layer; 4],
    /// The weight of each of the last layer's channels in a part's score.
    pub head: [f32; WIDTH],
    /// The weights of the score model's score and of the evidence, beside the network's sum.
    pub score_weight: f32,
    pub linear: Vec<f32>,
    pub bias: f32,
}

impl PairNetwork {
    /// The side of each layer's kernel, its inputs and its outputs.
    const SHAPES: [(usize, usize, usize); 4] =
        [(1, CHANNELS, CHANNELS), (4, CHANNELS, WIDTH), (3, WIDTH, WIDTH), (4, WIDTH, WIDTH)];

    pub fn is_valid(&self) -> bool {
        self.layers.iter().zip(Self::SHAPES).all(|(layer, (side, inputs, outputs))| {
            (layer.weights.len(), layer.biases.len()) == (side * side * inputs * outputs, outputs)
        })
    }

    /// The final score of an alignment whose first `score` reached the bar. It stays above the bar.
    pub fn score(&self, score: f32, evidence: &Evidence, map: &PairMap) -> f32 {
        let [first, second, third, fourth] = &self.layers;
        let cells: Cells<CHANNELS> = first.apply(map, 1);
        let cells: Cells<WIDTH> = second.apply(&cells, 4);
        let cells: Cells<WIDTH> = third.apply(&cells, 3);
        let cells: Cells<WIDTH> = fourth.apply(&cells, 4);
        let sum: f32 = cells.values.iter().flatten().map(|cell| dot(&self.head, cell)).sum();
        let log_odds = KNEE * (sum / KNEE).asinh()
            + self.score_weight * score
            + dot(&self.linear, &evidence.0)
            + self.bias;
        self.bar + log_odds.max(0.0) + (-log_odds.abs()).exp().ln_1p()
    }

    /// Puts a score that the network has not checked on the same scale, barely above the bar.
    pub(super) fn unseen(&self, score: f32) -> f32 {
        score.min(self.bar + UNSEEN_SHARE * (score - self.bar))
    }
}

impl Layer {
    /// A kernel of even `side` halves the grid. A cell has a value only if one under it has.
    fn apply<const I: usize, const O: usize>(&self, input: &Cells<I>, side: usize) -> Cells<O> {
        let (stride, padding) = (2 - side % 2, (side - 1) / 2);
        let (columns, rows) = (input.columns.div_ceil(stride), input.rows().div_ceil(stride));
        let taps = self.weights.as_chunks::<O>().0.as_chunks::<I>().0;
        let mut values = vec![None; columns * rows];
        let cells = (0..rows).flat_map(|row| (0..columns).map(move |column| (column, row)));
        vectorised(
            #[inline(always)]
            || {
                for (value, (column, row)) in values.iter_mut().zip(cells) {
                    let (left, top) = (column * stride, row * stride);
                    let corners =
                        [(0, 0), (stride - 1, 0), (0, stride - 1), (stride - 1, stride - 1)];
                    if corners.iter().all(|(x, y)| input.at(left + x, top + y).is_none()) {
                        continue;
                    }
                    let mut sums = [0.0; O];
                    sums.copy_from_slice(&self.biases);
                    for (y, taps) in (top..).zip(taps.chunks(side)) {
                        for (x, weights) in (left..).zip(taps) {
                            let under = input.at(x.wrapping_sub(padding), y.wrapping_sub(padding));
                            let Some(under) = under else { continue };
                            for (value, weights) in under.iter().zip(weights) {
                                for output in 0..O {
                                    sums[output] += value * weights[output];
                                }
                            }
                        }
                    }
                    *value = Some(sums.map(|sum| if sum > 0.0 { sum } else { 0.0 }));
                }
            },
        );
        Cells { columns, values }
    }
}

fn dot(weights: &[f32], values: &[f32]) -> f32 {
    weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_halving_layer_sums_its_window_and_leaves_empty_cells_empty() {
        // The weight of each tap is its number, and the input is 1 in the first three columns.
        let layer = Layer { weights: (0..16).map(|tap| tap as f32).collect(), biases: vec![-1.0] };
        let values = (0..12).map(|cell| (cell % 6 < 3).then_some([1.0])).collect();
        let output: Cells<1> = layer.apply(&Cells { columns: 6, values }, 4);
        let (left, middle) = (5.0 + 6.0 + 7.0 + 9.0 + 10.0 + 11.0, 4.0 + 5.0 + 8.0 + 9.0);
        assert_eq!(output.values, [Some([left - 1.0]), Some([middle - 1.0]), None]);
    }
}
