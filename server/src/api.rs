//! The public listeners and the first token, which `coordinator` and `serve` share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use backon::Retryable;
use ridgeline_coordinator::grpc::{self, Health};
use ridgeline_coordinator::http::provider::{Provider, ProviderSettings};
use ridgeline_coordinator::{Coordinator, http, new_secret};
use ridgeline_node::{ANNOUNCE_EVERY, Credentials, Listener, read_token, write_private};
use tokio::net::TcpListener;

use crate::process::GRACE_PERIOD;
use crate::settings::{ApiSettings, WrongCall};

pub const GRPC_PORT: u16 = 7440;
pub const HTTP_PORT: u16 = 7441;

/// A bound socket, with the certificate that it shows.
pub struct ApiSocket {
    pub socket: TcpListener,
    pub tls: Option<Credentials>,
    pub url: String,
}

impl ApiSocket {
    /// Off loopback there must be a certificate: the API's own, or else the node's.
    pub fn new(
        socket: TcpListener,
        settings: &ApiSettings,
        node_tls: Option<&Path>,
    ) -> Result<Self> {
        let address = socket.local_addr()?;
        let tls = match (settings.api_tls.as_deref(), node_tls) {
            (None, _) if address.ip().is_loopback() => None,
            (Some(folder), _) | (None, Some(folder)) => Some(Credentials::of_server(folder)?),
            (None, None) => bail!(WrongCall(format!(
                "{address} is open to the network, so it needs --api-tls DIR; `ridgeline cluster certs` makes one"
            ))),
        };
        let host = match address.ip().is_unspecified() {
            true => format!("localhost:{}", address.port()),
            false => address.to_string(),
        };
        Ok(Self {
            url: format!("{}://{host}", if tls.is_some() { "https" } else { "http" }),
            socket,
            tls,
        })
    }
}

/// The public gRPC listener.
pub struct Api {
    coordinator: Arc<Coordinator>,
    listener: Listener,
    pub health: Health,
}

impl Api {
    pub async fn listen(coordinator: &Arc<Coordinator>, bound: ApiSocket) -> Result<Self> {
        let (routes, health) = grpc::public_routes(coordinator).await;
        let listener = Listener::grpc(bound.socket, routes, bound.tls.as_ref())?;
        Ok(Self { coordinator: coordinator.clone(), listener, health })
    }

    /// Returns when the calls in flight are answered.
    pub async fn close(self) {
        self.health.set(false).await;
        self.coordinator.drain();
        self.listener.close(GRACE_PERIOD).await;
    }
}

/// The HTTP API and the console, with sign-in through the identity provider if one is set.
pub fn web(settings: &ApiSettings) -> Result<http::Api> {
    let issuer = match (&settings.oidc_issuer, settings.oidc_group.is_empty()) {
        (None, true) => return Ok(http::Api::new(None)),
        (Some(issuer), false) => issuer.clone(),
        _ => bail!(WrongCall("--oidc-issuer and --oidc-group need each other".into())),
    };
    let provider = Provider::new(ProviderSettings {
        issuer,
        client_id: settings.oidc_client_id.clone(),
        client_secret: settings.oidc_client_secret_file.as_deref().map(read_token).transpose()?,
        scopes: settings.oidc_scopes.clone(),
        groups_claim: settings.oidc_groups_claim.clone(),
        rules: settings.oidc_group.clone(),
    });
    Ok(http::Api::new(Some(provider.map_err(|error| WrongCall(error.message))?)))
}

pub fn admin_token_file(settings: &ApiSettings, data: &Path) -> Result<PathBuf> {
    Ok(std::path::absolute(
        settings.admin_token_file.clone().unwrap_or_else(|| data.join("admin.token")),
    )?)
}

/// Adopts the token in `file`. If there is no file and no token yet, a coordinator that `may_make`
/// one writes it first, so that no crash leaves a cluster that nobody can enter.
pub async fn settle_admin_token(
    coordinator: &Coordinator,
    file: &Path,
    may_make: bool,
) -> Result<()> {
    let settle = || async {
        if !file.exists() {
            if !may_make || coordinator.tokens.has_tokens().await? {
                return Ok(());
            }
            write_private(file, &new_secret())?;
            tracing::info!(file = %file.display(), "wrote the first admin token");
        }
        let adopted = coordinator.tokens.adopt_admin_token(&read_token(file)?).await;
        adopted.with_context(|| file.display().to_string())
    };
    // The other coordinators may take any time to start and form a quorum.
    let is_transient = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(ridgeline_proto::Error::is_transient)
    };
    settle.retry(std::iter::repeat(ANNOUNCE_EVERY)).when(is_transient).await
}
