//! Serves gRPC or HTTP on a socket, and stops without cutting off what is in flight.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use futures::TryStreamExt;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use ridgeline_proto::{Code, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::stalls::{STALL_TIMEOUT, TimedSocket};
use crate::tls::Credentials;

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);

/// A running server. Dropping it stops it from accepting.
pub struct Listener {
    stop: CancellationToken,
    task: JoinSet<()>,
}

impl Listener {
    /// Credentials that name an authority admit only callers with its certificates.
    pub fn grpc(socket: TcpListener, routes: Routes, tls: Option<&Credentials>) -> Result<Self> {
        let mut server = Server::builder().http2_keepalive_interval(Some(Duration::from_secs(20)));
        if let Some(tls) = tls {
            let unusable =
                |error| Code::Invalid.because(format!("unusable certificates: {error:?}"));
            server = server.tls_config(tls.grpc().timeout(HANDSHAKE_WITHIN)).map_err(unusable)?;
        }
        let stop = CancellationToken::new();
        let incoming = TcpIncoming::from(socket).with_nodelay(Some(true)).map_ok(TimedSocket::new);
        let stopped = stop.clone().cancelled_owned();
        Ok(Self::spawn(
            stop,
            server.add_routes(routes).serve_with_incoming_shutdown(incoming, stopped),
        ))
    }

    pub fn http(socket: TcpListener, router: Router, tls: Option<&Credentials>) -> Result<Self> {
        let stop = CancellationToken::new();
        let tls = tls.map(Credentials::https).transpose()?;
        Ok(Self::spawn(stop.clone(), accept_http(socket, router, tls, stop)))
    }

    /// Takes no more calls, and waits up to `grace` for those in flight.
    pub async fn close(mut self, grace: Duration) {
        self.stop.cancel();
        if timeout(grace, self.task.join_next()).await.is_err() {
            tracing::debug!("closed a listener with connections still open");
        }
    }

    fn spawn<E: std::fmt::Display>(
        stop: CancellationToken,
        server: impl Future<Output = Result<(), E>> + Send + 'static,
    ) -> Self {
        let mut task = JoinSet::new();
        task.spawn(async move {
            if let Err(error) = server.await {
                tracing::error!(%error, "a listener failed");
            }
        });
        Self { stop, task }
    }
}

/// `axum::serve` has no time-outs, so a client that never finished its request would stay for ever.
async fn accept_http(
    mut socket: TcpListener,
    router: Router,
    tls: Option<TlsAcceptor>,
    stop: CancellationToken,
) -> Result<(), Infallible> {
    let mut connections = JoinSet::new();
    while let Some((stream, _)) =
        stop.run_until_cancelled(axum::serve::Listener::accept(&mut socket)).await
    {
        while connections.try_join_next().is_some() {}
        let (stream, router, tls, stop) =
            (TimedSocket::new(stream), router.clone(), tls.clone(), stop.clone());
        connections.spawn(async move {
            let Some(tls) = tls else { return serve_http(stream, router, stop).await };
            if let Ok(Ok(stream)) = timeout(HANDSHAKE_WITHIN, tls.accept(stream)).await {
                serve_http(stream, router, stop).await;
            }
        });
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
    Ok(())
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    stop: CancellationToken,
) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(STALL_TIMEOUT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = pin!(connection);
    // A connection's failure concerns only its client.
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
