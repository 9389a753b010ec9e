//! Every operation in turn, on a large gallery with three replicas, under a steady load.
//!
//! No call may fail, and no search miss a print. Times and bytes are printed, and never asserted.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures::StreamExt;
use ridgeline_proto::v1::probe_result::Outcome;
use ridgeline_proto::v1::{EnrollRequest, SearchOptions, SearchRequest, SearchResult};
use serde_json::Value;
use tokio::time::sleep;

use super::filler::{GALLERY, fill};
use super::gallery::{Place, minutiae_file};
use super::processes::{add_shard_node, settled, start, stop};
use crate::fixtures::program::{Run, Running, wait_for};
use crate::fixtures::server::{Client, Server, enrol};
use crate::storage::files_under;

const SHARDS: u32 = 8;
const PAUSE: Duration = Duration::from_millis(250);
/// The first subject of the load, which lies past the filler's.
const FIRST: u64 = 1 << 32;

#[derive(Default)]
struct Load {
    /// The prints that the gallery is sure to hold.
    held: u64,
    enrolled: u64,
    /// Of the step that is under way.
    writes: Vec<Duration>,
    searches: Vec<Duration>,
}

async fn keep_enrolling(mut client: Client, load: &Mutex<Load>) {
    for number in FIRST.. {
        let (file, began) = (minutiae_file(number), Instant::now());
        let request = EnrollRequest { gallery: GALLERY.into(), file, ..Default::default() };
        assert_eq!(enrol(&mut client, [request]).await[0].failure, None);
        {
            let mut load = load.lock().unwrap();
            (load.held, load.enrolled) = (load.held + 1, load.enrolled + 1);
            load.writes.push(began.elapsed());
        }
        sleep(PAUSE).await;
    }
}

/// The filler's prints all tie, so the default shortlist would time the matcher and little else.
async fn search(client: &mut Client, number: u64, subjects: Vec<String>) -> SearchResult {
    let (min_shortlist, max_shortlist) = (Some(20), Some(20));
    let options = SearchOptions { min_shortlist, max_shortlist, subjects, ..Default::default() };
    let (file, options) = (minutiae_file(number), Some(options));
    let request = SearchRequest { gallery: GALLERY.into(), file, options, markup: None };
    match client.search(request).await.unwrap().into_inner().probes.remove(0).outcome {
        Some(Outcome::Result(result)) => result,
        other => panic!("{other:?}"),
    }
}

/// Each search must cover every print. The latest is then asked for by name, since a tie of
/// thousands can outrank it.
async fn keep_searching(mut client: Client, load: &Mutex<Load>) {
    loop {
        sleep(PAUSE).await;
        let Load { held, enrolled: enrolled @ 1.., .. } = *load.lock().unwrap() else { continue };
        let (number, began) = (FIRST + enrolled - 1, Instant::now());
        let searched = search(&mut client, number, Vec::new()).await.coverage.unwrap().searched;
        load.lock().unwrap().searches.push(began.elapsed());
        assert!(searched >= held.min(load.lock().unwrap().held));
        let latest = search(&mut client, number, vec![number.to_string()]).await;
        assert_eq!(latest.candidates.len(), 1, "{number} was missed");
    }
}

fn bytes_written(pid: impl ToString) -> u64 {
    let counts = fs::read_to_string(format!("/proc/{}/io", pid.to_string())).unwrap();
    counts.lines().find_map(|line| line.strip_prefix("write_bytes: ")?.parse().ok()).unwrap()
}

fn bytes_under(folder: &Path) -> u64 {
    files_under(folder).iter().flat_map(fs::metadata).map(|file| file.len()).sum()
}

/// RocksDB gives each new store a random one.
fn identities(folder: &Path) -> BTreeSet<Vec<u8>> {
    let stores = fs::read_dir(folder.join("shards.db/stores")).unwrap().flatten();
    stores.flat_map(|store| fs::read(store.path().join("IDENTITY"))).collect()
}

/// In the largest file of records, which are read at the start.
fn flip_a_byte(folder: &Path) {
    let is_table = |file: &PathBuf| file.extension().is_some_and(|it| it == "sst");
    let tables = files_under(folder).into_iter().filter(is_table);
    let tables = tables.map(|file| (fs::read(&file).unwrap(), file));
    let of_records =
        tables.filter(|(bytes, _)| memchr::memmem::find(bytes, b"namedefault").is_some());
    let (mut bytes, file) = of_records.max_by_key(|(bytes, _)| bytes.len()).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();
}

/// Gives the nodes that it has started, which end when they are dropped.
fn operate(cluster: &Server, count: u64, load: &Mutex<Load>) -> [Option<Running>; 3] {
    let step = |name: &str, work: &mut dyn FnMut()| {
        let began = Instant::now();
        work();
        let mut load = load.lock().unwrap();
        load.searches.sort();
        let share = |percent: usize| load.searches.get(load.searches.len() * percent / 100);
        println!(
            "{name}: {:.1?}; {} searches, median {:.2?}, 99th percentile {:.2?}; longest write {:.2?}",
            began.elapsed(),
            load.searches.len(),
            share(50),
            share(99),
            load.writes.iter().max(),
        );
        (load.searches, load.writes) = Default::default();
    };
    let ask = |words: &[&str]| cluster.ask(&[words, &["--gallery", GALLERY]].concat());
    let (nodes, each) = (cluster.processes("shard-node"), u64::from(SHARDS));
    let folder = |node: &Value| PathBuf::from(node["config"].as_str().unwrap()).with_extension("");
    let backup = cluster.path("backup");
    let back_up = || println!("{}", cluster.ask(&["backup", backup.to_str().unwrap()]));
    let (mut added, mut restarted) = (None, None);

    step("settle", &mut || _ = cluster.call(&["purge"]).exits(0));
    step("idle", &mut || std::thread::sleep(Duration::from_secs(15)));
    step("add a node", &mut || {
        added = Some(add_shard_node(cluster, "added").0);
        settled(cluster, &[3 * each / 4; 4]);
    });
    step("drain a node", &mut || {
        let settings = fs::read_to_string(nodes[0]["config"].as_str().unwrap()).unwrap();
        let settings: toml::Table = settings.parse().unwrap();
        cluster.ask(&["cluster", "drain", settings["peer"].as_str().unwrap()]);
        stop(nodes[0], "TERM");
        settled(cluster, &[each; 3]);
    });
    step("wipe a node", &mut || {
        stop(nodes[1], "KILL");
        fs::remove_dir_all(folder(nodes[1])).unwrap();
        restarted = Some(start(nodes[1], &[]).0);
        settled(cluster, &[each; 3]);
    });
    step("back up", &mut || back_up());
    step("erase 100 subjects", &mut || {
        let before = bytes_written(&nodes[2]["pid"]);
        load.lock().unwrap().held -= 100;
        let doomed = (0..100).map(|number| (number * count / 100).to_string());
        cluster.call(&["delete", "--gallery", GALLERY]).args(doomed).exits(0);
        cluster.call(&["purge"]).exits(0);
        let (written, stored) =
            (bytes_written(&nodes[2]["pid"]) - before, bytes_under(&folder(nodes[2])));
        println!("a node wrote {written} bytes, and holds {stored}");
    });
    step("back up again", &mut || back_up());
    let mut mended = None;
    step("flip a byte", &mut || {
        stop(nodes[2], "KILL");
        let before = identities(&folder(nodes[2]));
        flip_a_byte(&folder(nodes[2]));
        mended = Some(start(nodes[2], &[]).0);
        wait_for("a purge", || {
            cluster.call(&["purge"]).output().unwrap().status.success().then_some(())
        });
        settled(cluster, &[each; 3]);
        assert_eq!(identities(&folder(nodes[2])).difference(&before).count(), 1);
    });
    step("restore", &mut || {
        let other = Server::cluster(&["--coordinators=1", "--workers=1"]);
        let restored = other.ask(&["restore", backup.to_str().unwrap()]);
        assert!(restored["prints"].as_u64() > Some(count - 100), "{restored}");
    });
    step("re-enrol", &mut || _ = ask(&["reenroll", "start", "--shards=6"]));
    step("switch and finish", &mut || _ = ["switch", "finish"].map(|it| ask(&["reenroll", it])));
    [added, restarted, mended]
}

#[test]
#[ignore = "takes minutes; RIDGELINE_PRINTS gives the gallery's size"]
fn a_large_gallery_serves_through_every_operation() {
    let count = std::env::var("RIDGELINE_PRINTS").map_or(10_000, |it| it.parse().unwrap());
    let (cluster, runtime) = (Server::cluster(&[]), tokio::runtime::Runtime::new().unwrap());
    let began = Instant::now();
    let stored = runtime.block_on(fill(&cluster, count, SHARDS));
    println!("fill: {:.1?}; {stored} bytes", began.elapsed());

    let load = Mutex::new(Load { held: count, ..Load::default() });
    let (running, mut ended) = futures::channel::mpsc::channel::<()>(0);
    let _nodes = std::thread::scope(|threads| {
        let operator = threads.spawn(|| {
            let _until_the_end = running;
            operate(&cluster, count, &load)
        });
        runtime.block_on(async {
            tokio::select! {
                () = keep_enrolling(cluster.client(), &load) => {}
                () = keep_searching(cluster.client(), &load) => {}
                _ = ended.next() => {}
            }
        });
        operator.join().unwrap()
    });
    let listed = cluster.call(&["list", "--gallery", GALLERY]).exits(0).json();
    let subjects = BTreeSet::from_iter(listed.iter().map(|it| it["subject"].as_str().unwrap()));
    let Load { held, enrolled, .. } = load.into_inner().unwrap();
    assert!((FIRST..FIRST + enrolled).all(|number| subjects.contains(&*number.to_string())));
    // The last enrolment may have been under way.
    assert!((held..=held + 1).contains(&(listed.len() as u64)));
}
