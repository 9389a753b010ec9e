//! What a search needs of a gallery's shards. `shard.proto` describes the three calls.

use ridgeline_proto::peer::{
    RerankRequest, RerankResponse, RescoreRequest, RescoreResponse, ScoreRequest, ScoreResponse,
};
use ridgeline_proto::{Code, Error, Result};

#[async_trait::async_trait]
pub trait Shards: Sync {
    /// The gallery's name, for messages.
    fn gallery(&self) -> &str;

    /// The number under which the shards keep the gallery's templates.
    fn generation(&self) -> u64;

    /// The Raft group of each shard, by shard number.
    fn groups(&self) -> Vec<u64>;

    /// The nodes that hold a shard, likeliest to answer first.
    fn replicas(&self, shard: u32) -> Vec<u64>;

    async fn score(&self, node: u64, request: ScoreRequest) -> Result<ScoreResponse>;

    async fn rescore(&self, node: u64, request: RescoreRequest) -> Result<RescoreResponse>;

    async fn rerank(&self, node: u64, request: RerankRequest) -> Result<RerankResponse>;
}

/// The error that names the shards for which no replica answered.
pub fn unavailable(gallery: &str, shards: &[u32], cause: &Error) -> Error {
    if cause.code == Code::Overloaded {
        return cause.clone();
    }
    let list = shards.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    let (noun, verb) = if shards.len() == 1 { ("shard", "is") } else { ("shards", "are") };
    Code::Unavailable
        .because(format!("{noun} {list} of the gallery {gallery:?} {verb} unavailable: {cause}"))
}
