//! Corrections and attributes, on cheap prints.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::casework::unit::{IDENTIFICATION, Unit};
use crate::fixtures::program::{Run, column, ridgeline, wait_for};
use crate::operations::gallery::prints;

fn run(unit: &Unit, words: &[&str]) -> Vec<Value> {
    unit.server.command(words).exits(0).json()
}

/// The subject of each print that a search finds, in order.
fn found(unit: &Unit, words: &[&str]) -> Vec<String> {
    let line = unit
        .server
        .command(&["search", "--top=100"])
        .args(words)
        .arg(unit.file("0.xyt"))
        .exits(0)
        .json()
        .remove(0);
    let subjects = column(line["candidates"].as_array().unwrap(), "subject");
    let mut subjects = Vec::from_iter(subjects.iter().map(|it| it.as_str().unwrap().to_owned()));
    subjects.sort();
    subjects
}

#[test]
fn cases_dates_and_attributes_follow_a_print_and_an_import_does_not_undo_that() {
    let unit = Unit::with_subjects(4);
    let lift = unit.add_lift("ana", "c", 0);
    for subject in [0, 1] {
        unit.on_pair(
            "ana",
            "record-verdict",
            (&lift, subject),
            json!({ "conclusion": IDENTIFICATION }),
        )
        .ok();
    }
    let examinations = |unit: &Unit| {
        let case = unit.call("ana", "read-case", json!({ "case": "c" })).ok();
        let each = case["lifts"][0]["examinations"].as_array().unwrap().iter();
        Vec::from_iter(
            each.map(|it| (it["print"]["subject"].clone(), it["stage"] == "STAGE_CONFLICT")),
        )
    };
    run(&unit, &["subject", "set", "0", "Name=Zoë Quill", "sex=F"]);
    run(&unit, &["subject", "set", "1", "sex=M"]);
    run(&unit, &["retention", "set", "0", "--until=2099-01-01"]);
    unit.back_up();

    run(&unit, &["subject", "rename", "0", "zq", "--reason=mistyped"]);
    assert_eq!(found(&unit, &["--where=sex=f"]), ["2", "3", "zq"]);
    assert_eq!(column(&run(&unit, &["retention", "list"]), "subject"), ["zq"]);
    assert_eq!(column(&run(&unit, &["subject", "find", "QUILL", "zoe"]), "subject"), ["zq"]);
    assert_eq!(examinations(&unit), [(json!("zq"), true), (json!("1"), true)]);
    let audited = run(&unit, &["audit", "--action=correct", "--subject=zq"]);
    assert_eq!(audited[0]["settings"]["reason"], "mistyped");
    assert!(
        unit.server.command(&["subject", "rename", "zq", "1"]).exits(1).stderr.contains("merge")
    );

    let import = |words: &[&str]| {
        unit.server
            .command(&["enroll"])
            .arg(unit.file("0.xyt"))
            .args(words)
            .exits(0)
            .json()
            .remove(0)
    };
    assert_eq!(import(&[])["status"], "skipped");
    let renamed = import(&["--subject=zq"]);
    assert_eq!((&renamed["status"], &renamed["print"]), (&json!("unchanged"), &unit.prints[0]));

    // One person cannot be in conflict with themselves.
    run(&unit, &["subject", "merge", "zq", "1"]);
    assert_eq!(examinations(&unit), [(json!("1"), false), (json!("1"), false)]);
    assert_eq!(
        run(&unit, &["subject", "show", "1"])[0]["attributes"],
        json!({ "name": "Zoë Quill", "sex": "M" })
    );
    assert_eq!(run(&unit, &["status"])[0]["subjects"], 3);
    assert!(run(&unit, &["retention", "list"]).is_empty(), "the other subject had no end");

    run(&unit, &["subject", "unmerge", "zq", "1"]);
    let attributes = column(&run(&unit, &["subject", "find"]), "attributes");
    assert_eq!(
        attributes,
        [json!({ "sex": "M" }), json!({}), json!({}), json!({ "name": "Zoë Quill", "sex": "F" })]
    );
    assert_eq!(column(&run(&unit, &["retention", "list"]), "subject"), ["zq"]);
    assert_eq!(examinations(&unit), [(json!("zq"), true), (json!("1"), true)]);

    run(&unit, &["subject", "move", unit.prints[2].as_str().unwrap(), "--finger=7"]);
    assert_eq!(found(&unit, &["--finger=2"]), ["1", "3", "zq"]);
    unit.server.command(&["delete", "zq"]).exits(1);
    run(&unit, &["delete", "zq", "--force"]);
    assert!(
        [import(&[]), import(&["--subject=zq"])].iter().all(|line| line["status"] == "skipped")
    );
    assert!(run(&unit, &["subject", "find", "quill"]).is_empty());
    assert_eq!(examinations(&unit)[0].0, "");

    // The backup has the print under its first subject.
    let deletes = unit.file("deletes.json");
    std::fs::write(&deletes, unit.server.command(&["audit", "--action=delete"]).exits(0).stdout)
        .unwrap();
    let unit = unit.restore(&["--deletions", deletes.to_str().unwrap()]);
    assert_eq!(found(&unit, &[]), ["1", "2", "3"]);
}

#[test]
fn a_reenrolment_and_a_backup_carry_corrections_and_attributes() {
    let unit = Unit::with_subjects(4);
    run(&unit, &["subject", "set", "0", "sex=F"]);
    run(&unit, &["reenroll", "start", "--shards=3"]);
    wait_for("the copy", || {
        (run(&unit, &["reenroll", "status"])[0]["state"] == "ready").then_some(())
    });
    run(&unit, &["subject", "merge", "0", "1"]);
    run(&unit, &["subject", "rename", "2", "two"]);
    run(&unit, &["subject", "set", "3", "sex=M"]);
    run(&unit, &["reenroll", "switch"]);
    assert_eq!(found(&unit, &["--where=sex=F"]), ["1", "1", "two"]);

    unit.back_up();
    let unit = unit.restore(&[]).restart();
    assert_eq!(found(&unit, &["--where=sex=M"]), ["3", "two"]);
    run(&unit, &["subject", "unmerge", "0", "1"]);
    assert_eq!(found(&unit, &["--where=sex=M"]), ["1", "3", "two"]);
    assert_eq!(found(&unit, &[]), ["0", "1", "3", "two"]);
}

#[test]
fn a_rename_that_is_killed_at_any_moment_is_whole_or_not_begun() {
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("data");
    let call = |words: &[&str]| {
        let mut command = ridgeline!["--json"];
        command.args(words).arg("--data").arg(&data);
        command
    };
    call(&["enroll", "--shards=3", "--subject=s0"]).args(prints(folder.path(), 0..12)).exits(0);
    let began = std::time::Instant::now();
    call(&["subject", "rename", "s0", "s1"]).exits(0);
    let (whole, mut subject) = (began.elapsed(), "s1".to_owned());
    for round in 2..10 {
        let renaming = call(&["subject", "rename", &subject, &format!("s{round}")]).start();
        std::thread::sleep(whole * round / 10);
        drop(renaming);
        let listed = call(&["list"]).exits(0).json();
        let subjects = BTreeSet::from_iter(listed.iter().map(|it| it["subject"].as_str().unwrap()));
        assert_eq!((listed.len(), subjects.len()), (12, 1), "{listed:?}");
        subject = subjects.first().unwrap().to_string();
    }
}
