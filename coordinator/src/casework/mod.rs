//! An examiner's work: cases, their lifts, and the file of unsolved latents.
//!
//! Its records name a gallery print by id alone. Subject and finger are looked up when a record is
//! read, so a deleted print leaves every answer at once, whatever was in flight at the time.

mod cases;
mod convergence;
mod erasure;
mod findings;
mod history;
mod keys;
mod lifts;
mod links;
mod probes;
mod reverse_search;
mod unsolved;

use prost::Message;
use ridgeline_proto::{Code, Result};
use serde_json::Value;

use crate::audit::{Action, Entry};
use crate::catalog::{Gallery, Generation};
use crate::intake::invalid;
use crate::names::{DEFAULT_GALLERY, gallery_name};
use crate::store::{Records, from_protobuf};
use crate::{Caller, Coordinator, blocking};
use keys::Keys;

const MAX_NOTE_BYTES: usize = 4096;

/// The casework of one gallery.
struct Cabinet {
    keys: Keys,
    /// A case can be opened before the first print is enrolled.
    gallery: Option<Gallery>,
}

impl Cabinet {
    fn of(gallery: Gallery) -> Self {
        Self { keys: Keys::of(&gallery.name), gallery: Some(gallery) }
    }

    fn generation(&self) -> Generation {
        self.gallery.as_ref().map_or_else(Generation::builtin, |gallery| gallery.generation.clone())
    }

    fn entry(&self, caller: &Caller, action: Action, settings: Value) -> Entry {
        Entry::new(caller, action, settings).in_gallery(self.keys.gallery())
    }
}

impl Coordinator {
    /// Only the default gallery need not exist, so that no latent waits under a mistyped name.
    async fn cabinet(&self, gallery: &str) -> Result<Cabinet> {
        Ok(match gallery_name(gallery)? {
            DEFAULT_GALLERY => Cabinet {
                keys: Keys::of(DEFAULT_GALLERY),
                gallery: self.find_gallery(DEFAULT_GALLERY).await?,
            },
            name => Cabinet::of(self.gallery(name).await?),
        })
    }

    /// Reads many records, off the async threads.
    async fn read_casework<T: Send + 'static>(
        &self,
        cabinet: &Cabinet,
        read: impl FnOnce(&mut Records, &Keys) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut records, keys) = (self.casework.read().await?, cabinet.keys.clone());
        blocking(move || read(&mut records, &keys)).await
    }
}

/// The records in a folder of keys, in order.
fn under<M: Message + Default>(records: &Records, folder: &str) -> Result<Vec<M>> {
    let found = records.page(&format!("{folder}/"), "", usize::MAX)?;
    found.into_iter().map(|(_, value)| from_protobuf(value)).collect()
}

fn check_note(note: &str) -> Result<()> {
    if note.len() > MAX_NOTE_BYTES {
        return Err(invalid(format!("the note is longer than {MAX_NOTE_BYTES} bytes")));
    }
    Ok(())
}

/// One examiner cannot throw away another's work.
fn check_may_delete(caller: &Caller, owner: &str) -> Result<()> {
    if caller.name() == owner || caller.require(ridgeline_proto::v1::Role::Admin).is_ok() {
        return Ok(());
    }
    Err(Code::Forbidden
        .because(format!("{owner:?} added it, so only that token or an admin can delete it")))
}
