//! Reaches a shard through whichever of its replicas answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ridgeline_proto::link::Link;
use ridgeline_proto::peer::shards_client::ShardsClient;
use ridgeline_proto::peer::{
    CountRequest, CountResponse, ListShardRequest, ListShardResponse, LookupRequest,
    LookupResponse, PrintRecord,
};
use ridgeline_proto::{Code, Error, MAX_MESSAGE_BYTES, Result, v1};

use crate::catalog::Gallery;
use crate::node::{Directory, id_text};
use crate::retry::RetryBudget;

pub type Client = ShardsClient<Link>;

pub struct Shards {
    directory: Arc<Directory>,
    /// Takes replicas in turn.
    turn: AtomicUsize,
}

impl Shards {
    pub fn new(directory: Arc<Directory>) -> Self {
        Self { directory, turn: AtomicUsize::new(0) }
    }

    /// The shard's nodes, likeliest to answer first.
    pub fn replicas(&self, gallery: &Gallery, shard: u32) -> Vec<u64> {
        let mut nodes = gallery.shards[shard as usize].clone();
        let turn = self.turn.fetch_add(1, Ordering::Relaxed) % nodes.len();
        nodes.rotate_left(turn);
        nodes.sort_by_cached_key(|node| self.directory.doubt(*node));
        nodes
    }

    pub async fn call_node<T, F>(&self, node: u64, call: impl FnOnce(Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let client = |link| Client::new(link).max_decoding_message_size(MAX_MESSAGE_BYTES);
        self.directory.call(node, |link| call(client(link))).await
    }

    /// Tries the replicas in turn, so `call` must be safe to repeat.
    pub async fn call<T, F>(
        &self,
        gallery: &Gallery,
        shard: u32,
        call: impl Fn(Client) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut retries = RetryBudget::default();
        loop {
            let mut failures = Vec::new();
            for node in self.replicas(gallery, shard) {
                match self.call_node(node, &call).await {
                    Err(error) if is_replicas_fault(&error) => failures.push(error),
                    outcome => return outcome,
                }
            }
            if !retries.wait().await {
                return Err(unavailable(gallery, &[shard], &failures[0]));
            }
        }
    }

    pub async fn lookup(
        &self,
        gallery: &Gallery,
        shard: u32,
        prints: &[u64],
    ) -> Result<LookupResponse> {
        let request = &LookupRequest {
            shard: gallery.group(shard),
            generation: gallery.generation_number(),
            prints: prints.to_vec(),
        };
        self.call(gallery, shard, |mut client| async move {
            Ok(client.lookup(request.clone()).await?.into_inner())
        })
        .await
    }

    pub async fn count(&self, gallery: &Gallery, shard: u32) -> Result<CountResponse> {
        let request = CountRequest { shard: gallery.group(shard) };
        self.call(gallery, shard, |mut client| async move {
            Ok(client.count(request).await?.into_inner())
        })
        .await
    }

    /// The page after the print `after`, of the whole shard or of one subject.
    pub async fn page(
        &self,
        gallery: &Gallery,
        shard: u32,
        subject: Option<&str>,
        after: Option<PrintRecord>,
    ) -> Result<ListShardResponse> {
        let subject = subject.map(String::from);
        let request = &ListShardRequest { shard: gallery.group(shard), subject, after, limit: 0 };
        self.call(gallery, shard, |mut client| async move {
            Ok(client.list(request.clone()).await?.into_inner())
        })
        .await
    }

    pub async fn prints_of(&self, gallery: &Gallery, subject: &str) -> Result<Vec<PrintRecord>> {
        let mut prints = Vec::new();
        loop {
            let page = self
                .page(gallery, gallery.shard_of(subject), Some(subject), prints.last().cloned())
                .await?;
            prints.extend(page.prints);
            if !page.more {
                return Ok(prints);
            }
        }
    }
}

/// Whether another replica may do better.
pub fn is_replicas_fault(error: &Error) -> bool {
    error.is_transient() || matches!(error.code, Code::Internal | Code::Forbidden)
}

/// Names the shards that no replica answered for.
pub fn unavailable(gallery: &Gallery, shards: &[u32], cause: &Error) -> Error {
    if cause.code == Code::Overloaded {
        return cause.clone();
    }
    let list = shards.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    let (noun, verb) = if shards.len() == 1 { ("shard", "is") } else { ("shards", "are") };
    Code::Unavailable.because(format!(
        "{noun} {list} of the gallery {:?} {verb} unavailable: {cause}",
        gallery.name
    ))
}

/// A shard's record as the public API shows it.
pub fn public_print(record: PrintRecord) -> v1::Print {
    v1::Print {
        id: id_text(record.id),
        subject: record.subject,
        finger: record.finger,
        ppi: record.ppi,
        name: record.name,
        minutiae_only: record.minutiae_only,
        impression: record.impression,
    }
}
