//! `audit verify` passes the trail as it was written, and no other.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use prost::Message;
use ridgeline_consensus::Host;
use ridgeline_coordinator::KeyValues;
use ridgeline_node::{DataFolder, Directory, Owner, describe};
use ridgeline_proto::peer::{KeyRange, KeyValue, Role, Transaction};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::program::{Run, column, ridgeline, wait_for};
use crate::fixtures::server::Server;
use crate::operations::gallery::{Place, prints};

const AUDIT_GROUP: u64 = 2;

type Trail = BTreeMap<String, String>;

/// Gives the audit group of a folder that no process has open, and puts `new` in its place.
async fn swap(data: &Path, new: Option<Trail>) -> Trail {
    let folder = DataFolder::open(data, Owner::Embedded).unwrap();
    let directory = Arc::new(Directory::new(describe(folder.node(), Role::Coordinator), None));
    let store = data.join(DataFolder::METADATA);
    let host =
        Host::<KeyValues>::open(&store, folder.node(), directory, Default::default()).unwrap();
    let (mut trail, text) = (Trail::new(), |bytes: &[u8]| String::from_utf8_lossy(bytes).into());
    let note = |key: &[u8], value: &[u8]| Ok(trail.insert(text(key), text(value)).is_none());
    host.read(AUDIT_GROUP).await.unwrap().data.scan(b"", b"", note).unwrap();
    if let Some(new) = new {
        let written =
            new.into_iter().map(|(key, value)| KeyValue { key, value: Some(value.into()) });
        let erased = vec![KeyRange { start: "a".into(), end: "z".into() }];
        let change = Transaction { erased, written: written.collect(), expected: Vec::new() };
        host.propose(AUDIT_GROUP, [vec![1], change.encode_to_vec()].concat()).await.unwrap();
    }
    host.shut_down().await;
    trail
}

#[track_caller]
fn verify(data: &Path, flags: &[&str], exit: i32) -> Value {
    ridgeline!["--json", "audit", "verify", "--data", data].args(flags).exits(exit).json().remove(0)
}

fn keys(trail: &Trail, prefix: &str) -> Vec<String> {
    trail.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_alteration_is_found() {
    let folder = TempDir::new().unwrap();
    let data = &folder.path().join("data");
    ridgeline!["enroll", "--shards=1", "--data", data].args(prints(folder.path(), 0..40)).exits(0);
    let enrolments =
        ridgeline!["--json", "audit", "--action=enroll", "--data", data].exits(0).json();
    assert_eq!(enrolments.iter().filter(|it| it["result"]["status"] == "added").count(), 40);
    let early = swap(data, None).await;
    let first = verify(data, &[], 0);
    println!("40 prints took {} commits of the trail", first["links"]);
    assert!(first["links"].as_u64().unwrap() < 70, "an outcome shares a commit: {first}");
    let checkpoint = ["--checkpoint", first["checkpoint"].as_str().unwrap()];
    verify(data, &checkpoint, 0);

    let whole = swap(data, None).await;
    let (records, links) = (keys(&whole, "record/"), keys(&whole, "chain/"));
    let (record, value) = (&records[5], &whole[&records[5]]);
    let opening = format!("{}\"result\":null}}", value.split("\"result\":").next().unwrap());
    let alterations = [
        (record.clone(), Some(value.replace("added", "skipped")), "has been changed"),
        (record.clone(), Some(opening), "has been changed"),
        (record.clone(), None, "has been removed"),
        (format!("{record}0"), Some(value.clone()), "is in no chain"),
        (links[0].clone(), None, "links are missing"),
        (links[3].clone(), Some(whole[&links[4]].clone()), "does not follow"),
        (links.last().unwrap().clone(), None, "removed or changed"),
    ];
    for (key, value, fault) in alterations {
        let mut altered = whole.clone();
        altered.remove(&key);
        altered.extend(value.map(|value| (key.clone(), value)));
        swap(data, Some(altered)).await;
        let report = verify(data, &[], 1);
        assert!(report["faults"].to_string().contains(fault), "{key}: {report}");
    }

    // A trail that is wound back as a whole agrees with itself, and only a checkpoint tells.
    swap(data, Some(early)).await;
    assert!(verify(data, &checkpoint, 1)["faults"][0].as_str().unwrap().contains("cut short"));
}

#[tokio::test(flavor = "multi_thread")]
async fn records_expire_with_their_links_and_leave_the_rest_checkable() {
    let folder = TempDir::new().unwrap();
    Command::new("cp").arg("-R").arg(sample("data/.")).arg(folder.path()).exits(0);
    let ancient = (0..300).map(|number| {
        let time = format!("2001-01-01T00:00:00.{number:06}Z");
        (format!("record/{time}/0"), json!({ "time": time, "result": "read" }).to_string())
    });
    let mut released = swap(folder.path(), None).await;
    released.extend(ancient);
    swap(folder.path(), Some(released.clone())).await;
    assert_eq!(verify(folder.path(), &[], 0)["records"], released.len() + 1);
    let sealed = swap(folder.path(), None).await;
    assert!(released.iter().all(|(key, value)| sealed[key] == *value));

    // The tokens of that release keep their rights.
    let tokens = ridgeline!["--json", "token", "list", "--data", folder.path()].exits(0).json();
    assert!(!tokens.is_empty());
    for token in tokens {
        assert!(token["roles"][0].is_string() && token["galleries"] == json!([]), "{token}");
        assert_eq!(token["expires"], Value::Null);
    }

    let mut create =
        ridgeline!["token", "create", "tester", "--role=admin", "--data", folder.path()];
    std::fs::write(folder.path().join("admin.token"), create.exits(0).stdout).unwrap();
    let server = Server::serve_in(folder, &["--audit-retention=20years"]);
    wait_for("the expiry", || {
        server.ask(&["audit", "verify"])["expired_before"].as_str().map(drop)
    });
    let Server { running, folder, .. } = server;
    drop(running);
    let mut left = swap(folder.path(), None).await;
    assert!(!left.keys().any(|key| key.contains("2001-")));
    let links = keys(&left, "chain/");
    assert_eq!(links[0], keys(&sealed, "chain/")[1]);
    left.remove(&links[0]);
    swap(folder.path(), Some(left)).await;
    assert!(verify(folder.path(), &[], 1)["faults"].to_string().contains("links are missing"));
}

#[test]
fn the_trail_holds_across_coordinators_and_restores() {
    let cluster = Server::cluster(&["--coordinators=3", "--shard-nodes=1", "--workers=1"]);
    cluster.call(&["restore"]).arg(sample("backup")).exits(0);
    std::thread::scope(|scope| {
        for (number, url) in cluster.ready["server"].as_str().unwrap().split(',').enumerate() {
            let token = &cluster.token;
            scope.spawn(move || {
                for name in (0..4).map(|step| format!("t-{number}-{step}")) {
                    let mut create =
                        ridgeline!["token", "create", name, "--role=search", "--server", url];
                    create.env("RIDGELINE_TOKEN", token).exits(0);
                }
            });
        }
    });
    let checkpoint = cluster.ask(&["audit", "verify"])["checkpoint"].take();
    let actions = column(&cluster.call(&["audit"]).exits(0).json(), "action");
    assert!(actions.contains(&json!("seal-audit")) && actions.contains(&json!("record-verdict")));

    let (backup, server) = (TempDir::new().unwrap(), Server::serve(&[]));
    cluster.call(&["backup"]).arg(backup.path()).exits(0);
    server.call(&["restore"]).arg(backup.path()).exits(0);
    let report = server.ask(&["audit", "verify", "--checkpoint", checkpoint.as_str().unwrap()]);
    assert!(report["records"].as_u64().unwrap() > actions.len() as u64);
}

fn sample(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/samples/casework-0.3.0").join(name)
}
