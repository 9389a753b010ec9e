//! Deletes prints from every layout of a gallery.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ridgeline_proto::peer::PrintRecord;
use ridgeline_proto::peer::delete_prints_request::Target as ShardTarget;
use ridgeline_proto::{Code, Result, id_text, v1};

use super::prints::Prints;
use crate::metastore::gallery::Gallery;

impl Prints {
    /// The prints that a delete would remove, from either layout.
    pub async fn targeted(
        &self,
        gallery: &Gallery,
        target: &ShardTarget,
    ) -> Result<Vec<v1::Print>> {
        let mut prints = BTreeMap::new();
        for layout in gallery.other().into_iter().chain([gallery]) {
            match target {
                ShardTarget::Subject(subject) => {
                    let found = self.shards.prints_of(layout, subject).await?.into_iter();
                    prints.extend(found.map(|print| (id_text(print.id), v1::Print::from(print))));
                }
                ShardTarget::Print(id) => match self.find_print(layout, *id).await {
                    Err(error) if error.code == Code::NotFound => {}
                    found => _ = prints.insert(id_text(*id), found?.1.into()),
                },
            }
        }
        Ok(prints.into_values().collect())
    }

    /// Deletes from every layout that the gallery has.
    pub async fn delete_everywhere(
        &self,
        gallery: &Gallery,
        target: &ShardTarget,
    ) -> Result<Vec<v1::Print>> {
        let deleted = &Mutex::new(Vec::new());
        let delete = self.catalog.fenced(gallery, |gallery| async move {
            let prints = self.delete_from_both(&gallery, target).await?;
            deleted.lock().unwrap().extend(prints);
            Ok(())
        });
        let outcome = delete.await;
        let deleted = std::mem::take(&mut *deleted.lock().unwrap());
        match outcome {
            // An earlier try left nothing for the last one.
            Err(error) if error.code == Code::NotFound && !deleted.is_empty() => Ok(deleted),
            outcome => outcome.map(|()| deleted),
        }
    }

    /// The other layout gets its tombstone even if it has no such print, since a copy may be on
    /// its way there. It may also have a print that the serving layout failed to extract.
    async fn delete_from_both(
        &self,
        gallery: &Gallery,
        target: &ShardTarget,
    ) -> Result<Vec<v1::Print>> {
        match (self.delete_prints(gallery, target.clone()).await, gallery.other()) {
            (Ok(prints), Some(other)) if !prints.is_empty() => self
                .write_tombstone(other, &prints[0].subject, target.clone())
                .await
                .map(|_| prints),
            (Err(error), Some(other)) if error.code == Code::NotFound => {
                self.delete_prints(other, target.clone()).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn delete_prints(
        &self,
        gallery: &Gallery,
        target: ShardTarget,
    ) -> Result<Vec<v1::Print>> {
        let (subject, prints) = match &target {
            ShardTarget::Subject(subject) => {
                (subject.clone(), self.shards.prints_of(gallery, subject).await?)
            }
            ShardTarget::Print(id) => {
                let (_, print) = self.find_print(gallery, *id).await?;
                (print.subject.clone(), vec![print])
            }
        };
        if prints.is_empty() {
            return Err(Code::NotFound.because(format!("the subject {subject:?} is not enrolled")));
        }
        let mut known: BTreeMap<_, _> = prints.into_iter().map(|print| (print.id, print)).collect();
        let enrolled_meanwhile =
            |id| PrintRecord { id, subject: subject.clone(), ..Default::default() };
        let deleted = self.write_tombstone(gallery, &subject, target).await?.into_iter();
        Ok(deleted
            .map(|id| v1::Print::from(known.remove(&id).unwrap_or_else(|| enrolled_meanwhile(id))))
            .collect())
    }

    /// Leaves a tombstone, and gives the ids of the prints that it removed.
    async fn write_tombstone(
        &self,
        gallery: &Gallery,
        subject: &str,
        target: ShardTarget,
    ) -> Result<Vec<u64>> {
        let shard = gallery.shard_of(subject);
        let as_of = self.shards.lookup(gallery, shard, &[]).await?.as_of;
        self.shards.delete(gallery, shard, as_of, target).await
    }
}
