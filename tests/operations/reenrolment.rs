//! A gallery changes its models or shards, and loses and revives no print.

use std::path::Path;

use tempfile::TempDir;

use super::gallery::{Place, other_models, prints, subjects, under_traffic};
use super::processes::{leader, settled, start, stop};
use crate::fixtures::prints::{plain, rolled};
use crate::fixtures::program::{Run, wait_for};
use crate::fixtures::server::Server;

#[test]
fn it_survives_kills_and_what_is_written_meanwhile_holds_through_switch_and_rollback() {
    let cluster = Server::cluster(&[]);
    let prints = prints(cluster.folder.path(), 0..60);
    cluster.call(&["enroll", "--shards=2"]).args(&prints).exits(0);
    let old = cluster.ask(&["status"])["generation"].clone();
    let models = other_models(cluster.path("models"), |_| ());

    // With its workers stopped, the job is sure to be unfinished when its leaders die.
    let workers = cluster.processes("gpu-worker");
    cluster.ask(&["reenroll", "start", "--detach", "--shards=3", "--models", &models]);
    cluster.ask(&["reenroll", "pause"]);
    workers.iter().for_each(|worker| crate::fixtures::server::signal("STOP", &worker["pid"]));
    let status = cluster.ask(&["reenroll", "resume", "--detach"]);
    assert!(status["state"] == "building" && status["copied"] != 60, "{status}");
    assert!(cluster.refusal(&["reenroll", "switch"]).contains("still being built"));
    cluster.call(&["delete", "7"]).exits(0);
    let victims = [leader(&cluster, "default (other)"), leader(&cluster, "metadata"), workers[0]];
    crate::fixtures::server::signal("CONT", &workers[1]["pid"]);
    victims.iter().for_each(|victim| stop(victim, "KILL"));
    wait_for("the job's end", || {
        let status = cluster.call(&["reenroll", "status"]).output().unwrap().stdout;
        String::from_utf8(status).unwrap().contains("\"ready\"").then_some(())
    });
    let _restarted = victims.map(|victim| start(victim, &[]));
    settled(&cluster, &[5, 5, 5]);

    let lacks =
        |numbers: &[u64]| assert!(cluster.subjects().is_disjoint(&subjects(numbers.to_vec())));
    let enrolled = under_traffic(&cluster, 60, || {
        cluster.call(&["delete", "8"]).exits(0);
        assert_ne!(cluster.ask(&["reenroll", "switch"])["serving"]["generation"], old);
        lacks(&[7, 8]);
        cluster.call(&["delete", "9"]).exits(0);
        assert_eq!(cluster.ask(&["reenroll", "rollback"])["serving"]["generation"], old);
        lacks(&[7, 8, 9]);
        cluster.ask(&["reenroll", "switch"]);
        assert_eq!(cluster.ask(&["reenroll", "finish"])["state"], "none");
        settled(&cluster, &[3, 3, 3]);
    });
    assert_eq!(cluster.subjects(), subjects((0..7).chain(10..enrolled.end)));
}

#[test]
fn no_write_is_lost_to_a_switch_that_it_races() {
    let server = Server::serve(&[]);
    let prints = prints(server.folder.path(), 0..80);
    server.call(&["enroll", "--shards=1"]).args(&prints[..30]).exits(0);
    server.ask(&["reenroll", "start", "--shards=2"]);
    std::thread::scope(|threads| {
        threads.spawn(|| server.call(&["enroll"]).args(&prints[30..]).exits(0));
        threads.spawn(|| server.call(&["delete"]).args(subjects(0..25)).exits(0));
        for _ in 0..3 {
            server.ask(&["reenroll", "switch"]);
            server.ask(&["reenroll", "rollback"]);
        }
    });
    assert_eq!(server.subjects(), subjects(25..80));
    server.ask(&["reenroll", "switch"]);
    assert_eq!(server.subjects(), subjects(25..80));
}

#[test]
fn resharding_changes_no_answer_and_failures_block_a_switch_until_accepted() {
    let work = TempDir::new().unwrap();
    let (data, prints) = (work.path().join("data"), prints(work.path(), 0..6));
    data.call(&["enroll", "--shards=1"]).args(&prints).exits(0);
    for number in [0, 1] {
        data.call(&["enroll", "--subject", &format!("1{number}")]).arg(rolled(number)).exits(0);
    }
    assert!(data.refusal(&["reenroll", "start"]).contains("already"));
    let before = data.candidates(&plain(0));
    assert_eq!(data.ask(&["reenroll", "start", "--shards=3"])["state"], "ready");
    data.call(&["enroll", "--ppi=600"]).arg(&prints[0]).exits(0);
    let corrected = data.candidates(&prints[0]);
    assert_eq!(data.ask(&["reenroll", "switch"])["serving"]["shards"], 3);
    assert_eq!(data.candidates(&prints[0]), corrected);
    data.ask(&["reenroll", "finish"]);
    data.call(&["enroll", "--ppi=500"]).arg(&prints[0]).exits(0);
    assert_eq!(data.candidates(&plain(0)), before);

    // These models can read no image. Prints of minutiae alone need no front end.
    let spoil = |folder: &Path| {
        _ = std::fs::copy(folder.join("iq.onnx"), folder.join("front-end.onnx")).unwrap()
    };
    let models = other_models(work.path().join("models"), spoil);
    let status = data.call(&["reenroll", "start", "--models", &models]).exits(1).json().remove(0);
    assert!(status["copied"] == 6 && status["failures"].as_array().unwrap().len() == 2, "{status}");
    assert!(
        data.refusal(&["reenroll", "switch", "--accept-failures=1"])
            .contains("--accept-failures 2")
    );
    data.ask(&["reenroll", "switch", "--accept-failures=2"]);
    assert_eq!(data.subjects(), subjects(0..6));
    data.call(&["delete", "11"]).exits(0);
    data.ask(&["reenroll", "rollback"]);
    assert_eq!(data.subjects(), subjects((0..6).chain([10])));
    assert_eq!(data.ask(&["reenroll", "cancel"])["state"], "none");
}

#[test]
fn a_gallery_without_descriptors_is_searched_until_a_reenrolment_gives_it_some() {
    let work = TempDir::new().unwrap();
    let first_pipeline = |folder: &Path| {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/samples/pipeline-1");
        for name in ["iq.onnx", "calibration.json"] {
            std::fs::copy(sample.join(name), folder.join(name)).unwrap();
        }
        std::fs::remove_file(folder.join("descriptors.onnx")).unwrap();
    };
    let (data, models) =
        (work.path().join("data"), other_models(work.path().join("models"), first_pipeline));
    for number in [0, 1] {
        let enrol = ["enroll", "--models", &models, "--subject", &number.to_string()];
        data.call(&enrol).arg(rolled(number)).exits(0);
    }
    let by_descriptors = || {
        let mut search = data.call(&["search", "--index=descriptor", "--no-rerank"]);
        search.arg(plain(1));
        search
    };
    assert_eq!(data.candidates(&plain(1))[0]["subject"], "1");
    assert!(by_descriptors().exits(1).json()[0]["error"].as_str().unwrap().contains("reenroll"));

    assert_eq!(data.ask(&["reenroll", "start"])["state"], "ready");
    data.ask(&["reenroll", "switch"]);
    assert_eq!(by_descriptors().exits(0).json()[0]["candidates"][0]["subject"], "1");
}

#[test]
fn a_switch_carries_every_kind_of_change_made_since_the_job_last_looked() {
    // With `--data` no job runs between the commands, so only the switch can copy these.
    let work = TempDir::new().unwrap();
    let (data, prints) = (work.path().join("data"), prints(work.path(), 0..10));
    data.call(&["enroll", "--shards=2"]).args(&prints[..8]).exits(0);
    data.ask(&["reenroll", "start", "--shards=3"]);
    for (round, change) in ["switch", "rollback"].into_iter().enumerate() {
        let subject = |number: usize| (number + 4 * round).to_string();
        data.call(&["enroll"]).arg(&prints[8 + round]).exits(0);
        data.call(&["subject", "set", &subject(0), "sex=F"]).exits(0);
        data.call(&["subject", "rename", &subject(1), &subject(20)]).exits(0);
        data.call(&["subject", "merge", &subject(2), &subject(20)]).exits(0);
        data.call(&["delete", &subject(3)]).exits(0);
        let before = data.contents();
        data.ask(&["reenroll", change]);
        assert_eq!(data.contents(), before);
    }
}

#[test]
fn a_search_that_began_before_a_switch_finds_a_print_that_is_corrected_after_it() {
    let cluster = Server::cluster(&["--coordinators=1", "--workers=1"]);
    let prints = prints(cluster.folder.path(), 0..2);
    cluster.call(&["enroll", "--shards=1"]).args(&prints).exits(0);
    cluster.ask(&["reenroll", "start", "--shards=2"]);
    // The old layout then loses a corrected print, and does not get it back.
    cluster.ask(&["reenroll", "pause"]);

    // The search takes the old layout, and waits for its probe.
    let worker = &cluster.processes("gpu-worker")[0]["pid"];
    crate::fixtures::server::signal("STOP", worker);
    let mut search = cluster.call(&["search"]).arg(&prints[0]).start();
    std::thread::sleep(std::time::Duration::from_millis(300));
    cluster.ask(&["reenroll", "switch"]);
    cluster.call(&["subject", "rename", "0", "ann"]).exits(0);
    crate::fixtures::server::signal("CONT", worker);
    let found = search.next_json().unwrap();
    assert_eq!(found["searched"], 2, "{found}");
}
