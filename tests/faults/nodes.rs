//! Three coordinators, four shard nodes and two workers, each on its own test host.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use ridgeline_proto::link::Link;
use tempfile::TempDir;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

use super::disks::{Disk, Remnant, tear};
use super::network::Network;
use crate::fixtures::program::{Run, Running, ridgeline};
use crate::fixtures::server::signal;

pub const COORDINATORS: Range<usize> = 0..3;
pub const SHARD_NODES: Range<usize> = 3..7;
pub const WORKERS: Range<usize> = 7..9;
pub const ALL: Range<usize> = 0..9;

const TOKEN: &str = "the-admin-token-of-the-fault-test";

pub struct Nodes {
    processes: Vec<Option<Running>>,
    pub network: Network,
    /// Empty on loopback.
    disks: Vec<Disk>,
    /// The nodes whose process has met a full disk, and so may exit.
    starved: BTreeSet<usize>,
    /// The nodes whose disk is full now.
    full: BTreeSet<usize>,
    folder: TempDir,
}

fn data(node: usize) -> String {
    format!("data-{node}")
}

impl Nodes {
    pub fn start_all() -> Self {
        let (network, folder) = (Network::of(ALL.len()), TempDir::new().unwrap());
        let hosts: Vec<_> = COORDINATORS.map(|node| network.address(node)).collect();
        ridgeline![
            "cluster",
            "certs",
            "--out",
            folder.path().join("tls"),
            "--host",
            hosts.join(",")
        ]
        .exits(0);
        fs::write(folder.path().join("token"), TOKEN).unwrap();
        let stateful = (0..WORKERS.start).filter(|_| network.can_cut());
        let disks = stateful.map(|node| Disk::mount(folder.path().join(data(node)))).collect();
        let (processes, [starved, full]) = (ALL.map(|_| None).collect(), Default::default());
        let mut nodes = Self { processes, network, disks, starved, full, folder };
        nodes.revive();
        nodes
    }

    pub fn peer_address(&self, node: usize) -> String {
        format!("{}:7442", self.network.address(node))
    }

    /// The folder to which the shard nodes write backups.
    pub fn backup(&self) -> PathBuf {
        self.folder.path().join("backup")
    }

    /// Starts the nodes that were killed, or that a full disk has ended. No other may have exited.
    pub fn revive(&mut self) {
        for node in ALL {
            match self.processes[node].as_mut().map(|it| it.child.try_wait().unwrap()) {
                Some(None) => continue,
                Some(Some(status)) => {
                    let is_due = self.starved.contains(&node) && status.code() == Some(1);
                    assert!(is_due, "node {node} has ended with {status}");
                }
                None => {}
            }
            self.start(node);
        }
    }

    pub fn start(&mut self, node: usize) {
        if !self.full.contains(&node) {
            self.starved.remove(&node);
        }
        self.processes[node] = Some(self.command(node).start());
    }

    /// A node that the full disk has ended is first started on it, as a supervisor would do.
    pub async fn free_disk(&mut self, node: usize) {
        self.revive();
        tokio::time::sleep(Duration::from_millis(300)).await;
        self.disks[node].make_room();
        self.full.remove(&node);
    }

    fn command(&self, node: usize) -> Command {
        let at = |port| format!("{}:{port}", self.network.address(node));
        let mut command = self.network.command(node, env!("CARGO_BIN_EXE_ridgeline"));
        if COORDINATORS.contains(&node) {
            command.args([
                "coordinator",
                "--listen",
                &at(7440),
                "--api-tls",
                "tls/node",
                "--admin-token-file",
                "token",
            ]);
        } else if SHARD_NODES.contains(&node) {
            command.arg("shard-node").env("RIDGELINE_BACKUP_LOCATION", self.backup());
        }
        if WORKERS.contains(&node) {
            command.args(["gpu-worker", "--device", "cpu"]);
        } else {
            // With no reserve, nothing keeps the writes from a disk that is full.
            command.args(["--data", &data(node), "--disk-reserve-mib", "0"]);
        }
        let seeds: Vec<_> = COORDINATORS.map(|node| self.peer_address(node)).collect();
        command.args(["--tls", "tls/node", "--join", &seeds.join(","), "--stop-with-stdin"]);
        command.args(["--peer", &self.peer_address(node), "--http", &at(7441)]);
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder.path().join(format!("{node}.log")));
        command.current_dir(&self.folder).stdin(Stdio::piped()).stderr(log.unwrap());
        command
    }

    /// With SIGKILL, and all of them before any is waited for.
    pub fn kill(&mut self, nodes: Range<usize>) {
        for process in self.processes[nodes.clone()].iter_mut().flatten() {
            process.child.kill().unwrap();
        }
        self.processes[nodes].fill_with(|| None);
    }

    /// Only after [`Self::kill`].
    pub fn tear(&self, node: usize, remnants: &[Remnant], random: &mut ChaCha8Rng) {
        tear(&self.folder.path().join(data(node)), remnants, random);
    }

    pub fn fill_disk(&mut self, node: usize) {
        self.starved.insert(node);
        self.full.insert(node);
        self.disks[node].fill();
    }

    pub fn signal(&self, node: usize, name: &str) {
        signal(name, self.processes[node].as_ref().unwrap().child.id());
    }

    /// The public API of each coordinator. The test itself is never cut off.
    pub fn links(&self) -> Vec<Link> {
        let authority =
            Certificate::from_pem(fs::read(self.folder.path().join("tls/ca.crt")).unwrap());
        let link = |node| {
            let endpoint =
                Endpoint::from_shared(format!("https://{}:7440", self.network.address(node)));
            let endpoint = endpoint
                .unwrap()
                .tls_config(ClientTlsConfig::new().ca_certificate(authority.clone()));
            let token = format!("Bearer {TOKEN}").parse().unwrap();
            Link::network(endpoint.unwrap().connect_lazy()).with_header("authorization", token)
        };
        COORDINATORS.map(link).collect()
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("the nodes' logs and data are kept in {}", self.folder.path().display());
        }
    }
}
