//! `ridgeline cluster local`: a replicated cluster of processes on loopback.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{ValueEnum, value_parser};
use futures::stream::{FuturesUnordered, StreamExt};
use ridgeline_coordinator::new_secret;
use ridgeline_node::{
    ANNOUNCE_EVERY, DataFolder, Owner, make_certificates, read_token, role_name, write_private,
};
use ridgeline_proto::link::Link;
use ridgeline_proto::peer::Role;
use ridgeline_proto::v1::operations_client::OperationsClient;
use ridgeline_proto::v1::{ClusterStatusRequest, CreateSignInCodeRequest};
use tokio::process::{Child, Command};
use toml::{Table, toml};
use tonic::transport::Endpoint;

use crate::process::{loopback, stop_on_signal};
use crate::ready::{OnReady, Process, Ready};
use crate::settings::DeviceName;

/// Below the ports that the system gives to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;
/// For peers, HTTP and the public API.
const PORTS_PER_NODE: usize = 3;
const CALL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args, Clone, Debug)]
pub struct Args {
    /// The folder for every node's data, settings and log; it is made if it is missing
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Fixed when the folder is made
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..=7))]
    coordinators: u8,
    /// A shard node that the folder holds already is always started
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..=32))]
    shard_nodes: u8,
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(1..=32))]
    workers: u8,
    /// What the workers run the models on
    #[arg(long, default_value = "auto")]
    device: DeviceName,
}

struct Member {
    role: Role,
    name: String,
    peer: String,
    http: String,
    api: String,
}

/// `on_start` is given the number of nodes and their folder, and `on_loss` a line on each that stops.
pub async fn run(
    args: Args,
    on_start: impl Fn(usize, &Path),
    on_ready: OnReady<'_, Ready>,
    on_loss: impl Fn(&str),
) -> Result<()> {
    let stop = stop_on_signal()?;
    let folder = DataFolder::open(&std::path::absolute(&args.data)?, Owner::LocalCluster)?;
    let data = folder.path();
    let token_file = data.join("admin.token");
    if !token_file.exists() {
        write_private(&token_file, &new_secret())?;
    }
    make_certificates(&data.join("tls"), &[])?;
    let members = plan(&args, &folder)?;

    let (mut processes, mut stdins, mut exits) = (Vec::new(), Vec::new(), FuturesUnordered::new());
    for member in &members {
        let config = data.join(format!("{}.toml", member.name));
        fs::write(&config, settings(member, &members, args.device).to_string())?;
        let mut child = spawn(member, &config)?;
        let (role, http) = (role_name(member.role), format!("http://{}", member.http));
        let process =
            Process { role, pid: child.id().unwrap_or_default(), http, config: Some(config) };
        processes.push(process.clone());
        stdins.push(child.stdin.take());
        exits.push(async move { (child.wait().await, process) });
    }
    let coordinators = members.iter().filter(|member| member.role == Role::Coordinator);
    let servers: Vec<_> = coordinators.map(|member| format!("http://{}", member.api)).collect();
    let mut ready = Ready {
        server: servers.join(","),
        console: processes[0].http.clone(),
        sign_in: None,
        token_file: token_file.clone(),
        processes,
    };

    on_start(members.len(), data);
    let supervise = async {
        tokio::select! {
            () = until_all_are_ready(&servers, &token_file, members.len()) => {
                ready.offer_sign_in(sign_in_code(&servers[0], &token_file).await);
                on_ready(&ready)?;
            }
            Some((_, process)) = exits.next() => bail!("a {} could not start: {}", process.role, last_log_line(&process)),
        }
        // A node is not restarted, so that one can be killed to see what the cluster does without it.
        while let Some((status, Process { role, config, .. })) = exits.next().await {
            let config = config.unwrap_or_default();
            let again = format!("ridgeline {role} --config {}", config.display());
            on_loss(&format!("A {role} has stopped ({}). To start it again: {again}", status?));
        }
        bail!("every node has stopped")
    };
    let outcome: Option<Result<()>> = stop.run_until_cancelled(supervise).await;
    drop(stdins);
    while exits.next().await.is_some() {}
    outcome.unwrap_or(Ok(()))
}

fn plan(args: &Args, folder: &DataFolder) -> Result<Vec<Member>> {
    let name = |role, number: u8| format!("{}-{number}", role_name(role));
    let held =
        |role| (1..=u8::MAX).rfind(|number| folder.path().join(name(role, *number)).exists());
    let counts = [
        (Role::Coordinator, held(Role::Coordinator).unwrap_or(args.coordinators)),
        (Role::ShardNode, held(Role::ShardNode).unwrap_or(0).max(args.shard_nodes)),
        (Role::Worker, args.workers),
    ];
    let nodes: Vec<_> = counts
        .into_iter()
        .flat_map(|(role, count)| (1..=count).map(move |number| (role, number)))
        .collect();

    // The folder picks where to look, so it gets the same ports each time and two folders seldom meet.
    let start = folder.node() as usize % PORTS.len();
    let candidates = PORTS.cycle().skip(start).take(PORTS.len()).map(loopback);
    let free = candidates.filter(|address| std::net::TcpListener::bind(address).is_ok());
    let addresses: Vec<_> =
        free.take(nodes.len() * PORTS_PER_NODE).map(|address| address.to_string()).collect();
    if addresses.len() < nodes.len() * PORTS_PER_NODE {
        bail!("too few ports are free on loopback");
    }
    let member = |((role, number), [peer, http, api]): (_, [String; PORTS_PER_NODE])| Member {
        role,
        name: name(role, number),
        peer,
        http,
        api,
    };
    Ok(nodes.into_iter().zip(addresses.as_chunks().0.iter().cloned()).map(member).collect())
}

/// Paths are relative to the settings file.
fn settings(member: &Member, all: &[Member], device: DeviceName) -> Table {
    let of_role = |role| all.iter().filter(move |member| member.role == role);
    let join: Vec<_> = of_role(Role::Coordinator).map(|member| member.peer.clone()).collect();
    let replicas = of_role(Role::ShardNode).count().min(3) as u8;
    let device =
        device.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    let Member { name, peer, http, api, .. } = member;
    let mut settings =
        toml! { join = join  tls = "tls/node"  peer = (peer.as_str())  http = (http.as_str()) };
    settings.extend(match member.role {
        Role::Coordinator => toml! {
            data = (name.as_str())  listen = (api.as_str())  replicas = replicas  admin-token-file = "admin.token"
        },
        Role::ShardNode => toml! { data = (name.as_str()) },
        _ => toml! { device = device },
    });
    settings
}

/// The node is in a process group of its own and stops when its standard input ends, so Ctrl-C
/// reaches this process alone, and no node outlives it however it dies.
fn spawn(member: &Member, config: &Path) -> Result<Child> {
    let log = File::options().create(true).append(true).open(config.with_extension("log"))?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args([role_name(member.role), "--stop-with-stdin", "--config"]).arg(config);
    for variable in [
        "DATA",
        "PEER",
        "HTTP",
        "LISTEN",
        "ADVERTISE",
        "JOIN",
        "TLS",
        "API_TLS",
        "ADMIN_TOKEN_FILE",
    ] {
        command.env_remove(format!("RIDGELINE_{variable}"));
    }
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).process_group(0);
    command.spawn().with_context(|| format!("cannot start {}", member.name))
}

/// Waits until each coordinator sees every node ready and every group led.
async fn until_all_are_ready(servers: &[String], token_file: &Path, nodes: usize) {
    for server in servers {
        let sees_all = async || {
            let mut operations = operations(server, token_file).ok()?;
            let status = match operations.cluster_status(ClusterStatusRequest {}).await {
                Ok(status) => status.into_inner(),
                // The first token may have been revoked since, and it takes a quorum to say so.
                Err(refusal) => return refusal.message().contains("revoked").then_some(()),
            };
            let ready = status.nodes.iter().filter(|node| node.state == "ready").count();
            (ready >= nodes && status.groups.iter().all(|group| group.available)).then_some(())
        };
        while sees_all().await.is_none() {
            tokio::time::sleep(ANNOUNCE_EVERY / 2).await;
        }
    }
}

async fn sign_in_code(server: &str, token_file: &Path) -> Result<String> {
    let mut operations = operations(server, token_file)?;
    Ok(operations.create_sign_in_code(CreateSignInCodeRequest::default()).await?.into_inner().code)
}

fn operations(server: &str, token_file: &Path) -> Result<OperationsClient<Link>> {
    let link = Link::network(
        Endpoint::from_shared(server.to_owned())?.timeout(CALL_TIMEOUT).connect_lazy(),
    );
    let bearer = format!("Bearer {}", read_token(token_file)?).parse()?;
    Ok(OperationsClient::new(link.with_header("authorization", bearer)))
}

fn last_log_line(process: &Process) -> String {
    let log = process.config.clone().unwrap_or_default().with_extension("log");
    let text = fs::read_to_string(&log).unwrap_or_default();
    format!(
        "{} (see {})",
        text.lines().last().unwrap_or_default().trim_start_matches("error: "),
        log.display()
    )
}
