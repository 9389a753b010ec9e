//! Encryption, with AES-256-GCM from `ring`.

use std::path::Path;

use anyhow::{Context, Result};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use ring::rand::{SystemRandom, generate};

/// Names the file with the operator's key, for the command and for the nodes.
pub const KEY_FILE_VARIABLE: &str = "RIDGELINE_BACKUP_KEY_FILE";
/// What sealing adds to a length.
pub const SEAL_BYTES: usize = MAX_TAG_LEN + NONCE_LEN;

/// The operator's key to a whole backup, or the key of one print.
#[derive(Clone)]
pub struct Key(pub(crate) [u8; 32]);

impl Key {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read(path)
            .with_context(|| format!("cannot read the key in {}", path.display()))?;
        let digits = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii();
        let mut key = [0; 32];
        hex::decode_to_slice(digits, &mut key).ok().with_context(|| {
            format!(
                "{} must hold 64 hexadecimal digits, as `openssl rand -hex 32` prints them",
                path.display()
            )
        })?;
        Ok(Self(key))
    }

    pub(crate) fn random() -> Self {
        Self(generate(&SystemRandom::new()).expect("the system has randomness").expose())
    }

    /// Gives the ciphertext, its tag and its random nonce.
    pub(crate) fn seal(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let nonce = *Self::random().0.first_chunk().expect("a key is longer than a nonce");
        self.cipher()
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .expect("a pack is far below the cipher's limit");
        bytes.extend(nonce);
        bytes
    }

    /// `None` if the bytes were changed, or sealed with another key.
    pub(crate) fn open(&self, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let (sealed, nonce) = bytes.split_last_chunk_mut()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let length = self.cipher().open_in_place(nonce, Aad::empty(), sealed).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }

    /// A hash, in hexadecimal, that tells nothing about the bytes to those who lack the key.
    pub(crate) fn hash(&self, bytes: &[u8]) -> String {
        hex::encode(sign(sign(&self.0, b"names").as_ref(), bytes))
    }

    fn cipher(&self) -> LessSafeKey {
        let key = UnboundKey::new(&AES_256_GCM, sign(&self.0, b"contents").as_ref());
        LessSafeKey::new(key.expect("the key has 32 bytes"))
    }
}

fn sign(key: &[u8], bytes: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), bytes)
}
