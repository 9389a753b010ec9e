//! Tells from a listing alone which packs a run must read to be sure of them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::Result;

use crate::location::{Listed, Location};
use crate::packs::{FOLDER, Pack, digest};

/// Each pack is read once in this many runs, to find damage that a listing does not show.
const RUNS_A_ROUND: u64 = 50;

pub struct Inventory {
    pub files: BTreeMap<String, Listed>,
    /// A file that was changed after this is doubted. `None` doubts all.
    trusted_until: Option<SystemTime>,
    run: u64,
}

impl Inventory {
    pub async fn take(
        location: &Location,
        trusted_until: Option<SystemTime>,
        run: u64,
    ) -> Result<Self> {
        Ok(Self { files: location.list(FOLDER).await?, trusted_until, run })
    }

    /// `None` if it is missing or has another length.
    pub fn find(&self, pack: &Pack) -> Option<&Listed> {
        self.files.get(&pack.file()).filter(|file| file.bytes == pack.bytes)
    }

    pub fn vouches_for(&self, pack: &Pack) -> bool {
        self.find(pack).is_some_and(|file| Some(file.modified) <= self.trusted_until)
            && digest(pack.sha256.as_bytes()) % RUNS_A_ROUND != self.run % RUNS_A_ROUND
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pack_that_looks_well_is_read_once_a_round() {
        let (pack, now) = (Pack { sha256: "ab".repeat(32), bytes: 9, items: 1 }, SystemTime::now());
        let is_read = |run: &u64| {
            let files = [(pack.file(), Listed { bytes: 9, modified: now })].into();
            !Inventory { files, trusted_until: Some(now), run: *run }.vouches_for(&pack)
        };
        assert_eq!((7..7 + RUNS_A_ROUND).filter(is_read).count(), 1);
    }
}
