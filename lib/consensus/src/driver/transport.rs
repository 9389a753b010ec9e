//! Carries messages and snapshots to the other nodes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use ridgeline_proto::link::{Dial, Link};
use ridgeline_proto::peer::raft_client::RaftClient;
use ridgeline_proto::peer::{Envelope, RaftBatch};
use ridgeline_proto::{Code, Result};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;

use super::Inbox;
use crate::disk::Disk;
use crate::replica::Outgoing;
use crate::snapshot::{self, CHUNK_TIMEOUT};
use crate::{Error, NodeId, StateMachine};

const QUEUED_ENVELOPES: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(3);
const SNAPSHOTS_AT_ONCE: usize = 2;
/// How long the receiver of a snapshot may take to load it.
const LOAD_TIMEOUT: Duration = Duration::from_secs(1800);

/// Heartbeats and votes have a lane of their own, so that they never wait behind entries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Control,
    Bulk,
}

pub struct Transport<M> {
    runtime: Handle,
    dial: Arc<dyn Dial>,
    inbox: Inbox<M>,
    queues: HashMap<(NodeId, Lane), mpsc::Sender<Envelope>>,
    snapshot_permits: Arc<Semaphore>,
}

impl<M: StateMachine> Transport<M> {
    pub fn new(dial: Arc<dyn Dial>, inbox: Inbox<M>) -> Self {
        let snapshot_permits = Arc::new(Semaphore::new(SNAPSHOTS_AT_ONCE));
        Self { runtime: Handle::current(), dial, inbox, queues: HashMap::new(), snapshot_permits }
    }

    /// Never waits. What does not fit in the queue is lost, and Raft sends it again.
    pub fn send(&mut self, node: NodeId, outgoing: Outgoing) {
        let (envelope, lane) = match outgoing {
            Outgoing::Control(envelope) => (envelope, Lane::Control),
            Outgoing::Entries(envelope) => (envelope, Lane::Bulk),
            Outgoing::Snapshot(envelope, disk) => return self.start_snapshot(node, envelope, disk),
        };
        let queue = self.queues.entry((node, lane)).or_insert_with(|| {
            let (queue, queued) = mpsc::channel(QUEUED_ENVELOPES);
            self.runtime.spawn(deliver(node, queued, self.dial.clone(), self.inbox.clone()));
            queue
        });
        let _ = queue.try_send(envelope);
    }

    fn start_snapshot(&self, node: NodeId, envelope: Envelope, disk: Arc<dyn Disk>) {
        let Ok(replica) = snapshot::request(&envelope).map(|request| request.to) else { return };
        let (dial, inbox, permits) =
            (self.dial.clone(), self.inbox.clone(), self.snapshot_permits.clone());
        self.runtime.spawn(async move {
            let group = envelope.group;
            let permit = permits.acquire().await;
            let sent = stream_snapshot(node, &*dial, envelope, disk).await;
            drop(permit);
            if let Err(error) = &sent {
                tracing::warn!(group, node = format!("{node:016x}"), %error, "a snapshot failed");
                sleep(Duration::from_millis(500)).await;
            }
            inbox.post(move |driver| {
                if let Ok(leader) = driver.replica(group) {
                    leader.report_snapshot(replica, sent.is_ok());
                }
            });
        });
    }
}

async fn deliver<M: StateMachine>(
    node: NodeId,
    mut queued: mpsc::Receiver<Envelope>,
    dial: Arc<dyn Dial>,
    inbox: Inbox<M>,
) {
    while let Some(first) = queued.recv().await {
        let mut bytes = first.encoded_len();
        let mut envelopes = vec![first];
        while bytes < BATCH_BYTES
            && let Ok(next) = queued.try_recv()
        {
            bytes += next.encoded_len();
            envelopes.push(next);
        }
        let call = async { Ok(client(node, &*dial)?.deliver(RaftBatch { envelopes }).await?) };
        let stalled = |_| Err(Code::TimedOut.because("the node does not answer"));
        let delivered = timeout(DELIVERY_TIMEOUT, call).await.unwrap_or_else(stalled);
        if let Err(error) = delivered {
            tracing::debug!(node = format!("{node:016x}"), %error, "messages were lost");
            while queued.try_recv().is_ok() {}
            inbox.post(move |driver| {
                driver
                    .engine
                    .replicas
                    .values_mut()
                    .for_each(|replica| replica.report_unreachable(node));
            });
            sleep(Duration::from_millis(50)).await;
        }
    }
}

async fn stream_snapshot(
    node: NodeId,
    dial: &dyn Dial,
    envelope: Envelope,
    disk: Arc<dyn Disk>,
) -> Result<()> {
    let mut client = client(node, dial)?;
    let (sink, chunks) = mpsc::channel(2);
    let runtime = Handle::current();
    let reading = tokio::task::spawn_blocking(move || {
        snapshot::send(&*disk, &envelope, &mut |chunk| {
            // The Raft thread waits for this reader when it closes the store, so a receiver that
            // has stalled must not keep it here.
            let closed = async {
                while disk.check().is_ok() {
                    sleep(Duration::from_millis(50)).await;
                }
            };
            let sent = runtime.block_on(async {
                tokio::select! {
                    sent = sink.send_timeout(chunk, CHUNK_TIMEOUT) => sent.ok(),
                    () = closed => None,
                }
            });
            sent.ok_or(Error::Unavailable("the node stopped taking chunks"))
        })
    });
    let timeout = async {
        let read = reading.await.unwrap_or(Err(Error::STOPPED));
        // After a failure, a moment in which the receiver can say why.
        sleep(if read.is_ok() { LOAD_TIMEOUT } else { DELIVERY_TIMEOUT }).await;
        read.err().unwrap_or(Error::Unavailable("the node did not finish loading"))
    };
    tokio::select! {
        answer = client.install_snapshot(ReceiverStream::new(chunks)) => Ok(answer.map(drop)?),
        failure = timeout => Err(failure.into()),
    }
}

fn client(node: NodeId, dial: &dyn Dial) -> Result<RaftClient<Link>> {
    dial.link(node)
        .map(RaftClient::new)
        .ok_or_else(|| Code::Unavailable.because("its address is unknown"))
}
