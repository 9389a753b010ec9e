//! `ridgeline gpu-worker`: turns images into templates.

use std::sync::Arc;

use anyhow::Result;
use ridgeline_node::{Listener, describe, machine_memory, new_id, probes};
use ridgeline_proto::MAX_MESSAGE_BYTES;
use ridgeline_proto::peer::worker_server::WorkerServer;
use ridgeline_proto::peer::{Node, Role};
use ridgeline_worker::Runtime;
use ridgeline_worker::service::WorkerService;
use serde_json::{Value, json};
use tonic::service::Routes;

use crate::gauges;
use crate::peer::Peer;
use crate::process::{self, GRACE_PERIOD, bind};
use crate::ready::OnReady;
use crate::settings::{InferenceSettings, PeerSettings, ProcessSettings};

const PEER_PORT: u16 = 7460;
const HTTP_PORT: u16 = 7461;

#[derive(clap::Args, Clone, Debug)]
pub struct Args {
    #[command(flatten)]
    inference: InferenceSettings,
    #[command(flatten)]
    peer: PeerSettings,
    #[command(flatten)]
    pub process: ProcessSettings,
}

pub async fn run(args: Args, on_ready: OnReady<'_, Value>) -> Result<()> {
    let stop = process::start(&args.process)?;
    let (node, worker) = start(new_id(), &args.inference)?;
    let (mut peer, socket) = Peer::bind(&args.peer, PEER_PORT, node).await?;
    let http = bind(args.process.http, HTTP_PORT).await?;
    let line = json!({ "http": format!("http://{}", http.local_addr()?) });
    let _probes = Listener::http(http, probes(peer.directory.clone(), peer.metrics.clone()), None)?;
    gauges::of_worker(&peer.metrics, worker.clone());
    let listener = peer.listen(socket, routes(worker))?;

    let serve = async {
        peer.join(None).await?;
        peer.stay_ready(on_ready, line, async || true).await
    };
    stop.run_until_cancelled(serve).await.transpose()?;
    peer.withdraw().await;
    listener.close(GRACE_PERIOD).await;
    Ok(())
}

/// A device that was asked for and cannot be used is an error.
pub fn start(id: u64, settings: &InferenceSettings) -> Result<(Node, Arc<WorkerService>)> {
    let (runtime, threads) = (Runtime::start(settings.device.into())?, settings.threads());
    tracing::info!(%runtime, threads, "chose the inference runtime");
    let node = Node {
        runtime: runtime.to_string(),
        threads: threads as u32,
        ..describe(id, Role::Worker)
    };
    Ok((node, Arc::new(WorkerService::new(runtime, threads, machine_memory()))))
}

pub fn routes(worker: Arc<WorkerService>) -> Routes {
    Routes::new(WorkerServer::from_arc(worker).max_decoding_message_size(MAX_MESSAGE_BYTES))
}
