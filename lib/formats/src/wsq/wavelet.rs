//! The inverse wavelet transform, for any pair of symmetric filters.

use ridgeline_fingerprint::vectorised::LANES;

use super::faults::damaged;
use super::subbands::Area;
use super::tables::decimal;
use crate::cursor::Cursor;
use crate::error::Result;

const LONGEST_FILTER: u8 = 32;

/// The synthesis filters, each from its centre to the right.
pub struct Filters {
    low: Vec<f32>,
    high: Vec<f32>,
    /// Filters of even length have their centre between two samples, and the high one is
    /// antisymmetric.
    even: bool,
}

/// One term of a restored sample: a coefficient's place in its line, and its weight.
type Tap = (usize, f32);

impl Filters {
    /// The file holds the analysis filters. Each, with every other sign changed, is the synthesis
    /// filter of the other band.
    pub fn read(mut cursor: Cursor) -> Result<Self> {
        let lengths: [u8; 2] = cursor.array()?;
        if lengths[0] % 2 != lengths[1] % 2
            || !lengths.iter().all(|length| (1..=LONGEST_FILTER).contains(length))
        {
            return Err(damaged("its filters have impossible lengths"));
        }
        let even = lengths[0].is_multiple_of(2);
        let mut modulated = |length: u8, negated: bool| -> Result<Vec<f32>> {
            let tap = |index: u8| {
                let negative = (cursor.u8()? != 0) ^ (index % 2 == 1) ^ negated;
                let size = decimal(cursor.u8()?, cursor.u32()?);
                Ok(if negative { -size } else { size })
            };
            (0..length.div_ceil(2)).map(tap).collect()
        };
        Ok(Self { high: modulated(lengths[0], false)?, low: modulated(lengths[1], even)?, even })
    }

    /// Merges the four quarters of `area` in place. A row of `plane` has `stride` values.
    pub fn merge(&self, plane: &mut [f32], stride: usize, area: Area) {
        if area.width == 0 || area.height == 0 {
            return;
        }
        let row =
            |y: usize| (area.y + y) * stride + area.x..(area.y + y) * stride + area.x + area.width;
        let mut columns_merged = vec![0.0; area.width * area.height];
        for (y, merged) in columns_merged.chunks_exact_mut(area.width).enumerate() {
            for (from, weight) in self.taps(y, area.height, area.high_on_top) {
                add_weighted(merged, &plane[row(from)], weight);
            }
        }
        // Rows go through the filters side by side, one in each lane.
        let taps: Vec<_> =
            (0..area.width).map(|x| self.taps(x, area.width, area.high_left)).collect();
        let (mut columns, mut merged) = (vec![[0.0; LANES]; area.width], Vec::new());
        for (top, lines) in (0..).step_by(LANES).zip(columns_merged.chunks(LANES * area.width)) {
            for (lane, line) in (0..LANES).zip(lines.chunks_exact(area.width)) {
                columns.iter_mut().zip(line).for_each(|(column, &value)| column[lane] = value);
            }
            merged.clear();
            merged.extend(taps.iter().map(|taps| {
                let mut sums = [0.0; LANES];
                taps.iter()
                    .for_each(|&(from, weight)| add_weighted(&mut sums, &columns[from], weight));
                sums
            }));
            for (lane, y) in (0..LANES).zip(top..area.height) {
                plane[row(y)].iter_mut().zip(&merged).for_each(|(value, sums)| *value = sums[lane]);
            }
        }
    }

    /// The terms of sample `at` in a line of `length`, whose ends are mirrors.
    fn taps(&self, at: usize, length: usize, high_first: bool) -> Vec<Tap> {
        let (low_start, high_start) =
            if high_first { (length / 2, 0) } else { (0, length.div_ceil(2)) };
        let (at, length) = (at as isize, length as isize);
        let mut taps = Vec::new();
        for (filter, start, high) in [(&self.low, low_start, false), (&self.high, high_start, true)]
        {
            for (distance, &weight) in (0..).zip(filter) {
                let terms = if self.even {
                    between_samples(at, distance, length, high)
                } else {
                    on_samples(at, distance, length, high)
                };
                taps.extend(
                    terms.into_iter().flatten().map(|(index, sign)| (start + index, sign * weight)),
                );
            }
        }
        taps
    }
}

#[inline(always)]
fn add_weighted(sums: &mut [f32], values: &[f32], weight: f32) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
}

/// The band's coefficients that lie `distance` from sample `at`. Low ones lie on even samples and
/// high ones on odd samples, and the mirrors on the first and the last.
fn on_samples(at: isize, distance: isize, length: isize, high: bool) -> [Option<Tap>; 2] {
    let period = (2 * length - 2).max(2);
    let coefficient = |place: isize| {
        let place = place.rem_euclid(period);
        let place = place.min(period - place);
        ((place % 2 == 1) == high && place < length).then_some((place as usize / 2, 1.0))
    };
    [coefficient(at - distance), coefficient(at + distance).filter(|_| distance > 0)]
}

/// The band's coefficients that lie `distance` and a half from sample `at`. Coefficient `k` of either
/// band lies between samples `2k` and `2k + 1`, and the mirrors half a sample outside the line.
fn between_samples(at: isize, distance: isize, length: isize, high: bool) -> [Option<Tap>; 2] {
    let flip = if high { -1.0 } else { 1.0 };
    let coefficient = |twice: isize, sign: f32| {
        let index = twice.div_euclid(2).rem_euclid(length);
        let mirrored = length - 1 - index;
        // A high coefficient on the mirror is its own negative, so it is zero and not stored.
        let stored = twice % 2 == 0 && !(high && index == mirrored);
        stored.then(|| {
            (index.min(mirrored) as usize, if mirrored < index { sign * flip } else { sign })
        })
    };
    [coefficient(at - distance - 1, 1.0), coefficient(at + distance, flip)]
}
