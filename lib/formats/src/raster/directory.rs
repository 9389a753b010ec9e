//! The first directory of a TIFF or BigTIFF file, or of an EXIF block. The `tiff` crate reads
//! neither a directory that has no image nor the place of a value.

const RATIONAL_BYTES: usize = 8;

pub struct Directory<'a> {
    bytes: &'a [u8],
    pub little_endian: bool,
    /// The size of an offset, and of the room for a value in an entry: 4, or 8 in BigTIFF.
    word: usize,
}

impl<'a> Directory<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let directory = Self { bytes, little_endian: bytes.starts_with(b"II"), word: 4 };
        match directory.number(2, 2)? {
            42 => Some(directory),
            43 => Some(Self { word: 8, ..directory }),
            _ => None,
        }
    }

    fn number(&self, start: usize, length: usize) -> Option<usize> {
        let bytes = self.bytes.get(start..)?.get(..length)?.iter();
        let append = |number: usize, &byte: &u8| number << 8 | usize::from(byte);
        Some(if self.little_endian { bytes.rev().fold(0, append) } else { bytes.fold(0, append) })
    }

    /// Where the word begins that holds a tag's value, or its offset.
    pub fn place(&self, tag: u16) -> Option<usize> {
        let start = self.number(self.word, self.word)?;
        let count_bytes = if self.word == 4 { 2 } else { 8 };
        // An entry is a tag and a type of two bytes each, then a count and a value of a word each.
        let entry_bytes = 4 + 2 * self.word;
        let entries = (0..self.number(start, count_bytes)?)
            .map(|index| start + count_bytes + index * entry_bytes);
        let mut whole = entries.take_while(|entry| entry + entry_bytes <= self.bytes.len());
        let entry = whole.find(|&entry| self.number(entry, 2) == Some(tag.into()))?;
        Some(entry + 4 + self.word)
    }

    pub fn short(&self, tag: u16) -> Option<usize> {
        self.number(self.place(tag)?, 2)
    }

    pub fn rational(&self, tag: u16) -> Option<f32> {
        let place = self.place(tag)?;
        let at = if self.word >= RATIONAL_BYTES { place } else { self.number(place, self.word)? };
        Some(self.number(at, 4)? as f32 / self.number(at + 4, 4)? as f32)
    }
}
