//! A shard node in this process, called through its service as a coordinator calls it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use ridgeline_proto::link::{Dial, Link};
use ridgeline_proto::peer::shards_server::Shards;
use ridgeline_proto::peer::{
    CountRequest, CreateReplicaRequest, LookupRequest, PrintRecord, PutPrintRequest, RerankRequest,
    RerankResponse, RescoreRequest, RescoreResponse, ScoreRequest, ScoreResponse,
};
use ridgeline_shard_node::{Settings, ShardNode};
use tonic::Request;

const GENERATION: u64 = 1;
const ID: u64 = 1;

struct NoPeers;

impl Dial for NoPeers {
    fn link(&self, _: u64) -> Option<Link> {
        None
    }
}

pub struct Node {
    pub service: ShardNode,
    pub shards: Vec<u64>,
    pub folder: PathBuf,
}

impl Node {
    /// Its shards load in the background.
    pub fn open(folder: PathBuf, shards: u64) -> Result<Self> {
        let service = ShardNode::open(&folder, ID, Arc::new(NoPeers), Settings::default())?;
        Ok(Self { service, shards: (1..=shards).collect(), folder })
    }

    pub async fn create(folder: PathBuf, shards: u64) -> Result<Self> {
        let node = Self::open(folder, shards)?;
        for &shard in &node.shards {
            let request = CreateReplicaRequest { shard, founders: vec![ID] };
            node.service.create_replica(Request::new(request)).await?;
        }
        Ok(node)
    }

    /// Looks the print up and stores it, with no source. Ids must be as scattered as hashes are.
    pub async fn enrol(&self, id: u64, subject: String, template: Vec<u8>) -> Result<()> {
        let shard = self.shards[(id >> 32) as usize % self.shards.len()];
        let lookup = LookupRequest { shard, generation: GENERATION, prints: vec![id] };
        let request = PutPrintRequest {
            shard,
            generation: GENERATION,
            as_of: self.service.lookup(Request::new(lookup)).await?.get_ref().as_of,
            print: Some(PrintRecord { id, subject, ppi: 500.0, ..Default::default() }),
            template: template.into(),
            ..Default::default()
        };
        self.service.put(Request::new(request)).await?;
        Ok(())
    }

    /// Its prints, and the bytes of memory that their indexes take.
    pub async fn size(&self) -> Result<(u64, u64)> {
        let (mut prints, mut bytes) = (0, 0);
        for &shard in &self.shards {
            let count = self.service.count(Request::new(CountRequest { shard })).await?;
            prints += count.get_ref().prints;
            bytes += count.get_ref().resident_bytes;
        }
        Ok((prints, bytes))
    }

    pub async fn close(self) -> PathBuf {
        self.service.host().shut_down().await;
        self.folder
    }
}

#[tonic::async_trait]
impl ridgeline_search::Shards for Node {
    fn gallery(&self) -> &str {
        "benchmark"
    }

    fn generation(&self) -> u64 {
        GENERATION
    }

    fn groups(&self) -> Vec<u64> {
        self.shards.clone()
    }

    fn replicas(&self, _: u32) -> Vec<u64> {
        vec![ID]
    }

    async fn score(&self, _: u64, request: ScoreRequest) -> ridgeline_proto::Result<ScoreResponse> {
        Ok(self.service.score(Request::new(request)).await?.into_inner())
    }

    async fn rescore(
        &self,
        _: u64,
        request: RescoreRequest,
    ) -> ridgeline_proto::Result<RescoreResponse> {
        Ok(self.service.rescore(Request::new(request)).await?.into_inner())
    }

    async fn rerank(
        &self,
        _: u64,
        request: RerankRequest,
    ) -> ridgeline_proto::Result<RerankResponse> {
        Ok(self.service.rerank(Request::new(request)).await?.into_inner())
    }
}

/// The id of the print with this number. No two numbers share one.
pub fn print_id(number: u64) -> u64 {
    number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
