//! Opens a gallery's casework, and names the prints that its records refer to.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use ridgeline_node::blocking;
use ridgeline_proto::peer::StoredLift;
use ridgeline_proto::peer::correction::Step;
use ridgeline_proto::v1::{Case, CaseEntry, File, Lift, LiftHistory, Print, ReadCaseResponse};
use ridgeline_proto::{Code, Result};
use serde_json::Value;

use super::blind::{self, is_blind};
use super::convergence::convergences;
use super::history::{NamesPrints, print_ids};
use super::keys::{Finding, Keys};
use super::log::LiftLog;
use super::migration::{migrate_case, migrate_lift, old_verdicts};
use super::records::{find_case, read_history, stored_lift, under};
use super::standing;
use crate::access::audit::{Action, AuditEntry};
use crate::access::caller::Caller;
use crate::cluster::shards::Shards;
use crate::gallery::deleted::{DeletedPrints, Deletion};
use crate::gallery::moves::{MoveKeys, Moves};
use crate::metastore::blobs::sha256;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;
use crate::metastore::generation::Generation;
use crate::metastore::names::gallery_name;
use crate::metastore::store::{Records, Store, from_protobuf};

const PAGE: usize = 200;

/// The casework of one gallery.
pub struct CaseScope {
    pub keys: Keys,
    /// A case can be opened before the first print is enrolled.
    pub gallery: Option<Gallery>,
    /// The number of the last correction that the cases are known to have followed.
    pub corrections: u64,
}

impl CaseScope {
    pub fn of(gallery: Gallery) -> Self {
        Self { keys: Keys::of(&gallery.name), gallery: Some(gallery), corrections: 0 }
    }

    pub fn generation(&self) -> Generation {
        self.gallery.as_ref().map_or_else(Generation::builtin, |gallery| gallery.generation.clone())
    }

    pub fn entry(&self, caller: &Caller, action: Action, settings: Value) -> AuditEntry {
        AuditEntry::new(caller, action, settings).in_gallery(self.keys.gallery())
    }
}

#[derive(Clone)]
pub struct CaseStore {
    pub casework: Store,
    pub shards: Shards,
    pub catalog: Catalog,
    pub deleted: DeletedPrints,
    pub moves: Moves,
}

impl CaseStore {
    /// Only the default gallery need not exist, so that no latent waits under a mistyped name.
    pub async fn scope(&self, gallery: &str) -> Result<CaseScope> {
        let keys = Keys::of(gallery_name(gallery)?);
        let scope = CaseScope {
            keys,
            gallery: self.catalog.gallery_unless_default(gallery).await?,
            corrections: 0,
        };
        self.migrate(&scope).await?;
        Ok(CaseScope { corrections: self.finish_correction(&scope.keys).await?, ..scope })
    }

    /// Finishes the latest correction, by noting it in each lift that examined one of its prints,
    /// and gives its number. A closed case gets the entry too.
    pub async fn finish_correction(&self, keys: &Keys) -> Result<u64> {
        let plan = self.moves.settle(keys.gallery()).await?;
        if plan.step() == Step::Finished {
            return Ok(plan.number);
        }
        let lifts: Option<Vec<String>> =
            self.casework.read().await?.get(&keys.examined(&plan.former))?;
        for lift in lifts.unwrap_or_default() {
            // One exemplar a transaction, since a transaction does not read its own writes.
            let note_one = |records: &mut Records| {
                if MoveKeys(keys.gallery()).read_latest(records)? != plan {
                    return Ok(false);
                }
                match LiftLog::read(records, keys, &lift) {
                    Err(error) if error.code == Code::NotFound => Ok(false),
                    log => log?.follow(&plan),
                }
            };
            while self.casework.update(note_one).await? {}
        }
        self.moves.advance(keys.gallery(), &plan, Step::Finished).await.map(|()| plan.number)
    }

    /// The mark is set only for a gallery that exists, since a restore may yet bring old cases to
    /// one that does not.
    pub async fn migrate(&self, scope: &CaseScope) -> Result<()> {
        let keys = &scope.keys;
        let records = match &scope.gallery {
            Some(gallery) => self.deleted.read(gallery).await?,
            None => self.casework.read().await?,
        };
        if records.bytes(&keys.migrated())?.is_some() {
            return Ok(());
        }
        for case in under::<Case>(&records, &keys.cases())? {
            self.casework.update(|records| migrate_case(records, keys, &case.name)).await?;
            for lift in &case.lifts {
                let verdicts = old_verdicts(&records, keys, lift)?.into_iter();
                let ids = verdicts.filter_map(|verdict| Some(verdict.print?.id)).collect();
                let enrolled = self.enrolled(scope, ids).await?;
                while self.casework.update(|it| migrate_lift(it, keys, lift, &enrolled)).await? {}
            }
        }
        let finish = self.casework.update(|records| {
            scope.gallery.iter().for_each(|_| records.put(&keys.migrated(), &true));
            Ok(())
        });
        finish.await
    }

    /// A whole case as the caller may see it, with each lift's history passed through `shorten`.
    pub async fn case(
        &self,
        scope: &CaseScope,
        caller: &Caller,
        name: String,
        shorten: fn(LiftHistory) -> LiftHistory,
    ) -> Result<ReadCaseResponse> {
        let caller = caller.clone();
        let read = self.read(scope, move |records, keys| {
            let mut case = find_case(records, keys, &name)?;
            let mut entries: Vec<CaseEntry> = under(records, &keys.entries(&name, ""))?;
            let lifts = case.lifts.iter().map(|id| read_history(records, keys, id).map(shorten));
            let mut lifts = lifts.collect::<Result<Vec<_>>>()?;
            let blind = is_blind(records, keys, &caller, &name)?;
            if blind {
                (case, entries) = (blind::case(case), blind::entries(entries, &caller));
                lifts = lifts.into_iter().map(|lift| blind::history(lift, &caller)).collect();
            }
            entries.iter_mut().for_each(|entry| entry.summary = entry.describe());
            let lifts = lifts.into_iter().map(standing::derive).collect();
            Ok(ReadCaseResponse {
                case: Some(case),
                lifts,
                entries,
                blind,
                convergences: Vec::new(),
            })
        });
        let mut case = read.await?;
        self.name_prints(scope, &mut case.lifts).await?;
        Ok(ReadCaseResponse { convergences: convergences(&case.lifts), ..case })
    }

    /// A lift's history as the caller may see it. Its searches and leads have ids only.
    pub async fn history(
        &self,
        scope: &CaseScope,
        caller: &Caller,
        id: &str,
    ) -> Result<LiftHistory> {
        let (caller, id) = (caller.clone(), id.to_owned());
        let read = self.read(scope, move |records, keys| {
            let history = read_history(records, keys, &id)?;
            let case = history.lift.as_ref().map_or("", |lift| &lift.case);
            let closed = !find_case(records, keys, case)?.closed.is_empty();
            let is_blind = is_blind(records, keys, &caller, case)?;
            let history = if is_blind { blind::history(history, &caller) } else { history };
            Ok(standing::derive(LiftHistory { closed, ..history }))
        });
        read.await
    }

    /// Reads many records, off the async threads.
    pub async fn read<T: Send + 'static>(
        &self,
        scope: &CaseScope,
        read: impl FnOnce(&mut Records, &Keys) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut records, keys) = (self.casework.read().await?, scope.keys.clone());
        blocking(move || read(&mut records, &keys)).await
    }

    /// Fills in the prints that stored records name, and drops what has been deleted.
    pub async fn name_prints<R: NamesPrints>(
        &self,
        scope: &CaseScope,
        records: &mut Vec<R>,
    ) -> Result<()> {
        let enrolled = self.enrolled(scope, print_ids(&mut *records)).await?;
        let mut name = |print: &mut Print| {
            enrolled.get(&print.id).map(|found| *print = found.clone()).is_some()
        };
        records.retain_mut(|record| record.sift(&mut name));
        Ok(())
    }

    /// Those of the prints that the gallery has, in either layout, by id.
    pub async fn enrolled(
        &self,
        scope: &CaseScope,
        mut ids: BTreeSet<String>,
    ) -> Result<BTreeMap<String, Print>> {
        let mut enrolled = BTreeMap::new();
        let serving = scope.gallery.as_ref();
        for layout in serving.into_iter().chain(serving.and_then(Gallery::other)) {
            if !ids.is_empty() {
                enrolled.extend(
                    self.moves
                        .steadily(layout, || self.shards.find_prints(layout, ids.clone()))
                        .await?,
                );
            }
            ids.retain(|id| !enrolled.contains_key(id));
        }
        Ok(enrolled)
    }

    /// The lift's file as it was added, with no resolution given.
    pub async fn lift_file(&self, scope: &CaseScope, id: &str) -> Result<(Lift, File)> {
        let id = id.to_owned();
        self.read(scope, move |records, keys| {
            let StoredLift { lift, chunks } = stored_lift(records, keys, &id)?;
            let (lift, mut content) = (lift.unwrap_or_default(), Vec::new());
            for number in 0..chunks {
                content.extend(
                    records.bytes(&format!("{}/{number}", keys.chunks(&id)))?.unwrap_or_default(),
                );
            }
            if sha256(&content) != lift.file_hash {
                let cause = "the lift's file is not whole; add it to the case again";
                return Err(Code::Refused.because(cause));
            }
            let file = File { name: lift.file_name.clone(), content: content.into(), ppi: None };
            Ok((lift, file))
        })
        .await
    }

    /// Takes the deleted prints out of stored searches or leads. A print that is merely missing, as
    /// after a failed re-enrolment, stays.
    pub async fn forget_deleted<R>(&self, scope: &CaseScope, kind: Finding) -> Result<()>
    where
        R: NamesPrints + Message + Default + Clone + PartialEq,
    {
        let (prefix, mut from) = (format!("{}/", scope.keys.all(kind)), String::new());
        loop {
            let mut records = self.casework.read().await?;
            let page = records.page(&prefix, &from, PAGE)?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            from = format!("{last}\0");
            let mut found: Vec<R> = page
                .iter()
                .map(|(_, value)| from_protobuf(value.clone()))
                .collect::<Result<_>>()?;
            let mut deleted = BTreeSet::new();
            for id in print_ids(&mut found) {
                deleted
                    .extend(Deletion::find(&mut records, scope.keys.gallery(), &id)?.map(|_| id));
            }
            for ((key, _), before) in page.iter().zip(found) {
                let mut after = before.clone();
                let is_left = after.sift(&mut |print| !deleted.contains(&print.id));
                if is_left && after == before {
                    continue;
                }
                let forget = self.casework.update(|records| {
                    match records.message::<R>(key)? {
                        Some(current) if current == before && is_left => {
                            records.put_message(key, &after)
                        }
                        Some(current) if current == before => records.delete(key),
                        _ => {}
                    }
                    Ok(())
                });
                forget.await?;
            }
        }
    }
}
