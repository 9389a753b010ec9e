//! Removes prints, and leaves a tombstone.

use prost::Message;
use ridgeline_consensus::Result;

use super::describe::forget_subject;
use super::{Outcome, Transaction};
use crate::stored::{self, StoredPrint, Tombstone};
use crate::{PrintId, catalogue};

impl Transaction<'_> {
    pub(super) fn delete_subject(&mut self, as_of: u64, subject: &str) -> Result<Outcome> {
        let prints = catalogue::prints_of(self.changes.data(), subject)?;
        let removed = self.remove_older(as_of, &prints)?;
        if !removed.is_empty() && removed.len() == prints.len() {
            forget_subject(self, subject)?;
        }
        self.write_tombstone(
            stored::subject_tombstone_key(stored::subject_hash(subject)),
            as_of,
            removed,
        )
    }

    pub(super) fn delete_print(&mut self, as_of: u64, id: PrintId) -> Result<Outcome> {
        let print: StoredPrint = self.get(&stored::print_key(id))?.unwrap_or_default();
        let siblings = catalogue::prints_of(self.changes.data(), &print.record.subject)?;
        let removed = self.remove_older(as_of, &[id])?;
        if !removed.is_empty() && siblings == [id] {
            forget_subject(self, &print.record.subject)?;
        }
        self.write_tombstone(stored::print_tombstone_key(id), as_of, removed)
    }

    pub(super) fn sweep_uploads(&mut self) -> Result<()> {
        self.changes.data().clone().scan(stored::UPLOADS, b"", |key, _| {
            let id = stored::print_of(key)?;
            let print: StoredPrint = self.get(&stored::print_key(id))?.unwrap_or_default();
            self.discard_upload(id, &print.chunks).map(|()| true)
        })
    }

    /// Removes those of the prints that were there when the delete began.
    fn remove_older(&mut self, as_of: u64, prints: &[PrintId]) -> Result<Vec<PrintId>> {
        let mut removed = Vec::new();
        for &id in prints {
            let print = self.get::<StoredPrint>(&stored::print_key(id))?;
            let Some(print) = print.filter(|print| print.added <= as_of) else { continue };
            self.remove_templates(&print);
            self.discard_chunks(id, &print.chunks, &[]);
            self.discard_upload(id, &[])?;
            self.changes.delete(stored::subject_key(&print.record.subject, id));
            self.changes.delete(stored::print_key(id));
            self.effects.totals.prints -= 1;
            removed.push(id);
        }
        Ok(removed)
    }

    pub(super) fn remove_templates(&mut self, print: &StoredPrint) {
        self.note_change(&print.record);
        for (&generation, &row) in &print.rows {
            self.changes.delete(stored::template_key(generation, print.record.id));
            self.changes.delete(stored::row_key(generation, row));
            self.effects.removed.push((generation, row));
        }
    }

    fn write_tombstone(
        &mut self,
        key: Vec<u8>,
        as_of: u64,
        removed: Vec<PrintId>,
    ) -> Result<Outcome> {
        let since = self.get::<Tombstone>(&key)?.filter(|tombstone| tombstone.deleted > as_of);
        let tombstone = match since {
            // A late copy of a delete must not block the enrolments that have begun since.
            Some(earlier) if removed.is_empty() => earlier,
            Some(earlier) => {
                Tombstone { deleted: self.index, prints: [earlier.prints, removed].concat() }
            }
            None => Tombstone { deleted: self.index, prints: removed },
        };
        self.changes.put(key, tombstone.encode_to_vec());
        Ok(Outcome { deleted: tombstone.prints, ..Outcome::default() })
    }
}
