//! What is found with images: a person, a duplicate, and the mate of one print.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::prints::{latent, plain, rolled};
use crate::fixtures::program::{Run, column, ridgeline};
use crate::fixtures::server::Server;

/// Each row is a file and the cells after it.
fn manifest(folder: &Path, header: &str, rows: &[(PathBuf, &str)]) -> PathBuf {
    let rows =
        String::from_iter(rows.iter().map(|(file, cells)| format!("{},{cells}\n", file.display())));
    let path =
        tempfile::Builder::new().suffix(".csv").tempfile_in(folder).unwrap().keep().unwrap().1;
    std::fs::write(&path, format!("path,{header}\n{rows}")).unwrap();
    path
}

fn subjects(line: &Value) -> Vec<Value> {
    column(line["candidates"].as_array().unwrap(), "subject")
}

#[test]
fn a_card_finds_its_person_whatever_its_fingers_are_called_and_is_held_back_as_a_duplicate() {
    let (server, folder) = (Server::serve(&[]), TempDir::new().unwrap());
    let card = |rows: &[_]| manifest(folder.path(), "subject,finger", rows);
    let people = [
        (0, "ada,2,Ada Müller,F"),
        (1, "ada,3,Ada Müller,"),
        (2, "ada,4,,F"),
        (4, "bo,2,Bo,M"),
        (5, "bo,3,Bo,M"),
        (6, "cy,2,,"),
    ];
    let gallery = manifest(
        folder.path(),
        "subject,finger,Full name,Sex",
        &people.map(|(finger, cells)| (rolled(finger), cells)),
    );
    server
        .command(&["enroll", "--shards=3", "--attribute=name=full name", "--attribute=sex"])
        .arg(gallery)
        .exits(0);

    // The second card has its hands swapped, the third names no fingers, and the last is a stranger's.
    let cards = card(&[
        (plain(0), "own,2"),
        (plain(0), "swapped,7"),
        (plain(1), "own,3"),
        (plain(1), "swapped,8"),
        (plain(0), "bare,"),
        (plain(3), "stranger,2"),
    ]);
    let found = server.command(&["search", "--person"]).arg(&cards).exits(0).json();
    assert_eq!(column(&found, "probe"), ["own", "swapped", "bare", "stranger"]);
    let best = |card: usize| &found[card]["candidates"][0];
    let score = |card| best(card)["score"].as_f64().unwrap();
    assert!((0..3).all(|card| best(card)["subject"] == "ada" && score(card) > 20.0), "{found:?}");
    assert!(score(0) > score(1) && score(1) > score(2) && score(3) < 10.0, "{found:?}");
    let mut fingers = column(best(1)["fingers"].as_array().unwrap(), "finger");
    fingers.sort_by_key(Value::as_u64);
    assert_eq!(fingers, [2, 3]);
    assert_eq!(best(0)["attributes"], json!({ "name": "Ada Müller", "sex": "F" }));

    let hand = server
        .command(&["search", "--person", "--together", "--latent", "--hide-attributes"])
        .args([latent(0), latent(2)])
        .exits(0)
        .json();
    assert!(hand.len() == 1 && hand[0]["latent"] == true && subjects(&hand[0])[0] == "ada");
    assert!(hand[0]["candidates"][0].get("attributes").is_none());
    let men = server.command(&["search", "--where=SEX=m"]).arg(plain(0)).exits(0).json().remove(0);
    assert!(
        men["searched"] == 3 && !subjects(&men).contains(&"ada".into()),
        "cy lacks it, and passes"
    );
    let mistyped = ["search", "--where=sex=m", "--where=sex=femal"];
    let mistyped = server.command(&mistyped).arg(plain(0)).exits(0).json().remove(0);
    assert_eq!(
        mistyped["notes"],
        json!(["no subject has sex=femal; check the spelling of this condition"])
    );

    let again = card(&[
        (plain(1), "new,3"),
        (plain(3), "dee,2"),
        (rolled(7), "new,9"),
        (rolled(3), "dee again,2"),
    ]);
    let enrolled = server.command(&["enroll", "--check-duplicates"]).arg(&again).exits(0).json();
    assert_eq!(column(&enrolled, "status"), ["held", "held", "added", "held"]);
    assert_eq!(
        column(&enrolled, "duplicate_of"),
        [json!("ada"), json!("ada"), Value::Null, json!("dee")]
    );
    server.command(&["enroll"]).arg(&again).exits(0);
    let decided = server.command(&["enroll", "--check-duplicates"]).arg(&again).exits(0).json();
    assert_eq!(column(&decided, "status"), ["unchanged"; 4]);

    // The job outlives its server.
    server.command(&["duplicates", "--detach"]).exits(0);
    server.command(&["duplicates", "--pause"]).exits(0);
    let Server { running, folder: data, .. } = server;
    drop(running);
    let embedded = |words: &[&str]| {
        ridgeline!["--json"].args(words).arg("--data").arg(data.path()).exits(0).json()
    };
    assert_ne!(embedded(&["duplicates", "--status"])[0]["state"], "none");
    let mut pairs = column(&embedded(&["duplicates"]), "subjects");
    pairs.sort_by_key(Value::to_string);
    assert_eq!(pairs, [json!(["ada", "new"]), json!(["dee", "dee again"])]);

    // The best pair is merged, so the first page of one has to pass over it.
    let [best, other] = &column(&embedded(&["duplicates", "--list"]), "subjects")[..] else {
        panic!()
    };
    embedded(&["subject", "merge", best[1].as_str().unwrap(), best[0].as_str().unwrap()]);
    let server = Server::serve_in(data, &[]);
    let token = [format!("Authorization: Bearer {}", server.token)];
    let first_pair = || {
        server.send("GET", "/v1/list-duplicates?limit=1", &token, b"").ok()["pairs"][0]["subjects"]
            .take()
    };
    assert_eq!(first_pair(), *other);
    server.command(&["duplicates", "--detach"]).exits(0);
    assert_eq!(first_pair(), *other, "a new run keeps the pairs of the last");
}

#[test]
fn two_prints_are_compared_with_no_gallery_and_in_either_order() {
    let folder = TempDir::new().unwrap();
    let (picture, data) = (folder.path().join("pair.png"), folder.path().join("data"));
    let compare = |a: &Path, b: &Path| {
        ridgeline!["--json", "compare", a, b, "--picture", picture].exits(0).json().remove(0)
    };
    let (forth, back) = (compare(&latent(0), &rolled(0)), compare(&rolled(0), &latent(0)));
    assert!(
        forth["score"].as_f64().unwrap() > 16.0 && forth["pairs"].as_array().unwrap().len() > 8
    );
    assert_eq!(
        (&forth["score"], &forth["pairs"][0]["a"]),
        (&back["score"], &back["pairs"][0]["b"])
    );
    assert!(image::open(&picture).unwrap().width() > 1000);
    assert!(compare(&plain(1), &rolled(0))["score"].as_f64().unwrap() < 10.0);

    let enrolled =
        ridgeline!["--json", "enroll", rolled(0), "--shards=1", "--data", data].exits(0).json();
    let print = enrolled[0]["print"].as_str().unwrap();
    let stored = ridgeline!["--json", "compare", latent(0), print, "--data", data].exits(0).json();
    assert_eq!(stored[0]["score"], forth["score"]);
    let failed =
        ridgeline!["--json", "compare", latent(0), folder.path().join("none.png")].exits(1).json();
    assert!(failed[0]["error"].as_str().unwrap().contains("no such file"));
}
