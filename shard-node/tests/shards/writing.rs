//! What enrolling and deleting do to one replica.

use ridgeline_fingerprint::template::Encoded;
use ridgeline_proto::Code;
use ridgeline_proto::peer::PutOutcome::{Added, Deleted, Unchanged, Updated};
use ridgeline_proto::peer::delete_prints_request::Target;
use ridgeline_proto::peer::{ListShardRequest, PutPrintRequest};

use crate::cluster::{Cluster, SHARD};
use crate::prints::{print, search_for, source, template};

/// The same print at another resolution, which gives it the template of `seed`.
fn corrected(mut request: PutPrintRequest, ppi: f32, seed: u64) -> PutPrintRequest {
    request.print.as_mut().unwrap().ppi = ppi;
    PutPrintRequest { template: template(seed).encode().into(), ..request }
}

#[tokio::test]
async fn enrolling_again_changes_nothing_unless_the_resolution_was_corrected() {
    let cluster = Cluster::of(1).await;
    let ann = print(SHARD, 1, "ann", 2);
    cluster.put(1, print(SHARD, 2, "bob", 2)).await.unwrap();
    assert_eq!(cluster.put(1, ann.clone()).await, Ok(Added));
    assert_eq!(cluster.put(1, ann.clone()).await, Ok(Unchanged));
    let held_up = PutPrintRequest { as_of: cluster.as_of(1, SHARD).await, ..ann.clone() };

    assert_eq!(cluster.put(1, corrected(ann, 1000.0, 77)).await, Ok(Updated));
    assert_eq!(cluster.put(1, held_up).await, Ok(Unchanged));
    assert_eq!(cluster.count(1).await, (2, 2));
    let found = cluster.search(1, search_for(77, &[SHARD]), 9, false).await;
    assert_eq!(found.ids(), [1, 2]);
    assert!(found.rows[0].score > 15.0 && found.rows[0].print.as_ref().unwrap().ppi == 1000.0);
    assert_eq!(cluster.source(1, 1).await.unwrap(), source(1, 100));
    cluster.close().await;
}

#[tokio::test]
async fn of_two_files_that_each_found_their_subject_empty_only_one_is_stored() {
    let cluster = Cluster::of(1).await;
    let put =
        |id, own: &[u64]| PutPrintRequest { only_with: own.into(), ..print(SHARD, id, "a", 0) };
    assert_eq!(cluster.put(1, put(1, &[1, 2])).await, Ok(Added));
    assert_eq!(cluster.put(1, put(3, &[3])).await.unwrap_err().code, Code::Refused);
    assert_eq!(cluster.put(1, put(2, &[1, 2])).await, Ok(Added));
    assert_eq!(cluster.count(1).await, (2, 1));
    cluster.close().await;
}

#[tokio::test]
async fn a_tombstone_blocks_older_writes_and_never_a_later_enrolment() {
    let mut cluster = Cluster::of(1).await;
    let ann = print(SHARD, 1, "ann", 2);
    for target in [Target::Subject("ann".into()), Target::Print(1)] {
        let held_up = PutPrintRequest { as_of: cluster.as_of(1, SHARD).await, ..ann.clone() };
        cluster.put(1, ann.clone()).await.unwrap();
        let before_delete = cluster.as_of(1, SHARD).await;
        assert_eq!(cluster.delete_as_of(1, before_delete, target.clone()).await, [1]);
        cluster.restart(1).await;
        assert_eq!(cluster.put(1, held_up).await, Ok(Deleted));
        assert_eq!(cluster.count(1).await, (0, 0));

        // Late copies of the delete arrive while the print is enrolled again, and afterwards.
        let later = PutPrintRequest { as_of: cluster.as_of(1, SHARD).await, ..ann.clone() };
        assert_eq!(cluster.delete_as_of(1, before_delete, target.clone()).await, [1]);
        assert_eq!(cluster.put(1, later).await, Ok(Added));
        cluster.delete_as_of(1, before_delete, target).await;
        assert_eq!(cluster.count(1).await, (1, 1));
    }
    cluster.close().await;
}

#[tokio::test]
async fn subjects_are_counted_and_listed_in_pages() {
    let cluster = Cluster::of(1).await;
    let prints = [(5, "ann"), (u64::MAX, "ann"), (3, "anna"), (4, "bob"), (1, "zoë")];
    cluster.put_all(1, prints.map(|(id, subject)| print(SHARD, id, subject, 0))).await;
    assert_eq!(cluster.count(1).await, (5, 4));

    let mut request = ListShardRequest { shard: SHARD, limit: 2, ..Default::default() };
    for (ids, more) in [(&[5, u64::MAX][..], true), (&[3, 4], true), (&[1], false)] {
        let mut page = cluster.client(1).list(request.clone()).await.unwrap().into_inner();
        assert_eq!(
            (&page.prints.iter().map(|print| print.id).collect::<Vec<_>>()[..], page.more),
            (ids, more)
        );
        request.after = page.prints.pop();
    }
    let ann = ListShardRequest { shard: SHARD, subject: Some("ann".into()), ..Default::default() };
    assert_eq!(cluster.client(1).list(ann).await.unwrap().get_ref().prints.len(), 2);

    cluster.delete_as_of(1, cluster.as_of(1, SHARD).await, Target::Print(5)).await;
    assert_eq!(cluster.count(1).await, (4, 4));
    assert_eq!(cluster.delete(1, "ann").await, [u64::MAX]);
    assert!(cluster.delete(1, "nobody").await.is_empty());
    assert_eq!(cluster.count(1).await, (3, 3));
    cluster.close().await;
}

#[tokio::test]
async fn a_source_of_any_length_comes_back_as_it_was_given() {
    let cluster = Cluster::of(1).await;
    for (id, length) in [(1, 0), (2, 1 << 20), (3, (3 << 20) + 1)] {
        let request =
            PutPrintRequest { source: source(id, length).into(), ..print(SHARD, id, "ann", 0) };
        assert_eq!(cluster.put(1, request.clone()).await, Ok(Added));
        assert_eq!(cluster.put(1, request).await, Ok(Unchanged));
        assert!(cluster.source(1, id).await.unwrap() == source(id, length));
    }
    cluster.delete(1, "ann").await;
    assert_eq!(cluster.source(1, 3).await.unwrap_err().code, Code::NotFound);
    cluster.close().await;
}

#[tokio::test]
async fn a_bad_write_is_refused_and_harms_nothing() {
    let cluster = Cluster::of(1).await;
    let ann = print(SHARD, 1, "ann", 2);
    cluster.put(1, ann.clone()).await.unwrap();
    let mut crowded = template(1);
    crowded.entry.cylinders = crowded.entry.cylinders.repeat(100);
    let bad = [
        (PutPrintRequest { template: ann.template.slice(..9), ..ann.clone() }, Code::Invalid),
        (PutPrintRequest { template: crowded.encode().into(), ..ann.clone() }, Code::Invalid),
        (PutPrintRequest { print: None, ..ann.clone() }, Code::Invalid),
        (print(SHARD, 2, "", 2), Code::Invalid),
        (print(SHARD, 2, "ann\0", 2), Code::Invalid),
        (print(SHARD, 1, "bob", 2), Code::Refused),
        (PutPrintRequest { as_of: 1_000, ..print(SHARD, 2, "bob", 2) }, Code::Refused),
    ];
    for (request, code) in bad {
        assert_eq!(cluster.put(1, request).await.unwrap_err().code, code);
    }
    assert_eq!(cluster.count(1).await, (1, 1));
    cluster.close().await;
}
