//! The cases in a store and in a backup that release 0.3.0 made open whole.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::unit::{IDENTIFICATION, fields};
use crate::fixtures::program::{Run, ridgeline};
use crate::fixtures::server::Server;
use crate::operations::gallery::Place;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/samples/casework-0.3.0").join(name)
}

/// Fails unless `now` says all that `then` did. It may have more fields.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, it)| assert_holds(&now[key], it, &format!("{path}.{key}"))),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(at, it)| assert_holds(&now[at], it, &format!("{path}[{at}]")))
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

/// `expected.json` is what that release answered. It showed nothing of its verdict on the subject
/// "gone", whom it had deleted and not yet purged. It had deleted "back" too, and enrolled it again.
fn check(server: &Server) {
    let mut then: Value =
        serde_json::from_slice(&fs::read(sample("expected.json")).unwrap()).unwrap();
    let name = json!({ "case": then["case"]["case"]["name"] });
    let mut now = server.post_json("/v1/read-case", &name).ok();
    let erased = now["lifts"][1]["verdicts"].as_array_mut().unwrap().remove(0);
    let fact =
        json!({ "recorded_by": "ben", "conclusion": IDENTIFICATION, "erased": true, "note": "" });
    assert_holds(&erased, &fact, "the erased verdict");
    assert!(!now.to_string().contains("gone"));
    for case in [&mut now, &mut then["case"]] {
        for lift in case["lifts"].as_array_mut().unwrap() {
            lift["verdicts"].as_array_mut().unwrap().sort_by_key(|it| it["recorded"].to_string());
            // A restored gallery's leads are found anew, at another time.
            lift["leads"] =
                fields(&lift["leads"], "candidate").iter().map(|it| it["print"].clone()).collect();
        }
    }
    assert_holds(&now, &then["case"], "the case");
    assert_eq!(fields(&now["lifts"][0]["entries"], "author"), ["ana", "", "ana", "ben", "ana"]);
    assert_eq!(fields(&now["entries"], "note"), ["", "A till roll"]);
    let leads = server.post_json("/v1/list-leads", &json!({})).ok();
    assert_holds(
        &fields(&leads["leads"], "lift").into(),
        &fields(&then["leads"], "lift").into(),
        "the queue",
    );

    // The rules of today hold for the work of that release.
    let enrol =
        |file| server.call(&["enroll"]).arg(sample(file)).exits(0).json()[0]["status"].take();
    assert_eq!(["gone.xyt", "back.xyt"].map(enrol), ["skipped", "unchanged"]);
    server.call(&["delete", "Doe"]).exits(1);
    let first = &now["lifts"][0];
    let second_opinion = json!({ "lift": first["lift"]["id"], "print": first["verdicts"][0]["print"]["id"], "conclusion": IDENTIFICATION });
    server.post_json("/v1/record-verdict", &second_opinion).ok();
    server.ask(&["purge"]);
    let verified = server.post_json("/v1/read-case", &name).ok()["lifts"][0].take();
    assert_eq!(verified["examinations"][0]["stage"], "STAGE_VERIFIED");
    assert_holds(
        &verified["verdicts"][0],
        &then["case"]["lifts"][0]["verdicts"][0],
        "the first verdict",
    );
    server.post_json("/v1/read-report", &name).ok();
}

#[test]
fn the_store_opens_whole() {
    let folder = TempDir::new().unwrap();
    Command::new("cp").arg("-R").arg(sample("data/.")).arg(folder.path()).exits(0);
    // The sample holds no secret, so the test makes a token of its own.
    let mut create = ridgeline!["--json", "token", "create", "tester", "--role=admin", "--data"];
    let created = create.arg(folder.path()).exits(0).json();
    fs::write(folder.path().join("admin.token"), created[0]["token"].as_str().unwrap()).unwrap();
    check(&Server::serve_in(folder, &[]));
}

#[test]
fn the_backup_restores_whole() {
    let server = Server::serve(&[]);
    // Looking at the empty gallery must not pass for having migrated it.
    server.post_json("/v1/list-cases", &json!({})).ok();
    server.call(&["restore"]).arg(sample("backup")).exits(0);
    check(&server);
}
