//! A gallery in a folder: enrolling, searching, listing and deleting, and what goes wrong.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::prints::{FINGERS, PROBED, latent, manifest, rolled, subject};
use crate::fixtures::program::{Run, column, ridgeline};
use crate::fixtures::server::Server;

#[test]
fn latents_find_their_mates_and_a_deleted_subject_stays_gone() {
    let data = TempDir::new().unwrap();
    let on_gallery = |command| ridgeline![command, "--json", "--data", data.path()];
    let enrolled = on_gallery("enroll").arg(manifest("gallery.csv")).exits(0).json();
    assert_eq!(column(&enrolled, "status"), ["added"; FINGERS as usize]);

    let results = on_gallery("search")
        .arg(manifest("probes-latent.csv"))
        .args(["--top", "3"])
        .exits(0)
        .json();
    assert_eq!(results.len(), PROBED as usize);
    for (finger, result) in (0..).zip(&results) {
        assert_eq!(result["probe"], json!(latent(finger)));
        assert_eq!(
            [&result["searched"], &result["complete"], &result["truncated"]],
            [&json!(FINGERS), &json!(true), &json!(false)]
        );
        assert!(result["iq"].is_f64() && result["shortlist"].is_u64());
        let (candidates, mate) =
            (result["candidates"].as_array().unwrap(), &enrolled[finger as usize]);
        assert_eq!(column(candidates, "rank"), [1, 2, 3]);
        for key in ["subject", "finger", "print"] {
            assert_eq!(candidates[0][key], mate[key]);
        }
        let [score, expected] =
            ["score", "expected_false_matches"].map(|key| candidates[0][key].as_f64().unwrap());
        assert!((expected.log2() - (f64::from(FINGERS).log2() - score)).abs() < 0.01);
    }

    let deleted = on_gallery("delete").args([&subject(0), "nobody"]).exits(1).json();
    assert!(deleted[0]["deleted"] == 1 && deleted[1]["error"].is_string());
    on_gallery("delete").args(["--print", enrolled[1]["print"].as_str().unwrap()]).exits(0);

    // Each command is a new process, so these come after a restart.
    assert_eq!(
        column(&on_gallery("list").exits(0).json(), "print"),
        column(&enrolled[2..], "print")
    );
    let status = &on_gallery("status").exits(0).json()[0];
    assert_eq!(
        [&status["prints"], &status["subjects"]],
        [FINGERS - 2; 2].map(Value::from).each_ref()
    );
    let result = &on_gallery("search").arg(latent(0)).exits(0).json()[0];
    assert!(
        !column(result["candidates"].as_array().unwrap(), "subject").contains(&json!(subject(0)))
    );
}

#[test]
fn a_kill_during_enrolment_loses_no_reported_print_and_a_second_run_finishes() {
    let data = TempDir::new().unwrap();
    let on_gallery = |command| ridgeline![command, "--json", "--data", data.path()];
    // Enough prints that the first run cannot be done when it is killed.
    let rows =
        (0..3 * FINGERS).map(|row| format!("{},copy-{row}\n", rolled(row % FINGERS).display()));
    let lists = TempDir::new().unwrap();
    let list = lists.path().join("copies.csv");
    fs::write(&list, format!("path,subject\n{}", rows.collect::<String>())).unwrap();

    let mut first = on_gallery("enroll").arg(&list).start();
    let mut reported = vec![first.next_json().unwrap(), first.next_json().unwrap()];
    first.child.kill().unwrap();
    reported.extend(std::iter::from_fn(|| first.next_json()));
    drop(first);

    let kept = column(&on_gallery("list").exits(0).json(), "print");
    assert!(column(&reported, "print").iter().all(|print| kept.contains(print)));
    let second = on_gallery("enroll").arg(&list).exits(0).json();
    for line in &second {
        assert_eq!(
            line["status"],
            if kept.contains(&line["print"]) { "unchanged" } else { "added" }
        );
    }
    let listed = on_gallery("list").exits(0).json();
    let subjects: BTreeSet<_> = listed.iter().map(|print| print["subject"].as_str()).collect();
    assert_eq!([listed.len(), subjects.len()], [3 * FINGERS as usize; 2]);
}

#[test]
fn a_folder_without_a_gallery_is_an_error_and_stays_untouched() {
    let data = TempDir::new().unwrap();
    for mut command in [
        ridgeline!["search", latent(0)],
        ridgeline!["list"],
        ridgeline!["status"],
        ridgeline!["delete", "s"],
    ] {
        let printed = command.args(["--json", "--data"]).arg(data.path()).exits(1);
        assert!(
            printed.stdout.is_empty() && printed.stderr.contains("holds no gallery"),
            "{printed:?}"
        );
    }
    assert_eq!(fs::read_dir(data.path()).unwrap().count(), 0);
}

#[test]
fn a_second_process_on_a_folder_is_refused() {
    let server = Server::serve(&[]);
    let printed = ridgeline!["enroll", "--data", server.folder.path(), rolled(0)].exits(1);
    assert!(
        printed.stderr.contains("another") && printed.stderr.lines().count() == 1,
        "{printed:?}"
    );
}

#[test]
fn a_wrong_call_exits_with_2_and_makes_nothing() {
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("gallery");
    for words in [
        "enroll",
        "enroll a.png --ppi 0",
        "enroll a.png --finger 20",
        "enroll a.png --subject=",
        "enroll a.png --subject-field 1.009",
        "search a.png --roi 1,2,3",
        "search a.png --rotation 181",
        "search a.png --reduce best",
        "search a.png --min-shortlist 9 --max-shortlist 8",
        "search a.png --csv --json",
        "delete",
    ] {
        assert!(
            ridgeline![].args(words.split(' ')).arg("--data").arg(&data).exits(2).stdout.is_empty()
        );
    }
    assert!(!data.exists());
}
