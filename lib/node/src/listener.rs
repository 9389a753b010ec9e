//! Serves gRPC or HTTP on a socket, and stops without cutting off what is in flight.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use ridgeline_proto::{Code, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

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
        let incoming = TcpIncoming::from(socket).with_nodelay(Some(true));
        let stopped = stop.clone().cancelled_owned();
        Ok(Self::spawn(
            stop,
            server.add_routes(routes).serve_with_incoming_shutdown(incoming, stopped),
        ))
    }

    pub fn http(socket: TcpListener, router: Router, tls: Option<&Credentials>) -> Result<Self> {
        let stop = CancellationToken::new();
        let stopped = stop.clone().cancelled_owned();
        Ok(match tls {
            None => Self::spawn(
                stop,
                axum::serve(socket, router).with_graceful_shutdown(stopped).into_future(),
            ),
            Some(tls) => {
                let socket =
                    TlsSocket { socket, acceptor: tls.https()?, handshakes: JoinSet::new() };
                Self::spawn(
                    stop,
                    axum::serve(socket, router).with_graceful_shutdown(stopped).into_future(),
                )
            }
        })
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

/// Shakes hands with many clients at once, so that a slow one holds up no other.
struct TlsSocket {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl axum::serve::Listener for TlsSocket {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, address) = axum::serve::Listener::accept(&mut self.socket) => {
                    let handshake = timeout(HANDSHAKE_WITHIN, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, address)) });
                }
                Some(handshake) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = handshake {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}
