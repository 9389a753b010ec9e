//! Opens a gallery's casework, and names the prints that its records refer to.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use prost::Message;
use ridgeline_node::blocking;
use ridgeline_proto::peer::StoredLift;
use ridgeline_proto::v1::{File, Lift, Print};
use ridgeline_proto::{Code, Result};
use serde_json::Value;

use super::history::{NamesPrints, print_ids};
use super::keys::{Finding, Keys};
use super::records::stored_lift;
use crate::access::audit::{Action, AuditEntry};
use crate::access::caller::Caller;
use crate::cluster::shards::Shards;
use crate::metastore::blobs::sha256;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;
use crate::metastore::generation::Generation;
use crate::metastore::names::{self, DEFAULT_GALLERY, gallery_name};
use crate::metastore::store::{Records, Store, from_protobuf};

const IDS_AT_ONCE: usize = 1000;

/// The prints that are still enrolled, by id.
pub type Enrolled = BTreeMap<String, Print>;

const PAGE: usize = 200;

/// The casework of one gallery.
pub struct CaseScope {
    pub keys: Keys,
    /// A case can be opened before the first print is enrolled.
    pub gallery: Option<Gallery>,
}

impl CaseScope {
    pub fn of(gallery: Gallery) -> Self {
        Self { keys: Keys::of(&gallery.name), gallery: Some(gallery) }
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
}

impl CaseStore {
    /// Only the default gallery need not exist, so that no latent waits under a mistyped name.
    pub async fn scope(&self, gallery: &str) -> Result<CaseScope> {
        Ok(match gallery_name(gallery)? {
            DEFAULT_GALLERY => CaseScope {
                keys: Keys::of(DEFAULT_GALLERY),
                gallery: self.catalog.find_gallery(DEFAULT_GALLERY).await?,
            },
            name => CaseScope::of(self.catalog.gallery(name).await?),
        })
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

    /// An id does not tell its shard, so a print is gone only if every shard says so.
    pub async fn enrolled(&self, scope: &CaseScope, ids: BTreeSet<String>) -> Result<Enrolled> {
        let mut enrolled = Enrolled::new();
        let Some(gallery) = &scope.gallery else { return Ok(enrolled) };
        let ids: Vec<_> = ids.iter().map(|id| names::parse_print_id(id)).collect::<Result<_>>()?;
        for ids in ids.chunks(IDS_AT_ONCE) {
            let lookups =
                gallery.shard_numbers().map(|shard| self.shards.lookup(gallery, shard, ids));
            let found = try_join_all(lookups).await?.into_iter().flat_map(|found| found.prints);
            enrolled.extend(found.map(Print::from).map(|print| (print.id.clone(), print)));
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

    pub async fn forget_deleted<R>(&self, scope: &CaseScope, kind: Finding) -> Result<()>
    where
        R: NamesPrints + Message + Default + Clone + PartialEq,
    {
        let (prefix, mut from) = (format!("{}/", scope.keys.all(kind)), String::new());
        loop {
            let page = self.casework.read().await?.page(&prefix, &from, PAGE)?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            from = format!("{last}\0");
            let mut found: Vec<R> = page
                .iter()
                .map(|(_, value)| from_protobuf(value.clone()))
                .collect::<Result<_>>()?;
            let enrolled = self.enrolled(scope, print_ids(&mut found)).await?;
            for ((key, _), before) in page.iter().zip(found) {
                let mut after = before.clone();
                let is_left = after.sift(&mut |print| enrolled.contains_key(&print.id));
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
