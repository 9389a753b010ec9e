//! Files that have rotted, vanished, or come from a later release.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ridgeline_consensus::Error;
use ridgeline_index::SEAL_PRINTS;
use ridgeline_proto::peer::{MemberRole, PutPrintRequest, ReplicaState};

use crate::cluster::{Cluster, SHARD, eventually, files_under};
use crate::prints::{print, search_for, source};

async fn filled(nodes: u64) -> Cluster {
    let cluster = Cluster::of(nodes).await;
    let with_image =
        |id| PutPrintRequest { source: source(id, 20_000).into(), ..print(SHARD, id, "ann", 0) };
    cluster.put_all(1, (0..10).map(with_image)).await;
    assert_eq!(cluster.count(nodes).await, (10, 1));
    cluster
}

/// Overwrites a few bytes, a quarter of the way in, of each file with that extension.
fn rot(folder: &Path, extension: &str) {
    let is_chosen = |path: &PathBuf| path.extension().is_some_and(|own| own == extension);
    let files: Vec<_> = files_under(folder).into_iter().filter(is_chosen).collect();
    assert!(!files.is_empty(), "there is no {extension} file");
    for path in files {
        let file = fs::OpenOptions::new().write(true).open(path).unwrap();
        file.write_all_at(b"rotten", file.metadata().unwrap().len() / 4).unwrap();
    }
}

fn largest_file(folder: &Path, extension: &str) -> PathBuf {
    let is_chosen = |path: &PathBuf| path.extension().is_some_and(|own| own == extension);
    let files = files_under(folder).into_iter().filter(is_chosen);
    files.max_by_key(|path| fs::metadata(path).unwrap().len()).unwrap()
}

/// Flips one bit in the file that holds the images, and gives its path.
fn rot_an_image(folder: &Path) -> PathBuf {
    let path = largest_file(folder, "sst");
    let bytes = fs::read(&path).unwrap();
    let (file, middle) = (fs::File::options().write(true).open(&path).unwrap(), bytes.len() / 2);
    file.write_all_at(&[bytes[middle] ^ 1], middle as u64).unwrap();
    path
}

/// Node 3 gives the right answer or none, until it is a voter under a new id.
async fn assert_rebuilt(mut cluster: Cluster) {
    let expected = cluster.search(1, search_for(4, &[SHARD]), 10, true).await;
    eventually("the replica is rebuilt", async || {
        if let Ok(found) = cluster.try_search(3, search_for(4, &[SHARD]), 10, true).await {
            assert_eq!(found, expected);
        }
        let own = cluster.status(3).members.into_iter().find(|member| member.node == 3)?;
        let is_tidy = !files_under(&cluster.folder(3))
            .iter()
            .any(|path| path.to_string_lossy().contains("damaged"));
        (own.replica != 3 && own.role() == MemberRole::Voter && is_tidy).then_some(())
    })
    .await;
    cluster.stop(1).await;
    cluster.put(3, print(SHARD, 10, "bob", 1)).await.unwrap();
    for id in 0..10 {
        assert!(cluster.source(3, id).await.unwrap() == source(id, 20_000));
    }
    cluster.close().await;
}

#[tokio::test]
async fn a_replica_with_a_rotten_table_is_rebuilt() {
    let mut cluster = filled(3).await;
    cluster.purge(3).await;
    cluster.stop(3).await;
    rot(&cluster.folder(3), "sst");
    cluster.start(3);
    assert_rebuilt(cluster).await;
}

#[tokio::test]
async fn a_replica_with_a_rotten_write_ahead_log_is_rebuilt() {
    let mut cluster = filled(3).await;
    cluster.stop(3).await;
    rot(&cluster.folder(3), "log");
    cluster.start(3);
    assert_rebuilt(cluster).await;
}

#[tokio::test]
async fn the_scrub_finds_a_rotten_image_that_nobody_reads() {
    let mut cluster = filled(3).await;
    cluster.purge(3).await;
    cluster.settings.consensus.scrub_interval = Duration::from_millis(100);
    cluster.restart(3).await;
    cluster.count(3).await;
    rot_an_image(&cluster.folder(3));
    assert_rebuilt(cluster).await;
}

#[tokio::test]
async fn one_flipped_byte_costs_one_shard_its_replica() {
    let mut cluster = filled(3).await;
    let other = SHARD + 1;
    cluster.bootstrap(other).await;
    cluster.put(3, print(other, 77, "bob", 1)).await.unwrap();
    cluster.purge(3).await;
    cluster.stop(3).await;
    rot_an_image(&cluster.folder(3));

    cluster.settings.consensus.scrub_interval = Duration::from_millis(100);
    cluster.start(3);
    let replica_ids = || {
        let replicas = cluster.nodes[&3].host().status().replicas.into_iter();
        let own = replicas.map(|replica| replica.members.into_iter().find(|it| it.node == 3));
        own.map(|member| Some(member?.replica)).collect::<Option<Vec<_>>>()
    };
    let ids = eventually("one is refilled", async || replica_ids().filter(|ids| ids[0] != 3)).await;
    assert_eq!(ids[1], 3, "the other shard was refilled too");
    assert_rebuilt(cluster).await;
}

#[tokio::test]
async fn a_write_ahead_log_that_ends_in_zeros_loses_only_the_unfinished_write() {
    // The zeros begin in a record's header, in its body, and after its first block.
    for written in [3, 5000, 40_000] {
        let mut cluster = filled(1).await;
        cluster.restart(1).await;
        cluster.count(1).await;
        let log = largest_file(&cluster.folder(1), "log");
        let synced = fs::metadata(&log).unwrap().len() as usize;
        let unfinished = source(10, 100_000).into();
        let request = PutPrintRequest { source: unfinished, ..print(SHARD, 10, "bob", 1) };
        cluster.put(1, request).await.unwrap();
        cluster.stop(1).await;
        let mut bytes = fs::read(&log).unwrap();
        bytes[synced + written..].fill(0);
        fs::write(log, bytes).unwrap();

        cluster.start(1);
        assert_eq!(cluster.count(1).await, (10, 1));
        assert!(cluster.source(1, 9).await.unwrap() == source(9, 20_000));
        cluster.close().await;
    }
}

#[tokio::test]
async fn a_lost_store_is_rebuilt_and_not_founded_again() {
    let mut cluster = filled(3).await;
    cluster.stop(3).await;
    fs::remove_dir_all(cluster.folder(3).join("stores")).unwrap();
    cluster.start(3);
    cluster.bootstrap(SHARD).await;
    assert_rebuilt(cluster).await;
}

#[tokio::test]
async fn the_only_replica_is_neither_searched_nor_thrown_away_when_it_is_damaged() {
    let mut cluster = filled(1).await;
    cluster.purge(1).await;
    let images = rot_an_image(&cluster.folder(1));
    let sources = futures::future::join_all((0..10).map(|id| cluster.source(1, id))).await;
    assert!(sources.iter().any(Result::is_err));
    eventually("it is damaged", async || {
        (cluster.status(1).state() == ReplicaState::Damaged).then_some(())
    })
    .await;
    let error = cluster.try_search(1, search_for(4, &[SHARD]), 10, false).await.unwrap_err();
    assert!(error.message.contains("damaged"), "{error}");
    assert!(!cluster.nodes[&1].host().is_ready());
    cluster.stop(1).await;
    assert!(images.exists());

    fs::remove_dir_all(cluster.folder(1).join("stores")).unwrap();
    cluster.start(1);
    cluster.bootstrap(SHARD).await;
    assert!(cluster.try_search(1, search_for(4, &[SHARD]), 10, false).await.is_err());
    cluster.close().await;
}

#[tokio::test]
async fn a_segment_with_rotten_arrays_or_row_numbers_is_built_again_from_the_templates() {
    let mut cluster = Cluster::of(1).await;
    cluster.put_all(1, (0..SEAL_PRINTS as u64 + 1).map(|id| print(SHARD, id, "ann", 0))).await;
    let expected = cluster.search(1, search_for(4, &[SHARD]), 600, false).await;
    // Row numbers past 127 take two bytes. The last of them becomes that of the row in the tail.
    for offset in [4, 127 + 2 * (SEAL_PRINTS - 128), 9999] {
        cluster.purge(1).await;
        cluster.stop(1).await;
        let path = largest_file(&cluster.folder(1), "blob");
        let mut bytes = fs::read(&path).unwrap();
        let rows = bytes.windows(9).position(|bytes| bytes == [1, 2, 3, 4, 5, 6, 7, 8, 9]).unwrap();
        bytes[rows + offset] ^= 1;
        fs::write(&path, bytes).unwrap();
        cluster.start(1);
        assert_eq!(cluster.search(1, search_for(4, &[SHARD]), 600, false).await, expected);
        cluster.purge(1).await;
        assert!(!path.exists(), "the rotten segment was kept");
    }
    cluster.close().await;
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let mut cluster = filled(1).await;
    cluster.stop(1).await;
    fs::write(cluster.folder(1).join("FORMAT"), "3\n").unwrap();
    let contents = || {
        let files = files_under(&cluster.folder(1)).into_iter();
        files.map(|path| (fs::read(&path).unwrap(), path)).collect::<Vec<_>>()
    };
    let before = contents();
    assert!(matches!(cluster.open(1), Err(Error::Format { found, .. }) if found == "3"));
    assert!(contents() == before);
}
