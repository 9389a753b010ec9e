//! The Shards service. `shard.proto` says what each call does.

use futures::stream::{self, BoxStream, StreamExt};
use ridgeline_consensus::Data;
use ridgeline_proto::peer::shards_server::Shards;
use ridgeline_proto::peer::*;
use ridgeline_proto::{Code, Result};
use tonic::{Request, Response, Status};

use crate::{ShardNode, capacity, catalogue, propose, purge};

type Answer<T> = Result<Response<T>, Status>;

/// Reads the disk off the runtime's threads.
async fn read<T: Send + 'static>(
    data: Data,
    read: impl FnOnce(&Data) -> ridgeline_consensus::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(move || read(&data)).await;
    Ok(outcome.map_err(|error| Code::Internal.because(error))??)
}

#[tonic::async_trait]
impl Shards for ShardNode {
    async fn create_replica(
        &self,
        request: Request<CreateReplicaRequest>,
    ) -> Answer<CreateReplicaResponse> {
        let CreateReplicaRequest { shard, founders } = request.into_inner();
        if founders.is_empty() {
            self.host().join(shard).await?;
        } else {
            self.host().bootstrap(shard, &founders).await?;
        }
        Ok(Response::new(CreateReplicaResponse {}))
    }

    async fn drop_replica(
        &self,
        request: Request<DropReplicaRequest>,
    ) -> Answer<DropReplicaResponse> {
        self.host().remove(request.into_inner().shard).await?;
        Ok(Response::new(DropReplicaResponse {}))
    }

    async fn lookup(&self, request: Request<LookupRequest>) -> Answer<LookupResponse> {
        let LookupRequest { shard, generation, prints } = request.into_inner();
        let view = self.host().read(shard).await?;
        let prints =
            read(view.data, move |data| catalogue::lookup(data, generation, &prints)).await?;
        Ok(Response::new(LookupResponse { prints, as_of: view.applied }))
    }

    async fn put(&self, request: Request<PutPrintRequest>) -> Answer<PutPrintResponse> {
        capacity::check_enrolment(self.host(), request.get_ref().shard)?;
        let outcome = propose::put(self.host(), request.into_inner()).await?;
        Ok(Response::new(PutPrintResponse { outcome: outcome.into() }))
    }

    async fn delete(&self, request: Request<DeletePrintsRequest>) -> Answer<DeletePrintsResponse> {
        let prints = propose::delete(self.host(), request.into_inner()).await?;
        Ok(Response::new(DeletePrintsResponse { prints }))
    }

    async fn list(&self, request: Request<ListShardRequest>) -> Answer<ListShardResponse> {
        let request = request.into_inner();
        request.subject.as_deref().map(catalogue::check_subject).transpose()?;
        let view = self.host().read(request.shard).await?;
        Ok(Response::new(read(view.data, move |data| catalogue::list(data, &request)).await?))
    }

    async fn count(&self, request: Request<CountRequest>) -> Answer<CountResponse> {
        let contents = self.host().read(request.into_inner().shard).await?.machine.contents();
        Ok(Response::new(CountResponse {
            prints: contents.totals.prints,
            subjects: contents.totals.subjects,
            last_row: contents.totals.last_row,
            resident_bytes: contents.resident_bytes(),
        }))
    }

    type ReadSourceStream = BoxStream<'static, Result<SourceChunk, Status>>;

    async fn read_source(
        &self,
        request: Request<ReadSourceRequest>,
    ) -> Answer<Self::ReadSourceStream> {
        let ReadSourceRequest { shard, print: id } = request.into_inner();
        let absent = move || Code::NotFound.because(format!("there is no print {id:016x}"));
        let data = self.host().read(shard).await?.data;
        let print =
            read(data.clone(), move |data| catalogue::print(data, id)).await?.ok_or_else(absent)?;
        let mut record = Some(print.record);
        let chunks = stream::iter(print.chunks).then(move |hash| {
            let (data, print) = (data.clone(), record.take());
            async move {
                let chunk = read(data, move |data| catalogue::chunk(data, id, &hash)).await?;
                Ok(SourceChunk { print, data: chunk.ok_or_else(absent)?.into() })
            }
        });
        Ok(Response::new(chunks.boxed()))
    }

    async fn read_template(
        &self,
        request: Request<ReadTemplateRequest>,
    ) -> Answer<ReadTemplateResponse> {
        let ReadTemplateRequest { shard, generation, print: id } = request.into_inner();
        let data = self.host().read(shard).await?.data;
        let found = read(data, move |data| catalogue::with_template(data, generation, id)).await?;
        let absent = || Code::NotFound.because(format!("there is no print {id:016x}"));
        let (print, template) = found.ok_or_else(absent)?;
        Ok(Response::new(ReadTemplateResponse { print: Some(print), template: template.into() }))
    }

    async fn check_room(&self, request: Request<CheckRoomRequest>) -> Answer<CheckRoomResponse> {
        capacity::check(self.host(), request.into_inner().gallery).await?;
        Ok(Response::new(CheckRoomResponse {}))
    }

    async fn score(&self, request: Request<ScoreRequest>) -> Answer<ScoreResponse> {
        Ok(Response::new(self.0.searches.score(self.host(), request.into_inner()).await?))
    }

    async fn rescore(&self, request: Request<RescoreRequest>) -> Answer<RescoreResponse> {
        Ok(Response::new(self.0.searches.rescore(request.into_inner()).await?))
    }

    async fn purge(&self, _: Request<PurgeNodeRequest>) -> Answer<PurgeNodeResponse> {
        let node = self.0.clone();
        let purging =
            tokio::spawn(async move { purge::purge(&node.host, &*node.purges.lock().await).await });
        purging.await.map_err(|error| Code::Internal.because(error))??;
        Ok(Response::new(PurgeNodeResponse {}))
    }

    async fn rerank(&self, request: Request<RerankRequest>) -> Answer<RerankResponse> {
        Ok(Response::new(self.0.searches.rerank(request.into_inner()).await?))
    }
}
