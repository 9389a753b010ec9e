//! The Shards service. `shard.proto` says what each call does.

use futures::stream::{self, BoxStream, StreamExt};
use ridgeline_backup::back_up_on_node;
use ridgeline_proto::peer::shards_server::Shards;
use ridgeline_proto::peer::*;
use ridgeline_proto::v1::{BackUpShardResponse, Person, ShardChanges};
use ridgeline_proto::{Code, Result};
use tonic::{Request, Response, Status};

use crate::backup::Replica;
use crate::catalogue::read;
use crate::{ShardNode, capacity, catalogue, journal, propose, purge};

type Answer<T> = Result<Response<T>, Status>;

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
        // A correction that has begun must end, and the share that enrolments leave has room for it.
        if request.get_ref().kind() != PutKind::Correction {
            capacity::check_enrolment(self.host(), request.get_ref().shard)?;
        }
        let outcome = propose::put(self.host(), request.into_inner()).await?;
        Ok(Response::new(PutPrintResponse { outcome: outcome.into() }))
    }

    async fn delete(&self, request: Request<DeletePrintsRequest>) -> Answer<DeletePrintsResponse> {
        let prints = propose::delete(self.host(), request.into_inner()).await?;
        Ok(Response::new(DeletePrintsResponse { prints }))
    }

    async fn describe(&self, request: Request<DescribeRequest>) -> Answer<Person> {
        let request = request.into_inner();
        catalogue::check_subject(&request.subject)?;
        let current = async || {
            let (view, subject) = (self.host().read(request.shard).await?, request.subject.clone());
            let prints = read(view.data, move |data| catalogue::records_of(data, &subject)).await?;
            let absent = format!("the subject {:?} is not enrolled", request.subject);
            Result::<_>::Ok((
                Person::of(&prints).ok_or(Code::NotFound.because(absent))?,
                view.applied,
            ))
        };
        let (person, as_of) = current().await?;
        let held = |name| person.attributes.get(name).map_or("", String::as_str);
        if request.attributes.iter().all(|(name, value)| held(name) == value) {
            return Ok(Response::new(person));
        }
        propose::describe(self.host(), as_of, request.clone()).await?;
        Ok(Response::new(current().await?.0))
    }

    async fn find_people(&self, request: Request<FindPeopleRequest>) -> Answer<FindPeopleResponse> {
        let request = request.into_inner();
        let data = self.host().read(request.shard).await?.data;
        let people = read(data, move |data| catalogue::find_people(data, &request)).await?;
        Ok(Response::new(FindPeopleResponse { people }))
    }

    async fn list(&self, request: Request<ListShardRequest>) -> Answer<ListShardResponse> {
        let request = request.into_inner();
        request.subject.as_deref().map(catalogue::check_subject).transpose()?;
        let view = self.host().read(request.shard).await?;
        Ok(Response::new(read(view.data, move |data| catalogue::list(data, &request)).await?))
    }

    async fn changes(&self, request: Request<ChangesRequest>) -> Answer<ShardChanges> {
        let ChangesRequest { shard, since } = request.into_inner();
        let data = self.host().read(shard).await?.data;
        Ok(Response::new(read(data, move |data| journal::changes_since(data, since)).await?))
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

    async fn back_up(&self, request: Request<BackUpRequest>) -> Answer<BackUpShardResponse> {
        let BackUpRequest { shard, generation, task } = request.into_inner();
        let _turn = self.0.backups.acquire().await;
        let replica = Replica { host: self.host(), shard, generation };
        let outcome = back_up_on_node(&replica, &task).await?.into();
        Ok(Response::new(BackUpShardResponse { outcome }))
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

    async fn verify(&self, request: Request<VerifyRequest>) -> Answer<VerifyResponse> {
        Ok(Response::new(self.0.searches.verify(self.host(), request.into_inner()).await?))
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
