//! Cuts a batch into runs of a few fixed sizes, since CUDA plans a network anew for each new shape.
//!
//! Only whole rows are added, and a network treats its rows separately, so no result changes. An
//! image is never widened: the front ends see far enough that padding would move their minutiae.

use super::Failure;
use super::batcher::MAX_VALUES;

pub(super) const ROW_COUNTS: [usize; 5] = [1, 4, 16, 64, 256];

pub(super) fn run(
    shape: &[usize],
    input: &[f32],
    mut network: impl FnMut(&[usize], &[f32]) -> Result<Vec<f32>, Failure>,
) -> Result<Vec<f32>, Failure> {
    let row = shape[1..].iter().product::<usize>().max(1);
    let most = ROW_COUNTS.into_iter().rfind(|rows| rows * row <= MAX_VALUES).unwrap_or(1);
    let mut output = Vec::new();
    for part in input.chunks(most * row) {
        let rows = part.len() / row;
        let padded_rows = ROW_COUNTS.into_iter().find(|&count| count >= rows).unwrap_or(most);
        let mut padded = part.to_vec();
        padded.resize(padded_rows * row, 0.0);
        let result = network(&[&[padded_rows], &shape[1..]].concat(), &padded)?;
        output.extend(&result[..result.len() / padded_rows * rows]);
    }
    Ok(output)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The numbers of rows that the network was given. Each row must get its own answer.
    fn runs(rows: usize, row: usize) -> Vec<usize> {
        let input = Vec::from_iter((0..rows * row).map(|value| (value / row + 1) as f32));
        let mut runs = Vec::new();
        let output = run(&[rows, row], &input, |shape, input| {
            runs.push(shape[0]);
            assert_eq!(input.len(), shape[0] * shape[1]);
            Ok(input.chunks(row).flat_map(|row| [row[0], -row[0]]).collect())
        });
        let expected = (1..=rows).flat_map(|row| [row as f32, -(row as f32)]);
        assert_eq!(output.unwrap(), Vec::from_iter(expected));
        runs
    }

    #[test]
    fn any_number_of_rows_is_run_in_the_fixed_sizes() {
        let sizes = BTreeSet::from_iter((0..600).flat_map(|rows| runs(rows, 3)));
        assert_eq!(sizes, ROW_COUNTS.into());
        assert_eq!(runs(260, 3), [256, 4]);
    }

    #[test]
    fn padding_never_takes_a_run_past_the_limit() {
        assert_eq!(runs(5, MAX_VALUES / 5), [4, 1]);
        assert_eq!(runs(2, MAX_VALUES / 2), [1, 1]);
    }
}
