//! The product's three roles in this process, behind the public gRPC API on loopback.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ridgeline_coordinator::{grpc, new_secret};
use ridgeline_node::Listener;
use ridgeline_proto::link::Link;
use ridgeline_proto::peer::CountRequest;
use ridgeline_proto::peer::shards_server::Shards;
use ridgeline_proto::peer::worker_server::WorkerServer;
use ridgeline_proto::v1::galleries_client::GalleriesClient;
use ridgeline_proto::v1::operations_client::OperationsClient;
use ridgeline_server::{Embedded, EmbeddedSettings};
use tokio::net::TcpListener;
use tonic::Request;
use tonic::service::Routes;
use tonic::transport::Channel;

use crate::worker::TimedWorker;

pub struct Server {
    pub embedded: Embedded,
    pub worker: Arc<TimedWorker>,
    folder: PathBuf,
    listener: Listener,
    link: Link,
}

impl Server {
    /// Returns once every shard is loaded.
    pub async fn open(folder: &Path) -> Result<Self> {
        let embedded = Embedded::open(folder, EmbeddedSettings::default()).await?;
        let (node, service) = embedded.worker.clone();
        let worker = Arc::new(TimedWorker::new(service));
        let service = WorkerServer::from_arc(worker.clone()).max_decoding_message_size(usize::MAX);
        embedded.directory.attach(node, Routes::new(service));

        let token = new_secret();
        embedded.coordinator.tokens.adopt_admin_token(&token).await?;
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let channel = Channel::from_shared(format!("http://{}", socket.local_addr()?))?;
        let (routes, _) = grpc::public_routes(&embedded.coordinator).await;
        let listener = Listener::grpc(socket, routes, None)?;
        let link = Link::network(channel.connect().await?)
            .with_header("authorization", format!("Bearer {token}").parse()?);
        while !embedded.shards.is_ready() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(Self { embedded, worker, folder: folder.into(), listener, link })
    }

    pub fn galleries(&self) -> GalleriesClient<Link> {
        GalleriesClient::new(self.link.clone())
    }

    pub fn operations(&self) -> OperationsClient<Link> {
        OperationsClient::new(self.link.clone())
    }

    /// Its prints, and the bytes of memory that their indexes take.
    pub async fn size(&self) -> Result<(u64, u64)> {
        let (shards, mut prints, mut bytes) = (&self.embedded.shards, 0, 0);
        for replica in shards.host().status().replicas {
            let count = shards.count(Request::new(CountRequest { shard: replica.group })).await;
            let count = count.context("cannot count a shard's prints")?.into_inner();
            (prints, bytes) = (prints + count.prints, bytes + count.resident_bytes);
        }
        Ok((prints, bytes))
    }

    pub async fn close(self) -> PathBuf {
        drop(self.link);
        self.listener.close(Duration::ZERO).await;
        self.folder
    }
}
