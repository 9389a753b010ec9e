//! A case's searches, and the file of unsolved latents.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::unit::Unit;
use crate::fixtures::prints::{latent, plain, rolled, subject};
use crate::fixtures::program::{Run, column, ridgeline, wait_for};
use crate::fixtures::server::{Server, signal};

const CASE: &str = "24/07 <b>\"Mill Lane\"";
const NOTE: &str = "Jq7 verified by a colleague";

fn add_lift(server: &Server, file: &Path) -> Value {
    server.post_form("/v1/add-lift", &[file], &[("case", CASE)]).ok()["lifts"][0]["id"].take()
}

#[test]
fn a_case_keeps_its_work_and_forgets_a_deleted_subject() {
    let server = Server::serve(&[]);
    for finger in [0, 1] {
        server.post_form("/v1/enroll", &[&rolled(finger)], &[]).ok();
    }
    let lifts = [plain(0), rolled(0)].map(|file| add_lift(&server, &file));
    assert_eq!(add_lift(&server, &plain(0)), lifts[0]);
    let corners = [(0, 0), (400, 0), (400, 550), (0, 550)].map(|(x, y)| json!({ "x": x, "y": y }));
    let marking = json!({ "markup": { "region": corners }, "fingers": [2] });
    server.post_json("/v1/mark-lift", &json!({ "lift": lifts[0], "marking": marking })).ok();
    let searches = lifts
        .each_ref()
        .map(|lift| server.post_json("/v1/search-lift", &json!({ "lift": lift })).ok());
    assert_eq!(searches[0]["result"]["fingers"], json!([2]));
    let mate = &searches[0]["result"]["candidates"][0]["print"];
    assert_eq!(mate["subject"], subject(0));
    let verdict = json!({ "lift": lifts[0], "print": mate["id"], "conclusion": "CONCLUSION_IDENTIFICATION", "note": NOTE });
    server.post_json("/v1/record-verdict", &verdict).ok();

    let read_case = || server.post_json("/v1/read-case", &json!({ "case": CASE }));
    let case = read_case().ok();
    assert_eq!(case["case"]["lifts"], json!(lifts));
    let first = &case["lifts"][0];
    assert_eq!(first["searches"][0]["marking"]["markup"]["region"][2]["y"], 550.0);
    assert_eq!(
        (&first["verdicts"][0]["print"], &first["verdicts"][0]["recorded_by"]),
        (mate, &json!("admin"))
    );
    assert_eq!(case["convergences"][0]["subject"], subject(0));

    server.post_json("/v1/delete", &json!({ "subject": subject(0), "force": true })).ok();
    let case = read_case();
    assert!(!case.body.contains(mate["id"].as_str().unwrap()), "{}", case.body);
    assert_eq!(case.ok()["lifts"][0]["searches"][0]["deleted_candidates"], 1);

    // A purge erases the verdict's note from the disk, and a deleted lift's file.
    let is_on_disk = |text: &[u8]| {
        let files = crate::storage::files_under(&server.path("metadata.db"));
        let mut files = files.iter().map(|file| std::fs::read(file).unwrap_or_default());
        files.any(|file| file.windows(text.len()).any(|window| window == text))
    };
    let (doomed, image) = (add_lift(&server, &latent(3)), std::fs::read(latent(3)).unwrap());
    let traces = [NOTE.as_bytes(), &image[5000..5032]];
    server.post_json("/v1/delete-lift", &json!({ "lift": doomed })).ok();
    assert_eq!(traces.map(is_on_disk), [true; 2]);
    server.command(&["purge"]).exits(0);
    assert_eq!(traces.map(is_on_disk), [false; 2]);
    let purged = read_case().ok()["lifts"][0]["searches"][0].take();
    assert_eq!(
        (&purged["deleted_candidates"], &purged["result"]["candidates"][0]["rank"]),
        (&json!(1), &json!(2))
    );

    let other = [format!("Authorization: Bearer {}", server.new_token("ana", "search"))];
    for (path, body) in [
        ("/v1/delete-lift", json!({ "lift": lifts[1] })),
        ("/v1/delete-case", json!({ "case": CASE, "reason": "ordered by the court" })),
    ] {
        server.send("POST", path, &other, body.to_string().as_bytes()).error(403);
        server.post_json(path, &body).ok();
        server.post_json("/v1/read-lift", &json!({ "lift": lifts[1] })).error(404);
    }
    read_case().error(404);
    server.post_json("/v1/read-lift", &json!({ "lift": lifts[0] })).error(404);
}

#[test]
fn a_latent_filed_in_a_folder_meets_later_prints_unless_paused() {
    let folder = tempfile::tempdir().unwrap();
    let (data, blank) = (folder.path().join("data"), folder.path().join("blank.png"));
    let unsolved = |words: &[&str]| {
        let mut command = ridgeline!["--json", "unsolved"];
        command.args(words).arg("--data").arg(&data);
        command
    };
    image::GrayImage::new(300, 300).save(&blank).unwrap();
    let added =
        unsolved(&["add", "--case", CASE, "--ppi=500"]).args([&blank, &plain(0)]).exits(1).json();
    assert!(added[0]["error"].as_str().unwrap().contains("not filed"));
    let lift = added[1]["lift"].as_str().unwrap();
    let links = unsolved(&["search"]).args([rolled(0), rolled(1)]).exits(0).json();
    assert_eq!(links[0]["links"][0]["case"], CASE);
    assert!(links[0]["links"][0]["score"].as_f64() > links[1]["links"][0]["score"].as_f64());

    ridgeline!["enroll", "--data", data, "--shards=1", rolled(1)].exits(0);
    assert!(unsolved(&["queue"]).exits(0).json().is_empty());
    unsolved(&["pause"]).exits(0);
    ridgeline!["enroll", "--data", data, rolled(0)].exits(0);
    let paused = unsolved(&["queue"]).exits(0);
    assert!(paused.json().is_empty() && paused.stderr.contains("Yet to meet some prints: 1"));
    assert_eq!(unsolved(&["resume"]).exits(0).json()[0]["waiting"], 0);
    let queue = unsolved(&["queue"]).exits(0).json();
    assert_eq!((queue.len(), &queue[0]["subject"]), (1, &json!(subject(0))));

    for (conclusion, queued) in [("inconclusive", 0), ("none", 1)] {
        unsolved(&["verdict", lift, queue[0]["print"].as_str().unwrap(), conclusion]).exits(0);
        assert_eq!(unsolved(&["queue"]).exits(0).json().len(), queued);
    }
    ridgeline!["delete", "--data", data, subject(0)].exits(0);
    assert!(unsolved(&["queue"]).exits(0).json().is_empty());
    unsolved(&["withdraw", lift]).exits(0);
    assert!(unsolved(&["list"]).exits(0).json().is_empty());
}

#[test]
fn the_unsolved_file_outlives_the_coordinator_that_watched_it() {
    let cluster = Server::cluster(&["--shard-nodes=1", "--workers=1"]);
    cluster.command(&["enroll", "--shards=2"]).arg(rolled(1)).exits(0);
    cluster.command(&["unsolved", "add", "--case", CASE]).args([plain(0), latent(2)]).exits(0);

    let status = cluster.command(&["cluster", "status"]).exits(0).json().remove(0);
    let find = |list: &str, key: &str, value: &Value| {
        status[list].as_array().unwrap().iter().find(|item| item[key] == *value).unwrap()
    };
    let address =
        find("nodes", "id", &find("groups", "name", &json!("casework"))["leader"])["address"]
            .to_string();
    let is_leader = |process: &&Value| {
        let settings = std::fs::read_to_string(process["config"].as_str().unwrap()).unwrap();
        settings.contains(&format!("peer = {address}"))
    };
    signal("KILL", &cluster.processes("coordinator").into_iter().find(is_leader).unwrap()["pid"]);

    let succeeds = |words: &[&str]| {
        cluster.command(words).output().ok().filter(|output| output.status.success())
    };
    wait_for("an enrolment", || succeeds(&["enroll", rolled(0).to_str().unwrap()]));
    let queue = wait_for("the lead", || {
        succeeds(&["unsolved", "queue"]).filter(|queue| !queue.stdout.is_empty())
    });
    let lead: Value = serde_json::from_slice(&queue.stdout).unwrap();
    assert_eq!((&lead["subject"], &lead["case"]), (&json!(subject(0)), &json!(CASE)));

    let purged = cluster.command(&["purge"]).exits(1).json();
    let failed = purged.iter().filter(|node| node["error"].is_string());
    assert_eq!((purged.len(), failed.count()), (4, 1), "{purged:?}");
}

#[test]
fn cases_and_the_unsolved_file_come_through_a_restore_and_a_re_enrolment() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second, backup] =
        ["first", "second", "backup"].map(|name| folder.path().join(name));
    let queue = || ridgeline!["unsolved", "queue", "--json", "--data", second].exits(0).json();
    ridgeline!["enroll", "--data", first, "--shards=1", rolled(2)].exits(0);
    ridgeline!["unsolved", "add", "--data", first, "--case", CASE, plain(0), plain(1)].exits(0);
    ridgeline!["enroll", "--data", first, rolled(0)].exits(0);
    assert_eq!(ridgeline!["unsolved", "queue", "--json", "--data", first].exits(0).json().len(), 1);

    ridgeline!["backup", "--data", first, backup].exits(0);
    ridgeline!["restore", "--data", second, backup].exits(0);
    assert_eq!(column(&queue(), "case"), [CASE]);

    ridgeline!["reenroll", "start", "--data", second, "--shards=2"].exits(0);
    for step in ["switch", "finish"] {
        ridgeline!["reenroll", step, "--data", second].exits(0);
    }
    ridgeline!["enroll", "--data", second, rolled(1)].exits(0);
    let mut subjects = column(&queue(), "subject");
    subjects.sort_by_key(Value::to_string);
    assert_eq!(subjects, [subject(0), subject(1)]);
}

#[test]
fn every_strong_pair_is_queued_however_many_arrive_together() {
    let unit = Unit::with_subjects(1);
    let rows = String::from_iter((0..130).map(|twin| format!("0.xyt,twin {twin}\n")));
    std::fs::write(unit.file("twins.csv"), format!("path,subject\n{rows}")).unwrap();
    unit.server.command(&["enroll"]).arg(unit.file("twins.csv")).exits(0);
    unit.call("ana", "file-latent", json!({ "lift": unit.add_lift("ana", CASE, 0) })).ok();
    assert_eq!(unit.call("ana", "catch-up-unsolved", json!({})).ok()["waiting"], 0);

    let (mut after, mut subjects) = (json!(""), BTreeSet::new());
    for rows in [100, 31] {
        let mut page = unit.call("ana", "list-leads", json!({ "limit": 100, "after": after })).ok();
        let leads = page["leads"].as_array().unwrap();
        assert_eq!((leads.len(), &page["total"]), (rows, &json!(131)));
        subjects
            .extend(leads.iter().map(|it| it["lead"]["candidate"]["print"]["subject"].to_string()));
        after = page["next"].take();
    }
    assert_eq!((subjects.len(), after), (131, json!("")));
    for filter in [json!({ "case": "another" }), json!({ "min_score": 1000 })] {
        assert_eq!(unit.call("ana", "list-leads", filter).ok()["total"], 0);
    }
}
