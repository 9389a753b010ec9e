//! A node whose indexes reach its memory limit refuses, with the figures, and loses nothing.

use ridgeline_consensus::Change;
use ridgeline_proto::Code;
use ridgeline_proto::peer::{CreateReplicaRequest, MemberRole, PurgeNodeRequest, RerankRequest};

use crate::cluster::{Cluster, SHARD, eventually};
use crate::prints::{print, search_for};

#[tokio::test]
async fn enrolments_stop_short_of_the_limit_while_searches_and_deletes_go_on() {
    let mut cluster = Cluster::of(1).await;
    cluster.settings.memory_bytes = 2 << 20;
    cluster.restart(1).await;
    let mut enrolled = 0;
    let refusal = loop {
        match cluster.put(1, print(SHARD, enrolled, &format!("s{enrolled}"), 1)).await {
            Ok(_) => enrolled += 1,
            Err(refusal) => break refusal,
        }
    };
    assert_eq!(refusal.code, Code::Refused);
    assert!(refusal.message.contains("90% of its limit of 2 MiB"), "{refusal}");
    assert_eq!(cluster.delete(1, "s0").await, [0]);
    let found = cluster.search(1, search_for(5, &[SHARD]), 1, false).await;
    assert_eq!((found.ids(), found.histogram.total()), (vec![5], enrolled - 1));
    cluster.close().await;
}

#[tokio::test]
async fn a_shard_that_does_not_fit_is_not_searched_or_purged_and_comes_back_whole() {
    let mut cluster = Cluster::of(1).await;
    cluster.put_all(1, (0..600).map(|id| print(SHARD, id, &format!("s{id}"), 1))).await;
    cluster.purge(1).await;
    let ample = std::mem::replace(&mut cluster.settings.memory_bytes, 1 << 20);
    cluster.restart(1).await;

    assert_eq!(cluster.delete(1, "s7").await, [7]);
    let search = cluster.try_search(1, search_for(5, &[SHARD]), 9, false).await.unwrap_err();
    let enrolment = cluster.put(1, print(SHARD, 600, "late", 1)).await.unwrap_err();
    let purge = cluster.client(1).purge(PurgeNodeRequest {}).await.unwrap_err();
    for cause in [&search.message, &enrolment.message, purge.message()] {
        assert!(
            cause.contains("600 prints needs about 5 MiB") && cause.contains("limit of 1 MiB"),
            "{cause}"
        );
    }

    cluster.settings.memory_bytes = ample;
    cluster.restart(1).await;
    let found = cluster.search(1, search_for(7, &[SHARD]), 600, false).await;
    assert!(found.ids().len() == 599 && !found.ids().contains(&7));
    cluster.close().await;
}

#[tokio::test]
async fn a_replica_that_outgrows_its_node_goes_on_replicating_and_takes_no_snapshot() {
    let mut cluster = Cluster::of(2).await;
    cluster.settings.memory_bytes = 20_000;
    cluster.restart(2).await;
    cluster.put_all(1, (0..30).map(|id| print(SHARD, id, "ann", 0))).await;
    assert_eq!(cluster.count(2).await, (30, 1));
    assert!(!cluster.nodes[&2].is_ready());
    let refusal = cluster.try_search(2, search_for(5, &[SHARD]), 9, false).await.unwrap_err();
    assert!(refusal.message.contains("--memory-limit-mib"), "{refusal}");

    let (small, ample) = (3, 4);
    cluster.start(small);
    cluster.settings.memory_bytes = u64::MAX;
    cluster.start(ample);
    for node in [small, ample] {
        let request = CreateReplicaRequest { shard: SHARD, founders: vec![] };
        cluster.client(node).create_replica(request).await.unwrap();
        eventually("the learner is added", async || {
            let leader = &cluster.nodes[&cluster.leader().await];
            leader.host().reconfigure(SHARD, Change::AddLearner(node)).await.ok()
        })
        .await;
    }
    assert_eq!(cluster.count(ample).await, (30, 1));
    assert!(!cluster.status(small).caught_up);
    assert!(cluster.status(1).members.iter().any(|it| it.role() == MemberRole::Learner));
    cluster.close().await;
}

#[tokio::test]
async fn scores_that_wait_for_their_cut_off_count_against_a_limit() {
    let mut cluster = Cluster::of(1).await;
    cluster.put_all(1, (0..10).map(|id| print(SHARD, id, "ann", 0))).await;
    cluster.settings.search_bytes = 300;
    cluster.restart(1).await;
    let score = async || cluster.client(1).score(search_for(5, &[SHARD])).await;
    let handle = score().await.unwrap().get_ref().handle;
    assert_eq!(score().await.unwrap_err().code(), Code::Overloaded.grpc());
    cluster.client(1).rerank(RerankRequest { handle, ..Default::default() }).await.unwrap();
    assert_eq!(cluster.try_search(1, search_for(5, &[SHARD]), 1, false).await.unwrap().ids(), [5]);
    cluster.close().await;
}
