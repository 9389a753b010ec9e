//! `ridgeline serve`: all roles in one process, behind the public API.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ridgeline_coordinator::node::{ANNOUNCE_EVERY, Listener, probes};
use ridgeline_coordinator::{Coordinator, Settings, http};
use ridgeline_proto::v1::CreateSignInCodeRequest;
use serde::Serialize;
use tokio::net::TcpListener;

use super::api::{self, Api, Door};
use super::process::{self, GRACE, bind};
use super::settings::{ApiSettings, InferenceSettings, ProcessSettings, StorageSettings};
use super::{Embedded, EmbeddedSettings, settings_file};
use crate::connection::read_token;
use crate::output::{Outcome, Output, printable};

#[derive(clap::Args, Clone, Debug)]
pub struct Args {
    #[command(flatten)]
    storage: StorageSettings,
    #[command(flatten)]
    api: ApiSettings,
    #[command(flatten)]
    inference: InferenceSettings,
    #[command(flatten)]
    process: ProcessSettings,
}

/// What `serve` and `cluster local` print once they take calls.
#[derive(Serialize)]
pub struct Ready {
    pub server: String,
    pub console: String,
    /// The link that signs in to the console. There is none if the token file holds no admin token.
    pub sign_in: Option<String>,
    pub token_file: PathBuf,
    pub processes: Vec<Process>,
}

#[derive(Clone, Serialize)]
pub struct Process {
    pub role: &'static str,
    pub pid: u32,
    /// Where its probes and metrics are.
    pub http: String,
    /// The settings file that starts it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<PathBuf>,
}

impl Ready {
    pub fn offer_sign_in(&mut self, code: Result<String>) {
        self.sign_in = code.ok().map(|code| format!("{}/#sign-in={code}", self.console));
    }

    pub fn print(&self, output: Output) -> std::io::Result<()> {
        if output.json {
            return output.line(self);
        }
        let token_file = printable(&self.token_file.to_string_lossy()).replace('\'', r"'\''");
        let console = match &self.sign_in {
            Some(link) => format!("This link signs in to the console, once:\n\n  {link}"),
            None => format!("The console asks for a token:\n\n  {}", self.console),
        };
        output.text(format_args!(
            "Ready; Ctrl-C stops it. {console}\n\nTo call it from another shell:\n\n  \
             export RIDGELINE_SERVER={}\n  export RIDGELINE_TOKEN=$(cat '{token_file}')\n  \
             ridgeline cluster status\n",
            self.server
        ))
    }
}

pub async fn run(args: Args, output: Output) -> Result<Outcome> {
    let args = settings_file::apply(args.clone(), args.process.config)?;
    let stop = process::start(&args.process)?;
    let data = args.storage.data()?;
    let grpc = Door::new(bind_or_any(args.api.listen, api::GRPC_PORT).await?, &args.api, None)?;
    let http = Door::new(bind_or_any(args.process.http, api::HTTP_PORT).await?, &args.api, None)?;
    let mut ready = Ready {
        server: grpc.url.clone(),
        console: http.url.clone(),
        sign_in: None,
        token_file: api::admin_token_file(&args.api, data)?,
        processes: vec![Process {
            role: "serve",
            pid: std::process::id(),
            http: http.url,
            config: None,
        }],
    };

    let coordinator = Settings {
        replicas: 1,
        most_searches: args.api.most_searches.into(),
        audit_retention: args.api.audit_retention,
        reserve_bytes: args.storage.reserve_bytes(),
    };
    let (inference, memory_bytes) = (args.inference, args.storage.memory_bytes());
    let embedded =
        Embedded::open(data, EmbeddedSettings { coordinator, inference, memory_bytes }).await?;
    let Embedded { coordinator, directory, metrics, .. } = &embedded;
    directory.set_ready(false);
    let (web, probes) = (http::Api::default(), probes(directory.clone(), metrics.clone()));
    web.serve(coordinator);
    let http = Listener::http(http.socket, probes.merge(web.routes()), http.tls.as_ref())?;
    let api = Api::listen(coordinator, grpc).await?;

    let serve = async {
        api::settle_admin_token(coordinator, &ready.token_file, true).await?;
        while !embedded.is_ready() {
            tokio::time::sleep(ANNOUNCE_EVERY / 20).await;
        }
        directory.set_ready(true);
        api.health.set(true).await;
        ready.offer_sign_in(sign_in_code(coordinator, &ready.token_file).await);
        ready.print(output)?;
        coordinator.keep_up().await;
        anyhow::Ok(())
    };
    tokio::select! {
        () = stop.cancelled() => {}
        outcome = serve => outcome?,
        failure = embedded.failed() => return Err(failure.into()),
    }
    directory.set_ready(false);
    tokio::join!(api.close(), http.close(GRACE));
    Ok(Outcome::Done)
}

async fn sign_in_code(coordinator: &Coordinator, token_file: &Path) -> Result<String> {
    let admin =
        coordinator.authenticate(Some(&format!("Bearer {}", read_token(token_file)?))).await?;
    Ok(coordinator.create_sign_in_code(&admin, CreateSignInCodeRequest::default()).await?.code)
}

/// With no address asked for, any free port will do when the usual one is taken.
async fn bind_or_any(address: Option<SocketAddr>, default_port: u16) -> Result<TcpListener> {
    match bind(address, default_port).await {
        Err(_) if address.is_none() => bind(None, 0).await,
        outcome => outcome,
    }
}
