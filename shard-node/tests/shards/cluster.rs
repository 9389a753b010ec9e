//! Starts, stops and calls the nodes of a test.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use ridgeline_fingerprint::reduction::{Bounds, Histogram, Shortlist};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_proto::link::{Dial, Link};
use ridgeline_proto::peer::delete_prints_request::Target;
use ridgeline_proto::peer::shards_client::ShardsClient;
use ridgeline_proto::peer::*;
use ridgeline_proto::{Code, Result};
use ridgeline_shard_node::{Settings, ShardNode};
use tempfile::TempDir;
use tonic::service::Routes;

use crate::prints::GENERATION;

pub const SHARD: u64 = 1 << 32;

#[derive(Default)]
struct Links(Mutex<BTreeMap<u64, Link>>);

impl Dial for Links {
    fn link(&self, node: u64) -> Option<Link> {
        self.0.lock().unwrap().get(&node).cloned()
    }
}

pub struct Cluster {
    /// For the nodes that start from now on.
    pub settings: Settings,
    pub nodes: BTreeMap<u64, ShardNode>,
    links: Arc<Links>,
    folder: TempDir,
}

/// Waits for a condition, for longer than it could need.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(outcome) = attempt().await {
            return outcome;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Repeats a call for as long as it fails in a way that may pass.
pub async fn with_retries<T, E: Into<ridgeline_proto::Error>>(
    mut call: impl AsyncFnMut() -> Result<T, E>,
) -> Result<T> {
    let settled = |outcome: &Result<T>| !outcome.as_ref().is_err_and(|error| error.is_transient());
    eventually("a call is answered", async || {
        Some(call().await.map_err(Into::into)).filter(settled)
    })
    .await
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

impl Cluster {
    /// Nodes 1 to `nodes`, which all hold [`SHARD`].
    pub async fn of(nodes: u64) -> Self {
        let mut settings = Settings { reserve_bytes: 0, scan_threads: 2, ..Settings::default() };
        settings.consensus.tick = Duration::from_millis(25);
        let mut cluster = Self {
            settings,
            nodes: BTreeMap::new(),
            links: Arc::default(),
            folder: TempDir::new().unwrap(),
        };
        (1..=nodes).for_each(|node| cluster.start(node));
        cluster.bootstrap(SHARD).await;
        cluster
    }

    pub async fn bootstrap(&self, shard: u64) {
        let founders: Vec<u64> = self.nodes.keys().copied().collect();
        for &node in &founders {
            let request = CreateReplicaRequest { shard, founders: founders.clone() };
            self.client(node).create_replica(request).await.unwrap();
        }
    }

    pub fn folder(&self, node: u64) -> PathBuf {
        self.folder.path().join(node.to_string())
    }

    pub fn open(&self, node: u64) -> ridgeline_consensus::Result<ShardNode> {
        ShardNode::open(&self.folder(node), node, self.links.clone(), self.settings.clone())
    }

    pub fn start(&mut self, id: u64) {
        let node = self.open(id).unwrap();
        let routes = Routes::new(node.service()).add_service(node.host().service());
        self.links.0.lock().unwrap().insert(id, Link::in_process(routes));
        self.nodes.insert(id, node);
    }

    pub async fn stop(&mut self, node: u64) {
        self.links.0.lock().unwrap().remove(&node);
        self.nodes.remove(&node).unwrap().host().shut_down().await;
    }

    pub async fn restart(&mut self, node: u64) {
        self.stop(node).await;
        self.start(node);
    }

    pub async fn close(mut self) {
        while let Some(&node) = self.nodes.keys().next() {
            self.stop(node).await;
        }
    }

    pub fn client(&self, node: u64) -> ShardsClient<Link> {
        ShardsClient::new(self.links.link(node).unwrap())
    }

    pub fn status(&self, node: u64) -> ReplicaStatus {
        self.nodes[&node].host().status().replicas.swap_remove(0)
    }

    pub async fn leader(&self) -> u64 {
        let leads = |node: &u64| self.status(*node).leader == *node;
        eventually("a node leads", async || self.nodes.keys().copied().find(leads)).await
    }

    pub async fn as_of(&self, node: u64, shard: u64) -> u64 {
        let request = LookupRequest { shard, generation: GENERATION, prints: Vec::new() };
        with_retries(async || self.client(node).lookup(request.clone()).await)
            .await
            .unwrap()
            .into_inner()
            .as_of
    }

    /// Takes a fresh `as_of` unless the request has one.
    pub async fn put(&self, node: u64, mut request: PutPrintRequest) -> Result<PutOutcome> {
        if request.as_of == 0 {
            request.as_of = self.as_of(node, request.shard).await;
        }
        Ok(with_retries(async || self.client(node).put(request.clone()).await)
            .await?
            .get_ref()
            .outcome())
    }

    pub async fn put_all(&self, node: u64, requests: impl IntoIterator<Item = PutPrintRequest>) {
        let puts = requests.into_iter().map(|request| self.put(node, request));
        futures::future::try_join_all(puts).await.unwrap();
    }

    pub async fn delete_as_of(&self, node: u64, as_of: u64, target: Target) -> Vec<u64> {
        let request = DeletePrintsRequest { shard: SHARD, as_of, target: Some(target) };
        with_retries(async || self.client(node).delete(request.clone()).await)
            .await
            .unwrap()
            .into_inner()
            .prints
    }

    pub async fn delete(&self, node: u64, subject: &str) -> Vec<u64> {
        self.delete_as_of(node, self.as_of(node, SHARD).await, Target::Subject(subject.into()))
            .await
    }

    /// Prints and subjects.
    pub async fn count(&self, node: u64) -> (u64, u64) {
        let count =
            with_retries(async || self.client(node).count(CountRequest { shard: SHARD }).await)
                .await;
        count.map(|count| (count.get_ref().prints, count.get_ref().subjects)).unwrap()
    }

    pub async fn resident_bytes(&self, node: u64) -> u64 {
        let count = self.client(node).count(CountRequest { shard: SHARD }).await;
        count.unwrap().get_ref().resident_bytes
    }

    pub async fn purge(&self, node: u64) {
        with_retries(async || self.client(node).purge(PurgeNodeRequest {}).await).await.unwrap();
    }

    pub async fn source(&self, node: u64, print: u64) -> Result<Vec<u8>> {
        let chunks =
            self.client(node).read_source(ReadSourceRequest { shard: SHARD, print }).await?;
        Ok(chunks.into_inner().map_ok(|chunk| chunk.data.to_vec()).try_concat().await?)
    }

    /// Every step of a search, with a shortlist of that length.
    pub async fn try_search(
        &self,
        node: u64,
        request: ScoreRequest,
        shortlist: u64,
        rerank: bool,
    ) -> Result<Found> {
        let scored = self.client(node).score(request).await?.into_inner();
        if let Some(failed) = scored.failed.first() {
            return Err(Code::Unavailable.because(&failed.cause));
        }
        let (mut handle, mut histogram) =
            (scored.handle, Histogram::decode(&scored.histogram).unwrap());
        if scored.estimated {
            let rescored =
                Shortlist::new(3 * shortlist, Bounds { min: 0, max: u64::MAX }, &histogram);
            let request = RescoreRequest {
                handle,
                level: rescored.cutoff.level.0.into(),
                screened_level: None,
            };
            let answer = self.client(node).rescore(request).await?.into_inner();
            (handle, histogram) = (answer.handle, Histogram::decode(&answer.histogram).unwrap());
        }
        let cutoff = Shortlist::new(shortlist, Bounds { min: 0, max: u64::MAX }, &histogram).cutoff;
        let request = RerankRequest {
            handle,
            level: cutoff.level.0.into(),
            ties: cutoff.ties,
            top: u32::MAX,
            rerank,
            ..Default::default()
        };
        let RerankResponse { best, ties, .. } =
            self.client(node).rerank(request).await?.into_inner();
        Ok(Found { histogram, rows: [best, ties].concat() })
    }

    pub async fn search(
        &self,
        node: u64,
        request: ScoreRequest,
        shortlist: u64,
        rerank: bool,
    ) -> Found {
        with_retries(async || self.try_search(node, request.clone(), shortlist, rerank).await)
            .await
            .unwrap()
    }
}

#[derive(Debug, PartialEq)]
pub struct Found {
    pub histogram: Histogram,
    /// Those above the cut-off, then those at it.
    pub rows: Vec<ScoredPrint>,
}

impl Found {
    pub fn ids(&self) -> Vec<u64> {
        self.rows.iter().map(|row| row.print.as_ref().unwrap().id).collect()
    }
}
