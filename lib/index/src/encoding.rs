//! A segment as bytes: its arrays, nearly as they lie in memory, so that loading is quick.
//!
//! All numbers are little-endian. `RLSG`, a `u32` version, the arrays in the order of `to_bytes`,
//! each a `u32` count and its items, and last the CRC-32 of all that went before.

use ridgeline_fingerprint::lsh::Place;
use ridgeline_fingerprint::patches::PATCHES;

use crate::Segment;
use crate::minutiae::{MinutiaIndex, PostingLists, Site, Sites};
use crate::pages::on_huge_pages;
use crate::patches::{PatchVectors, TILE_LANES, Tile};
use crate::signs::{LANES, Signs};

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
        let mut writer = Writer(on_huge_pages(self.resident_bytes() + 128));
        writer.0.extend(MAGIC);
        writer.0.extend(VERSION.to_le_bytes());

        let Self { patches, minutiae: MinutiaIndex { sites, lists, signs } } = self;
        writer.array((0..self.len()).map(|position| patches.valid(position).to_le_bytes()));
        for patch in 0..PATCHES {
            writer.array(patches.tiles(patch).map(|tile| tile.to_bytes()));
        }
        writer.array(sites.all().iter().map(site_to_bytes));
        writer.array(lists.buckets.iter().map(|start| start.to_le_bytes()));
        writer.array(lists.remainders.iter().map(|remainder| remainder.to_le_bytes()));
        writer.array(lists.starts.iter().map(|start| start.to_le_bytes()));
        writer.array(lists.words.iter().map(|word| word.to_le_bytes()));
        if !signs.is_empty() {
            let of_minutia =
                |number: usize| signs[number / LANES].get(number % LANES).to_le_bytes();
            writer.array((0..sites.all().len()).map(of_minutia));
        }

        let Writer(mut bytes) = writer;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SegmentError> {
        let mut reader = Reader(checked_arrays(bytes)?);

        let patches = read_patches(&mut reader)?;
        let sites = Sites::new(reader.array(site_from_bytes)?);
        let lists = PostingLists {
            buckets: reader.array(u32::from_le_bytes)?,
            remainders: reader.array(u16::from_le_bytes)?,
            starts: reader.array(u32::from_le_bytes)?,
            words: reader.array(u16::from_le_bytes)?,
        };

        let signs =
            if reader.0.is_empty() { Vec::new() } else { reader.array(u64::from_le_bytes)? };
        let signs_fit = [0, sites.all().len()].contains(&signs.len());
        if !(reader.0.is_empty() && lists.is_consistent() && signs_fit) {
            return Err(SegmentError::Inconsistent);
        }
        Ok(Self { patches, minutiae: MinutiaIndex { sites, lists, signs: Signs::pack(&signs) } })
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
        let items = self.items()?;
        let mut array = on_huge_pages(items.len());
        array.extend(items.iter().map(|&item| decode(item)));
        Ok(array)
    }
}
