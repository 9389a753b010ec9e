//! What a purge leaves in the files.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ridgeline_fingerprint::template::Encoded;
use ridgeline_index::SEAL_PRINTS;
use ridgeline_proto::peer::PutPrintRequest;

use crate::cluster::{Cluster, SHARD, eventually, files_under};
use crate::prints::{print, search_for, source, template};

/// Short enough to lie between two of the log's block headers.
const NEEDLE: usize = 24;

fn holds(cluster: &Cluster, node: u64, needle: &[u8]) -> bool {
    let contents = files_under(&cluster.folder(node)).into_iter().flat_map(fs::read);
    contents.into_iter().any(|bytes| memchr::memmem::find(&bytes, needle).is_some())
}

fn patch_vector(id: u64) -> Vec<u8> {
    template(id).entry.patches.vector(0).unwrap()[..NEEDLE].iter().map(|&it| it as u8).collect()
}

#[tokio::test]
async fn a_purge_takes_a_deleted_image_and_template_off_every_node() {
    let mut cluster = Cluster::of(3).await;
    let (gone, kept) = (source(1, 1_500_000), source(2, 50_000));
    cluster
        .put(1, PutPrintRequest { source: gone.clone().into(), ..print(SHARD, 1, "ann", 1) })
        .await
        .unwrap();
    cluster
        .put(1, PutPrintRequest { source: kept.clone().into(), ..print(SHARD, 2, "bob", 1) })
        .await
        .unwrap();
    // One node has the image in RocksDB's settled files, and the others in its write-ahead log.
    cluster.count(3).await;
    cluster.restart(3).await;
    cluster.delete(1, "ann").await;

    let needles = [gone[100..][..NEEDLE].to_vec(), patch_vector(1)];
    for node in 1..=3 {
        assert!(needles.iter().all(|needle| holds(&cluster, node, needle)));
        cluster.purge(node).await;
        assert!(!needles.iter().any(|needle| holds(&cluster, node, needle)));
        assert!(cluster.source(node, 2).await.unwrap() == kept);
    }
    cluster.close().await;
}

/// The size of each file that holds data. RocksDB never changes one, or uses its name again.
fn data_files(cluster: &Cluster) -> BTreeMap<PathBuf, u64> {
    let is_data = |path: &PathBuf| path.extension().is_some_and(|it| it == "sst" || it == "blob");
    let files = files_under(&cluster.folder(1)).into_iter().filter(is_data);
    files.filter_map(|path| Some((path.clone(), fs::metadata(path).ok()?.len()))).collect()
}

#[tokio::test]
async fn a_purge_leaves_the_other_images_where_they_are_until_much_space_can_be_freed() {
    let cluster = Cluster::of(1).await;
    let with_image = |id: u64| PutPrintRequest {
        source: source(id, 100_000).into(),
        ..print(SHARD, id, &format!("s{id}"), 1)
    };
    cluster.put_all(1, (0..60).map(with_image)).await;
    cluster.purge(1).await;
    let before = data_files(&cluster);
    let stored: u64 = before.values().sum();

    cluster.delete(1, "s0").await;
    cluster.purge(1).await;
    let new_files = data_files(&cluster).into_iter().filter(|(path, _)| !before.contains_key(path));
    let written: u64 = new_files.map(|(_, bytes)| bytes).sum();
    assert!(written < stored / 100, "it wrote {written} bytes of {stored}");

    for id in 1..40 {
        cluster.delete(1, &format!("s{id}")).await;
    }
    cluster.purge(1).await;
    assert!(data_files(&cluster).values().sum::<u64>() < stored / 2);
    for id in 40..60 {
        assert!(cluster.source(1, id).await.unwrap() == source(id, 100_000));
    }
    cluster.close().await;
}

#[tokio::test]
async fn a_purge_drops_a_deleted_print_from_its_segment() {
    let mut cluster = Cluster::of(1).await;
    cluster
        .put_all(1, (0..SEAL_PRINTS as u64).map(|id| print(SHARD, id, &format!("s{id}"), 1)))
        .await;
    cluster.purge(1).await;
    let before = cluster.resident_bytes(1).await;
    cluster.delete(1, "s7").await;
    cluster.restart(1).await;
    let expected = cluster.search(1, search_for(7, &[SHARD]), 20, false).await;
    assert!(!expected.ids().contains(&7));

    cluster.purge(1).await;
    cluster.restart(1).await;
    assert!(cluster.resident_bytes(1).await < before);
    assert!(!holds(&cluster, 1, &patch_vector(7)) && holds(&cluster, 1, &patch_vector(8)));
    assert_eq!(cluster.search(1, search_for(7, &[SHARD]), 20, false).await, expected);
    cluster.close().await;
}

#[tokio::test]
async fn the_schedule_purges_the_chunks_of_a_print_that_never_arrived() {
    let mut cluster = Cluster::of(1).await;
    let image = source(1, 1_500_000);
    let mut too_large = template(1);
    too_large.detail.minutiae = too_large.detail.minutiae.repeat(10_000);
    let request = PutPrintRequest {
        source: image.clone().into(),
        template: too_large.encode().into(),
        ..print(SHARD, 1, "ann", 1)
    };
    assert!(cluster.put(1, request).await.is_err());
    assert!(holds(&cluster, 1, &image[100..][..NEEDLE]));

    cluster.settings.purge_interval = Duration::from_millis(200);
    cluster.restart(1).await;
    let purged = || fs::metadata(cluster.folder(1).join("PURGED")).unwrap().modified().unwrap();
    let before = purged();
    eventually("a purge has run", async || (purged() > before).then_some(())).await;
    cluster.stop(1).await;
    assert!(!holds(&cluster, 1, &image[100..][..NEEDLE]));
}
