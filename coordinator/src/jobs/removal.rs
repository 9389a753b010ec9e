//! Removes a gallery that has no prints, such as one whose name was mistyped.

use ridgeline_proto::v1::{DeleteGalleryRequest, DeleteGalleryResponse};
use ridgeline_proto::{Code, Result};
use serde_json::json;

use crate::access::audit::{Action, AuditEntry, AuditTrail};
use crate::access::caller::Caller;
use crate::casework::keys::Keys;
use crate::cluster::allocator::Allocator;
use crate::cluster::shards::Shards;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;
use crate::metastore::names;
use crate::metastore::store::{Records, Store};

#[derive(Clone)]
pub struct Remover {
    pub metadata: Store,
    pub casework: Store,
    pub shards: Shards,
    pub catalog: Catalog,
    pub audit: AuditTrail,
    pub allocator: Allocator,
}

impl Remover {
    pub async fn delete_gallery(
        &self,
        caller: &Caller,
        request: DeleteGalleryRequest,
    ) -> Result<DeleteGalleryResponse> {
        let name = names::plain_name("a gallery", &request.gallery)?;
        let gallery = match self.metadata.read().await?.get::<Gallery>(&Gallery::key(name))? {
            Some(gallery) if gallery.closed => gallery,
            _ => self.catalog.gallery(name).await?,
        };
        let cases = format!("{}/", Keys::of(name).cases());
        if !self.casework.read().await?.page(&cases, "", 1)?.is_empty() {
            return Err(Code::Refused.because("the gallery has cases; delete them first"));
        }
        if gallery.job.is_some() {
            return Err(
                Code::Refused.because("a re-enrolment is under way; finish or cancel it first")
            );
        }
        if !gallery.closed && self.shards.prints_in(&gallery).await? > 0 {
            return Ok(DeleteGalleryResponse { deleted: false });
        }
        let entry = AuditEntry::new(caller, Action::DeleteGallery, json!({})).of(&gallery);
        let describe = |deleted: &bool| json!({ "deleted": deleted });
        let deleted = self.audit.record_change(entry, self.remove(&gallery), describe).await?;
        self.allocator.erase_retired().await?;
        Ok(DeleteGalleryResponse { deleted })
    }

    /// Closing changes the epoch, so an enrolment is either counted here or never acknowledged.
    async fn remove(&self, gallery: &Gallery) -> Result<bool> {
        let set_closed = |closed| {
            move |gallery: &mut Gallery, _: &mut Records| {
                gallery.closed = closed;
                Ok(())
            }
        };
        let closed = self.catalog.change_epoch(gallery, set_closed(true)).await?;
        let prints = self.shards.prints_in(&closed).await;
        if prints != Ok(0) {
            self.catalog.change_epoch(&closed, set_closed(false)).await?;
            return prints.map(|_| false);
        }
        let remove = self.metadata.update(|records| {
            closed.unchanged(records)?;
            records.delete(&Gallery::key(&closed.name));
            Ok(true)
        });
        remove.await
    }
}
