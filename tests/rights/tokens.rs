//! A token keeps to its galleries, its roles and its time.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::program::{Run, column};
use crate::fixtures::server::Server;
use crate::operations::gallery::{Place, prints};

#[test]
fn a_token_learns_nothing_of_other_galleries_and_adding_is_not_deleting() {
    let (server, folder) = (Server::serve(&[]), TempDir::new().unwrap());
    let files = prints(folder.path(), 0..2);
    server.call(&["enroll", "--shards=1", "--gallery=secret"]).arg(&files[0]).exits(0);
    let token = server.limited_token("north", &["--role=add", "--gallery=north,later"]);
    let run = |words: &[&str], exit| server.call(words).env("RIDGELINE_TOKEN", &token).exits(exit);
    let file = files[1].to_str().unwrap();

    run(&["enroll", "--shards=1", "--gallery=north", file], 0);
    let listed = server.http("GET", "/v1/list-galleries", Some(&token)).ok();
    assert_eq!(column(listed["galleries"].as_array().unwrap(), "name"), ["north"]);
    let status = |name| server.http("GET", &format!("/v1/status?gallery={name}"), Some(&token));
    assert!(status("later").error(404).ends_with("the galleries are: north"));
    assert_eq!(
        status("secret").error(403).replace("secret", "absent"),
        status("absent").error(403)
    );
    run(&["enroll", "--gallery=secret", file], 1);
    assert_eq!(server.ask(&["status", "--gallery=secret"])["prints"], 1);

    run(&["delete", "--gallery=north", "1"], 1);
    server.call(&["delete", "--gallery=north", "1"]).exits(0);
    run(&["enroll", "--gallery=north", "--undelete", file], 1);
    assert_eq!(server.ask(&["status", "--gallery=north"])["prints"], 0);
    assert!(
        server
            .refusal(&["token", "create", "a", "--role=admin", "--gallery=north"])
            .contains("admin")
    );
}

#[test]
fn a_rotation_ends_the_old_secret_and_its_sessions_after_the_grace() {
    let server = Server::serve(&[]);
    let first = server.limited_token("job", &["--role=search", "--expires=30days"]);
    let secret = |line: &Value, field: &str| line[field].as_str().unwrap().to_owned();
    let sign_in = |token: &str| server.http("POST", "/session", Some(token)).ok();
    let status = |token: &String| server.http("GET", "/v1/list-cases", Some(token)).status;
    let session = secret(&sign_in(&first), "secret");

    let rotated = server.ask(&["token", "rotate", "job", "--grace=1h"]);
    let (second, late) = (secret(&rotated, "token"), sign_in(&first));
    assert_eq!([&first, &session, &second].map(status), [200; 3]);
    assert!(secret(&late, "expires") < secret(&sign_in(&second), "expires"));
    assert!(secret(&rotated, "expires") > secret(&late, "expires"), "it still expires");

    let third = secret(&server.ask(&["token", "rotate", "job"]), "token");
    assert_eq!([&first, &session, &second, &third].map(status), [401, 401, 401, 200]);

    // An expired token is renewed under its name, and no grace brings its old secret back.
    let fourth = secret(&server.ask(&["token", "rotate", "job", "--expires=0s"]), "token");
    let examiners = server.get("/v1/list-examiners").ok();
    assert_eq!(examiners["examiners"], json!([{ "name": "admin", "can_be_blind": false }]));
    let fifth = server.ask(&["token", "rotate", "job", "--expires=1d", "--grace=1h"]);
    assert_eq!([&third, &fourth, &secret(&fifth, "token")].map(status), [401, 401, 200]);
    for time in ["2001-01-01", "soon", "9000years"] {
        assert!(server.refusal(&["token", "rotate", "job", "--expires", time]).contains("a date"));
    }
}
