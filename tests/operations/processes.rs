//! Stops, restarts and adds the nodes of a `cluster local`.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::gallery::Place;
use crate::fixtures::program::{Run, Running, ridgeline, wait_for};
use crate::fixtures::server::{Server, http_get, signal};

/// Sends the signal to one of the cluster's `processes`, and waits for its end.
pub fn stop(process: &Value, signal_name: &str) {
    signal(signal_name, &process["pid"]);
    wait_for("a node's end", || http_get(&process["http"], "/livez").is_none().then_some(()));
}

/// Starts it with its own settings and these flags, and gives its line once it is ready.
pub fn start(process: &Value, flags: &[&str]) -> (Running, Value) {
    let [role, config] = ["role", "config"].map(|field| process[field].as_str().unwrap());
    let command = || {
        let mut command: Command = ridgeline![role, "--json", "--log=error", "--config", config];
        command.args(flags).env("RIDGELINE_DISK_RESERVE_MIB", "1").stdin(Stdio::null());
        command
    };
    // The last process may hold the folder for a moment after its ports have closed.
    wait_for("a node's start", || {
        let mut running = command().start();
        running.next_json().map(|line| (running, line))
    })
}

/// A shard node with an empty folder and its id.
pub fn add_shard_node(cluster: &Server, name: &str) -> (Running, String) {
    let data = format!("--data={}", cluster.path(name).display());
    let flags = [&*data, "--peer=127.0.0.1:0", "--http=127.0.0.1:0"];
    let (running, line) = start(cluster.processes("shard-node")[0], &flags);
    (running, line["node"].as_str().unwrap().into())
}

/// Whether or not the cluster is healthy.
pub fn status(cluster: &Server) -> Option<Value> {
    serde_json::from_slice(&cluster.call(&["cluster", "status"]).output().unwrap().stdout).ok()
}

/// The status of a cluster that is healthy and has the `expected` replicas on its shard nodes.
pub fn settled(cluster: &Server, expected: &[u64]) -> Value {
    wait_for(&format!("shard nodes with {expected:?} replicas"), || {
        let status = status(cluster)?;
        let nodes = status["nodes"].as_array()?.iter().filter(|node| node["role"] == "shard-node");
        let mut counts = Vec::from_iter(nodes.filter_map(|node| node["replicas"].as_u64()));
        counts.sort();
        (status["healthy"] == true && counts == expected).then_some(status)
    })
}

/// The process that leads the last group whose name begins so.
pub fn leader<'a>(cluster: &'a Server, group: &str) -> &'a Value {
    wait_for("a leader", || {
        let status = status(cluster)?;
        let is_named = |it: &&Value| it["name"].as_str().unwrap().starts_with(group);
        let leader = &status["groups"].as_array()?.iter().rfind(is_named)?["leader"];
        let node = status["nodes"].as_array()?.iter().find(|node| node["id"] == *leader)?;
        let peer = format!("peer = {}", node["address"]);
        let settings =
            |process: &Value| std::fs::read_to_string(process["config"].as_str().unwrap());
        cluster.ready["processes"]
            .as_array()?
            .iter()
            .find(|it| settings(it).unwrap().contains(&peer))
    })
}
