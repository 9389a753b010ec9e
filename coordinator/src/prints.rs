//! Counting, listing, showing and deleting a gallery's prints.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use ridgeline_proto::peer::delete_prints_request::Target as ShardTarget;
use ridgeline_proto::peer::{DeletePrintsRequest, PrintRecord, ReadSourceRequest};
use ridgeline_proto::v1::delete_request::Target;
use ridgeline_proto::v1::{
    self, DeleteRequest, DeleteResponse, ListPrintsRequest, ListPrintsResponse, ReadImageRequest,
    ReadImageResponse, Role, StatusRequest, StatusResponse,
};
use ridgeline_proto::{Code, Context, Result};
use serde_json::json;

use crate::audit::{Action, Entry};
use crate::catalog::Gallery;
use crate::node::id_text;
use crate::{Caller, Coordinator, LONGEST_CALL, names};

const LIST_PAGE: usize = 500;

/// How far a listing has read one shard.
#[derive(Default)]
struct Cursor {
    waiting: VecDeque<PrintRecord>,
    last_read: Option<PrintRecord>,
    ended: bool,
}

impl Coordinator {
    pub async fn status(&self, caller: &Caller, request: StatusRequest) -> Result<StatusResponse> {
        caller.require_any(&[Role::Search, Role::Enrol])?;
        let gallery = self.gallery(&request.gallery).await?;
        let counts =
            try_join_all(gallery.shard_numbers().map(|shard| self.shards.count(&gallery, shard)))
                .await?;
        let runtimes: BTreeSet<_> =
            self.workers.up().into_iter().map(|worker| worker.runtime).collect();
        Ok(StatusResponse {
            gallery: Some(gallery.summary()),
            prints: counts.iter().map(|count| count.prints).sum(),
            subjects: counts.iter().map(|count| count.subjects).sum(),
            runtimes: runtimes.into_iter().collect(),
        })
    }

    pub async fn list_prints(
        self: Arc<Self>,
        caller: &Caller,
        request: ListPrintsRequest,
    ) -> Result<BoxStream<'static, Result<ListPrintsResponse>>> {
        caller.require_any(&[Role::Search, Role::Enrol])?;
        let subjects = request.subjects.iter().map(|subject| names::subject(subject));
        let subjects: BTreeSet<_> = subjects.collect::<Result<_>>()?;
        let gallery = Arc::new(self.gallery(&request.gallery).await?);
        let page = |prints: Vec<_>| ListPrintsResponse {
            prints: prints.into_iter().map(v1::Print::from).collect(),
        };

        if !subjects.is_empty() {
            let of_subject = move |subject: String| {
                let (this, gallery) = (self.clone(), gallery.clone());
                async move { this.shards.prints_of(&gallery, &subject).await }
            };
            return Ok(stream::iter(subjects).then(of_subject).map_ok(page).boxed());
        }
        let cursors = Vec::from_iter(gallery.shard_numbers().map(|_| Cursor::default()));
        let pages = stream::try_unfold(cursors, move |mut cursors| {
            let (this, gallery) = (self.clone(), gallery.clone());
            async move {
                let prints = this.next_in_order(&gallery, &mut cursors).await?;
                Ok((!prints.is_empty()).then_some((prints, cursors)))
            }
        });
        Ok(pages.map_ok(page).boxed())
    }

    /// Merges the shards' lists, up to a page or until one of them must be read further.
    async fn next_in_order(
        &self,
        gallery: &Gallery,
        cursors: &mut [Cursor],
    ) -> Result<Vec<PrintRecord>> {
        let is_dry = |cursor: &Cursor| cursor.waiting.is_empty() && !cursor.ended;
        let mut refills = Vec::new();
        for (shard, cursor) in (0..).zip(cursors.iter_mut()).filter(|(_, cursor)| is_dry(cursor)) {
            refills.push(async move {
                let page = self.shards.page(gallery, shard, None, cursor.last_read.take()).await?;
                *cursor = Cursor {
                    last_read: page.prints.last().cloned(),
                    ended: !page.more,
                    waiting: page.prints.into(),
                };
                Result::<()>::Ok(())
            });
        }
        try_join_all(refills).await?;

        let mut prints = Vec::new();
        while prints.len() < LIST_PAGE && !cursors.iter().any(is_dry) {
            let waiting = cursors
                .iter_mut()
                .map(|cursor| &mut cursor.waiting)
                .filter(|waiting| !waiting.is_empty());
            let Some(first) = waiting.min_by(|a, b| a[0].subject.cmp(&b[0].subject)) else { break };
            prints.extend(first.pop_front());
        }
        Ok(prints)
    }

    pub async fn read_image(
        &self,
        caller: &Caller,
        request: ReadImageRequest,
    ) -> Result<ReadImageResponse> {
        caller.require(Role::Search)?;
        let _place = self.admission.search()?;
        let (id, gallery) =
            (names::parse_print_id(&request.print)?, self.gallery(&request.gallery).await?);
        let entry =
            Entry::new(caller, Action::ReadImage, json!({ "print": id_text(id) })).of(&gallery);
        let read = async {
            let (shard, print) = self.find_print(&gallery, id).await?;
            let request = ReadSourceRequest { shard: gallery.group(shard), print: id };
            let source = self.shards.call(&gallery, shard, |mut client| async move {
                let (mut chunks, mut source) =
                    (client.read_source(request).await?.into_inner(), Vec::new());
                while let Some(chunk) = chunks.message().await? {
                    source.extend_from_slice(&chunk.data);
                }
                Ok(source)
            });
            let image = self.workers.render(source.await?.into()).await?;
            Ok(ReadImageResponse { print: Some(v1::Print::from(print)), image })
        };
        let describe = |read: &ReadImageResponse| json!({ "subject": read.print.as_ref().map(|print| &print.subject) });
        self.record(entry, Context::within(LONGEST_CALL, read).await, describe).await
    }

    pub async fn delete(&self, caller: &Caller, request: DeleteRequest) -> Result<DeleteResponse> {
        caller.require(Role::Enrol)?;
        let (target, settings) = match &request.target {
            Some(Target::Subject(subject)) => {
                let subject = names::subject(subject)?;
                (ShardTarget::Subject(subject.clone()), json!({ "subject": subject }))
            }
            Some(Target::Print(id)) => {
                let id = names::parse_print_id(id)?;
                (ShardTarget::Print(id), json!({ "print": id_text(id) }))
            }
            None => return Err(Code::Invalid.because("the request names no subject and no print")),
        };
        let gallery = self.gallery(&request.gallery).await?;
        let entry = Entry::new(caller, Action::Delete, settings).of(&gallery);
        let delete = Context::within(LONGEST_CALL, self.delete_everywhere(&gallery, &target));
        let describe = |deleted: &Vec<v1::Print>| json!({ "deleted": Vec::from_iter(deleted.iter().map(|print| &print.id)) });
        Ok(DeleteResponse { deleted: self.record_change(entry, delete, describe).await? })
    }

    pub(crate) async fn delete_prints(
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
    pub(crate) async fn write_tombstone(
        &self,
        gallery: &Gallery,
        subject: &str,
        target: ShardTarget,
    ) -> Result<Vec<u64>> {
        let shard = gallery.shard_of(subject);
        let as_of = self.shards.lookup(gallery, shard, &[]).await?.as_of;
        let request =
            &DeletePrintsRequest { shard: gallery.group(shard), as_of, target: Some(target) };
        let delete = self.shards.call(gallery, shard, |mut client| async move {
            Ok(client.delete(request.clone()).await?)
        });
        Ok(delete.await?.into_inner().prints)
    }

    /// An id does not tell its shard, so all are asked. It is missing only if all of them say so.
    async fn find_print(&self, gallery: &Gallery, id: u64) -> Result<(u32, PrintRecord)> {
        let ids = [id];
        let answers =
            join_all(gallery.shard_numbers().map(|shard| self.shards.lookup(gallery, shard, &ids)))
                .await;
        let mut failure = Code::NotFound.because(format!("there is no print {}", id_text(id)));
        for (shard, answer) in (0..).zip(answers) {
            match answer.map(|mut found| found.prints.pop()) {
                Ok(Some(print)) => return Ok((shard, print)),
                Ok(None) => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}
