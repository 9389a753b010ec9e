//! What a search finds, and that the layout of the gallery has no say in it.

use ridgeline_fingerprint::Template;
use ridgeline_fingerprint::reduction::Histogram;
use ridgeline_fingerprint::template::Encoded;
use ridgeline_index::SEAL_PRINTS;
use ridgeline_proto::Code;
use ridgeline_proto::peer::{
    CountRequest, PutOutcome, PutPrintRequest, RerankRequest, RescoreRequest, ScoreRequest,
    ScoredIndex,
};

use crate::cluster::{Cluster, SHARD};
use crate::prints::{described, print, search_for, search_with};

#[tokio::test]
async fn one_shard_and_eight_give_the_same_answer_through_sealing_deletes_and_a_restart() {
    let mut cluster = Cluster::of(1).await;
    let eight: Vec<u64> = (0..8).map(|number| 2 << 32 | number).collect();
    for &shard in &eight {
        cluster.bootstrap(shard).await;
    }
    // The one shard seals a segment and then loses a print from it. Each of the eight has a tail.
    let prints = SEAL_PRINTS as u64 + 40;
    let put = |shard, id: u64| print(shard, id, &format!("s{}", id / 4), id as u32 % 3);
    cluster.put(1, print(SHARD, 9_999, "deleted", 1)).await.unwrap();
    cluster.put_all(1, (0..prints).map(|id| put(SHARD, id))).await;
    cluster.put_all(1, (0..prints).rev().map(|id| put(eight[id as usize / 4 % 8], id))).await;
    cluster.delete(1, "deleted").await;

    for restarted in [false, true] {
        for (mate, shortlist, rerank) in [(7, 30, false), (530, 30, true), (9_999, prints, false)] {
            let of_one = cluster.search(1, search_for(mate, &[SHARD]), shortlist, rerank).await;
            let of_eight = cluster.search(1, search_for(mate, &eight), shortlist, rerank).await;
            assert!(of_one == of_eight, "{:?} against {:?}", of_one.ids(), of_eight.ids());
            assert_eq!(of_one.histogram.total(), prints);
            assert_eq!(of_one.ids().contains(&mate), mate < prints);

            let estimating = |shards| ScoreRequest { estimate: true, ..search_for(mate, shards) };
            let from_estimates = cluster.search(1, estimating(&[SHARD]), shortlist, rerank).await;
            assert!(
                from_estimates == cluster.search(1, estimating(&eight), shortlist, rerank).await
            );
            assert_eq!(from_estimates.rows[..5], of_one.rows[..5]);
            assert_eq!(from_estimates.histogram == of_one.histogram, shortlist == prints);
        }
        if !restarted {
            // A purge leaves no sealing undone.
            cluster.purge(1).await;
            cluster.restart(1).await;
        }
    }
    cluster.close().await;
}

#[tokio::test]
async fn postings_that_stay_on_the_disk_give_the_same_votes_in_less_memory() {
    let mut cluster = Cluster::of(1).await;
    let (on_disk, in_memory) = (SHARD, 2 << 32);
    cluster.bootstrap(in_memory).await;
    let put = |shard, id: u64| {
        let mut template = described(id);
        template.entry.is_compact = shard == on_disk;
        PutPrintRequest {
            template: template.encode().into(),
            ..print(shard, id, &format!("s{id}"), 0)
        }
    };
    let prints = SEAL_PRINTS as u64 + 9;
    cluster.put_all(1, (0..prints).flat_map(|id| [put(on_disk, id), put(in_memory, id)])).await;
    cluster.purge(1).await;
    cluster.restart(1).await;

    let by_mcc = |shard| ScoreRequest {
        index: ScoredIndex::Mcc.into(),
        ..search_with(described(7), &[shard])
    };
    let found = cluster.search(1, by_mcc(on_disk), 20, false).await;
    assert!(found == cluster.search(1, by_mcc(in_memory), 20, false).await);
    assert_eq!(found.ids()[0], 7);
    let resident = async |shard| {
        cluster.client(1).count(CountRequest { shard }).await.unwrap().get_ref().resident_bytes
    };
    assert!(resident(on_disk).await + 100_000 < resident(in_memory).await);
    cluster.close().await;
}

#[tokio::test]
async fn the_screen_passes_a_mate_that_the_index_ranks_low_and_spares_the_best_prints() {
    let cluster = Cluster::of(1).await;
    let two = [2 << 32, 2 << 32 | 1];
    for shard in two {
        cluster.bootstrap(shard).await;
    }
    let put = |shard, id: u64| PutPrintRequest {
        template: described(id).encode().into(),
        ..print(shard, id, &format!("s{id}"), 0)
    };
    let puts = (0..150).flat_map(|id| [put(SHARD, id), put(two[id as usize % 2], id)]);
    cluster.put_all(1, puts).await;
    let screen = async |request| {
        let handle = cluster.client(1).score(request).await.unwrap().get_ref().handle;
        let request = RescoreRequest { handle, level: 0, screened_level: Some(0) };
        cluster.client(1).rescore(request).await.unwrap().into_inner()
    };

    // It has the patches of one print and the minutiae of another.
    let probe = Template { entry: described(99).entry, ..described(140) };
    let screened = screen(search_with(probe.clone(), &two)).await;
    assert_eq!(screen(search_with(probe, &[SHARD])).await.screen_scores, screened.screen_scores);
    let [scores, screen_scores] = [screened.histogram, screened.screen_scores.unwrap()]
        .map(|it| Histogram::decode(&it).unwrap());
    let request = RerankRequest {
        handle: screened.handle,
        top: 150,
        rerank: true,
        thorough_level: scores.best().unwrap().0.into(),
        min_screen_score: screen_scores.best().unwrap().0.into(),
        ..Default::default()
    };
    let rows = cluster.client(1).rerank(request).await.unwrap().into_inner().best;
    assert!(rows.len() > 100 && rows.len() as u64 == screen_scores.total());
    let compared = rows.iter().filter(|row| !row.pairs.is_empty());
    assert_eq!(Vec::from_iter(compared.map(|row| row.print.as_ref().unwrap().id)), [99, 140]);

    assert_eq!(
        screen(search_for(140, &[SHARD])).await.screen_scores,
        None,
        "it has no descriptors"
    );
    cluster.close().await;
}

#[tokio::test]
async fn kept_scores_serve_a_wider_cut_until_they_are_spent() {
    let cluster = Cluster::of(1).await;
    cluster.put_all(1, (0..9).map(|id| print(SHARD, id, "ann", 0))).await;
    let handle = cluster.client(1).score(search_for(8, &[SHARD])).await.unwrap().get_ref().handle;
    let rows = async |ties, keep| {
        let request = RerankRequest { handle, ties, keep, sample: true, ..Default::default() };
        let answer = cluster.client(1).rerank(request).await;
        answer.map(|found| found.get_ref().ties.len()).map_err(|status| status.code())
    };
    assert_eq!((rows(2, true).await, rows(7, true).await), (Ok(2), Ok(7)));
    assert_eq!((rows(0, false).await, rows(1, false).await), (Ok(0), Err(Code::NotFound.grpc())));
    cluster.close().await;
}

#[tokio::test]
async fn a_sample_is_the_lowest_ids_whatever_they_score() {
    let cluster = Cluster::of(1).await;
    cluster.put_all(1, (0..9).map(|id| print(SHARD, id, "ann", 0))).await;
    let handle = cluster.client(1).score(search_for(8, &[SHARD])).await.unwrap().get_ref().handle;
    let request = RerankRequest { handle, ties: 3, top: 9, sample: true, ..Default::default() };
    let found = cluster.client(1).rerank(request).await.unwrap().into_inner();
    let ids = found.best.iter().chain(&found.ties).map(|row| row.print.as_ref().unwrap().id);
    assert_eq!(Vec::from_iter(ids), [0, 1, 2]);
    cluster.close().await;
}

#[tokio::test]
async fn filters_pass_unknown_fingers_and_impressions_of_a_finger_share_a_row() {
    let cluster = Cluster::of(1).await;
    let prints =
        [(1, "ann", 2), (2, "ann", 2), (3, "ann", 3), (4, "bob", 0), (5, "bob", 0), (6, "eve", 7)];
    cluster.put_all(1, prints.map(|(id, subject, finger)| print(SHARD, id, subject, finger))).await;
    let all = search_for(2, &[SHARD]);
    let ids = async |request: ScoreRequest| {
        let handle = cluster.client(1).score(request).await.unwrap().get_ref().handle;
        let request = RerankRequest { handle, level: 0, ties: 9, top: 9, ..Default::default() };
        let found = cluster.client(1).rerank(request).await.unwrap().into_inner();
        assert_eq!(
            cluster.client(1).rerank(request).await.unwrap_err().code(),
            Code::NotFound.grpc()
        );
        let mut ids: Vec<u64> = [found.best, found.ties]
            .concat()
            .iter()
            .map(|row| row.print.as_ref().unwrap().id)
            .collect();
        ids.sort();
        ids
    };
    assert_eq!(ids(all.clone()).await, [2, 3, 4, 5, 6]);
    assert_eq!(ids(ScoreRequest { fingers: vec![3], ..all.clone() }).await, [3, 4, 5]);
    assert_eq!(ids(ScoreRequest { subjects: vec!["eve".into()], ..all.clone() }).await, [6]);

    let reporting = ScoreRequest { report_subjects: vec!["bob".into()], ..all };
    assert_eq!(cluster.client(1).score(reporting).await.unwrap().get_ref().reported.len(), 2);
    cluster.close().await;
}

#[tokio::test]
async fn a_shard_that_cannot_be_searched_whole_is_named_as_failed() {
    let cluster = Cluster::of(1).await;
    let (ann, bob) = (print(SHARD, 1, "ann", 2), print(SHARD, 2, "bob", 2));
    cluster.put_all(1, [ann.clone(), bob.clone()]).await;
    let scored = cluster.client(1).score(search_for(1, &[SHARD, 99])).await.unwrap().into_inner();
    assert_eq!((scored.scored[0].prints, scored.failed[0].shard), (2, 99));

    let next_generation = ScoreRequest { generation: 5, ..search_for(1, &[SHARD]) };
    for (request, indexed) in [(ann, "only 0 of its 2"), (bob, "only 1 of its 2")] {
        let error = cluster.try_search(1, next_generation.clone(), 9, false).await.unwrap_err();
        assert!(error.message.contains(indexed), "{error}");
        assert_eq!(
            cluster.put(1, PutPrintRequest { generation: 5, ..request }).await,
            Ok(PutOutcome::Updated)
        );
    }
    cluster.delete(1, "bob").await;
    assert_eq!(cluster.search(1, next_generation, 9, false).await.ids(), [1]);
    cluster.close().await;
}
