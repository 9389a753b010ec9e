//! Whole searches on all threads: their time, what they find, and what disturbs them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Result, ensure};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_synth::Finger;
use tokio::runtime::Handle;

use crate::node::{Node, print_id};
use crate::planted::scan;
use crate::report::Report;
use crate::search::{Latent, Manner, Outcome, SAMPLE_STEP, STAGES, Searcher};
use crate::timing::percentile;

const BANDS: [&str; 3] = ["low", "middle", "high"];

async fn each(
    node: &Node,
    searcher: &Searcher<'_>,
    latents: &[&Latent<'_>],
    manner: Manner,
) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for latent in latents {
        outcomes.push(searcher.search(node, latent, manner).await?);
    }
    Ok(outcomes)
}

fn over(outcomes: &[Outcome], percent: usize, value: impl Fn(&Outcome) -> f64) -> f64 {
    percentile(&Vec::from_iter(outcomes.iter().map(value)), percent)
}

fn report_times(outcomes: &[Outcome], prefix: &str, report: &mut Report) {
    for percent in [50, 95, 99] {
        report.figure(&format!("{prefix}_p{percent}_ms"), over(outcomes, percent, Outcome::ms));
    }
}

fn report_stages(outcomes: &[Outcome], prefix: &str, report: &mut Report) {
    for (stage, name) in STAGES.iter().enumerate() {
        report.figure(&format!("{prefix}_{name}_ms"), over(outcomes, 50, |it| it.stage_ms[stage]));
    }
    report
        .figure(&format!("{prefix}_shortlist"), over(outcomes, 50, |it| it.shortlist.size as f64));
}

fn report_mates(outcomes: &[Outcome], prefix: &str, report: &mut Report) {
    let mut share = |name: &str, holds: fn(&Outcome) -> bool| {
        let count = outcomes.iter().filter(|outcome| holds(outcome)).count();
        report.figure(&format!("{prefix}_{name}"), count as f64 / outcomes.len() as f64);
    };
    share("mates_kept", |outcome| outcome.keeps_mate);
    share("mates_shown", |outcome| outcome.mate_rank.is_some());
    share("mates_first", |outcome| outcome.mate_rank == Some(1));
    share("truncated", |outcome| outcome.shortlist.truncated);
}

/// FAISS flat can be slower on several threads than on one, so both ratios are given.
fn report_all(outcomes: &[Outcome], prefix: &str, report: &mut Report) {
    report_times(outcomes, prefix, report);
    let (ratio, median) = (format!("{prefix}_vs_faiss_flat"), format!("{prefix}_p50_ms"));
    report.ratio(&ratio, &median, "faiss_flat_all_threads_ms");
    report.ratio(&format!("{ratio}_on_one_thread"), &median, "faiss_flat_ms");
    report_stages(outcomes, prefix, report);
    report_mates(outcomes, prefix, report);
}

/// The exact path is slow, so it searches only for the mates that it could place better.
async fn measure_loss(
    node: &Node,
    searcher: &Searcher<'_>,
    outcomes: &[Outcome],
    report: &mut Report,
) -> Result<()> {
    report.section("The exact path, where the mate was not first");
    let (latents, missed): (Vec<_>, Vec<_>) =
        searcher.latents.iter().zip(outcomes).filter(|(_, it)| it.mate_rank != Some(1)).unzip();
    let exact = each(node, searcher, &latents, Manner::Exact).await?;
    let first = exact.iter().filter(|it| it.mate_rank == Some(1));
    let shown =
        exact.iter().zip(missed).filter(|(a, b)| a.mate_rank.is_some() && b.mate_rank.is_none());
    report.figure("exact_searches", exact.len() as f64);
    report.figure("exact_more_mates_first", first.count() as f64);
    report.figure("exact_more_mates_shown", shown.count() as f64);
    report.figure("exact_total_s", exact.iter().map(Outcome::ms).sum::<f64>() / 1e3);
    Ok(())
}

pub async fn compare_layouts(
    nodes: [&Node; 2],
    searcher: &Searcher<'_>,
    report: &mut Report,
) -> Result<()> {
    report.section("One shard and eight");
    let sample = searcher.sample();
    let ours = each(nodes[0], searcher, &sample, Manner::Default).await?;
    let theirs = each(nodes[1], searcher, &sample, Manner::Default).await?;
    let agree =
        |(a, b): (&Outcome, &Outcome)| (a.shortlist, &a.candidates) == (b.shortlist, &b.candidates);
    ensure!(ours.iter().zip(&theirs).all(agree), "the answer depends on the layout");
    report.figure("searches_with_the_same_answer", sample.len() as f64);
    Ok(())
}

pub async fn measure_sample(
    node: &Node,
    searcher: &Searcher<'_>,
    prefix: &str,
    report: &mut Report,
) -> Result<()> {
    report.section("A sample of the latents");
    let outcomes = each(node, searcher, &searcher.sample(), Manner::Default).await?;
    report_times(&outcomes, &format!("{prefix}sample"), report);
    report_stages(&outcomes, &format!("{prefix}sample"), report);
    Ok(())
}

pub async fn measure(node: &Node, searcher: &Searcher<'_>, report: &mut Report) -> Result<()> {
    report.section("Every latent, one at a time");
    let (all, sample) = (Vec::from_iter(&searcher.latents), searcher.sample());
    let mut outcomes = each(node, searcher, &all, Manner::Default).await?;
    report_all(&outcomes, "search", report);
    let of_sample = Vec::from_iter(outcomes.iter().step_by(SAMPLE_STEP).cloned());
    measure_loss(node, searcher, &outcomes, report).await?;

    report.section("By thirds of IQ");
    outcomes.sort_by(|a, b| a.iq.0.total_cmp(&b.iq.0));
    for (band, outcomes) in BANDS.iter().zip(outcomes.chunks(all.len().div_ceil(BANDS.len()))) {
        report.figure(&format!("{band}_iq_bits"), over(outcomes, 50, |it| it.iq.0.into()));
        report.figure(&format!("{band}_iq_p50_ms"), over(outcomes, 50, Outcome::ms));
        report_stages(outcomes, &format!("{band}_iq"), report);
    }

    report.section("Every latent, with its direction given");
    let directed = each(node, searcher, &all, Manner::DirectionGiven).await?;
    report_all(&directed, "direction_given", report);

    report.section("A sample of the latents");
    report_times(&of_sample, "sample", report);
    let (start, runtime) = (Instant::now(), &Handle::current());
    let clients = sample.chunks(sample.len().div_ceil(2 * rayon::current_num_threads()));
    std::thread::scope(|threads| {
        let client = |own| {
            threads.spawn(move || runtime.block_on(each(node, searcher, own, Manner::Default)))
        };
        Vec::from_iter(clients.map(client))
            .into_iter()
            .try_for_each(|it| it.join().unwrap().map(drop))
    })?;
    report.figure("searches_per_s", sample.len() as f64 / start.elapsed().as_secs_f64());
    Ok(())
}

/// Every core extracts rolled prints and enrols them, as a bulk enrolment has them do.
pub async fn measure_beside_enrolment(
    node: &Node,
    searcher: &Searcher<'_>,
    report: &mut Report,
) -> Result<()> {
    report.section("The sample again, during bulk enrolment");
    let (stop, enrolled, runtime) = (AtomicBool::new(false), AtomicU64::new(0), Handle::current());
    let print = scan(Finger::grow(u64::MAX).rolled(0));
    let enrol = || -> Result<()> {
        while !stop.load(Ordering::Relaxed) {
            let template = searcher.extractor.template(&print)?.encode();
            let number = (2 << 40) + enrolled.fetch_add(1, Ordering::Relaxed);
            runtime.block_on(node.enrol(print_id(number), format!("bulk-{number}"), template))?;
        }
        Ok(())
    };
    let (sample, start) = (searcher.sample(), Instant::now());
    let outcomes = std::thread::scope(|threads| {
        let workers =
            Vec::from_iter((0..rayon::current_num_threads()).map(|_| threads.spawn(enrol)));
        let outcomes = threads
            .spawn(|| runtime.block_on(each(node, searcher, &sample, Manner::Default)))
            .join();
        stop.store(true, Ordering::Relaxed);
        workers.into_iter().try_for_each(|worker| worker.join().unwrap())?;
        outcomes.unwrap()
    })?;
    report
        .figure("busy_images_per_s", enrolled.into_inner() as f64 / start.elapsed().as_secs_f64());
    report_times(&outcomes, "busy", report);
    report.ratio("busy_vs_idle_p99", "busy_p99_ms", "sample_p99_ms");
    Ok(())
}
