//! Three coordinators, four shard nodes and two workers, each on its own test host.

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ridgeline_proto::link::Link;
use tempfile::TempDir;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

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
    folder: TempDir,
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
        let mut nodes = Self { processes: ALL.map(|_| None).collect(), network, folder };
        nodes.restore();
        nodes
    }

    pub fn peer_address(&self, node: usize) -> String {
        format!("{}:7442", self.network.address(node))
    }

    /// The folder to which the shard nodes write backups.
    pub fn backup(&self) -> PathBuf {
        self.folder.path().join("backup")
    }

    /// Ends every cut and pause, and starts the nodes that were killed.
    pub fn restore(&mut self) {
        self.network.heal();
        for node in ALL {
            match &mut self.processes[node] {
                Some(process) => {
                    assert_eq!(process.child.try_wait().unwrap(), None, "node {node} has exited");
                    self.signal(node, "CONT");
                }
                None => self.start(node),
            }
        }
    }

    pub fn start(&mut self, node: usize) {
        self.processes[node] = Some(self.command(node).start());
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
            command.args(["--data", &format!("data-{node}"), "--disk-reserve-mib", "16"]);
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

    pub fn pause(&self, node: usize) {
        self.signal(node, "STOP");
    }

    fn signal(&self, node: usize, name: &str) {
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
