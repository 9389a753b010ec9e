//! The ordered key-value store under a group.

use std::ops::Range;

use crate::Result;

pub type Keys = Range<Vec<u8>>;
/// Takes a key and its value, and says whether to go on.
pub type Visitor<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<bool>;

pub trait Reader {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;
    /// Visits the keys in order, as they were when the scan began.
    fn scan(&self, keys: Keys, visit: Visitor) -> Result<()>;
}

pub trait Disk: Reader + Send + Sync {
    /// Fails once the store is closed or known to be damaged.
    fn check(&self) -> Result<()> {
        Ok(())
    }
    /// A scan that may skip the store's checksums.
    fn scan_unchecked(&self, keys: Keys, visit: Visitor) -> Result<()> {
        self.scan(keys, visit)
    }
    /// Writes all of the batch or none. A crash may lose the batches after the last synced one,
    /// but never an earlier one while keeping a later. Derived values are the exception: a
    /// crash may lose them alone.
    fn write(&self, batch: Batch, durability: Durability) -> Result<()>;
    /// Reads the store as it is now, whatever is written meanwhile.
    fn frozen(&self, read: &mut dyn FnMut(&dyn Reader) -> Result<()>) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    Buffered,
    Synced,
}

#[derive(Clone, Debug)]
pub enum Edit {
    Put(Vec<u8>, Vec<u8>),
    Delete(Vec<u8>),
    DeleteRange(Keys),
}

impl Edit {
    /// The first key that it changes.
    pub fn key(&self) -> &[u8] {
        match self {
            Self::Put(key, _) | Self::Delete(key) => key,
            Self::DeleteRange(keys) => &keys.start,
        }
    }
}

pub type Batch = Vec<Edit>;

/// The keys that begin with `prefix`, which must have a byte below 255.
pub fn with_prefix(prefix: Vec<u8>) -> Keys {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX).expect("keys begin with a letter");
    let mut end = prefix[..=last].to_vec();
    end[last] += 1;
    prefix..end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_that_ends_in_255_carries() {
        assert_eq!(with_prefix(vec![7, 255, 255]), vec![7, 255, 255]..vec![8]);
    }
}
