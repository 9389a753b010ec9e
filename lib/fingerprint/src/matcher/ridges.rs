//! Compares the ridges themselves under a warp.
//!
//! Between mates the difference of ridge phase changes slowly. Any minutia that only one print has
//! winds it through a whole turn, whether or not it was detected. A constant difference does not
//! count, so tonal reversal and a slip of half a ridge cost nothing.

use super::warp::Warp;
use crate::Point;
use crate::field::{Field, Wave, Waves};
use crate::vectorised::{LANES, Points, lanes, mask_of, vectorised};

/// Distances, in cells, over which the phase difference is checked.
const LAGS: [usize; 3] = [1, 2, 4];

#[derive(Default)]
pub(super) struct RidgeAgreement {
    /// Cells that both prints show, weighted by clarity.
    pub overlap: f32,
    /// The same for all the probe's cells.
    pub probe_area: f32,
    /// The mean squared sine of the angle between the flows.
    pub flow_gap: f32,
    /// Cells where both prints show a phase, weighted by amplitude.
    pub phase_overlap: f32,
    /// The mean relative difference of ridge frequency.
    pub pace_gap: f32,
    /// For each lag, the mean cosine of the change in phase difference.
    pub coherence: [f32; LAGS.len()],
    /// The same for the change of that change, which an even stretch leaves alone.
    pub straightness: [f32; LAGS.len()],
    /// How nearly ridge lies on ridge, or ridge on valley, throughout.
    pub register: f32,
}

/// A probe's foreground, made ready for many alignments.
///
/// Its cells are numbered row by row. Rows are padded with background, so that no lag reaches from
/// one into the next.
pub(super) struct ProbeRidges {
    stride: usize,
    cells: usize,
    runs: Vec<Run>,
    /// The sum of the cells' clarity.
    area: f32,
}

/// A cell of the foreground and those that follow it, one in each lane.
struct Run {
    first: usize,
    centres: Points,
    waves: Waves,
    phases: Points,
}

/// The phase difference in each cell of the probe, measured along its normal.
struct Beats {
    stride: usize,
    /// The difference (2), the normal (2) and the weight.
    planes: [Vec<f32>; 5],
}

impl ProbeRidges {
    pub fn of(field: &Field) -> Self {
        let (columns, background) = (field.columns.max(1) as usize, Wave::default());
        let stride = columns + LAGS[LAGS.len() - 1];
        let cells = field.waves.len().div_ceil(columns) * stride + LANES;
        let unpadded = |cell: usize| cell / stride * columns + cell % stride;
        let wave = |cell: usize| {
            let wave = field.waves.get(unpadded(cell)).filter(|_| cell % stride < columns);
            wave.unwrap_or(&background)
        };
        let (mut runs, mut next) = (Vec::new(), 0);
        while let Some(first) = (next..cells).find(|&cell| wave(cell).clarity() > 0.0) {
            let waves = Waves::of(std::array::from_fn(|lane| wave(first + lane)));
            let centres = Points::from_fn(|lane| field.centre(unpadded(first + lane)));
            runs.push(Run { first, centres, phases: waves.phases_at(&Points::default()), waves });
            next = first + LANES;
        }
        Self { stride, cells, runs, area: field.waves.iter().map(|wave| wave.clarity()).sum() }
    }
}

impl RidgeAgreement {
    pub fn of(warp: &Warp, probe: &ProbeRidges, print: &Field) -> Self {
        let mut agreement = Self { probe_area: probe.area, ..Self::default() };
        let planes = std::array::from_fn(|_| vec![0.0; probe.cells]);
        let mut beats = Beats { stride: probe.stride, planes };
        vectorised(
            #[inline(always)]
            || {
                for run in &probe.runs {
                    let (waves, offsets) = print.under(&warp.apply_to_all(&run.centres));
                    let beat = agreement.add(run, &Waves::of(waves), &offsets, warp.turn());
                    for (plane, values) in beats.planes.iter_mut().zip(&beat) {
                        plane[run.first..][..LANES].copy_from_slice(values);
                    }
                }
            },
        );
        agreement.flow_gap /= agreement.overlap + 1.0;
        agreement.pace_gap /= agreement.phase_overlap + 1.0;
        agreement.register = agreement.register.abs() / (agreement.phase_overlap + 10.0);
        for (index, lag) in LAGS.into_iter().enumerate() {
            (agreement.coherence[index], agreement.straightness[index]) = vectorised(
                #[inline(always)]
                || beats.steadiness(lag),
            );
        }
        agreement
    }

    /// Counts cells of the probe that land at `offsets` in cells of the print, and gives their beats.
    #[inline(always)]
    fn add(
        &mut self,
        run: &Run,
        other: &Waves,
        offsets: &Points,
        turn: Point,
    ) -> [[f32; LANES]; 5] {
        let (own, phases) = (&run.waves, other.phases_at(offsets));
        let cosines = lanes(|lane| own.normal.at(lane).turned(turn).dot(other.normal.at(lane)));
        let clarities = lanes(|lane| own.clarity[lane] * other.clarity[lane]);
        let weights = lanes(|lane| own.amplitude[lane] * other.amplitude[lane]);
        let differences = Points::from_fn(|lane| {
            run.phases.at(lane).unturned(in_sense(phases.at(lane), cosines[lane]))
        });
        let flow_gaps = lanes(|lane| clarities[lane] * (1.0 - cosines[lane] * cosines[lane]));
        let registers = lanes(|lane| weights[lane] * differences.x[lane]);
        let pace_gaps = lanes(|lane| {
            let (own, other) = (own.pace[lane], other.pace[lane]);
            weights[lane] * (own - other).abs() / (own + other + 0.01)
        });
        let [clarities, flow_gaps, weights, registers, pace_gaps] =
            std::hint::black_box([clarities, flow_gaps, weights, registers, pace_gaps]);
        for lane in 0..LANES {
            self.overlap += clarities[lane];
            self.flow_gap += flow_gaps[lane];
            self.phase_overlap += weights[lane];
            self.register += registers[lane];
            self.pace_gap += pace_gaps[lane];
        }
        [differences.x, differences.y, own.normal.x, own.normal.y, weights]
    }
}

/// A phase as it is measured along another normal, which has this cosine with its own.
#[inline]
pub(super) fn in_sense(phase: Point, cosine: f32) -> Point {
    Point::new(phase.x, phase.y * 1.0_f32.copysign(cosine))
}

impl Beats {
    /// Coherence and straightness at one lag, along rows and columns.
    #[inline(always)]
    fn steadiness(&self, lag: usize) -> (f32, f32) {
        let [mut coherence, mut straightness, mut total] = [[0.0; LANES]; 3];
        for step in [lag, lag * self.stride] {
            // What does not fill a group lies in the padding after the last row.
            for group in 0..self.planes[0].len().saturating_sub(2 * step) / LANES {
                let start = group * LANES;
                let weights = &self.planes[4][start + step..][..LANES];
                if mask_of(|lane| weights[lane] > 0.0) == 0 {
                    continue;
                }
                let (before, middle) = (self.lanes(start), self.lanes(start + step));
                let after = self.lanes(start + 2 * step);
                for lane in 0..LANES {
                    let point = |planes: &[[f32; LANES]; 5], at: usize| {
                        Point::new(planes[at][lane], planes[at + 1][lane])
                    };
                    let along =
                        |other| in_sense(point(other, 0), point(other, 2).dot(point(&middle, 2)));
                    let first = point(&middle, 0).unturned(along(&before));
                    let second = along(&after).unturned(point(&middle, 0));
                    let least = |a: f32, b: f32| if a < b { a } else { b };
                    let weight = least(least(middle[4][lane], before[4][lane]), after[4][lane]);
                    coherence[lane] += weight * (first.x + second.x) / 2.0;
                    straightness[lane] += weight * first.dot(second);
                    total[lane] += weight;
                }
            }
        }
        let [coherence, straightness, total] =
            [coherence, straightness, total].map(|sums| sums.iter().sum::<f32>());
        (coherence / (total + 10.0), straightness / (total + 10.0))
    }

    #[inline(always)]
    fn lanes(&self, first: usize) -> [[f32; LANES]; 5] {
        let mut lanes = [[0.0; LANES]; 5];
        for (lanes, plane) in lanes.iter_mut().zip(&self.planes) {
            lanes.copy_from_slice(&plane[first..][..LANES]);
        }
        lanes
    }
}
