//! A segment as bytes: its arrays, nearly as they lie in memory, so that loading is quick.
//!
//! All numbers are little-endian. `RLSG`, a `u32` version, the arrays in the order of `to_bytes`,
//! each a `u32` count and its items, and last the CRC-32 of all that went before. A segment
//! without postings has four empty arrays in their place. Postings alone have two arrays: where
//! each packed bucket ends, and their bytes.

use ridgeline_fingerprint::lsh::Place;
use ridgeline_fingerprint::patches::PATCHES;

use crate::minutiae::{BUCKETS, MinutiaIndex, PostingLists, Site, Sites};
use crate::pages::{collect_on_huge_pages, on_huge_pages};
use crate::patches::{PatchVectors, TILE_LANES, Tile};
use crate::signs::{LANES, Signs};
use crate::{Query, Segment};

const MAGIC: &[u8; 4] = b"RLSG";
const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SegmentError {
    #[error("the data is not an index segment")]
    NotASegment,
    #[error("the index segment has format version {0}, and this release reads {VERSION}")]
    Version(u32),
    #[error("the index segment is damaged: its checksum does not match")]
    Checksum,
    #[error("the index segment is damaged: its arrays do not fit together")]
    Inconsistent,
}

impl Segment {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut writer = Writer::new(self.resident_bytes());
        let Self { patches, minutiae: MinutiaIndex { sites, signs }, postings } = self;
        writer.array((0..self.len()).map(|position| patches.valid(position).to_le_bytes()));
        for patch in 0..PATCHES {
            writer.array(patches.tiles(patch).map(|tile| tile.to_bytes()));
        }
        writer.array(sites.all().iter().map(site_to_bytes));
        postings.as_ref().unwrap_or(&PostingLists::default()).write(&mut writer);
        if !signs.is_empty() {
            let of_minutia =
                |number: usize| signs[number / LANES].get(number % LANES).to_le_bytes();
            writer.array((0..sites.all().len()).map(of_minutia));
        }
        writer.finish()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SegmentError> {
        let mut reader = Reader(checked_arrays(bytes)?);

        let patches = read_patches(&mut reader)?;
        let sites = Sites::new(reader.array(site_from_bytes)?);
        let postings = PostingLists::read(&mut reader)?;
        let signs =
            if reader.0.is_empty() { Vec::new() } else { reader.array(u64::from_le_bytes)? };
        let signs_fit = [0, sites.all().len()].contains(&signs.len());
        if !(reader.0.is_empty() && signs_fit) {
            return Err(SegmentError::Inconsistent);
        }
        Ok(Self { patches, minutiae: MinutiaIndex { sites, signs: Signs::pack(&signs) }, postings })
    }
}

impl PostingLists {
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut ends, mut bytes) = (Vec::new(), Vec::new());
        for bucket in self.packed_buckets() {
            bytes.extend(bucket);
            ends.push(bytes.len() as u32);
        }
        let mut writer = Writer::new(bytes.len() + size_of_val(&*ends));
        writer.array(ends.into_iter().map(u32::to_le_bytes));
        writer.array(bytes.into_iter().map(u8::to_le_bytes));
        writer.finish()
    }

    /// The lists that the query does not read may be left out.
    pub fn from_bytes(bytes: &[u8], query: &Query) -> Result<Self, SegmentError> {
        let mut reader = Reader(checked_arrays(bytes)?);
        let starts = [vec![0], reader.array(|end| u32::from_le_bytes(end) as usize)?].concat();
        let bytes = reader.items::<1>()?.as_flattened();
        if starts.len() != BUCKETS + 1 || !starts.is_sorted() || starts[BUCKETS] != bytes.len() {
            return Err(SegmentError::Inconsistent);
        }
        let wanted = query.minutiae.buckets();
        let buckets = wanted.into_iter().map(|at| (at, &bytes[starts[at]..starts[at + 1]]));
        Self::from_packed_buckets(buckets).ok_or(SegmentError::Inconsistent)
    }

    fn write(&self, writer: &mut Writer) {
        writer.array(self.buckets.iter().map(|start| start.to_le_bytes()));
        writer.array(self.remainders.iter().map(|remainder| remainder.to_le_bytes()));
        writer.array(self.starts.iter().map(|start| start.to_le_bytes()));
        writer.array(self.words.iter().map(|word| word.to_le_bytes()));
    }

    fn read(reader: &mut Reader) -> Result<Option<Self>, SegmentError> {
        let lists = Self {
            buckets: reader.array(u32::from_le_bytes)?,
            remainders: reader.array(u16::from_le_bytes)?,
            starts: reader.array(u32::from_le_bytes)?,
            words: reader.array(u16::from_le_bytes)?,
        };
        match lists.resident_bytes() {
            0 => Ok(None),
            _ if lists.is_consistent() => Ok(Some(lists)),
            _ => Err(SegmentError::Inconsistent),
        }
    }
}

/// Each patch is stored as a column of tiles.
fn read_patches(reader: &mut Reader) -> Result<PatchVectors, SegmentError> {
    let valid = reader.array(u16::from_le_bytes)?;
    let columns = (0..PATCHES).map(|_| reader.items()).collect::<Result<Vec<_>, _>>()?;
    if columns.iter().any(|column| column.len() != valid.len().div_ceil(TILE_LANES)) {
        return Err(SegmentError::Inconsistent);
    }
    let mut patches = PatchVectors::with_capacity(valid.len());
    for (tile, valid) in valid.chunks(TILE_LANES).enumerate() {
        let tiles = std::array::from_fn(|patch| Tile::from_bytes(&columns[patch][tile]));
        patches.push_tiles(valid, &tiles);
    }
    Ok(patches)
}

/// What lies between the version and the checksum, if both are right.
fn checked_arrays(bytes: &[u8]) -> Result<&[u8], SegmentError> {
    let rest = bytes.strip_prefix(MAGIC).ok_or(SegmentError::NotASegment)?;
    let (&version, rest) = rest.split_first_chunk().ok_or(SegmentError::Checksum)?;
    let version = u32::from_le_bytes(version);
    if version != VERSION {
        return Err(SegmentError::Version(version));
    }
    let (arrays, &checksum) = rest.split_last_chunk().ok_or(SegmentError::Checksum)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(checksum) {
        return Err(SegmentError::Checksum);
    }
    Ok(arrays)
}

fn site_to_bytes(&Site { place, print }: &Site) -> [u8; 5] {
    let [low, high] = print.to_le_bytes();
    [place.x as u8, place.y as u8, place.direction, low, high]
}

fn site_from_bytes([x, y, direction, low, high]: [u8; 5]) -> Site {
    let place = Place { x: x as i8, y: y as i8, direction };
    Site { place, print: u16::from_le_bytes([low, high]) }
}

struct Writer(Vec<u8>);

impl Writer {
    fn new(bytes: usize) -> Self {
        let mut bytes = on_huge_pages(bytes + 128);
        bytes.extend(MAGIC);
        bytes.extend(VERSION.to_le_bytes());
        Self(bytes)
    }

    fn finish(mut self) -> Vec<u8> {
        self.0.extend(crc32fast::hash(&self.0).to_le_bytes());
        self.0
    }

    fn array<const SIZE: usize>(&mut self, items: impl ExactSizeIterator<Item = [u8; SIZE]>) {
        self.0.extend((items.len() as u32).to_le_bytes());
        self.0.extend(items.flatten());
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn items<const SIZE: usize>(&mut self) -> Result<&'a [[u8; SIZE]], SegmentError> {
        let (&count, rest) = self.0.split_first_chunk().ok_or(SegmentError::Inconsistent)?;
        let length = u32::from_le_bytes(count) as usize * SIZE;
        let (items, rest) = rest.split_at_checked(length).ok_or(SegmentError::Inconsistent)?;
        self.0 = rest;
        Ok(items.as_chunks().0)
    }

    fn array<T, const SIZE: usize>(
        &mut self,
        decode: impl Fn([u8; SIZE]) -> T,
    ) -> Result<Vec<T>, SegmentError> {
        Ok(collect_on_huge_pages(self.items()?.iter().map(|&item| decode(item))))
    }
}
