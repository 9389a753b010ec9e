//! Three replicas: elections, snapshots, moves and the disk reserve.

use ridgeline_consensus::Change;
use ridgeline_proto::Code;
use ridgeline_proto::peer::{
    CreateReplicaRequest, DropReplicaRequest, MemberRole, PutPrintRequest,
};

use crate::cluster::{Cluster, SHARD, eventually, with_retries};
use crate::prints::{print, search_for, source};

#[tokio::test]
async fn a_replica_that_missed_more_than_the_log_holds_gets_a_snapshot() {
    let mut cluster = Cluster::of(3).await;
    cluster.put(3, print(SHARD, 1, "ann", 1)).await.unwrap();
    cluster.settings.consensus.max_log_bytes = 10_000;
    cluster.restart(1).await;
    cluster.restart(2).await;
    cluster.stop(3).await;
    let large = source(2, 2_500_000);
    cluster
        .put(1, PutPrintRequest { source: large.clone().into(), ..print(SHARD, 2, "bob", 1) })
        .await
        .unwrap();
    cluster.put_all(2, (3..9).map(|id| print(SHARD, id, "eve", 0))).await;
    cluster.delete(2, "ann").await;
    assert!(cluster.status(1).log_bytes < 20_000);

    cluster.start(3);
    let expected = cluster.search(1, search_for(2, &[SHARD]), 9, true).await;
    assert_eq!(cluster.search(3, search_for(2, &[SHARD]), 9, true).await, expected);
    cluster.restart(3).await;
    assert_eq!(cluster.count(3).await, (7, 2));
    assert!(cluster.source(3, 2).await.unwrap() == large);
    cluster.close().await;
}

#[tokio::test]
async fn a_replica_without_its_majority_answers_no_search() {
    let mut cluster = Cluster::of(3).await;
    cluster.put(1, print(SHARD, 1, "ann", 1)).await.unwrap();
    let leader = cluster.leader().await;
    for node in (1..=3).filter(|&node| node != leader) {
        cluster.stop(node).await;
    }
    let error = cluster.try_search(leader, search_for(1, &[SHARD]), 9, false).await.unwrap_err();
    assert_eq!(error.code, Code::Unavailable);
    cluster.close().await;
}

#[tokio::test]
async fn a_replica_moves_to_a_new_node_by_way_of_a_learner() {
    let mut cluster = Cluster::of(3).await;
    cluster.put(1, print(SHARD, 1, "ann", 1)).await.unwrap();
    cluster.start(4);
    cluster
        .client(4)
        .create_replica(CreateReplicaRequest { shard: SHARD, founders: vec![] })
        .await
        .unwrap();
    let change = async |change| {
        let attempt =
            async || cluster.nodes[&cluster.leader().await].host().reconfigure(SHARD, change).await;
        with_retries(attempt).await
    };
    let role_of_4 = || {
        cluster.status(4).members.iter().find(|member| member.node == 4).map(|member| member.role())
    };

    change(Change::AddLearner(4)).await.unwrap();
    assert_eq!(cluster.count(4).await, (1, 1));
    assert_eq!(role_of_4(), Some(MemberRole::Learner));
    assert_eq!(change(Change::TransferLeader(4)).await.unwrap_err().code, Code::Refused);
    change(Change::AddVoter(4)).await.unwrap();
    eventually("node 4 votes", async || role_of_4().filter(|role| *role == MemberRole::Voter))
        .await;
    change(Change::TransferLeader(4)).await.unwrap();
    change(Change::Remove(1)).await.unwrap();
    cluster.client(1).drop_replica(DropReplicaRequest { shard: SHARD }).await.unwrap();

    // A late copy of the founding call does not bring the replica back.
    cluster.restart(1).await;
    cluster
        .client(1)
        .create_replica(CreateReplicaRequest { shard: SHARD, founders: vec![1, 2, 3] })
        .await
        .unwrap();
    assert!(cluster.nodes[&1].host().status().replicas.is_empty());
    cluster.stop(2).await;
    cluster.put(3, print(SHARD, 2, "bob", 1)).await.unwrap();
    assert_eq!(cluster.count(4).await, (2, 2));
    cluster.close().await;
}

#[tokio::test]
async fn a_node_hands_over_its_lead() {
    let cluster = Cluster::of(3).await;
    cluster.put(1, print(SHARD, 1, "ann", 1)).await.unwrap();
    let leader = cluster.leader().await;
    eventually("another node leads", async || {
        cluster.nodes[&leader].host().transfer_leadership().await;
        cluster.nodes[&leader].host().leader(SHARD).filter(|&new| new != leader)
    })
    .await;
    cluster.close().await;
}

#[tokio::test]
async fn one_disk_at_its_reserve_stops_enrolments_everywhere_but_not_searches_or_deletes() {
    let mut cluster = Cluster::of(3).await;
    cluster.put_all(1, [print(SHARD, 1, "ann", 1), print(SHARD, 2, "bob", 1)]).await;
    cluster.settings.reserve_bytes = u64::MAX;
    cluster.restart(3).await;
    for node in 1..=3 {
        eventually("the node knows", async || {
            cluster.as_of(node, SHARD).await;
            cluster.nodes[&node].host().check_disk_space(SHARD).err()
        })
        .await;
    }
    let error = cluster.put(3, print(SHARD, 3, "eve", 1)).await.unwrap_err();
    assert!(error.code == Code::Refused && error.message.contains("reserve"), "{error}");
    assert_eq!(cluster.delete(3, "bob").await, [2]);
    assert_eq!(cluster.search(3, search_for(1, &[SHARD]), 9, true).await.ids(), [1]);

    cluster.settings.reserve_bytes = 0;
    cluster.restart(3).await;
    eventually("enrolment works again", async || {
        cluster.put(1, print(SHARD, 3, "eve", 1)).await.ok()
    })
    .await;
    cluster.close().await;
}
