//! Huffman and run-length decoding of the quantised coefficients.

use super::faults::{WHAT, damaged};
use crate::cursor::Cursor;
use crate::error::{FormatError, Result};
use crate::huffman::{Bits, Table};

/// Reads a segment of one or more Huffman tables.
pub fn read_tables(tables: &mut [Option<Table>], mut cursor: Cursor) -> Result<()> {
    while !cursor.rest().is_empty() {
        let slot = tables.get_mut(usize::from(cursor.u8()?));
        let slot = slot.ok_or_else(|| damaged("a Huffman table has an impossible number"))?;
        *slot = Some(Table::read(&mut cursor)?);
    }
    Ok(())
}

fn magnitude(bits: &mut Bits, count: usize) -> Result<i16> {
    Ok(bits.take(count)?.try_into().unwrap_or(i16::MAX))
}

/// The coefficients of all coded subbands, one after another.
pub struct Coefficients {
    values: Vec<i16>,
    /// How many values there are at the end of each subband.
    subband_ends: Vec<usize>,
}

impl Coefficients {
    pub fn new(subband_sizes: impl Iterator<Item = usize>) -> Self {
        let mut subband_ends = vec![0];
        subband_sizes
            .for_each(|size| subband_ends.push(subband_ends[subband_ends.len() - 1] + size));
        Self { values: Vec::new(), subband_ends }
    }

    fn missing(&self) -> usize {
        self.subband_ends[self.subband_ends.len() - 1] - self.values.len()
    }

    pub fn complete(self) -> Result<Vec<i16>> {
        if self.missing() == 0 { Ok(self.values) } else { Err(FormatError::Truncated(WHAT)) }
    }

    pub fn read_block(&mut self, table: &Table, cursor: &mut Cursor) -> Result<()> {
        loop {
            let mut bits = Bits::up_to_marker(cursor, WHAT)?;
            let restarts = matches!(cursor.rest(), [0xff, 0xb0..=0xb7, ..]);
            // Some encoders use a code of all ones, so padding is only padding where data may end.
            while !(bits.at_padding()
                && (restarts || self.subband_ends.contains(&self.values.len())))
            {
                self.read_symbol(table, &mut bits)?;
            }
            if !restarts {
                return Ok(());
            }
            cursor.skip(2)?;
        }
    }

    fn read_symbol(&mut self, table: &Table, bits: &mut Bits) -> Result<()> {
        let (value, count) = match table.symbol(bits)? {
            zeros @ 1..=100 => (0, zeros.into()),
            101 => (magnitude(bits, 8)?, 1),
            102 => (-magnitude(bits, 8)?, 1),
            103 => (magnitude(bits, 16)?, 1),
            104 => (-magnitude(bits, 16)?, 1),
            105 => (0, bits.take(8)?),
            106 => (0, bits.take(16)?),
            symbol @ 107..=254 => (i16::from(symbol) - 180, 1),
            0 | 255 => return Err(damaged("its data holds an undefined symbol")),
        };
        if count > self.missing() {
            return Err(damaged("it has more data than its size allows"));
        }
        self.values.resize(self.values.len() + count, value);
        Ok(())
    }
}
