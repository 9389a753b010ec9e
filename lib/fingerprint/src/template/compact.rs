//! Format 2 of a template, which takes about half the bytes of format 1.
//!
//! Minutiae, waves and descriptors are stored coarsely, well below the noise between two impressions. The index
//! entry only names its minutiae, since the detail has their cylinders and descriptors.

use serde::{Deserialize, Serialize};

use super::{IndexEntry, Template};
use crate::descriptor::{DIMENSIONS, Descriptor};
use crate::field::{Field, Wave};
use crate::lsh::{Place, PlacedCylinder};
use crate::mcc::{CELLS, Cylinder, LAYERS};
use crate::patches::Patches;
use crate::{Detail, Minutia, Point, Pose, Radians};

/// A component of a descriptor is kept to one of 16 steps of this size, and keeps its sign.
const DESCRIPTOR_STEP: i8 = 11;
/// The steps in a pixel along x and y, in a radian, and in the range of quality.
const MINUTIA_STEPS: [f32; 4] = [8.0, 8.0, 256.0, 60.0];
/// Two layers of a cylinder fill a whole number of bytes.
const LAYER_PAIR_BYTES: usize = 2 * CELLS / 8;
/// More than any print within the limit on size has.
const MAX_CELLS: usize = 1 << 22;

#[derive(Serialize, Deserialize)]
pub(super) struct Compact<Bytes> {
    pose: Pose,
    patches: Patches,
    /// x, y, direction and quality, in [`MINUTIA_STEPS`].
    minutiae: Vec<[i32; 4]>,
    /// The number of each minutia in the index, and its place.
    indexed: Vec<(usize, Place)>,
    origin: Point,
    columns: u32,
    /// The cells of the field, as so many of background and then so many of foreground.
    runs: Vec<(u32, u32)>,
    /// These three lie end to end: one for each minutia, or for each cell of the foreground.
    cylinders: Bytes,
    descriptors: Bytes,
    waves: Bytes,
}

impl Compact<Vec<u8>> {
    /// `None` unless the entry's minutiae are some of the detail's, in their order.
    pub fn of(Template { pose, entry, detail }: &Template) -> Option<Self> {
        let Detail { minutiae, cylinders, field, descriptors } = detail;
        let mut unseen = cylinders.iter().zip(descriptors).enumerate();
        let number = |(placed, &signs): (&PlacedCylinder, &u64)| {
            let found = unseen.find(|(_, it)| (it.0, it.1.signs()) == (&placed.cylinder, signs));
            Some((found?.0, placed.place))
        };
        let indexed: Vec<_> =
            entry.cylinders.iter().zip(&entry.signs).map(number).collect::<Option<_>>()?;
        let is_background = |wave: &Wave| wave.clarity() == 0.0;
        let run = |run: &[Wave]| {
            let background = run.partition_point(is_background);
            (background as u32, (run.len() - background) as u32)
        };
        let runs = field.waves.chunk_by(|a, b| is_background(a) || !is_background(b));
        (indexed.len() == entry.cylinders.len() && descriptors.len() == minutiae.len()).then(|| {
            Self {
                pose: *pose,
                patches: entry.patches.clone(),
                minutiae: minutiae.iter().map(pack_minutia).collect(),
                indexed,
                origin: field.origin,
                columns: field.columns,
                runs: runs.map(run).collect(),
                cylinders: cylinders.iter().flat_map(pack_cylinder).flatten().collect(),
                descriptors: descriptors.iter().flat_map(pack_descriptor).collect(),
                waves: field.foreground().flat_map(|(_, wave)| wave.packed()).collect(),
            }
        })
    }
}

impl Compact<&[u8]> {
    /// `None` if its parts do not fit together.
    pub fn into_template(self) -> Option<Template> {
        let cylinders = self.cylinders.as_chunks().0.as_chunks().0.iter().map(unpack_cylinder);
        let descriptors = self.descriptors.as_chunks().0.iter().map(unpack_descriptor);
        let (cylinders, descriptors) = (Vec::from_iter(cylinders), Vec::from_iter(descriptors));
        let cells: usize = self.runs.iter().map(|run| run.0 as usize + run.1 as usize).sum();
        if [cylinders.len(), descriptors.len()] != [self.minutiae.len(); 2] || cells > MAX_CELLS {
            return None;
        }

        let (mut waves, mut packed) = (Vec::with_capacity(cells), self.waves.as_chunks().0);
        for (background, foreground) in self.runs {
            waves.resize(waves.len() + background as usize, Wave::default());
            let run = packed.split_off(..foreground as usize)?;
            waves.extend(run.iter().map(|&wave| Wave::unpacked(wave)));
        }
        let mut entry = IndexEntry { is_compact: true, ..IndexEntry::of_patches(self.patches) };
        for (number, place) in self.indexed {
            entry.cylinders.push(PlacedCylinder { place, cylinder: *cylinders.get(number)? });
            entry.signs.push(descriptors[number].signs());
        }
        let field = Field { origin: self.origin, columns: self.columns, waves };
        let minutiae = self.minutiae.iter().map(unpack_minutia).collect();
        let detail = Detail { minutiae, cylinders, field, descriptors };
        Some(Template { pose: self.pose, entry, detail })
    }
}

fn pack_minutia(&Minutia { position, direction, quality }: &Minutia) -> [i32; 4] {
    let values = [position.x, position.y, direction.0, quality];
    std::array::from_fn(|at| (values[at] * MINUTIA_STEPS[at]).round() as i32)
}

fn unpack_minutia(steps: &[i32; 4]) -> Minutia {
    let [x, y, direction, quality] = std::array::from_fn(|at| steps[at] as f32 / MINUTIA_STEPS[at]);
    Minutia { position: Point::new(x, y), direction: Radians(direction), quality }
}

fn pack_cylinder(cylinder: &Cylinder) -> [[u8; LAYER_PAIR_BYTES]; LAYERS / 2] {
    std::array::from_fn(|pair| {
        let [low, high] = [0, 1].map(|layer| u128::from(cylinder.0[2 * pair + layer]));
        let bytes = (low | high << CELLS).to_le_bytes();
        std::array::from_fn(|at| bytes[at])
    })
}

fn unpack_cylinder(pairs: &[[u8; LAYER_PAIR_BYTES]; LAYERS / 2]) -> Cylinder {
    let mut cylinder = Cylinder::default();
    for (layers, pair) in cylinder.0.as_chunks_mut().0.iter_mut().zip(pairs) {
        let mut bytes = [0; 16];
        bytes[..LAYER_PAIR_BYTES].copy_from_slice(pair);
        let both = u128::from_le_bytes(bytes);
        *layers = [(both % (1 << CELLS)) as u64, (both >> CELLS) as u64];
    }
    cylinder
}

/// The first half of the components takes the low four bits of the bytes.
fn pack_descriptor(descriptor: &Descriptor) -> [u8; DIMENSIONS / 2] {
    let step = |at: usize| (descriptor.0[at].div_euclid(DESCRIPTOR_STEP).clamp(-8, 7) + 8) as u8;
    std::array::from_fn(|at| step(at) | step(at + DIMENSIONS / 2) << 4)
}

fn unpack_descriptor(bytes: &[u8; DIMENSIONS / 2]) -> Descriptor {
    let middle = |step: u8| (step as i8 - 8) * DESCRIPTOR_STEP + DESCRIPTOR_STEP / 2;
    let mut components = [0; DIMENSIONS];
    for (at, byte) in bytes.iter().enumerate() {
        (components[at], components[at + DIMENSIONS / 2]) = (middle(byte & 15), middle(byte >> 4));
    }
    Descriptor(components)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::Encoded;

    fn template() -> Template {
        let minutia = |at: usize| Minutia {
            position: Radians(at as f32 * 2.4).unit() * (9.0 * at as f32),
            direction: Radians(at as f32).wrapped(),
            quality: 0.9,
        };
        let wave = |cell: usize| {
            let (share, phase) = (cell as f32 / 60.0, Radians(cell as f32).unit());
            let wave = Wave::new(share, Radians(3.1 * share), 0.45 + 0.7 * share, phase * share);
            if cell % 7 < 2 { Wave::default() } else { wave }
        };
        let field = Field { columns: 6, waves: (0..58).map(wave).collect(), ..Field::default() };
        let descriptor =
            |at: usize| Descriptor(std::array::from_fn(|i| ((i * at * 7) % 171) as i8 / 2 - 20));
        let detail = Detail {
            descriptors: (0..9).map(descriptor).collect(),
            ..Detail::new((0..9).map(minutia).collect(), field)
        };
        let mut entry = IndexEntry { is_compact: true, ..IndexEntry::of_patches(Patches::none()) };
        for at in [1, 4, 8] {
            let place = Place::of(&detail.minutiae[at]);
            entry.cylinders.push(PlacedCylinder { place, cylinder: detail.cylinders[at] });
            entry.signs.push(detail.descriptors[at].signs());
        }
        Template { pose: Pose { centre: Point::default(), direction: Radians::UP }, entry, detail }
    }

    #[test]
    fn the_entry_is_kept_exactly_and_the_detail_nearly() {
        let original = template();
        let stored = Template::decode(&original.encode()).unwrap();
        assert_eq!(stored.entry, original.entry);
        for (a, b) in stored.detail.minutiae.iter().zip(&original.detail.minutiae) {
            assert!((a.position - b.position).length() < 0.1);
            assert!(a.direction.distance(b.direction) + (a.quality - b.quality).abs() < 0.011);
        }
        assert_eq!(stored.detail.cylinders, original.detail.cylinders);
        for (a, b) in stored.detail.descriptors.iter().zip(&original.detail.descriptors) {
            assert!(a.0.iter().zip(b.0).all(|(a, b)| a.abs_diff(b) <= 5));
        }
        assert_eq!(stored.detail.field.waves.len(), 58);
        for (a, b) in stored.detail.field.waves.iter().zip(&original.detail.field.waves) {
            assert_eq!(a.clarity() > 0.0, b.clarity() > 0.0);
            assert!((a.clarity() - b.clarity()).abs() < 0.04);
            assert!((a.amplitude() - b.amplitude()).abs() < 0.08);
            assert!((a.pace() - b.pace()).abs() < 0.02);
            assert!(a.normal().dot(b.normal()) > 0.999);
            assert!(a.phase_at(Point::default()).dot(b.phase_at(Point::default())) > 0.99);
        }
        assert_eq!(stored.encode(), original.encode(), "a copy must lose nothing more");
    }

    #[test]
    fn a_cut_value_is_refused() {
        let bytes = template().encode();
        assert!((0..bytes.len()).all(|length| Template::decode(&bytes[..length]).is_err()));
    }
}
