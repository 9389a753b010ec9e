//! Adds a print, replaces its template, or gives it another subject or finger.

use prost::Message;
use ridgeline_consensus::{Error, Result};
use ridgeline_fingerprint::Template;
use ridgeline_fingerprint::template::Encoded;
use ridgeline_proto::Bytes;
use ridgeline_proto::peer::{PrintRecord, PutKind, PutOutcome};

use super::{Chunk, Outcome, Put, Transaction, describe};
use crate::stored::{self, Row, StoredPrint, Upload};
use crate::{Generation, PrintId, catalogue};

impl Transaction<'_> {
    pub(super) fn add_chunk(&mut self, chunk: Chunk) -> Result<()> {
        let key = stored::upload_key(chunk.print);
        let mut upload: Upload = self.get(&key)?.unwrap_or_default();
        self.changes.put(stored::chunk_key(chunk.print, &chunk.hash), chunk.data);
        if !upload.chunks.contains(&chunk.hash) {
            upload.chunks.push(chunk.hash);
            self.changes.put(key, upload.encode_to_vec());
        }
        Ok(())
    }

    pub(super) fn put(&mut self, as_of: u64, mut put: Put) -> Result<Outcome> {
        let Some(old) = self.get::<StoredPrint>(&stored::print_key(put.record.id))? else {
            if !put.only_with.is_empty() {
                let held = catalogue::prints_of(self.changes.data(), &put.record.subject)?;
                if !held.iter().all(|print| put.only_with.contains(print)) {
                    self.discard_upload(put.record.id, &[])?;
                    return Ok(Outcome::refused(
                        "the subject was enrolled from another file meanwhile; give a subject to add this file",
                    ));
                }
            }
            return self.store(put, None);
        };
        if (&old.record.subject, old.record.finger) != (&put.record.subject, put.record.finger) {
            return match put.kind() {
                PutKind::Correction if old.corrected <= as_of => self.store(put, Some(old)),
                PutKind::Correction => Ok(Outcome::of_put(PutOutcome::Unchanged)),
                _ => Ok(Outcome::refused("another print has the same id")),
            };
        }
        let same_resolution = old.record.ppi == put.record.ppi;
        if !same_resolution && old.corrected <= as_of {
            put.record.merges.clone_from(&old.record.merges);
            return self.store(put, Some(old));
        }
        self.discard_upload(old.record.id, &old.chunks)?;
        // A different resolution here is that of a write which a later one has overtaken.
        if !same_resolution || old.rows.contains_key(&put.generation) {
            return Ok(Outcome::of_put(PutOutcome::Unchanged));
        }
        self.add_template(old, put.generation, put.template)?;
        Ok(Outcome::of_put(PutOutcome::Updated))
    }

    fn store(&mut self, put: Put, old: Option<StoredPrint>) -> Result<Outcome> {
        let (id, subject, kind) = (put.record.id, &put.record.subject, put.kind());
        let upload: Upload = self.get(&stored::upload_key(id))?.unwrap_or_default();
        let old_chunks = old.as_ref().map_or(&[][..], |old| &old.chunks);
        let is_held = |hash| upload.chunks.contains(hash) || old_chunks.contains(hash);
        if !put.earlier_chunks.iter().all(is_held) {
            return Ok(Outcome::of_put(PutOutcome::Unspecified));
        }
        let mut chunks = put.earlier_chunks;
        chunks.push(put.last_chunk.hash.clone());
        self.discard_chunks(id, old_chunks, &chunks);
        self.discard_upload(id, &chunks)?;
        self.changes.put(stored::chunk_key(id, &put.last_chunk.hash), put.last_chunk.data);

        let (outcome, added, enrolled_at) = if let Some(old) = &old {
            self.remove_templates(old);
            (PutOutcome::Updated, old.added, old.record.enrolled_at)
        } else {
            self.effects.totals.prints += 1;
            (PutOutcome::Added, self.index, put.record.enrolled_at)
        };
        self.list_under(subject, id, old.as_ref().map(|old| &*old.record.subject))?;
        let mut record = PrintRecord { enrolled_at, ..put.record };
        describe::join(self, &mut record, kind)?;
        let print = StoredPrint { record, chunks, added, corrected: self.index, rows: [].into() };
        self.add_template(print, put.generation, put.template)?;
        Ok(Outcome::of_put(outcome))
    }

    /// Puts a print among a subject's, and takes it from those of its former subject.
    fn list_under(&mut self, subject: &str, id: PrintId, former: Option<&str>) -> Result<()> {
        if former == Some(subject) {
            return Ok(());
        }
        if catalogue::prints_of(self.changes.data(), subject)?.is_empty() {
            self.effects.totals.subjects += 1;
        }
        if let Some(former) = former {
            if catalogue::prints_of(self.changes.data(), former)? == [id] {
                describe::forget_subject(self, former)?;
            }
            self.changes.delete(stored::subject_key(former, id));
        }
        self.changes.put(stored::subject_key(subject, id), []);
        Ok(())
    }

    fn add_template(
        &mut self,
        mut print: StoredPrint,
        generation: Generation,
        template: Bytes,
    ) -> Result<()> {
        let entry = Template::decode(&template).map_err(Error::damaged)?.entry;
        self.effects.totals.last_row += 1;
        let row = Row {
            number: self.effects.totals.last_row,
            print: print.record.id,
            subject: stored::subject_hash(&print.record.subject),
            finger: print.record.finger,
        };
        self.note_change(&print.record);
        print.rows.insert(generation, row.number);
        self.changes.put(stored::print_key(row.print), print.encode_to_vec());
        self.changes.put(stored::template_key(generation, row.print), template);
        self.changes.put(stored::row_key(generation, row.number), row.encode_to_vec());
        self.effects.added.push((generation, row, entry));
        Ok(())
    }

    /// Ends the print's upload, and deletes its chunks but for those `in_use`.
    pub(super) fn discard_upload(&mut self, print: PrintId, in_use: &[Bytes]) -> Result<()> {
        if let Some(upload) = self.get::<Upload>(&stored::upload_key(print))? {
            self.discard_chunks(print, &upload.chunks, in_use);
            self.changes.delete(stored::upload_key(print));
        }
        Ok(())
    }

    pub(super) fn discard_chunks(&mut self, print: PrintId, chunks: &[Bytes], in_use: &[Bytes]) {
        for hash in chunks.iter().filter(|hash| !in_use.contains(hash)) {
            self.changes.delete(stored::chunk_key(print, hash));
        }
    }
}
