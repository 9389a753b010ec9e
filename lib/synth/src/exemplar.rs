//! Impressions taken on purpose: rolled and plain, in ink on a card or on a sensor.

use ridgeline_fingerprint::{Point, Radians};

use crate::dice::{Dice, Purpose};
use crate::lettering::{Lettering, gibberish};
use crate::pen::Pen;
use crate::plane::{Plane, ramp};
use crate::touch::{Footprint, Medium, Touch};
use crate::warp::{Frame, Placement, Warp};
use crate::{Finger, Print};

const ROLLED: Frame = Frame { width: 800, height: 768 };
const PLAIN: Frame = Frame { width: 416, height: 560 };
const FINGER_NAMES: [&str; 5] = ["THUMB", "INDEX", "MIDDLE", "RING", "LITTLE"];

impl Finger {
    /// Rolled from nail to nail and well past the crease, 800 x 768. Each `take` is a different impression.
    pub fn rolled(&self, take: u64) -> Print {
        let dice = &mut Dice::new(self.seed, Purpose::Rolled, take);
        let (top, bottom) = (-self.size * dice.between(450.0, 530.0), dice.between(80.0, 250.0));
        let footprint = Footprint {
            middle: Point::new(dice.about(35.0), (top + bottom) / 2.0),
            radii: Point::new(self.size * dice.between(190.0, 245.0), (bottom - top) / 2.0),
            squareness: dice.between(3.0, 5.0),
            taper: dice.between(0.0, 0.2),
            raggedness: dice.between(8.0, 26.0),
            fade: dice.between(7.0, 20.0),
        };
        let side = if self.position > 5 { 'L' } else { 'R' };
        let name = FINGER_NAMES[usize::from(self.position - 1) % 5];
        let caption = format!("{}. {side}. {name}", self.position);
        let card = dice.chance(0.75).then_some(caption.as_str());
        self.take_exemplar(ROLLED, &footprint, card, dice)
    }

    /// Pressed flat, 416 x 560. Each `take` is a different impression.
    pub fn plain(&self, take: u64) -> Print {
        let dice = &mut Dice::new(self.seed, Purpose::Plain, take);
        let radii = Point::new(dice.between(135.0, 180.0), dice.between(195.0, 255.0)) * self.size;
        let footprint = Footprint {
            middle: Point::new(dice.about(60.0), -250.0 * self.size + dice.about(70.0)),
            radii,
            squareness: dice.between(2.1, 2.9),
            taper: dice.between(0.05, 0.22),
            raggedness: dice.between(4.0, 16.0),
            fade: dice.between(10.0, 30.0),
        };
        let card = dice.chance(0.35).then_some("FOUR FINGERS TAKEN TOGETHER");
        self.take_exemplar(PLAIN, &footprint, card, dice)
    }

    /// `card` is the caption of the card's box, or `None` for a sensor.
    fn take_exemplar(
        &self,
        frame: Frame,
        footprint: &Footprint,
        card: Option<&str>,
        dice: &mut Dice,
    ) -> Print {
        let placement = Placement {
            on_finger: footprint.middle,
            in_image: frame.extent() * 0.5 + dice.offset(0.08 * frame.extent().x),
            turn: Radians(dice.about(0.25)),
        };
        let warp = Warp::draw(frame, placement, dice.between(0.6, 1.3), dice);
        let medium = if card.is_some() { ink(dice) } else { sensor(dice) };
        let touch = Touch::new(self, warp, footprint, medium, dice);
        let mut picture = touch.deposit(dice);
        let faint = dice.chance(0.2);
        let darkness = if faint { dice.between(0.35, 0.75) } else { dice.between(0.75, 1.05) };
        if let Some(caption) = card {
            let mut paper = paper(frame, dice);
            paper.blend(&card_marks(frame, caption, dice), |paper, mark| paper * (1.0 - mark));
            picture.blend(&paper, |ink, paper| paper * (1.0 - darkness * ink));
        } else {
            let ground = dice.between(0.85, 1.15).min(1.0);
            picture = picture.map(|ink| ground * (1.0 - darkness * ink));
        }
        picture.blur(dice.between(0.05, 0.16));
        touch.into_print(&picture)
    }
}

fn ink(dice: &mut Dice) -> Medium {
    Medium {
        pressure: 0.25 + dice.about(0.45),
        unevenness: dice.between(0.3, 0.65),
        grain: dice.between(0.35, 0.7),
        softness: dice.between(0.7, 1.2),
        patchiness: dice.between(0.2, 0.6),
        smudging: dice.between(0.0, 0.55),
    }
}

fn sensor(dice: &mut Dice) -> Medium {
    Medium {
        pressure: 0.1 + dice.about(0.65),
        unevenness: dice.between(0.2, 0.6),
        grain: dice.between(0.15, 0.5),
        softness: dice.between(0.55, 1.1),
        patchiness: dice.between(0.1, 0.45),
        smudging: dice.between(0.0, 0.3),
    }
}

/// Card stock: its fibres, and faint dirt.
fn paper(frame: Frame, dice: &mut Dice) -> Plane {
    let (tone, fibres) = (dice.between(0.87, 1.03), dice.between(0.006, 0.022));
    let dirt = frame.fill(&frame.clouds(120.0, dice).map(|cloud| 0.25 * ramp(0.3, 1.3, cloud)));
    let mut paper = frame.noise(2.4, dice);
    paper.blend(&dirt, |fibre, dirt| tone + fibres * fibre - dirt * (0.1 + fibre.max(0.0).powi(2)));
    paper
}

/// The lines of the card's box, its caption, and perhaps a classifier's note.
fn card_marks(frame: Frame, caption: &str, dice: &mut Dice) -> Plane {
    let (mut marks, extent) = (frame.blank(0.0), frame.extent());
    let heading = Radians(dice.about(0.025));
    let (right, down) = (heading.unit(), heading.unit().turned(Point::new(0.0, 1.0)));
    let rule = Pen { width: dice.between(4.0, 9.0), soft: 2.0 };
    let corner = Point::new(dice.between(-40.0, 45.0), dice.between(-40.0, 55.0));
    let opposite = corner + Point::new(790.0, 745.0).turned(right);
    for (through, along) in [(corner, right), (corner, down), (opposite, right), (opposite, down)] {
        rule.ink(&mut marks, &[through - along * 900.0, through + along * 900.0], 0.88);
    }
    let line = if dice.chance(0.5) { 16.0 } else { extent.y - 65.0 };
    let start = corner + Point::new(30.0, line).turned(right);
    Lettering::printed(dice.between(19.0, 26.0), heading, dice)
        .write(&mut marks, caption, start, dice);
    if dice.chance(0.5) {
        let start = Point::new(dice.between(0.1, 0.85) * extent.x, dice.between(15.0, 110.0));
        let note = gibberish(dice.count(1, 4), dice);
        Lettering::handwritten(Radians(dice.about(0.6)), dice)
            .write(&mut marks, &note, start, dice);
    }
    marks
}
