//! The keys of the casework group. `docs/guides/console.md` has the same as a table.
//!
//! Values are protobuf unless a key says otherwise. A gallery's name holds no slash.

use sha2::{Digest, Sha256};

/// The keys of one gallery. Those without an id are folders.
#[derive(Clone)]
pub struct Keys(String);

impl Keys {
    pub fn of(gallery: &str) -> Self {
        Self(gallery.into())
    }

    pub fn gallery(&self) -> &str {
        &self.0
    }

    pub fn cases(&self) -> String {
        format!("case/{}", self.0)
    }

    /// A `v1::Case`.
    pub fn case(&self, name: &str) -> String {
        format!("{}/{name}", self.cases())
    }

    /// A `StoredLift`.
    pub fn lift(&self, lift: &str) -> String {
        format!("lift/{}/{lift}", self.0)
    }

    /// The bytes of a lift's file, by the number of the chunk.
    pub fn chunks(&self, lift: &str) -> String {
        format!("file/{}/{lift}", self.0)
    }

    /// Holds a folder of one kind for each lift.
    pub fn all(&self, kind: Finding) -> String {
        let kind = match kind {
            Finding::Search => "search",
            Finding::Verdict => "verdict",
            Finding::Lead => "lead",
        };
        format!("{kind}/{}", self.0)
    }

    pub fn findings(&self, kind: Finding, lift: &str) -> String {
        format!("{}/{lift}", self.all(kind))
    }

    /// A search goes by its time, and the others by the print's id.
    pub fn finding(&self, kind: Finding, lift: &str, id: &str) -> String {
        format!("{}/{id}", self.findings(kind, lift))
    }

    pub fn cursors(&self) -> String {
        format!("watch/{}", self.0)
    }

    /// A `UnsolvedCursor`, for a lift that is in the unsolved file.
    pub fn cursor(&self, lift: &str) -> String {
        format!("{}/{lift}", self.cursors())
    }

    /// A `FiledProbe`.
    pub fn probe(&self, lift: &str) -> String {
        format!("probe/{}/{lift}", self.0)
    }

    /// A JSON string: when the pause ends.
    pub fn pause(&self) -> String {
        format!("pause/{}", self.0)
    }
}

/// The records that name gallery prints: `v1::SavedSearch`, `v1::Verdict` and `v1::Lead`.
#[derive(Clone, Copy)]
pub enum Finding {
    Search,
    Verdict,
    Lead,
}

/// None of the parts holds a line end.
pub fn lift_id(case: &str, name: &str, file_hash: &str, record: &str) -> String {
    hex::encode(&Sha256::digest([case, name, file_hash, record].join("\n"))[..8])
}
