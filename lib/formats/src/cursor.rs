//! Reads big-endian numbers, and reports the end of the data as truncation.

use crate::error::{FormatError, Result};

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    /// What the bytes are, for errors.
    what: &'static str,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { rest: bytes, what }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or(FormatError::Truncated(self.what))
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.take(count).map(drop)
    }

    /// The rest of a part whose stated `length` includes the `read` bytes already taken from it.
    pub fn part(&mut self, length: usize, read: usize) -> Result<Self> {
        let too_short = || FormatError::damaged(self.what, "a part is shorter than its header");
        let count = length.checked_sub(read).ok_or_else(too_short)?;
        Ok(Self::new(self.take(count)?, self.what))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) =
            self.rest.split_first_chunk().ok_or(FormatError::Truncated(self.what))?;
        self.rest = rest;
        Ok(*array)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }
}
