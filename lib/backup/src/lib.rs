//! A backup is a folder with a manifest and the packs that it names. It is written from a running
//! cluster, and restored to one, through the public API.

mod deletions;
mod manifest;
mod packs;
mod progress;
mod restore;
mod write;

pub use manifest::{Gallery, Manifest};
pub use progress::Progress;
pub use restore::{Restore, Restored};
pub use write::back_up;
