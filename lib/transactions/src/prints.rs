//! Prints, and the image records that carry them.

use std::time::SystemTime;

use ridgeline_fingerprint::{Minutia, Point};
use ridgeline_formats::{Content, Document, Entry, Markup, Overrides, Source};

use crate::record::Record;
use crate::transaction::{Transaction, date};

const LATENT_IMAGE: u8 = 4;
const UNKNOWN_IMPRESSION: u8 = 29;
/// Fields 1.011 and 1.012 hold up to 99.99 pixels a millimetre.
const MAX_BINARY_PPI: f32 = 2539.0;

/// An exemplar or a latent. It has an image, marks, or both.
#[derive(Clone, Debug)]
pub struct Print {
    /// From 1 to 10, or 0 when unknown.
    pub finger: u8,
    /// The ANSI/NIST-ITL impression type.
    pub impression: Option<u8>,
    pub ppi: f32,
    /// Of a latent: the resolution was estimated from its ridges.
    pub has_guessed_scale: bool,
    /// When Ridgeline received it. It stands in for the date of capture, which is not kept.
    pub received: SystemTime,
    pub image: Option<Image>,
    pub marks: Option<Marks>,
    /// For its image record.
    pub comment: String,
}

/// In the pixels of the image.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    pub markup: Markup,
    pub cores: Vec<Point>,
    pub deltas: Vec<Point>,
    /// For the Type-9 record.
    pub comment: String,
}

impl Marks {
    pub fn of(minutiae: Vec<Minutia>) -> Self {
        Self { markup: Markup { minutiae, ..Markup::default() }, ..Self::default() }
    }
}

/// 8-bit grey pixels, in a coding that transactions allow.
#[derive(Clone, Debug)]
pub struct Image {
    pub(crate) width: u32,
    pub(crate) height: u32,
    compression: &'static str,
    source: Source,
}

impl Image {
    /// `None` unless the original bytes can go out as they are. Render any other image as a PNG first.
    pub fn of(source: &Source) -> Option<Self> {
        let ((compression, _), (width, height)) = (source.portable()?, source.sides()?);
        Some(Self { width, height, compression, source: source.clone() })
    }

    /// From an 8-bit grey PNG.
    pub fn of_png(png: &[u8]) -> Option<Self> {
        match Document::read(png).ok()?.for_inspection(&Overrides::default()).ok()?.first()? {
            Entry::Print(record) => Self::of(&record.source),
            _ => None,
        }
    }

    fn bytes(&self) -> &[u8] {
        self.source.portable().map_or(&[], |(_, bytes)| bytes)
    }
}

impl Print {
    pub(crate) fn exemplar_impression(&self) -> u8 {
        self.impression.unwrap_or(UNKNOWN_IMPRESSION)
    }

    pub(crate) fn latent_impression(&self) -> u8 {
        self.impression.filter(|code| (4..=7).contains(code)).unwrap_or(LATENT_IMAGE)
    }

    /// Adds its image, if it has one, as a Type-14 record.
    pub(crate) fn add_exemplar_image(&self, to: &mut Transaction, idc: u8) {
        self.add_tagged(to, idc, 14, self.exemplar_impression());
    }

    /// The same as a Type-13 record.
    pub(crate) fn add_latent_image(&self, to: &mut Transaction, idc: u8) {
        self.add_tagged(to, idc, 13, self.latent_impression());
    }

    fn add_tagged(&self, to: &mut Transaction, idc: u8, kind: u32, impression: u8) {
        let Some(image) = &self.image else { return };
        let mut record = Record::new(kind);
        record
            .set(3, impression)
            .set(4, &to.origin)
            .set(5, date(self.received))
            .set(6, image.width)
            .set(7, image.height)
            .set(8, 1)
            .set(9, self.ppi.round())
            .set(10, self.ppi.round())
            .set(11, image.compression)
            .set(12, 8)
            .set(13, self.finger)
            .list(19, (kind == 13 && self.has_guessed_scale).then_some("EST-AUTO"))
            .set(20, &self.comment);
        to.push(&record, idc, image.bytes());
    }

    /// Adds its image as the transaction's one Type-4 record, in WSQ or uncompressed, if it has
    /// one that such a record can describe.
    pub(crate) fn add_binary_image(&self, to: &mut Transaction, idc: u8) {
        let Some(image) = self.image.as_ref().filter(|_| self.ppi <= MAX_BINARY_PPI) else {
            return;
        };
        let is_wsq = image.compression == "WSQ20";
        let data = match (!is_wsq).then(|| image.source.decode()) {
            None => image.bytes().to_vec(),
            Some(Ok(Content::Image(pixels))) => pixels.into_raw(),
            Some(_) => return,
        };
        const HEADER_BYTES: usize = 18;
        let mut record = Vec::from(((HEADER_BYTES + data.len()) as u32).to_be_bytes());
        record.extend([idc, self.exemplar_impression(), self.finger, 255, 255, 255, 255, 255]);
        record.push((self.ppi.round() != 500.0).into());
        record.extend(
            [image.width, image.height].into_iter().flat_map(|side| (side as u16).to_be_bytes()),
        );
        record.push(is_wsq.into());
        record.extend(data);
        to.ppi = Some(self.ppi);
        to.push_encoded(4, idc, &record);
    }
}
