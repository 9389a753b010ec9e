//! Gives a command one client of the public API, whether the gallery is in a folder or on a server.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use futures::future::select_ok;
use ridgeline_node::{DataFolder, read_token};
use ridgeline_proto::link::Link;
use ridgeline_proto::v1::casework_client;
use ridgeline_proto::v1::galleries_client::GalleriesClient;
use ridgeline_proto::v1::operations_client::OperationsClient;
use ridgeline_proto::v1::people_client;
use ridgeline_proto::v1::transactions_client::TransactionsClient;
use ridgeline_proto::v1::{Backlog, ListLeadsResponse, UnsolvedRequest};
use ridgeline_proto::{Error, MAX_MESSAGE_BYTES};
use ridgeline_server::{Embedded, EmbeddedSettings};
use tempfile::TempDir;
use tonic::codegen::http::HeaderValue;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::output::WrongCall;

const TOKEN_VARIABLE: &str = "RIDGELINE_TOKEN";
const SERVER_VARIABLE: &str = "RIDGELINE_SERVER";
const TIMEOUT: Duration = Duration::from_secs(20);
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a server that is not ready yields to one that is.
const UNREADY_HANDICAP: Duration = Duration::from_secs(1);

pub type Client = GalleriesClient<Link>;
pub type PeopleClient = people_client::PeopleClient<Link>;
pub type CaseworkClient = casework_client::CaseworkClient<Link>;

/// Where the galleries are.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Connection")]
pub struct Place {
    /// The folder that holds the galleries; this process does all the work
    #[arg(long, value_name = "DIR", conflicts_with = "server")]
    pub data: Option<PathBuf>,
    /// A coordinator, or several joined by commas, called with the token in RIDGELINE_TOKEN
    /// [env: RIDGELINE_SERVER]
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// Read the token from this file
    #[arg(long, value_name = "FILE", env = "RIDGELINE_TOKEN_FILE")]
    pub token_file: Option<PathBuf>,
    /// The authority that signed an https server's certificate
    #[arg(long, value_name = "FILE", env = "RIDGELINE_CA")]
    pub ca: Option<PathBuf>,
}

/// One gallery.
#[derive(clap::Args, Clone, Debug)]
pub struct Target {
    /// Which of several galleries
    #[arg(long, value_name = "NAME", default_value = "default", help_heading = "Connection")]
    pub gallery: String,
    #[command(flatten)]
    pub place: Place,
}

/// What to do when `--data` names a folder that holds no galleries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Fail.
    Existing,
    Create,
    /// Work in a temporary folder, as also when neither a folder nor a server is named.
    Scratch,
}

/// Dropping it closes a folder's stores and lets go of the folder.
pub struct Connection {
    link: Link,
    embedded: Option<Embedded>,
    _scratch: Option<TempDir>,
}

impl Target {
    pub fn embedded(data: &Path) -> Self {
        Self {
            gallery: "default".into(),
            place: Place { data: Some(data.into()), ..Place::default() },
        }
    }

    pub async fn open(&self, need: Need) -> Result<Connection> {
        self.place.open(need).await
    }
}

impl Place {
    pub async fn open(&self, need: Need) -> Result<Connection> {
        let server = self.server.clone().or_else(|| std::env::var(SERVER_VARIABLE).ok());
        let (data, scratch) = match (&self.data, server) {
            (Some(data), _) if need == Need::Create || DataFolder::exists(data) => {
                (data.clone(), None)
            }
            (None, Some(servers)) => {
                return Ok(Connection {
                    link: self.dial(&servers).await?,
                    embedded: None,
                    _scratch: None,
                });
            }
            _ if need == Need::Scratch => {
                let scratch =
                    TempDir::with_prefix("ridgeline-").context("cannot make a temporary folder")?;
                (scratch.path().to_owned(), Some(scratch))
            }
            (Some(data), _) => {
                bail!("{} holds no gallery; `ridgeline enroll` makes one", data.display())
            }
            (None, None) => bail!(WrongCall("give --data DIR or --server URL".into())),
        };
        let embedded = Embedded::open(&data, EmbeddedSettings::default()).await?;
        Ok(Connection { link: embedded.link(), embedded: Some(embedded), _scratch: scratch })
    }

    /// Begins with whichever server answers first, and keeps the others in reserve.
    async fn dial(&self, servers: &str) -> Result<Link> {
        let urls: Vec<_> = servers.split(',').map(str::trim).collect();
        let timeout = if urls.len() > 1 { FAILOVER_TIMEOUT } else { TIMEOUT };
        let endpoints =
            urls.iter().map(|url| self.endpoint(url, timeout)).collect::<Result<Vec<_>>>()?;
        let authorization = self.authorization()?;
        let mut channels: Vec<_> = endpoints.iter().map(Endpoint::connect_lazy).collect();
        let checks = channels.iter().cloned().enumerate().map(|(index, channel)| {
            Box::pin(async move {
                let mut health = HealthClient::new(Link::network(channel));
                let answer = health.check(HealthCheckRequest::default()).await?.into_inner();
                if answer.status() != ServingStatus::Serving {
                    tokio::time::sleep(UNREADY_HANDICAP).await;
                }
                Ok(index)
            })
        });
        let first = ridgeline_proto::Context::within(TIMEOUT, select_ok(checks)).await;
        let (first, _) =
            first.map_err(|error: Error| anyhow::anyhow!("cannot reach {servers}: {error}"))?;
        Ok(Link::with_spares(channels.remove(first), channels)
            .with_header("authorization", authorization))
    }

    /// A server that is silent for `timeout` is given up.
    fn endpoint(&self, url: &str, timeout: Duration) -> Result<Endpoint> {
        let wrong = |why: &str| WrongCall(format!("--server {url}: {why}"));
        let not_a_url = || wrong("not a URL such as http://127.0.0.1:7440 or https://host:7440");
        let endpoint = Endpoint::from_shared(url.to_owned()).map_err(|_| not_a_url())?;
        let host = endpoint.uri().host().ok_or_else(not_a_url)?.trim_matches(['[', ']']).to_owned();
        let is_loopback =
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let endpoint = match endpoint.uri().scheme_str() {
            Some("http") if is_loopback => endpoint,
            Some("http") => {
                bail!(wrong("http would show the token and the prints to the network; use https"))
            }
            Some("https") => {
                let ca = self
                    .ca
                    .as_ref()
                    .ok_or_else(|| wrong("give the cluster's ca.crt with --ca or RIDGELINE_CA"))?;
                let pem =
                    std::fs::read(ca).with_context(|| format!("cannot read {}", ca.display()))?;
                let tls = ClientTlsConfig::new()
                    .ca_certificate(Certificate::from_pem(pem))
                    .domain_name(host);
                endpoint.tls_config(tls.timeout(timeout))?
            }
            _ => bail!(not_a_url()),
        };
        Ok(endpoint
            .connect_timeout(timeout)
            .http2_keep_alive_interval(Duration::from_secs(1))
            .keep_alive_timeout(timeout))
    }

    fn authorization(&self) -> Result<HeaderValue> {
        let token = match &self.token_file {
            Some(file) => read_token(file)?,
            None => std::env::var(TOKEN_VARIABLE).unwrap_or_default(),
        };
        if token.trim().is_empty() {
            bail!("the server needs a token: set {TOKEN_VARIABLE} or give --token-file");
        }
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .context("the token is more than one line of text")?;
        value.set_sensitive(true);
        Ok(value)
    }
}

impl Connection {
    pub fn galleries(&self) -> Client {
        Client::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn casework(&self) -> CaseworkClient {
        CaseworkClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn people(&self) -> PeopleClient {
        PeopleClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// No job runs in the background then, so the command must drive it.
    pub fn is_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    pub fn transactions(&self) -> TransactionsClient<Link> {
        TransactionsClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn operations(&self) -> OperationsClient<Link> {
        OperationsClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// The queue of leads. Nothing runs between the commands on a folder, so there it first does
    /// what is due.
    pub async fn leads(&self, request: UnsolvedRequest) -> Result<ListLeadsResponse, Error> {
        let mut client = self.casework();
        let queue = client.list_leads(request.clone()).await?.into_inner();
        let is_due = |backlog: &Backlog| backlog.waiting > 0 && backlog.paused_until.is_empty();
        if !(self.is_embedded() && queue.backlog.as_ref().is_some_and(is_due)) {
            return Ok(queue);
        }
        client.catch_up_unsolved(request.clone()).await?;
        Ok(client.list_leads(request).await?.into_inner())
    }

    /// Does for a folder what a server does by itself. Never ends.
    pub async fn keep_reenrolling(&self) {
        match &self.embedded {
            Some(embedded) => embedded.keep_reenrolling().await,
            None => std::future::pending().await,
        }
    }
}
