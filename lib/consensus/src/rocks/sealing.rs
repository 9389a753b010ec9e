//! Encrypts each large value with a key of its own, so that erasing the key erases the value.
//!
//! A record holds either a small value or a [`Seal`]. A purge then has to rewrite the records, but
//! not the images and templates, which are nearly all of a store. The keys lie beside the data, so
//! this does not protect a disk that is stolen.

use std::collections::BTreeMap;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

use crate::{Error, Result};

pub const MIN_SEALED_BYTES: usize = 1024;

/// The first byte of a record.
const INLINE: u8 = 0;
const SEALED: u8 = 1;

pub enum Value<'a> {
    Inline(&'a [u8]),
    Sealed(Seal),
}

/// Where a sealed value is, and what opens it.
#[derive(Clone, Copy, PartialEq)]
pub struct Seal {
    pub number: u64,
    pub bytes: u32,
    pub key: [u8; 32],
}

impl<'a> Value<'a> {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Inline(value) => [&[INLINE], *value].concat(),
            Self::Sealed(Seal { number, bytes, key }) => {
                [&[SEALED][..], &number.to_be_bytes(), &bytes.to_be_bytes(), key].concat()
            }
        }
    }

    pub fn decode(record: &'a [u8]) -> Result<Self> {
        let decode = || match record.split_first()? {
            (&INLINE, value) => Some(Self::Inline(value)),
            (&SEALED, seal) => {
                let (number, rest) = seal.split_first_chunk()?;
                let (bytes, key) = rest.split_first_chunk()?;
                let (number, bytes) = (u64::from_be_bytes(*number), u32::from_be_bytes(*bytes));
                Some(Self::Sealed(Seal { number, bytes, key: key.try_into().ok()? }))
            }
            _ => None,
        };
        decode().ok_or_else(|| Error::damaged("a record is of an unknown kind"))
    }
}

impl Seal {
    /// Encrypts the value in place.
    pub fn close(number: u64, value: &mut Vec<u8>) -> Self {
        let seal = Self { number, bytes: value.len() as u32, key: rand::random() };
        let (cipher, nonce) = seal.cipher();
        cipher.seal_in_place_append_tag(nonce, Aad::empty(), value).expect("it is under 64 GiB");
        seal
    }

    pub fn open(&self, mut sealed: Vec<u8>) -> Result<Vec<u8>> {
        let (cipher, nonce) = self.cipher();
        let opened = cipher.open_in_place(nonce, Aad::empty(), &mut sealed);
        let bytes = opened.map_err(|_| Error::damaged("a value does not match its seal"))?.len();
        sealed.truncate(bytes);
        Ok(sealed)
    }

    /// A key encrypts one value and no other, so the nonce can be fixed.
    fn cipher(&self) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::new(&AES_256_GCM, &self.key).expect("the key has 256 bits");
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; _]))
    }
}

/// The sealed values that the records pointed to at one moment.
#[derive(Default)]
pub struct LiveValues {
    /// The size of each, by number.
    pub bytes: BTreeMap<u64, u32>,
    /// Values from this number on were written afterwards.
    pub end: u64,
}

impl LiveValues {
    pub fn is_dead(&self, key: &[u8]) -> bool {
        number_of(key).is_some_and(|number| number < self.end && !self.bytes.contains_key(&number))
    }
}

pub fn number_of(key: &[u8]) -> Option<u64> {
    key.try_into().ok().map(u64::from_be_bytes)
}
