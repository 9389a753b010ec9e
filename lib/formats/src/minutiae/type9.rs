//! Type-9 records: minutiae in four codings, and the examiner's other markup.
//!
//! | Coding | Unit | Origin | Angle, anticlockwise from the x axis |
//! |---|---|---|---|
//! | Standard (9.012) | 0.01 mm | bottom left | degrees, away from the ridge that ends |
//! | IAFIS (9.023) | 0.01 mm | top left | degrees, along the ridge |
//! | INCITS 378 (9.137) | pixels | top left | 2 degrees, along the ridge |
//! | EFS (9.331) | 0.01 mm | top left of the region | degrees, along the ridge |

use ridgeline_fingerprint::{Minutia, Point, Radians};
use serde::{Deserialize, Serialize};

use super::units::direction;
use crate::claim::Claim;
use crate::error::Result;
use crate::fields::{Fields, Subfield};
use crate::markup::{Markup, Mirror};
use crate::{finger, limits};

const STANDARD_POSITION: u32 = 6;
const STANDARD_MINUTIAE: u32 = 12;
const IAFIS_POSITION: u32 = 14;
const IAFIS_MINUTIAE: u32 = 23;
const INCITS_UNITS: u32 = 130;
const INCITS_X_SCALE: u32 = 131;
const INCITS_Y_SCALE: u32 = 132;
const INCITS_POSITION: u32 = 134;
const INCITS_MINUTIAE: u32 = 137;
const EFS_REGION: u32 = 300;
const EFS_DIRECTION: u32 = 301;
const EFS_POSITIONS: u32 = 302;
const EFS_TONAL_REVERSAL: u32 = 314;
const EFS_LATERAL_REVERSAL: u32 = 315;
const EFS_MINUTIAE: u32 = 331;
/// Of several codings, the first in this list is read.
const CODINGS: [u32; 4] = [EFS_MINUTIAE, INCITS_MINUTIAE, STANDARD_MINUTIAE, IAFIS_MINUTIAE];

/// What EFS assumes when a direction has no uncertainty.
const DEFAULT_TOLERANCE: u16 = 15;
const MAX_CORNERS: usize = 1000;

/// The image that the markup lies on. Part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub ppi: f32,
    pub height: Option<u32>,
}

impl Frame {
    pub const WITHOUT_IMAGE: Self = Self { ppi: 500.0, height: None };

    /// From hundredths of a millimetre.
    fn point(self, x: i32, y: i32) -> Point {
        Point::new(x as f32, y as f32) * (self.ppi / 2540.0)
    }
}

/// What a record holds, which decides how it combines with others on the same image.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub impression: Option<u8>,
    /// The position codes that it allows.
    pub positions: Vec<u8>,
    /// It has fields of the Extended Feature Set, in which examiners mark latents.
    pub is_efs: bool,
    /// The place of its minutiae among the codings, the preferred one first.
    pub coding: Option<usize>,
}

pub(crate) fn summarise(record: &[u8]) -> Result<Summary> {
    let fields = Fields::parse(record, 9)?;
    let others =
        [INCITS_POSITION, STANDARD_POSITION, IAFIS_POSITION].map(|field| fields.positions(field));
    let mut listed = [efs_positions(&fields)].into_iter().chain(others);
    Ok(Summary {
        impression: fields.optional(3)?,
        positions: listed.find(|positions| !positions.is_empty()).unwrap_or_default(),
        is_efs: fields.numbers().any(|field| (EFS_REGION..EFS_REGION + 100).contains(&field)),
        coding: CODINGS.iter().position(|&field| fields.bytes(field).is_some()),
    })
}

fn coding(fields: &Fields) -> Option<u32> {
    CODINGS.into_iter().find(|&field| fields.bytes(field).is_some())
}

pub(crate) fn in_pixels(record: &[u8]) -> bool {
    Fields::parse(record, 9).is_ok_and(|fields| coding(&fields) == Some(INCITS_MINUTIAE))
}

pub(crate) fn markup(record: &[u8], frame: Frame) -> Result<Markup> {
    let fields = Fields::parse(record, 9)?;
    let (origin, region) = region(fields.first(EFS_REGION), frame)?;
    let minutiae = match coding(&fields) {
        Some(EFS_MINUTIAE) => each(&fields, EFS_MINUTIAE, |entry| {
            let position = origin + frame.point(entry.number(0)?, entry.number(1)?);
            Ok(marked(position, entry.number(2)?))
        })?,
        Some(INCITS_MINUTIAE) => incits_minutiae(&fields, frame)?,
        Some(IAFIS_MINUTIAE) => each(&fields, IAFIS_MINUTIAE, |entry| packed(entry, frame, 0))?,
        _ => standard_minutiae(&fields, frame)?,
    };
    let tip = fields.first(EFS_DIRECTION);
    let tolerance = f32::from(tip.optional(1)?.unwrap_or(DEFAULT_TOLERANCE).min(180));
    let bearing =
        |degrees: i16| (Radians::from_bearing(degrees.into()), Radians(tolerance.to_radians()));
    Ok(Markup {
        region,
        direction: tip.optional(0)?.map(bearing),
        mirror: match fields.first(EFS_LATERAL_REVERSAL).text(0) {
            "" => None,
            "L" => Some(Mirror::Yes),
            _ => Some(Mirror::Maybe),
        },
        fingers: possible_fingers(&fields),
        negative: matches!(fields.first(EFS_TONAL_REVERSAL).text(0), "N" | "P"),
        partly_negative: fields.first(EFS_TONAL_REVERSAL).text(0) == "P",
        minutiae,
    })
}

fn marked(position: Point, degrees: i16) -> Minutia {
    Minutia { position, direction: direction(degrees.into()), quality: 1.0 }
}

fn each(
    fields: &Fields,
    field: u32,
    read: impl Fn(Subfield) -> Result<Minutia>,
) -> Result<Vec<Minutia>> {
    limits::check_minutiae(fields.subfields(field).count())?;
    fields.subfields(field).map(read).collect()
}

/// XXXXYYYYTTT, with a digit more in each coordinate for palms. `turn` is added to the degrees.
fn packed(entry: Subfield, frame: Frame, turn: i16) -> Result<Minutia> {
    let digits = entry.text(1);
    let width = if digits.len() == 13 { 5 } else { 4 };
    let part = |range| digits.get(range).and_then(|part: &str| part.parse::<i32>().ok());
    match (part(0..width), part(width..2 * width), part(2 * width..digits.len())) {
        (Some(x), Some(y), Some(degrees)) if digits.len() == 2 * width + 3 => {
            Ok(marked(frame.point(x, y), degrees as i16 + turn))
        }
        _ => Err(entry.invalid()),
    }
}

fn standard_minutiae(fields: &Fields, frame: Frame) -> Result<Vec<Minutia>> {
    let mut minutiae = each(fields, STANDARD_MINUTIAE, |entry| packed(entry, frame, 180))?;
    let highest = minutiae.iter().map(|minutia| minutia.position.y).fold(0.0, f32::max);
    let top = frame.height.map_or(highest, |height| height as f32);
    minutiae.iter_mut().for_each(|minutia| minutia.position.y = top - minutia.position.y);
    Ok(minutiae)
}

fn incits_minutiae(fields: &Fields, frame: Frame) -> Result<Vec<Minutia>> {
    let scale = |field| fields.number(field).unwrap_or(0.0);
    let units = fields.optional(INCITS_UNITS)?.unwrap_or(0);
    let (across, down) = match Claim::scale(units, scale(INCITS_X_SCALE), scale(INCITS_Y_SCALE)) {
        Claim::Tagged { x, y } => (frame.ppi / x, frame.ppi / y),
        _ => (1.0, 1.0),
    };
    each(fields, INCITS_MINUTIAE, |entry| {
        let (x, y, steps): (u16, u16, u8) = (entry.number(1)?, entry.number(2)?, entry.number(3)?);
        Ok(marked(Point::new(f32::from(x) * across, f32::from(y) * down), 2 * i16::from(steps)))
    })
}

/// The top left of the region's rectangle, and its outline.
fn region(field: Subfield, frame: Frame) -> Result<(Point, Vec<Point>)> {
    let origin = frame.point(field.optional(2)?.unwrap_or(0), field.optional(3)?.unwrap_or(0));
    let corners = match (field.optional(0)?, field.optional(1)?, field.text(4)) {
        (Some(width @ 1..), Some(height @ 1..), "") => {
            vec![(0, 0), (width, 0), (width, height), (0, height)]
        }
        (_, _, "") => Vec::new(),
        (_, _, polygon) => {
            limits::check_count(polygon.split('-').count(), MAX_CORNERS, "corners in a region")?;
            let corner = |text: &str| {
                let (x, y) = text.split_once(',')?;
                Some((x.trim().parse().ok()?, y.trim().parse().ok()?))
            };
            let corners: Option<Vec<_>> = polygon.split('-').map(corner).collect();
            corners.filter(|corners| corners.len() >= 3).ok_or_else(|| field.invalid())?
        }
    };
    Ok((origin, corners.into_iter().map(|(x, y)| origin + frame.point(x, y)).collect()))
}

/// The position codes that EFS allows. A lower segment of a finger counts as a joint.
fn efs_positions(fields: &Fields) -> Vec<u8> {
    let positions = |entry: Subfield| match entry.text(1) {
        "PRX" | "MED" => vec![finger::JOINT],
        _ => {
            let tip_of_any = |code| if code == finger::JOINT { finger::UNKNOWN } else { code };
            entry.positions().take(u8::MAX.into()).map(tip_of_any).collect()
        }
    };
    fields.subfields(EFS_POSITIONS).flat_map(positions).take(u8::MAX.into()).collect()
}

fn possible_fingers(fields: &Fields) -> Vec<u8> {
    let mut fingers: Vec<u8> =
        efs_positions(fields).into_iter().filter_map(|code| finger::single(code).ok()).collect();
    fingers.sort_unstable();
    fingers.dedup();
    if fingers.contains(&finger::UNKNOWN) { Vec::new() } else { fingers }
}
