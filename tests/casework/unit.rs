//! A latent print unit: a server, its people, and a gallery of cheap prints.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::http::Answer;
use crate::fixtures::program::{Run, column};
use crate::fixtures::server::Server;
use crate::operations::gallery::{Place, prints};

pub const IDENTIFICATION: &str = "CONCLUSION_IDENTIFICATION";
pub const EXCLUSION: &str = "CONCLUSION_EXCLUSION";
pub const INCONCLUSIVE: &str = "CONCLUSION_INCONCLUSIVE";
const PEOPLE: [(&str, &str); 4] =
    [("ana", "search"), ("ben", "search,enrol"), ("cy", "search"), ("rae", "review")];

pub struct Unit {
    pub server: Server,
    tokens: BTreeMap<&'static str, String>,
    files: TempDir,
    /// The id of each subject's print. The subjects are numbers.
    pub prints: Vec<Value>,
}

impl Unit {
    pub fn with_subjects(count: u64) -> Self {
        let (server, files) = (Server::serve(&[]), TempDir::new().unwrap());
        let enrolled =
            server.call(&["enroll", "--shards=2"]).args(prints(files.path(), 0..count)).exits(0);
        Self { tokens: tokens(&server), server, files, prints: column(&enrolled.json(), "print") }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    /// Kills the server, and starts it again.
    pub fn restart(self) -> Self {
        let Server { running, folder, .. } = self.server;
        drop(running);
        Self { server: Server::serve_in(folder, &[]), ..self }
    }

    /// Moves to a new server, with new tokens under the same names.
    pub fn restore(self, words: &[&str]) -> Self {
        let server = Server::serve(&[]);
        server.call(&["restore"]).arg(self.file("backup")).args(words).exits(0);
        Self { tokens: tokens(&server), server, ..self }
    }

    pub fn back_up(&self) {
        // A folder holds the backups of one cluster only.
        _ = std::fs::remove_dir_all(self.file("backup"));
        self.server.call(&["backup"]).arg(self.file("backup")).exits(0);
    }

    pub fn call(&self, who: &str, method: &str, request: Value) -> Answer {
        let headers = [format!("Authorization: Bearer {}", self.tokens[who])];
        self.server.send("POST", &format!("/v1/{method}"), &headers, request.to_string().as_bytes())
    }

    /// A lift that is the very print of this subject. Gives its id.
    pub fn add_lift(&self, who: &str, case: &str, subject: u64) -> Value {
        let query = String::from_iter(case.bytes().map(|byte| format!("%{byte:02X}")));
        let (path, file) = (
            format!("/v1/add-lift?name=lift-{subject}&case={query}"),
            self.file(&format!("{subject}.xyt")),
        );
        let headers = [format!("Authorization: Bearer {}", self.tokens[who])];
        self.server.send("POST", &path, &headers, &std::fs::read(file).unwrap()).ok()["lifts"][0]["id"].take()
    }

    /// Calls a method on the pair of a lift and a subject's print.
    pub fn on_pair(
        &self,
        who: &str,
        method: &str,
        (lift, subject): (&Value, usize),
        mut request: Value,
    ) -> Answer {
        (request["lift"], request["print"]) = (lift.clone(), self.prints[subject].clone());
        self.call(who, method, request)
    }

    pub fn conclude(
        &self,
        who: &str,
        pair: (&Value, usize),
        conclusion: &str,
        note: &str,
    ) -> Answer {
        self.on_pair(who, "record-verdict", pair, json!({ "conclusion": conclusion, "note": note }))
    }

    pub fn history(&self, who: &str, lift: &Value) -> Value {
        self.call(who, "read-lift", json!({ "lift": lift, "history_only": true })).ok()["history"]
            .take()
    }

    pub fn work(&self, who: &str) -> Vec<Value> {
        fields(&self.call(who, "list-work", json!({})).ok()["tasks"], "kind")
    }

    /// The status of each subject's print when all are enrolled again.
    pub fn import(&self, flags: &[&str]) -> Vec<Value> {
        let files = (0..self.prints.len()).map(|subject| self.file(&format!("{subject}.xyt")));
        column(&self.server.call(&["enroll"]).args(flags).args(files).exits(0).json(), "status")
    }
}

fn tokens(server: &Server) -> BTreeMap<&'static str, String> {
    let tokens = PEOPLE.map(|(name, role)| (name, server.new_token(name, role)));
    tokens.into_iter().chain([("admin", server.token.clone())]).collect()
}

/// One field of each item of a list.
pub fn fields(list: &Value, field: &str) -> Vec<Value> {
    column(list.as_array().unwrap(), field)
}
