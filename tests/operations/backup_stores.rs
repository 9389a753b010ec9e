//! Backups that the nodes write, encrypted, to a folder and to S3.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::gallery::{Place, prints};
use crate::fixtures::program::{Run, wait_for};

const SECRET: &str = "the-secret-of-the-test-store";

/// A folder of galleries whose process has these variables, and no others for S3.
struct Node {
    data: PathBuf,
    variables: Vec<(&'static str, String)>,
}

impl Place for Node {
    fn call(&self, words: &[&str]) -> Command {
        let mut command = self.data.call(words);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.env("NO_PROXY", "*").envs(self.variables.iter().cloned());
        command
    }
}

impl Node {
    fn with(&self, name: &'static str, value: &str) -> Self {
        let variables = [&self.variables[..], &[(name, value.into())]].concat();
        Self { data: self.data.clone(), variables }
    }
}

fn key(work: &Path, digit: &str) -> String {
    let file = work.join(format!("key-{digit}"));
    fs::write(&file, format!("\u{feff}{}\r\n", digit.repeat(64))).unwrap();
    file.to_str().unwrap().into()
}

/// Gives the node, with its settings.
fn back_up_twice_and_restore(
    work: &Path,
    location: &str,
    store: &[(&'static str, String)],
) -> Node {
    let node = Node { data: work.join("data"), variables: store.into() }
        .with("RIDGELINE_BACKUP_KEY_FILE", &key(work, "A"));
    let prints = prints(work, 0..10);
    node.call(&["enroll", "--shards=2"]).args(&prints[..9]).exits(0);
    let by_nodes = ["backup", location, "--by-nodes"];
    assert!(node.refusal(&by_nodes).contains("it has no RIDGELINE_BACKUP_LOCATION"));
    let astray = node.with("RIDGELINE_BACKUP_LOCATION", work.to_str().unwrap());
    assert!(astray.refusal(&by_nodes).contains("is not the command's"));
    let node = node.with("RIDGELINE_BACKUP_LOCATION", location);
    let other_key = format!("--key-file={}", key(work, "b"));
    let refusal = node.refusal(&["backup", location, "--by-nodes", &other_key]);
    assert!(refusal.contains("is not the command's"), "{refusal}");
    assert_eq!(node.ask(&by_nodes)["fetched"], 9);

    node.call(&["enroll"]).arg(&prints[9]).exits(0);
    node.call(&["subject", "set", "0", "name=Quillfeather"]).exits(0);
    node.call(&["subject", "merge", "1", "2"]).exits(0);
    node.call(&["delete", "3", "4", "5", "6"]).exits(0);
    assert_eq!(node.ask(&by_nodes)["fetched"], 3);
    // The command and the nodes write one format.
    assert_eq!(node.ask(&["backup", location, "--verify"])["fetched"], 0);

    let restored = Node { data: work.join("restored"), variables: node.variables.clone() };
    assert!(restored.refusal(&["restore", location, &other_key]).contains("another key"));
    let keyless = Node { data: restored.data.clone(), variables: store.into() };
    assert!(keyless.refusal(&["restore", location]).contains("is encrypted"));
    assert!(keyless.refusal(&["restore", "gs://bucket"]).contains("s3://BUCKET/PREFIX"));
    restored.ask(&["restore", location]);
    assert_eq!(restored.contents(), node.contents());
    assert_eq!(restored.candidates(&prints[0]), node.candidates(&prints[0]));
    node
}

#[test]
fn the_nodes_write_an_encrypted_backup_to_a_folder() {
    let work = TempDir::new().unwrap();
    let folder = work.path().join("back up #1");
    back_up_twice_and_restore(work.path(), folder.to_str().unwrap(), &[]);
    for file in WalkDir::new(folder).into_iter().flatten().filter(|it| it.path().is_file()) {
        let bytes = fs::read(file.path()).unwrap();
        for word in ["Quillfeather", "default", "calibration.json"] {
            assert_eq!(memchr::memmem::find(&bytes, word.as_bytes()), None, "{file:?} has {word}");
        }
    }
}

#[test]
#[ignore = "needs SeaweedFS's `weed` on the PATH"]
fn the_nodes_write_an_encrypted_backup_to_s3() {
    let work = TempDir::new().unwrap();
    let identities = serde_json::json!({ "identities": [{
        "name": "test",
        "credentials": [{ "accessKey": "test", "secretKey": SECRET }],
        "actions": ["Admin", "Read", "Write", "List"],
    }]});
    fs::write(work.path().join("s3.json"), identities.to_string()).unwrap();
    // An address of its own keeps its ports apart from those of other runs.
    let [.., high, low] = std::process::id().to_be_bytes();
    let address = format!("127.{}.{low}.200", high | 1);
    let flags = "server -dir=. -s3 -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock \
                 -filer.localSocket=filer.sock -master.telemetry=false -master.peers=none \
                 -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0";
    let mut weed = Command::new("weed");
    weed.args(flags.split(' ')).arg(format!("-ip={address}")).arg(format!("-ip.bind={address}"));
    let _weed = weed.current_dir(&work).stderr(Stdio::null()).start();
    wait_for("the store", || std::net::TcpStream::connect((&*address, 8333)).ok());

    let store = [
        ("AWS_ENDPOINT", format!("http://{address}:8333")),
        ("AWS_ALLOW_HTTP", "true".into()),
        ("AWS_ACCESS_KEY_ID", "test".into()),
        ("AWS_SECRET_ACCESS_KEY", SECRET.into()),
    ];
    // SeaweedFS makes the bucket at the first write.
    let node = back_up_twice_and_restore(work.path(), "s3://backups/afis/", &store);
    let stranger = node.with("AWS_SECRET_ACCESS_KEY", "not-the-secret");
    let refusal = stranger.refusal(&["restore", "s3://backups/afis"]);
    assert!(refusal.contains("403") && !refusal.contains("not-the-secret"), "{refusal}");
    assert!(!node.call(&["audit"]).exits(0).stdout.contains(SECRET));
}
