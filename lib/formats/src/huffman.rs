//! Huffman-coded data between markers, which WSQ and JPEG lay out alike.

use crate::cursor::Cursor;
use crate::error::{FormatError, Result};

/// Codes of up to this many bits, which are nearly all, are looked up in one step.
const SHORT: usize = 8;

#[derive(Clone)]
pub(crate) struct Table {
    /// How many codes have each length from 1 to 16.
    counts: [u8; 16],
    symbols: Vec<u8>,
    /// By the next bits.
    short_codes: [Option<Code>; 1 << SHORT],
}

#[derive(Clone, Copy)]
struct Code {
    length: u8,
    symbol: u8,
}

impl Table {
    pub fn read(cursor: &mut Cursor) -> Result<Self> {
        let counts: [u8; 16] = cursor.array()?;
        let symbols = cursor.take(counts.iter().map(|&count| usize::from(count)).sum())?.to_vec();
        let table = Self { counts, symbols, short_codes: [None; _] };
        let is_short = |code: &Code| usize::from(code.length) <= SHORT;
        let short_code = |bits: usize| table.code(bits << (16 - SHORT)).filter(is_short);
        Ok(Self { short_codes: std::array::from_fn(short_code), ..table })
    }

    pub fn symbol(&self, bits: &mut Bits) -> Result<u8> {
        let ahead = bits.peek(16);
        let Some(code) = self.short_codes[ahead >> (16 - SHORT)].or_else(|| self.code(ahead))
        else {
            bits.take(16)?;
            return Err(FormatError::damaged(
                bits.what,
                "its data holds a code that its table lacks",
            ));
        };
        bits.take(code.length.into())?;
        Ok(code.symbol)
    }

    /// The code that these 16 bits begin with. Codes are canonical: those of one length are
    /// consecutive numbers.
    fn code(&self, ahead: usize) -> Option<Code> {
        let (mut past_shorter_codes, mut skipped) = (0, 0);
        for (length, &count) in (1..).zip(&self.counts) {
            let (rank, count) =
                (2 * past_shorter_codes + (ahead >> (16 - length) & 1), count.into());
            if rank < count {
                return Some(Code { length, symbol: self.symbols[skipped + rank] });
            }
            (past_shorter_codes, skipped) = (rank - count, skipped + count);
        }
        None
    }
}

/// The bits between two markers.
pub(crate) struct Bits {
    bytes: Vec<u8>,
    read: usize,
    /// From this bit on, all are ones.
    padding: usize,
    what: &'static str,
}

impl Bits {
    /// A byte of all ones is written with a zero byte after it, to tell it from a marker. The cursor
    /// is left at the marker, past any fill bytes before it.
    pub fn up_to_marker(cursor: &mut Cursor, what: &'static str) -> Result<Self> {
        let mut bytes = Vec::new();
        loop {
            match cursor.rest() {
                [0xff, 0, ..] => bytes.push(cursor.take(2)?[0]),
                [0xff, 0xff, ..] => cursor.skip(1)?,
                [] | [0xff, ..] => break,
                _ => bytes.push(cursor.u8()?),
            }
        }
        let last = bytes.iter().rposition(|&byte| byte != 0xff);
        let padding = last.map_or(0, |at| 8 * (at + 1) - bytes[at].trailing_ones() as usize);
        Ok(Self { bytes, read: 0, padding, what })
    }

    /// Up to 16 bits, with zeros past the end.
    fn peek(&self, count: usize) -> usize {
        let byte = |offset| self.bytes.get(self.read / 8 + offset).copied().unwrap_or(0);
        let word = u32::from_be_bytes([byte(0), byte(1), byte(2), 0]) << (self.read % 8);
        (word >> 16 >> (16 - count)) as usize
    }

    /// Up to 16 bits.
    pub fn take(&mut self, count: usize) -> Result<usize> {
        if self.read + count > 8 * self.bytes.len() {
            return Err(FormatError::Truncated(self.what));
        }
        let value = self.peek(count);
        self.read += count;
        Ok(value)
    }

    /// Whether only ones are left. They fill up the last byte, and some encoders add a whole byte
    /// of them to data that already ends on a boundary.
    pub fn at_padding(&self) -> bool {
        self.read >= self.padding
    }
}
