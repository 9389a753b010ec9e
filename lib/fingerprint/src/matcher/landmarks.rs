//! A minutia with a description of its surroundings.

use std::f32::consts::{PI, TAU};
use std::sync::{LazyLock, OnceLock};

use crate::descriptor::Descriptor;
use crate::field::{Field, Waves};
use crate::mcc::{CELL_CENTRES, CELLS, Cylinder};
use crate::vectorised::{LANES, Points, lanes, mask_of, vectorised};
use crate::{Detail, Minutia, Point, Radians};

const RING_POINTS: usize = 24;
/// How far around a minutia its neighbours are counted.
const CROWD_RADIUS: f32 = 40.0;
/// Minutiae a square pixel on an ordinary finger.
const USUAL_DENSITY: f32 = 1.0 / 2000.0;

/// The blocks of lanes that the rings' points and the cylinder's cells fill together.
const SAMPLE_BLOCKS: usize = (RING_POINTS + CELLS).div_ceil(LANES);

/// Where the field is sampled, with x along the minutia: on three rings, and then in the cylinder's cells.
static SAMPLES: LazyLock<[Points; SAMPLE_BLOCKS]> = LazyLock::new(|| {
    let on_a_ring = |i: usize| {
        Radians(i as f32 * TAU / 8.0 + (i / 8) as f32 * PI / 8.0).unit()
            * (22.0 * (1 + i / 8) as f32)
    };
    let mut points = Vec::from_iter((0..RING_POINTS).map(on_a_ring));
    points.extend(&*CELL_CENTRES);
    points.resize(SAMPLE_BLOCKS * LANES, Point::default());
    std::array::from_fn(|block| Points::from_fn(|lane| points[block * LANES + lane]))
});

/// One of the two prints in a comparison.
pub(super) struct Side<'a> {
    pub landmarks: Vec<Landmark>,
    /// The landmarks again, for loops over many at once.
    pub blocks: Vec<LandmarkBlock>,
    pub field: &'a Field,
    detail: &'a Detail,
    /// A quick comparison needs few of them.
    surroundings: Vec<OnceLock<Box<Surroundings>>>,
    trust: OnceLock<f32>,
}

impl<'a> Side<'a> {
    pub fn of(detail: &'a Detail) -> Self {
        let minutiae = &detail.minutiae;
        let mut landmarks = Vec::from_iter(minutiae.iter().map(Landmark::new));
        let blocks = Vec::from_iter(landmarks.chunks(LANES).map(LandmarkBlock::of));
        for (landmarks, block) in landmarks.chunks_mut(LANES).zip(&blocks) {
            for (landmark, crowd) in landmarks.iter_mut().zip(block.crowds(minutiae)) {
                let neighbours = (crowd - landmark.quality) / (PI * CROWD_RADIUS * CROWD_RADIUS);
                landmark.density = 0.6 * (USUAL_DENSITY + neighbours);
            }
        }
        Self {
            landmarks,
            blocks,
            field: &detail.field,
            detail,
            surroundings: minutiae.iter().map(|_| OnceLock::new()).collect(),
            trust: OnceLock::new(),
        }
    }

    #[inline]
    pub fn surroundings(&self, minutia: usize) -> &Surroundings {
        self.surroundings[minutia].get_or_init(|| {
            let cylinder = self.detail.cylinders.get(minutia).copied().unwrap_or_default();
            Box::new(Surroundings::new(&self.landmarks[minutia], cylinder, self.field))
        })
    }

    /// The mean trust in its descriptors.
    pub fn trust(&self) -> f32 {
        *self.trust.get_or_init(|| {
            let descriptors = &self.detail.descriptors;
            descriptors.iter().map(Descriptor::trust).sum::<f32>() / descriptors.len().max(1) as f32
        })
    }
}

pub(super) struct Landmark {
    pub position: Point,
    pub direction: Radians,
    pub axis: Point,
    pub quality: f32,
    /// Minutiae a square pixel around here. A pair means less in a crowd.
    pub density: f32,
}

impl Landmark {
    fn new(&Minutia { position, direction, quality }: &Minutia) -> Self {
        Self { position, direction, axis: direction.unit(), quality, density: USUAL_DENSITY }
    }
}

/// A landmark in each lane. A lane past the last has an axis of zero.
#[derive(Default)]
pub(super) struct LandmarkBlock {
    x: [f32; LANES],
    y: [f32; LANES],
    cos: [f32; LANES],
    sin: [f32; LANES],
}

impl LandmarkBlock {
    fn of(landmarks: &[Landmark]) -> Self {
        let mut block = Self::default();
        for (lane, landmark) in landmarks.iter().enumerate() {
            Point { x: block.x[lane], y: block.y[lane] } = landmark.position;
            Point { x: block.cos[lane], y: block.sin[lane] } = landmark.axis;
        }
        block
    }

    #[inline(always)]
    pub fn position(&self, lane: usize) -> Point {
        Point::new(self.x[lane], self.y[lane])
    }

    #[inline(always)]
    pub fn axis(&self, lane: usize) -> Point {
        Point::new(self.cos[lane], self.sin[lane])
    }

    /// The summed quality of the minutiae near each landmark, itself included.
    fn crowds(&self, minutiae: &[Minutia]) -> [f32; LANES] {
        vectorised(
            #[inline(always)]
            || {
                let mut crowds = [0.0; LANES];
                for other in minutiae {
                    crowds = lanes(|lane| {
                        let gap = other.position - self.position(lane);
                        let is_near = gap.dot(gap) < CROWD_RADIUS * CROWD_RADIUS;
                        let mask = u32::from(is_near).wrapping_neg();
                        crowds[lane] + f32::from_bits(other.quality.to_bits() & mask)
                    });
                }
                crowds
            },
        )
    }
}

/// The neighbours and the ridge flow around a minutia.
pub(super) struct Surroundings {
    cylinder: Cylinder,
    /// The cylinder's cells that lie on clear ridges.
    seen: u64,
    /// On the rings: the doubled angle of the flow from the axis, and its clarity.
    cos: [f32; RING_POINTS],
    sin: [f32; RING_POINTS],
    clarity: [f32; RING_POINTS],
}

impl Surroundings {
    fn new(&Landmark { position, axis, .. }: &Landmark, cylinder: Cylinder, field: &Field) -> Self {
        let [mut cos, mut sin, mut clarity] = [[[0.0; LANES]; SAMPLE_BLOCKS]; 3];
        let mut clear = 0;
        vectorised(
            #[inline(always)]
            || {
                for (block, offsets) in SAMPLES.iter().enumerate() {
                    let points = Points::from_fn(|lane| position + offsets.at(lane).turned(axis));
                    let waves = Waves::of(field.under(&points).0);
                    Points { x: cos[block], y: sin[block] } = Points::from_fn(|lane| {
                        let normal = waves.normal.at(lane).unturned(axis);
                        normal.turned(normal) * waves.clarity[lane]
                    });
                    clarity[block] = waves.clarity;
                    clear |= u128::from(mask_of(|at| waves.clarity[at] > 0.3)) << (block * LANES);
                }
            },
        );
        let [cos, sin, clarity] = [&cos, &sin, &clarity]
            .map(|blocks| *blocks.as_flattened().first_chunk().expect("the rings come first"));
        let seen = (clear >> RING_POINTS) as u64 % (1 << CELLS);
        Self { cylinder, seen, cos, sin, clarity }
    }

    /// 1 when the ridges around both run alike, falling to 0 at about 17 degrees of difference.
    #[inline(always)]
    pub fn flow_likeness(&self, other: &Self) -> f32 {
        // Four running sums let the compiler use vector instructions.
        let (mut agreement, mut weight) = ([0.0; 4], [0.0; 4]);
        for first in (0..RING_POINTS).step_by(4) {
            for (lane, i) in (first..first + 4).enumerate() {
                agreement[lane] += self.cos[i] * other.cos[i] + self.sin[i] * other.sin[i];
                weight[lane] += self.clarity[i] * other.clarity[i];
            }
        }
        let [agreement, weight] = std::hint::black_box([agreement, weight]);
        let (agreement, weight): (f32, f32) = (agreement.iter().sum(), weight.iter().sum());
        1.0 - 6.0 * (weight - agreement + 0.1) / (weight + 1.0)
    }

    /// How alike the neighbouring minutiae lie, from 0 to 1, trusting a small overlap less.
    #[inline(always)]
    pub fn cylinder_likeness(&self, other: &Self) -> f32 {
        let seen = self.seen & other.seen;
        let trust = (seen.count_ones() as f32 / 30.0).min(1.0);
        trust * self.cylinder.similarity(&other.cylinder, seen) + (1.0 - trust) * 0.3
    }
}
