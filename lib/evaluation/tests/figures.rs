//! Small evaluations whose figures can be worked out by hand.

use ridgeline_evaluation::{Candidate, Criterion, Search, Source, Summary, TradeOff, Trial, Truth};
use ridgeline_fingerprint::Bits;

fn truth(mated: bool) -> Truth {
    Truth { probe: "a.png".into(), record: String::new(), subject: "s".into(), finger: 2, mated }
}

/// A search of 100 prints, with the same index and final scores. The impostors not named score 0,
/// and alternate between two sources.
fn trial(iq: f32, mate: Option<f32>, impostors: &[f32]) -> Trial {
    let rivals = impostors.iter().copied().chain([0.0; 100]).map(|score| (score, false));
    let rows = mate.map(|score| (score, true)).into_iter().chain(rivals).take(100).enumerate();
    let candidates: Vec<_> = rows
        .map(|(row, (score, is_mate))| Candidate {
            score: Bits(score),
            is_mate,
            source: Some(row % 2),
        })
        .collect();
    let search = Search {
        iq: Bits(iq),
        iq_margin: Bits(0.0),
        index_scores: candidates.iter().map(|row| row.score).collect(),
        mates: mate.map(Bits).into_iter().collect(),
        shortlist: 2,
        candidates,
    };
    Trial::searched(truth(mate.is_some()), &search)
}

fn summarise(trials: Vec<Trial>) -> Summary {
    let sources =
        ["even", "odd"].map(|name| Source { manifest: name.into(), prints: 50, failed: 0 });
    Summary::new("probes.csv".into(), &sources, trials, 20)
}

/// The percentage of the gallery that the rule keeps when it may lose no more than 1% of mates.
fn kept(trade_offs: &[TradeOff], rule: Criterion) -> Option<f64> {
    let best = trade_offs.iter().find(|trade_off| trade_off.rule == rule)?.at_error[0].best?;
    Some((best.penetration * 1e6).round() / 1e4)
}

#[test]
fn ties_and_failures_count_against_and_probes_with_no_mate_do_not() {
    let summary = summarise(vec![
        trial(9.0, Some(9.0), &[8.0]),
        trial(9.0, Some(9.0), &[9.0, 9.0]),
        Trial::failed(truth(true), "no ridge detail found".into()),
        trial(9.0, None, &[3.0]),
    ]);
    let ranks: Vec<_> = summary.probes.iter().map(|trial| trial.rank).collect();
    assert_eq!(ranks, [Some(1), Some(3), None, None]);
    assert_eq!((summary.mated, summary.unmated, summary.failed), (3, 1, 1));
    let found: Vec<_> =
        summary.ranks.iter().map(|at| (at.rank, at.found.count, at.found.of)).collect();
    assert_eq!(found, [(1, 1, 3), (5, 2, 3), (10, 2, 3), (20, 2, 3)]);
    let in_index: Vec<_> = summary.index.iter().map(|at| at.found.count).collect();
    assert_eq!(in_index, [1, 1, 2, 2]);
    assert_eq!(summary.shortlist.mates.count, 1);
    assert_eq!(kept(&summary.closed_set, Criterion::Ideal), None, "the failure is always lost");
}

#[test]
fn an_unknown_finger_matches_any_finger_of_the_subject_only() {
    let truth = truth(true);
    assert!(truth.is_mate("s", 2) && truth.is_mate("s", 0));
    assert!(!truth.is_mate("s", 3) && !truth.is_mate("t", 2));
    assert!(Truth { finger: 0, ..truth }.is_mate("s", 3));
}

#[test]
fn each_rule_keeps_what_it_must_to_lose_no_mate() {
    // A clear probe has its mate first, and a poor one has it fourth.
    let rivals = [6.0, 5.0, 4.0, 2.0, 1.0];
    let pair = || [trial(20.0, Some(20.0), &rivals), trial(3.0, Some(3.0), &rivals)];
    let summary = summarise((0..5).flat_map(|_| pair()).collect());
    let closed = |rule| kept(&summary.closed_set, rule).unwrap();
    assert_eq!(closed(Criterion::Ideal), 2.5);
    assert_eq!(closed(Criterion::IqThreshold), 2.5);
    assert_eq!(closed(Criterion::Rank), 4.0);
    assert_eq!(closed(Criterion::Threshold), 4.0);
    assert_eq!(closed(Criterion::ScoreDifference), 2.5);
    assert_eq!(closed(Criterion::ScoreRatio), 2.5);
    assert_eq!(closed(Criterion::IqRank), 2.5);

    // Four times in five the mate is gone, and the lists hold rivals alone.
    let open = |rule| kept(&summary.open_set, rule).unwrap();
    assert_eq!(open(Criterion::Ideal), 0.5);
    assert_eq!(open(Criterion::IqThreshold), 2.1);
    assert_eq!(open(Criterion::Rank), 4.0);
    assert_eq!(open(Criterion::Threshold), 3.2);
    assert_eq!(open(Criterion::ScoreDifference), 2.9);
    let spread = summary.open_set.last().unwrap().curve[0].spread.unwrap();
    assert_eq!((spread.0 * 1e3).round(), 2.0, "a split whose two mated probes are both clear");
    assert_eq!((spread.1 * 1e3).round(), 8.0, "and one whose two are both poor");
}

#[test]
fn probes_that_never_had_a_mate_fill_the_open_set() {
    let unmated = (0..4).map(|_| trial(9.0, None, &[]));
    let summary = summarise(unmated.chain([trial(9.0, Some(9.0), &[])]).collect());
    assert_eq!(kept(&summary.open_set, Criterion::Ideal), Some(0.2));
}

#[test]
fn false_negatives_are_read_at_the_threshold_that_the_impostors_set() {
    let trials = (1..=10_u8).map(|step| trial(9.0, Some(f32::from(step) + 5.0), &[step.into()]));
    let summary = summarise(trials.collect());
    let at_fpir = summary.detection.at_fpir.iter().map(|at| (at.threshold, at.fnir.count));
    assert_eq!(at_fpir.collect::<Vec<_>>(), [(10.0, 5), (9.0, 4)]);
}

#[test]
fn strong_impostors_are_counted_by_source_and_the_mate_is_not_one() {
    let summary = summarise(vec![trial(9.0, Some(30.0), &[11.0, 7.0, 8.0, 6.9])]);
    let rows = summary.impostors.iter().map(|row| (row.bits, row.count, row.pairs));
    let seven = [(7.0, 3, 99), (7.0, 3, 99), (7.0, 1, 49), (7.0, 2, 50)];
    let ten = [(10.0, 1, 99), (10.0, 1, 99), (10.0, 0, 49), (10.0, 1, 50)];
    assert_eq!(rows.collect::<Vec<_>>(), [seven, ten].concat());
    assert_eq!(summary.impostors[0].ratio, 3.0 * 128.0 / 99.0);
}

#[test]
fn the_report_keeps_names_as_text_and_draws_even_with_nothing_to_plot() {
    let name = "<b>R&D</b>";
    let truth =
        Truth { probe: name.into(), record: name.into(), subject: name.into(), ..truth(true) };
    let sources = [Source { manifest: name.into(), prints: 1, failed: 0 }];
    let summary = Summary::new(name.into(), &sources, vec![Trial::failed(truth, name.into())], 20);
    let page = ridgeline_evaluation::html(name, &[summary]);
    assert_eq!(page.matches("&lt;b&gt;R&amp;D&lt;/b&gt;").count(), 7);
    assert!(!page.contains("<b>"));
    assert_eq!(page.matches("<figure>").count(), 5);
}
