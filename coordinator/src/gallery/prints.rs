//! Counts, lists and shows a gallery's prints.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use ridgeline_proto::peer::{PrintRecord, ReadSourceRequest};
use ridgeline_proto::v1::{
    self, ListPrintsRequest, ListPrintsResponse, ReadImageRequest, ReadImageResponse,
    StatusRequest, StatusResponse,
};
use ridgeline_proto::{Code, Context, Result, id_text};
use serde_json::json;

use super::admission::Admission;
use super::moves::Moves;
use crate::access::audit::{Action, AuditEntry, AuditTrail};
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::cluster::shards::{Shards, read_source};
use crate::cluster::workers::Workers;
use crate::metastore::catalog::Catalog;
use crate::metastore::gallery::Gallery;
use crate::metastore::names;

const LIST_PAGE: usize = 500;

/// How far a listing has read one shard.
#[derive(Default)]
struct Cursor {
    waiting: VecDeque<PrintRecord>,
    last_read: Option<PrintRecord>,
    ended: bool,
}

fn is_dry(cursor: &Cursor) -> bool {
    cursor.waiting.is_empty() && !cursor.ended
}

/// Merges the shards' lists, up to a page or until one of them must be read further.
fn next_in_order(cursors: &mut [Cursor]) -> Vec<PrintRecord> {
    let mut prints = Vec::new();
    while prints.len() < LIST_PAGE && !cursors.iter().any(is_dry) {
        let waiting = cursors
            .iter_mut()
            .map(|cursor| &mut cursor.waiting)
            .filter(|waiting| !waiting.is_empty());
        let Some(first) = waiting.min_by(|a, b| a[0].subject.cmp(&b[0].subject)) else { break };
        prints.extend(first.pop_front());
    }
    prints
}

#[derive(Clone)]
pub struct Prints {
    pub shards: Shards,
    pub workers: Workers,
    pub admission: Admission,
    pub catalog: Catalog,
    pub audit: AuditTrail,
    pub moves: Moves,
}

impl Prints {
    pub async fn status(&self, request: StatusRequest) -> Result<StatusResponse> {
        let gallery = self.catalog.gallery(&request.gallery).await?;
        self.moves.settle(&gallery.name).await?;
        let count = || {
            try_join_all(gallery.shard_numbers().map(|shard| self.shards.count(&gallery, shard)))
        };
        let counts = self.moves.steadily(&gallery, count).await?;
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
        self,
        request: ListPrintsRequest,
    ) -> Result<BoxStream<'static, Result<ListPrintsResponse>>> {
        let subjects = request.subjects.iter().map(|subject| names::subject(subject));
        let subjects: BTreeSet<_> = subjects.collect::<Result<_>>()?;
        let gallery = Arc::new(self.catalog.gallery(&request.gallery).await?);
        let page = |prints: Vec<_>| ListPrintsResponse {
            prints: prints.into_iter().map(v1::Print::from).collect(),
        };

        self.moves.settle(&gallery.name).await?;
        if !subjects.is_empty() {
            let of_subject = move |subject: String| {
                let (this, gallery) = (self.clone(), gallery.clone());
                async move {
                    this.moves
                        .steadily(&gallery, || this.shards.prints_of(&gallery, &subject))
                        .await
                }
            };
            return Ok(stream::iter(subjects).then(of_subject).map_ok(page).boxed());
        }
        let begin = self.moves.steadily(&gallery, || async {
            let mut cursors = Vec::from_iter(gallery.shard_numbers().map(|_| Cursor::default()));
            self.refill(&gallery, &mut cursors).await?;
            Ok((cursors, self.moves.latest(&gallery.name).await?.number))
        });
        let (cursors, corrections) = begin.await?;
        let pages = stream::try_unfold(cursors, move |mut cursors| {
            let (this, gallery) = (self.clone(), gallery.clone());
            async move {
                // What has been sent cannot be read again, and a print may have moved into it.
                if this.refill(&gallery, &mut cursors).await?
                    && this.moves.latest(&gallery.name).await?.number != corrections
                {
                    return Err(Code::Unavailable
                        .because("a subject was corrected during the list; list again"));
                }
                let prints = next_in_order(&mut cursors);
                Ok((!prints.is_empty()).then_some((prints, cursors)))
            }
        });
        Ok(pages.map_ok(page).boxed())
    }

    /// Reads further in the shards that have run dry, and says whether there was any.
    async fn refill(&self, gallery: &Gallery, cursors: &mut [Cursor]) -> Result<bool> {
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
        Ok(!try_join_all(refills).await?.is_empty())
    }

    pub async fn read_image(
        &self,
        caller: &Caller,
        request: ReadImageRequest,
    ) -> Result<ReadImageResponse> {
        let _place = self.admission.search()?;
        let (id, gallery) =
            (names::parse_print_id(&request.print)?, self.catalog.gallery(&request.gallery).await?);
        let entry = AuditEntry::new(caller, Action::ReadImage, json!({ "print": id_text(id) }))
            .of(&gallery);
        let read = async {
            let (shard, print) = self.find_print(&gallery, id).await?;
            let request = ReadSourceRequest { shard: gallery.group(shard), print: id };
            let source = self.shards.call(&gallery, shard, |client| read_source(client, request));
            let image = self.workers.render(source.await?).await?;
            Ok(ReadImageResponse { print: Some(v1::Print::from(print)), image })
        };
        let describe = |read: &ReadImageResponse| json!({ "subject": read.print.as_ref().map(|print| &print.subject) });
        self.audit.record(entry, Context::within(CALL_TIMEOUT, read).await, describe).await
    }

    /// An id does not tell its shard, so all are asked. It is missing only if all of them say so.
    pub async fn find_print(&self, gallery: &Gallery, id: u64) -> Result<(u32, PrintRecord)> {
        let ids = [id];
        let ask = || async {
            Ok(join_all(
                gallery.shard_numbers().map(|shard| self.shards.lookup(gallery, shard, &ids)),
            )
            .await)
        };
        let answers = self.moves.steadily(gallery, ask).await?;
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
