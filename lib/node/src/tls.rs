//! A node's certificate, and the TLS settings made from it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ridgeline_proto::{Code, Result};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use tonic::transport::{
    Certificate, Channel, ClientTlsConfig, Endpoint, Identity, ServerTlsConfig,
};

/// Every peer's certificate has this name, so that it holds whatever address the peer moves to.
pub(super) const PEER_NAME: &str = "ridgeline-peer";
// The names in a Kubernetes TLS secret.
pub(super) const AUTHORITY_FILE: &str = "ca.crt";
pub(super) const CERTIFICATE_FILE: &str = "tls.crt";
pub(super) const KEY_FILE: &str = "tls.key";

/// PEM text.
#[derive(Clone)]
pub struct Credentials {
    /// Whose certificates make a peer. `None` for a certificate that only the API shows.
    authority: Option<Certificate>,
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Credentials {
    /// Reads a certificate and its key, for a listener that asks no certificate of its clients.
    pub fn of_server(folder: &Path) -> Result<Self> {
        let (certificate, key) = (read(folder, CERTIFICATE_FILE)?, read(folder, KEY_FILE)?);
        let credentials = Self { authority: None, certificate, key };
        credentials
            .https()
            .map_err(|error| Code::Invalid.because(format!("{}: {error}", folder.display())))?;
        Ok(credentials)
    }

    /// Reads the cluster's authority too, for mutual TLS.
    pub fn of_peer(folder: &Path) -> Result<Self> {
        let authority = Some(Certificate::from_pem(read(folder, AUTHORITY_FILE)?));
        Ok(Self { authority, ..Self::of_server(folder)? })
    }

    pub(super) fn grpc(&self) -> ServerTlsConfig {
        let config = ServerTlsConfig::new().identity(self.identity());
        self.authority.iter().cloned().fold(config, ServerTlsConfig::client_ca_root)
    }

    pub(super) fn https(&self) -> Result<TlsAcceptor> {
        let config = || -> Result<_, Box<dyn std::error::Error>> {
            let chain =
                CertificateDer::pem_slice_iter(&self.certificate).collect::<Result<_, _>>()?;
            let key = PrivateKeyDer::from_pem_slice(&self.key)?;
            #[allow(
                deprecated,
                reason = "the gRPC listeners use ring too, which builds without cmake"
            )]
            let builder =
                ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()));
            Ok(builder
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain, key)?)
        };
        let unusable =
            |error| format!("{CERTIFICATE_FILE} and {KEY_FILE} are not a usable pair: {error}");
        Ok(Arc::new(config().map_err(|error| Code::Invalid.because(unusable(error)))?).into())
    }

    /// A connection that is made when it is first used, and again whenever it breaks.
    pub fn dial_peer(&self, address: &str) -> Result<Channel> {
        let timeout = Duration::from_secs(3);
        let tls = ClientTlsConfig::new()
            .ca_certificates(self.authority.clone())
            .identity(self.identity())
            .domain_name(PEER_NAME)
            .timeout(timeout);
        let endpoint = Endpoint::from_shared(format!("https://{address}"))
            .and_then(|endpoint| endpoint.tls_config(tls))
            .map_err(|error| Code::Invalid.because(format!("cannot dial {address:?}: {error}")))?;
        Ok(endpoint
            .connect_timeout(timeout)
            .http2_keep_alive_interval(Duration::from_secs(1))
            .keep_alive_timeout(timeout)
            .connect_lazy())
    }

    fn identity(&self) -> Identity {
        Identity::from_pem(&self.certificate, &self.key)
    }
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>> {
    let path = folder.join(name);
    std::fs::read(&path).map_err(|error| {
        let advice = "`ridgeline cluster certs` makes the certificates";
        Code::Invalid.because(format!("cannot read {}: {error}; {advice}", path.display()))
    })
}
