//! A cluster of processes answers as the embedded mode does, and says so when it cannot.

use std::path::Path;

use ridgeline_proto::link::Link;
use ridgeline_proto::v1::ListGalleriesRequest;
use serde_json::Value;
use tonic::transport::Endpoint;

use crate::fixtures::prints::{FINGERS, manifest, plain, rolled, shared};
use crate::fixtures::program::{Run, ridgeline, wait_for};
use crate::fixtures::server::{Client, Server, http_get, signal};

fn assert_equals_embedded(cluster: &Server, gallery: &Path, probes: &Path) {
    let data = cluster.path("embedded");
    ridgeline!["enroll", "--data", data, "--shards=1", gallery].exits(0);
    cluster.command(&["enroll"]).arg(gallery).exits(0);
    let answers = |command: &mut std::process::Command| {
        let output = command.arg(probes).output().unwrap();
        let lines = String::from_utf8(output.stdout).unwrap();
        let mut lines: Vec<Value> =
            lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        lines.iter_mut().for_each(|line| line["request_id"] = Value::Null);
        lines
    };
    let embedded = answers(&mut ridgeline!["search", "--json", "--data", data]);
    assert!(embedded[0]["candidates"][0]["score"].is_number());
    assert_eq!(answers(&mut cluster.command(&["search"])), embedded);
}

fn status(cluster: &Server) -> Option<Value> {
    serde_json::from_slice(&cluster.command(&["cluster", "status"]).output().unwrap().stdout).ok()
}

#[test]
fn a_cluster_equals_embedded_traces_a_request_and_stops_on_ctrl_c() {
    let mut cluster = Server::cluster(&[]);
    let roles = ["coordinator", "shard-node", "gpu-worker"];
    assert_eq!(roles.map(|role| cluster.processes(role).len()), [3, 3, 2]);
    assert_equals_embedded(&cluster, &manifest("gallery.csv"), &manifest("probes-latent.csv"));

    let searches = cluster.command(&["audit", "--action=search"]).exits(0).json();
    let request = searches[0]["request_id"].as_str().unwrap();
    for role in roles {
        let log = |process: &&Value| {
            std::fs::read_to_string(
                Path::new(process["config"].as_str().unwrap()).with_extension("log"),
            )
        };
        let logs: String = cluster.processes(role).iter().flat_map(log).collect();
        assert!(logs.contains(request), "no {role} logged the request");
        assert!(!logs.contains("synth-"), "a {role} logged a subject");
        assert!(
            http_get(&cluster.processes(role)[0]["http"], "/readyz").unwrap().contains(" 200 ")
        );
    }

    signal("INT", cluster.running.child.id());
    assert!(cluster.running.child.wait().unwrap().success());
    assert!(
        roles.iter().flat_map(|role| cluster.processes(role)).all(|node| http_get(
            &node["http"],
            "/livez"
        )
        .is_none())
    );
}

#[test]
#[ignore = "needs ../shared and takes minutes: run it with --ignored"]
fn a_cluster_equals_embedded_on_real_prints() {
    let dev = shared("prints/dev");
    assert_equals_embedded(
        &Server::cluster(&[]),
        &dev.join("gallery.csv"),
        &dev.join("probes-latent.csv"),
    );
}

#[test]
fn a_missing_shard_fails_the_search_by_name_unless_a_partial_answer_is_asked_for() {
    let cluster = Server::cluster(&["--coordinators=1", "--shard-nodes=4", "--workers=1"]);
    cluster.command(&["enroll"]).arg(manifest("gallery.csv")).exits(0);
    let search = |flags: &[&str], exit| {
        cluster.command(&["search"]).args(flags).arg(plain(0)).exits(exit).json().remove(0)
    };
    let shard_nodes = cluster.processes("shard-node");

    signal("KILL", &shard_nodes[0]["pid"]);
    let whole = search(&[], 0);
    assert_eq!((&whole["complete"], &whole["searched"]), (&true.into(), &FINGERS.into()));

    signal("KILL", &shard_nodes[1]["pid"]);
    let (failed, partial) = std::thread::scope(|threads| {
        let failed = threads.spawn(|| search(&[], 1));
        let partial = search(&["--allow-partial"], 0);
        (failed.join().unwrap(), partial)
    });
    let status = status(&cluster).unwrap();
    let lost =
        status["groups"].as_array().unwrap().iter().filter(|group| group["available"] == false);
    let lost: Vec<_> =
        lost.map(|group| group["name"].as_str().unwrap().trim_start_matches("default/")).collect();
    assert!(status["healthy"] == false && (1..8).contains(&lost.len()), "{status}");
    let error = failed["error"].as_str().unwrap();
    assert!(
        error.contains(&format!("{} of the gallery", lost.join(", ")))
            && failed["candidates"].is_null(),
        "{error}"
    );
    assert!(
        partial["complete"] == false && partial["searched"].as_u64().unwrap() < FINGERS.into(),
        "{partial}"
    );
}

#[test]
fn a_coordinator_with_a_wiped_disk_takes_its_place_in_the_same_cluster() {
    let cluster = Server::cluster(&["--shard-nodes=1", "--workers=1"]);
    cluster.command(&["enroll"]).arg(rolled(0)).exits(0);
    let before = status(&cluster).unwrap();
    let coordinators = cluster.processes("coordinator");

    signal("KILL", &coordinators[0]["pid"]);
    wait_for("its end", || http_get(&coordinators[0]["http"], "/livez").is_none().then_some(()));
    std::fs::remove_dir_all(cluster.path("coordinator-1")).unwrap();
    let config = coordinators[0]["config"].as_str().unwrap();
    let mut reborn = ridgeline![
        "coordinator",
        "--json",
        "--log=error",
        "--disk-reserve-mib=1",
        "--config",
        config
    ]
    .start();
    let node = reborn.next_json().unwrap()["node"].clone();
    assert!(!before.to_string().contains(node.as_str().unwrap()));
    let after = wait_for("the old node's removal", || {
        status(&cluster).filter(|status| status["healthy"] == true)
    });
    assert_eq!(after["cluster"], before["cluster"]);

    // The quorum now rests on the new coordinator.
    signal("KILL", &coordinators[1]["pid"]);
    cluster.command(&["search"]).arg(plain(0)).exits(0);
}

#[tokio::test]
async fn a_coordinator_without_a_quorum_is_alive_but_not_ready_and_clients_move_on() {
    let (cluster, spare) = (
        Server::cluster(&["--coordinators=2", "--shard-nodes=1", "--workers=1"]),
        Server::serve(&[]),
    );
    let coordinators = cluster.processes("coordinator");
    signal("KILL", &coordinators[1]["pid"]);
    let probe = |path| http_get(&coordinators[0]["http"], path).unwrap();
    wait_for("it to notice", || probe("/readyz").contains(" 503 ").then_some(()));
    assert!(probe("/livez").contains(" 200 "));

    let [cut_off, whole] = [&cluster, &spare]
        .map(|server| Endpoint::from_shared(server.url().to_owned()).unwrap().connect_lazy());
    let token = format!("Bearer {}", spare.token).parse().unwrap();
    let client =
        Client::new(Link::with_spares(cut_off, [whole]).with_header("authorization", token));
    let list = || async { client.clone().list_galleries(ListGalleriesRequest {}).await };
    ridgeline_proto::retry(list).await.unwrap();
}
