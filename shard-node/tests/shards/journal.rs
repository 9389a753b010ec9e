//! A shard names just the prints that have changed since a mark.

use ridgeline_proto::peer::{ChangesRequest, DescribeRequest};
use ridgeline_proto::v1::{ChangeMark, ShardChanges};

use crate::cluster::{Cluster, SHARD};
use crate::prints::print;

async fn changes(cluster: &Cluster, since: Option<ChangeMark>) -> ShardChanges {
    cluster.client(1).changes(ChangesRequest { shard: SHARD, since }).await.unwrap().into_inner()
}

#[tokio::test]
async fn changes_follow_a_mark_unless_it_is_of_another_history() {
    let (mut cluster, fork) = (Cluster::of(1).await, Cluster::of(1).await);
    for (id, subject) in [(1, "ann"), (2, "bob"), (3, "cy")] {
        cluster.put(1, print(SHARD, id, subject, 2)).await.unwrap();
        fork.put(1, print(SHARD, id, subject, 3)).await.unwrap();
    }
    let first = changes(&cluster, None).await;
    assert!(first.unknown && first.changed.is_empty());
    assert!(changes(&fork, first.mark).await.unknown);

    cluster.put(1, print(SHARD, 3, "cy", 2)).await.unwrap();
    cluster.put(1, print(SHARD, 4, "di", 2)).await.unwrap();
    cluster.delete(1, "ann").await;
    let attributes = [("sex".into(), "M".into())].into();
    let describe = DescribeRequest { shard: SHARD, subject: "bob".into(), attributes };
    cluster.client(1).describe(describe).await.unwrap();
    cluster.restart(1).await;
    cluster.as_of(1, SHARD).await;

    let second = changes(&cluster, first.mark).await;
    let seen =
        second.changed.iter().map(|it| (it.id, it.now.as_ref().map(|it| it.attributes.len())));
    assert_eq!(Vec::from_iter(seen), [(4, Some(0)), (1, None), (2, Some(1))]);
    let nothing = ShardChanges { mark: second.mark, ..Default::default() };
    assert_eq!(changes(&cluster, second.mark).await, nothing);
    cluster.close().await;
    fork.close().await;
}
