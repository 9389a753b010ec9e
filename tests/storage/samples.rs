//! A small gallery of every stored format lies in `tests/samples`, and must open in every release.
//!
//! To keep a sample small its copy of the networks is taken out. So its shard is searched directly,
//! with a probe that was extracted when the sample was made.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::TryStreamExt;
use prost::Message;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ridgeline_consensus::{Changes, Data, FORMAT_VERSION, Host, Memory, StateMachine};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_formats::Source;
use ridgeline_index::SEAL_PRINTS;
use ridgeline_node::{DataFolder, Directory, Owner, describe};
use ridgeline_proto::peer::shards_server::Shards;
use ridgeline_proto::peer::{CountRequest, ReadSourceRequest, RerankRequest, Role, ScoreRequest};
use ridgeline_shard_node::ShardNode;
use ridgeline_worker::{Content, Extractor, Impression, Markup, Models, Runtime};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tonic::Request;

use super::files_under;
use crate::fixtures::prints::{latent, plain};
use crate::fixtures::program::{Run, ridgeline};

/// The first shard of the first gallery.
const SHARD: u64 = 1 << 32;

/// Oldest first. A release that stores anything new adds one.
const SAMPLES: [&str; 3] = ["format-1", "format-1-descriptors", "format-2"];

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/samples").join(name)
}

fn copy(from: &Path, to: &Path) {
    for file in files_under(from) {
        let target = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
}

/// What the gallery holds, as a user and a search see it.
async fn read(data: &Path, search: ScoreRequest) -> Value {
    let column = |lines: Vec<Value>, field: &str| {
        Vec::from_iter(lines.iter().map(|line| line[field].clone()))
    };
    let prints = ridgeline!["list", "--json", "--data", data].exits(0).json();
    let tokens = ridgeline!["token", "list", "--json", "--data", data].exits(0).json();
    let deletes = ridgeline!["audit", "--json", "--action=delete", "--data", data].exits(0).json();

    let folder = DataFolder::open(data, Owner::Embedded).unwrap();
    let directory = Arc::new(Directory::new(describe(folder.node(), Role::ShardNode), None));
    let node = ShardNode::open(
        &data.join(DataFolder::SHARDS),
        folder.node(),
        directory,
        Default::default(),
    )
    .unwrap();
    let count = node.count(Request::new(CountRequest { shard: SHARD })).await.unwrap().into_inner();
    let handle = node.score(Request::new(search)).await.unwrap().get_ref().handle;
    let all =
        RerankRequest { handle, level: 0, ties: 99, top: 99, rerank: true, ..Default::default() };
    let found = node.rerank(Request::new(all)).await.unwrap().into_inner();
    let mut candidates = Vec::new();
    for row in [found.best, found.ties].concat() {
        let print = row.print.unwrap();
        let chunks =
            node.read_source(Request::new(ReadSourceRequest { shard: SHARD, print: print.id }));
        let source =
            chunks.await.unwrap().into_inner().map_ok(|chunk| chunk.data.to_vec()).try_concat();
        Source::from_bytes(&source.await.unwrap()).unwrap().decode().unwrap();
        let [index_score, score] = [row.index_score, row.score].map(|bits| format!("{bits:.1}"));
        candidates.push(json!([print.subject, print.finger, index_score, score]));
    }
    node.host().shut_down().await;
    assert_eq!((candidates.len(), &candidates[0][0]), (prints.len(), &json!("mate")));
    json!({
        "counts": [count.prints, count.subjects],
        "prints": column(prints, "print"),
        "tokens": column(tokens, "name"),
        "deletes": column(deletes, "settings"),
        "candidates": candidates,
    })
}

#[tokio::test]
async fn the_gallery_of_every_format_version_opens_and_gives_its_old_answers() {
    assert!(SAMPLES.contains(&format!("format-{FORMAT_VERSION}").as_str()));
    for sample in SAMPLES.map(sample) {
        let data = TempDir::new().unwrap();
        copy(&sample.join("data"), data.path());
        let search = ScoreRequest::decode(&*fs::read(sample.join("search.bin")).unwrap()).unwrap();
        let expected: Value =
            serde_json::from_slice(&fs::read(sample.join("expected.json")).unwrap()).unwrap();
        assert_eq!(read(data.path(), search).await, expected);
    }
}

#[test]
fn a_conversion_that_fails_changes_nothing_and_one_that_was_interrupted_starts_again() {
    let data = TempDir::new().unwrap();
    copy(&sample("format-1").join("data"), data.path());
    let shards = data.path().join(DataFolder::SHARDS);
    let images = shards.join("store/000074.blob");
    let sound = fs::read(&images).unwrap();
    fs::write(&images, Vec::from_iter(sound.iter().map(|byte| byte ^ 1))).unwrap();
    let contents = || {
        BTreeSet::from_iter(files_under(&shards).into_iter().map(|it| (fs::read(&it).unwrap(), it)))
    };
    let before = contents();
    assert!(
        ridgeline!["list", "--json", "--data", data.path()].exits(1).stderr.contains("damaged")
    );
    assert!(contents() == before);

    fs::write(&images, sound).unwrap();
    let unfinished = shards.join(format!("stores/{SHARD:016x}"));
    fs::create_dir_all(&unfinished).unwrap();
    fs::write(unfinished.join("CURRENT"), "MANIF").unwrap();
    assert_eq!(ridgeline!["list", "--json", "--data", data.path()].exits(0).json().len(), 4);
    assert!(!shards.join("store").exists());
}

/// `cargo test --release --workspace --test program write_the_sample -- --ignored`
#[tokio::test]
#[ignore = "writes into the repository"]
async fn write_the_sample() {
    let sample = sample(SAMPLES[SAMPLES.len() - 1]);
    assert!(!sample.exists(), "a sample that was released must never be made again");
    let (work, models) = (TempDir::new().unwrap(), Models::builtin());
    let data = work.path().join("data");
    fill(work.path(), &data);
    remove_networks(&data).await;
    ridgeline!["token", "create", "examiner", "--role=search", "--data", data].exits(0);

    let extractor = Extractor::new(&Runtime::portable(), &models).unwrap();
    let content = Content::Image(image::open(latent(0)).unwrap().into_luma8());
    let probe = extractor.probe(&Impression { ppi: 500.0, content }, &Markup::default()).unwrap();
    let search = ScoreRequest {
        shards: vec![SHARD],
        generation: u64::from_be_bytes(*Sha256::digest(models.generation()).first_chunk().unwrap()),
        probe: probe.encode().into(),
        calibration: serde_json::to_vec(models.calibration()).unwrap().into(),
        ..ScoreRequest::default()
    };

    // RocksDB reads neither its diary nor the record of its options.
    for path in files_under(&data) {
        let name = path.file_name().unwrap().to_string_lossy();
        if name.starts_with("LOG") || name.starts_with("OPTIONS") {
            fs::remove_file(&path).unwrap();
        }
    }
    copy(&data, &sample.join("data"));
    fs::write(sample.join("search.bin"), search.encode_to_vec()).unwrap();
    fs::write(sample.join("expected.json"), format!("{:#}\n", read(&data, search).await)).unwrap();
}

/// Leaves prints in a segment and in the tail, a deleted row, tombstones, and entries in the log.
fn fill(work: &Path, data: &Path) {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let filler = work.join("filler");
    fs::create_dir(&filler).unwrap();
    for number in 0..SEAL_PRINTS + 2 {
        let mut text = String::new();
        for step in 0..16 {
            writeln!(
                text,
                "{} {} {}",
                random.random_range(0..200),
                random.random_range(0..200),
                step * 23
            )
            .unwrap();
        }
        let folder = if number < SEAL_PRINTS { &filler } else { work };
        fs::write(folder.join(format!("{number}.xyt")), text).unwrap();
    }
    for finger in 0..3 {
        fs::copy(plain(finger), work.join(format!("{finger}.png"))).unwrap();
    }
    // A print keeps its file's name, which must not be a path of this machine.
    let enrol = |subject: &str, finger: &str, input: &str| {
        let mut enroll = ridgeline!["enroll", "--data", data, "--shards=1", input];
        enroll.args(["--subject", subject, "--finger", finger]).current_dir(work).exits(0);
    };
    enrol("mate", "2", "0.png");
    enrol("marked", "0", &format!("{SEAL_PRINTS}.xyt"));
    enrol("deleted", "1", &format!("{}.xyt", SEAL_PRINTS + 1));
    enrol("zoë", "3", "1.png");
    enrol("filler", "0", "filler");
    ridgeline!["delete", "--data", data, "filler"].exits(0);
    ridgeline!["purge", "--data", data].exits(0);
    enrol("mate", "7", "2.png");
    ridgeline!["delete", "--data", data, "deleted"].exits(0);
}

/// Opens the coordinators' store without knowing what its entries mean.
struct Idle;

impl StateMachine for Idle {
    fn load(_: u64, _: &Data, _: &Memory) -> ridgeline_consensus::Result<Self> {
        Ok(Self)
    }

    fn apply(&self, _: u64, _: &[u8], _: &mut Changes) -> ridgeline_consensus::Result<Vec<u8>> {
        unreachable!("the store was closed with every entry applied")
    }
}

async fn remove_networks(data: &Path) {
    let folder = DataFolder::open(data, Owner::Embedded).unwrap();
    let directory = Arc::new(Directory::new(describe(folder.node(), Role::Coordinator), None));
    let store = data.join(DataFolder::METADATA);
    let host = Host::<Idle>::open(&store, folder.node(), directory, Default::default()).unwrap();
    for group in host.status().replicas.iter().map(|replica| replica.group) {
        let data = host.read(group).await.unwrap().data;
        let mut networks = Vec::new();
        let note_network = |key: &[u8], chunk: &[u8]| {
            networks.extend(serde_json::from_slice::<Value>(chunk).is_err().then(|| key.to_vec()));
            Ok(true)
        };
        data.scan(b"chunk/", b"", note_network).unwrap();
        data.write_derived(|changes| networks.into_iter().for_each(|key| changes.delete(key)))
            .unwrap();
    }
    host.purge_files().await.unwrap();
    host.shut_down().await;
}
