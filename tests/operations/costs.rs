//! The cost of a backup and of a switch follows what has changed. `RIDGELINE_PRINTS=50000` gives the
//! long run. Times are printed, and never asserted.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ridgeline_proto::v1::operations_client::OperationsClient;
use ridgeline_proto::v1::people_client::PeopleClient;
use ridgeline_proto::v1::*;
use sha2::{Digest, Sha256};

use super::gallery::{Place, prints};
use crate::fixtures::program::Run;
use crate::fixtures::server::Server;

const SHORT_RUN: u64 = 600;
const SOURCE_BYTES: usize = 8000;
const GALLERY: &str = "filled";

fn filler(pattern: &BackupPrint, number: u64) -> BackupPrint {
    let (subject, mut source) = (number.to_string(), vec![0; SOURCE_BYTES]);
    ChaCha8Rng::seed_from_u64(number).fill_bytes(&mut source);
    let named =
        [&Sha256::digest(&source)[..], &[pattern.finger as u8], subject.as_bytes()].concat();
    let id = u64::from_be_bytes(*Sha256::digest(named).first_chunk().unwrap());
    BackupPrint { id, subject, source: source.into(), ..pattern.clone() }
}

/// Restores copies of one print, and gives their bytes.
async fn fill(server: &Server, count: u64) -> u64 {
    server.call(&["enroll", "--shards=1"]).args(prints(server.folder.path(), 0..1)).exits(0);
    let mut client = OperationsClient::new(server.link(Some(&server.token)))
        .max_decoding_message_size(usize::MAX);
    let from =
        client.begin_backup(BeginBackupRequest {}).await.unwrap().into_inner().galleries.pop();
    let models = client.export_models(ExportModelsRequest { gallery: from.clone() }).await;
    let list =
        client.export_list(ExportListRequest { gallery: from.clone(), shard: 0, after: None });
    let ids = vec![list.await.unwrap().get_ref().prints[0].id];
    let export = client.export_prints(ExportPrintsRequest { gallery: from, shard: 0, prints: ids });
    let pattern = export.await.unwrap().into_inner().try_next().await.unwrap().unwrap();

    let (gallery, restore) = (|| GALLERY.to_owned(), || "fillers".to_owned());
    let models = Some(models.unwrap().into_inner());
    let begin = BeginRestoreRequest { gallery: gallery(), restore: restore(), shards: 4, models };
    client.begin_restore(begin).await.unwrap();
    for numbers in Vec::from_iter(0..count).chunks(200) {
        let prints = numbers.iter().map(|number| filler(&pattern, *number)).collect();
        let import = ImportPrintsRequest { gallery: gallery(), restore: restore(), prints };
        client.import_prints(import).await.unwrap();
    }
    let finish = FinishRestoreRequest { gallery: gallery(), restore: restore(), prints: count };
    client.finish_restore(finish).await.unwrap();
    count * (SOURCE_BYTES + pattern.template.len()) as u64
}

#[tokio::test]
async fn a_second_backup_and_a_switch_cost_what_has_changed() {
    let count = std::env::var("RIDGELINE_PRINTS").map_or(SHORT_RUN, |it| it.parse().unwrap());
    let server = Server::serve(&[]);
    let stored = fill(&server, count).await;
    let back_up = || {
        let began = Instant::now();
        let line = server.call(&["backup"]).arg(server.path("backup")).exits(0).json().remove(0);
        println!("{:.1?}: {line}", began.elapsed());
        line
    };
    let describe = async |subject: u64, value: u64| {
        let request = SetAttributesRequest {
            gallery: GALLERY.into(),
            subject: subject.to_string(),
            attributes: [("note".into(), value.to_string())].into(),
        };
        // The server closes a connection that has lain idle through a long command.
        PeopleClient::new(server.link(Some(&server.token))).set_attributes(request).await.unwrap();
    };

    // One print in a hundred changes, and they are spread over all the packs.
    back_up();
    let deleted = (1..count).step_by(200).map(|number| number.to_string());
    server.call(&["delete", "--gallery", GALLERY]).args(deleted).exits(0);
    for subject in (0..count).step_by(200) {
        describe(subject, 0).await;
    }
    let second = back_up();
    assert_eq!(second["fetched"], count.div_ceil(200));
    assert!(second["written"].as_u64().unwrap() < stored / 20, "{second} of {stored}");

    server.ask(&["reenroll", "start", "--gallery", GALLERY, "--shards=3"]);
    let (is_done, mut longest, mut writes) = (AtomicBool::new(false), Duration::ZERO, 0);
    let switch = async {
        let mut command = tokio::process::Command::from(server.call(&["reenroll", "switch"]));
        let began = Instant::now();
        let output = command.args(["--gallery", GALLERY]).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        is_done.store(true, Ordering::Relaxed);
        began.elapsed()
    };
    let write = async {
        while !is_done.load(Ordering::Relaxed) {
            let began = Instant::now();
            writes += 1;
            describe(0, writes).await;
            longest = longest.max(began.elapsed());
        }
    };
    let (took, ()) = tokio::join!(switch, write);
    println!(
        "{stored} bytes; the switch took {took:.1?}, and the longest of {writes} writes {longest:.2?}"
    );
    let person = server.ask(&["subject", "show", "0", "--gallery", GALLERY]);
    assert_eq!(person["attributes"]["note"], writes.to_string());
}
