//! A backup is a folder, or a prefix in a bucket, with a manifest and the packs that it names.
//!
//! A client leads each run through the public API (`write`). The prints of each shard are brought
//! up to date by `shard`, which runs either in that client or on a node that holds the shard.

mod deletions;
mod index;
mod inventory;
mod key;
mod lease;
mod location;
mod manifest;
mod on_node;
mod packs;
mod progress;
mod restore;
mod shard;
mod source;
mod write;

pub use key::{KEY_FILE_VARIABLE, Key};
pub use manifest::{Gallery, Manifest};
pub use on_node::back_up_on_node;
pub use packs::Traffic;
pub use progress::Progress;
pub use restore::{Restore, Restored};
pub use source::Source;
pub use write::{Options, Summary, back_up};
