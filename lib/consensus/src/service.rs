//! The Raft service: what other nodes and the coordinator ask of a host.

use std::sync::Arc;

use ridgeline_proto::peer::raft_server::{Raft, RaftServer};
use ridgeline_proto::peer::{
    RaftBatch, RaftReceipt, ReconfigureRequest, ReplicasRequest, ReplicasResponse, SnapshotChunk,
    reconfigure_request,
};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tonic::{Request, Response, Status, Streaming};

use crate::disk::Disk;
use crate::snapshot::{self, CHUNK_TIMEOUT, SnapshotMeta, SnapshotPermit};
use crate::{Change, Error, Host, MAX_COMMAND_BYTES, Result, StateMachine};

type Answer<T> = Result<Response<T>, Status>;

pub struct RaftService<M: StateMachine> {
    host: Host<M>,
}

impl<M: StateMachine> Host<M> {
    /// To be served to peers only: it checks no credential.
    pub fn service(&self) -> RaftServer<RaftService<M>> {
        let service = RaftService { host: self.clone() };
        RaftServer::new(service).max_decoding_message_size(4 * MAX_COMMAND_BYTES)
    }
}

impl<M: StateMachine> RaftService<M> {
    /// Refuses at once a snapshot that would be of no use when it has arrived.
    fn admit(&self, meta: &SnapshotMeta) -> Result<(SnapshotPermit, Arc<dyn Disk>)> {
        let published = self.host.0.published.borrow();
        let replica = published.replica(meta.group)?;
        if replica.id != Some(meta.record.replica) {
            return Err(Error::Unavailable("the snapshot is for another replica"));
        }
        if !self.host.0.receiving.lock().unwrap().insert(meta.group) {
            return Err(Error::Unavailable("another snapshot is on its way in"));
        }
        Ok((SnapshotPermit(self.host.0.receiving.clone(), meta.group), replica.store.clone()))
    }
}

async fn next_chunk(chunks: &mut Streaming<SnapshotChunk>) -> Result<Option<SnapshotChunk>> {
    let chunk = timeout(CHUNK_TIMEOUT, chunks.message()).await.ok().and_then(Result::ok);
    chunk.ok_or(Error::Unavailable("the snapshot broke off"))
}

#[tonic::async_trait]
impl<M: StateMachine> Raft for RaftService<M> {
    async fn deliver(&self, request: Request<RaftBatch>) -> Answer<RaftReceipt> {
        let envelopes = request.into_inner().envelopes;
        let delivered = self.host.0.inbox.call(|driver| {
            envelopes.into_iter().for_each(|envelope| driver.receive(envelope));
            Ok(RaftReceipt {})
        });
        Ok(Response::new(delivered.await?))
    }

    async fn install_snapshot(
        &self,
        request: Request<Streaming<SnapshotChunk>>,
    ) -> Answer<RaftReceipt> {
        let mut chunks = request.into_inner();
        let meta =
            SnapshotMeta::read(next_chunk(&mut chunks).await?.unwrap_or_default(), rand::random())?;
        let (permit, disk) = self.admit(&meta)?;
        let (host, runtime, group) = (self.host.clone(), Handle::current(), meta.group);
        // Runs to its end even if the call is dropped, so the permit is held for as long as it writes.
        let installing = tokio::task::spawn_blocking(move || {
            let received = snapshot::receive(disk, &host.0.settings.memory, meta, &mut || {
                host.check_disk_space(group)?;
                runtime.block_on(next_chunk(&mut chunks))
            })?;
            let offer = host.0.inbox.call(move |driver| driver.offer(received, permit));
            runtime.block_on(offer)
        });
        installing.await.unwrap_or(Err(Error::STOPPED))?;
        Ok(Response::new(RaftReceipt {}))
    }

    async fn replicas(&self, _: Request<ReplicasRequest>) -> Answer<ReplicasResponse> {
        Ok(Response::new(self.host.status()))
    }

    async fn reconfigure(&self, request: Request<ReconfigureRequest>) -> Answer<RaftReceipt> {
        use reconfigure_request::Change as Asked;
        let request = request.into_inner();
        let change = match request.change {
            Some(Asked::AddVoter(node)) => Change::AddVoter(node),
            Some(Asked::AddLearner(node)) => Change::AddLearner(node),
            Some(Asked::Remove(node)) => Change::Remove(node),
            Some(Asked::TransferLeader(node)) => Change::TransferLeader(node),
            None => return Err(Status::invalid_argument("no change is named")),
        };
        self.host.reconfigure(request.group, change).await?;
        Ok(Response::new(RaftReceipt {}))
    }
}
