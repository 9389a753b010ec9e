//! A finger: everything that its impressions have in common.

use ridgeline_fingerprint::{Minutia, Point, Radians};

use crate::Class;
use crate::dice::{Dice, Purpose};
use crate::flow::Flow;
use crate::pen::{self, Pen};
use crate::plane::{Plane, ramp};
use crate::ridges::{ORIGIN, Ridges};

/// Closer than this to a core or a delta, a ridge's end is part of the pattern, not a minutia.
const SINGULAR_REACH: f32 = 7.0;

/// One synthetic finger. The same seed always grows the same one.
pub struct Finger {
    pub class: Class,
    /// The ANSI/NIST position code, from 1 to 10.
    pub position: u8,
    pub(crate) seed: u64,
    /// 1 for an average finger.
    pub(crate) size: f32,
    pub(crate) flow: Flow,
    pub(crate) centre: Point,
    pub(crate) minutiae: Vec<Minutia>,
    relief: Plane,
    /// The crease's course and width, along x.
    crease: Plane,
}

impl Finger {
    /// A finger whose class is drawn with its natural frequency.
    pub fn grow(seed: u64) -> Self {
        Self::of_class(seed, Class::draw(&mut Dice::new(seed, Purpose::Class, 0)))
    }

    pub fn of_class(seed: u64, class: Class) -> Self {
        let dice = &mut Dice::new(seed, Purpose::Skin, 0);
        let size = 0.97 + dice.about(0.16);
        let flow = Flow::draw(class, size, dice);
        let ridges = Ridges::grow(&flow, dice.count(9, 14), dice);
        let mut minutiae = ridges.minutiae();
        minutiae.retain(|minutia| {
            flow.singular_points().all(|at| (at - minutia.position).length() > SINGULAR_REACH)
        });
        let mut relief = ridges.relief();
        roughen(&mut relief, dice);
        open_pores(&mut relief, dice);
        wrinkle(&mut relief, dice);
        Self {
            class,
            position: class.draw_position(dice),
            seed,
            size,
            centre: flow.centre(),
            flow,
            minutiae,
            relief,
            crease: Plane::clouds(90, 60, 22.0, dice),
        }
    }

    /// About 1 on a ridge and -1 in a valley.
    #[inline]
    pub(crate) fn height(&self, at: Point) -> f32 {
        self.relief.sample(at - ORIGIN)
    }

    /// 1 where the skin can touch a surface; 0 in the joint's crease and off the finger.
    pub(crate) fn reach(&self, at: Point) -> f32 {
        let inside = at - ORIGIN;
        let beyond = self.relief.extent() - inside;
        let margin = inside.x.min(inside.y).min(beyond.x).min(beyond.y);
        let along = |row: f32| self.crease.sample(Point::new(inside.x / 8.0, row));
        let from_crease = (at.y - 11.0 * along(0.0)).abs() - 8.0 * along(50.0);
        ramp(15.0, 45.0, margin) * ramp(-4.0, 24.0, from_crease)
    }
}

/// Makes the ridges swell and pinch along their length.
fn roughen(relief: &mut Plane, dice: &mut Dice) {
    let depth = dice.between(0.18, 0.4);
    let lumps = Plane::noise(relief.width, relief.height, 4.3, dice);
    relief.blend(&lumps, |height, lump| height + depth * lump);
}

/// Sweat pores lie along the crests.
fn open_pores(relief: &mut Plane, dice: &mut Dice) {
    let depth = dice.between(0.5, 1.5);
    let width = relief.width;
    for _ in 0..dice.count(9_000, 18_000) {
        let at = dice.point(relief.extent() - Point::new(3.0, 3.0));
        let first = at.y as usize * width + at.x as usize;
        if relief.values[first + width + 1] > 0.9 {
            let pore = depth * dice.between(0.5, 1.0);
            for (y, down) in [0.55, 1.0, 0.55].into_iter().enumerate() {
                for (x, across) in [0.55, 1.0, 0.55].into_iter().enumerate() {
                    relief.values[first + y * width + x] -= pore * down * across;
                }
            }
        }
    }
}

/// Cuts the fine creases that print as white lines. Most fingers have few, and some have many.
fn wrinkle(relief: &mut Plane, dice: &mut Dice) {
    let count = if dice.chance(0.15) { dice.count(8, 24) } else { dice.count(0, 4) };
    for _ in 0..count {
        let middle = Point::new(0.0, 180.0) + dice.point(relief.extent() - Point::new(0.0, 260.0));
        let heading = if dice.chance(0.7) { Radians(dice.about(0.5)) } else { dice.angle() };
        let half = heading.unit() * dice.between(25.0, 130.0);
        let course = [middle - half, middle + dice.offset(22.0), middle + half];
        let (pen, depth) =
            (Pen { width: dice.between(2.0, 5.0), soft: 4.0 }, dice.between(0.6, 2.0));
        pen.draw(relief, &pen::rounded(&course), |height, cover| {
            height.min(1.4 - (1.0 + depth) * cover + (1.0 - cover))
        });
    }
}
