//! Spreads extraction over the workers that are up, and hands them models that they lack.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use backon::Retryable;
use ridgeline_node::Directory;
use ridgeline_proto::link::Link;
use ridgeline_proto::peer::worker_client::WorkerClient;
use ridgeline_proto::peer::{
    ExtractRequest, Extracted, InspectRequest, LoadModelsRequest, Node, RenderRequest, Role,
    Segment, SegmentRequest,
};
use ridgeline_proto::retry::{failover_backoff, while_overloaded};
use ridgeline_proto::v1::InspectedPrint;
use ridgeline_proto::{Bytes, Code, MAX_MESSAGE_BYTES, Result};
use tokio::time::Instant;

use crate::metastore::generation::Generation;
use crate::metastore::store::Store;

const MAX_PRINTS_AT_ONCE: usize = 256;

type Client = WorkerClient<Link>;

/// What this coordinator has going with one worker. Each call in progress holds a reference, so
/// the count of references is the worker's load.
#[derive(Default)]
struct Session {
    /// When each generation was last sent. It stays locked while one is on its way.
    sent: tokio::sync::Mutex<BTreeMap<String, Instant>>,
}

#[derive(Clone)]
pub struct Workers {
    directory: Arc<Directory>,
    metadata: Store,
    sessions: Arc<Mutex<BTreeMap<u64, Arc<Session>>>>,
}

impl Workers {
    pub fn new(directory: Arc<Directory>, metadata: Store) -> Self {
        Self { directory, metadata, sessions: Arc::default() }
    }

    pub fn up(&self) -> Vec<Node> {
        self.directory.up().into_iter().filter(|node| node.role() == Role::Worker).collect()
    }

    /// How many prints keep every worker busy while others wait for the disk.
    pub fn prints_at_once(&self) -> usize {
        let threads: u32 = self.up().iter().map(|worker| worker.threads).sum();
        (2 * threads as usize + 4).min(MAX_PRINTS_AT_ONCE)
    }

    /// Waits for room, where the other calls are refused when every worker's queue is full.
    pub async fn template(
        &self,
        generation: &Generation,
        request: &ExtractRequest,
    ) -> Result<Extracted> {
        let call =
            |mut client: Client| async move { client.extract_template(request.clone()).await };
        while_overloaded(|| self.call(Some(generation), call)).await
    }

    pub async fn probe(
        &self,
        generation: &Generation,
        request: &ExtractRequest,
    ) -> Result<Extracted> {
        self.call(Some(generation), |mut client| async move {
            client.extract_probe(request.clone()).await
        })
        .await
    }

    pub async fn inspect(
        &self,
        generation: &Generation,
        request: &InspectRequest,
    ) -> Result<InspectedPrint> {
        self.call(
            Some(generation),
            |mut client| async move { client.inspect(request.clone()).await },
        )
        .await
    }

    /// Waits for room, as `template` does.
    pub async fn segments(&self, request: &SegmentRequest) -> Result<Vec<Segment>> {
        let call = |mut client: Client| async move { client.segment(request.clone()).await };
        Ok(while_overloaded(|| self.call(None, call)).await?.segments)
    }

    pub async fn render(&self, source: Bytes) -> Result<Bytes> {
        let request = &RenderRequest { source };
        Ok(self
            .call(None, |mut client| async move { client.render(request.clone()).await })
            .await?
            .png)
    }

    async fn call<T, F>(
        &self,
        generation: Option<&Generation>,
        call: impl Fn(Client) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
    {
        let try_each_worker = || async {
            let mut tried = Vec::new();
            let mut failure = Code::Unavailable.because("none is up");
            while let Some((node, session)) = self.least_loaded(&tried) {
                tried.push(node);
                let attempt = self
                    .directory
                    .call(node, |link| self.call_with_models(link, &session, generation, &call));
                match attempt.await {
                    Err(error) if error.is_transient() && failure.code == Code::Overloaded => {}
                    Err(error) if error.is_transient() => failure = error,
                    outcome => return Ok(outcome),
                }
            }
            // Overload is passed on at once. Any other failure may end with a failover.
            if failure.code == Code::Overloaded { Ok(Err(failure)) } else { Err(failure) }
        };
        let answered = try_each_worker.retry(failover_backoff()).await;
        answered.map_err(|cause| {
            Code::Unavailable.because(format!("no worker is available: {cause}"))
        })?
    }

    async fn call_with_models<T, F>(
        &self,
        link: Link,
        session: &Session,
        generation: Option<&Generation>,
        call: &impl Fn(Client) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
    {
        let mut client = Client::new(link).max_decoding_message_size(MAX_MESSAGE_BYTES);
        loop {
            let asked = Instant::now();
            let generation = match (call(client.clone()).await, generation) {
                (Err(status), Some(generation)) if status.code() == Code::NotFound.grpc() => {
                    generation
                }
                (outcome, _) => return Ok(outcome?.into_inner()),
            };
            let mut sent = session.sent.lock().await;
            if sent.get(&generation.hash).is_none_or(|sent| *sent < asked) {
                let files = generation.read_files(&self.metadata).await?;
                client
                    .load_models(LoadModelsRequest { generation: generation.hash.clone(), files })
                    .await?;
                sent.insert(generation.hash.clone(), Instant::now());
            }
        }
    }

    fn least_loaded(&self, tried: &[u64]) -> Option<(u64, Arc<Session>)> {
        let up = self.up();
        let mut sessions = self.sessions.lock().unwrap();
        sessions.retain(|node, _| up.iter().any(|worker| worker.id == *node));
        let best = up.iter().filter(|worker| !tried.contains(&worker.id)).min_by_key(|worker| {
            let calls = sessions.get(&worker.id).map_or(1, Arc::strong_count);
            let load = calls * 1024 / worker.threads.max(1) as usize;
            (self.directory.doubt(worker.id), load, rand::random::<u32>())
        })?;
        Some((best.id, sessions.entry(best.id).or_default().clone()))
    }
}
