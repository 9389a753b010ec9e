//! Where each minutia lies and which print has it, and the box around each strip of them.

use ridgeline_fingerprint::lsh::Place;

use super::STRIP;

#[derive(Clone, Copy)]
pub struct Site {
    pub place: Place,
    pub print: u16,
}

/// A voter and an indexed minutia. One that shares three keys is found three times, with `shared`
/// 1, 2 and 3. Only the best vote counts, so the first two do no harm.
#[derive(Clone, Copy)]
pub struct Pair {
    pub site: Site,
    pub shared: u8,
}

/// x, y and direction, each from 0 to 255.
#[inline]
pub fn coordinates(place: Place) -> [u8; 3] {
    [place.x.abs_diff(i8::MIN), place.y.abs_diff(i8::MIN), place.direction]
}

/// The least and the greatest of each coordinate.
pub fn bounds(places: impl Iterator<Item = Place>) -> [(u8, u8); 3] {
    places.map(coordinates).fold([(u8::MAX, u8::MIN); 3], |bounds, point| {
        std::array::from_fn(|axis| {
            (bounds[axis].0.min(point[axis]), bounds[axis].1.max(point[axis]))
        })
    })
}

/// The extent of every strip along one coordinate.
#[derive(Default)]
pub struct Extents {
    pub least: Vec<u8>,
    pub greatest: Vec<u8>,
}

pub struct Sites {
    by_number: Vec<Site>,
    /// Not stored: any numbering gives the right votes, and a good one gives small boxes.
    boxes: [Extents; 3],
}

impl Sites {
    pub fn new(by_number: Vec<Site>) -> Self {
        let mut boxes: [Extents; 3] = Default::default();
        for strip in by_number.chunks(STRIP) {
            let bounds = bounds(strip.iter().map(|site| site.place));
            for (extents, (least, greatest)) in boxes.iter_mut().zip(bounds) {
                extents.least.push(least);
                extents.greatest.push(greatest);
            }
        }
        Self { by_number, boxes }
    }

    pub fn all(&self) -> &[Site] {
        &self.by_number
    }

    pub fn boxes(&self) -> &[Extents; 3] {
        &self.boxes
    }

    pub fn resident_bytes(&self) -> usize {
        let boxes = self.boxes.iter().map(|it| it.least.capacity() + it.greatest.capacity());
        size_of_val(self.all()) + boxes.sum::<usize>()
    }
}
