//! The report: one HTML page that needs no other file and runs no script.

use crate::criterion::Criterion;
use crate::plot::{Axis, Mark, Scale, Series, figure};
use crate::reduction::{Comparison, ERROR_LIMITS, TradeOff};
use crate::summary::{Summary, percent, predicted_and_true_iq};
use crate::trial::Trial;

/// `command` is how the figures were made.
pub fn html(command: &str, summaries: &[Summary]) -> String {
    let sources = summaries.first().into_iter().flat_map(|summary| &summary.enrolled);
    let rows =
        sources.map(|s| vec![escape(&s.manifest), s.prints.to_string(), s.failed.to_string()]);
    format!(
        r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Ridgeline evaluation</title><style>{}</style>
<h1>Ridgeline evaluation</h1><p><code>{}</code></p>
<p>A tie with an impostor counts against the mate. A probe that failed, or whose mate could not be
enrolled, is a miss. Ranges are 95% confidence intervals.</p>
{}{}</html>
"#,
        include_str!("report.css"),
        escape(command),
        table("Gallery", &["Manifest", "Prints", "Failed"], rows),
        summaries.iter().map(section).collect::<String>(),
    )
}

fn section(summary: &Summary) -> String {
    let headlines = summary.headlines().into_iter().map(|(name, value)| vec![name, value]);
    let parts = [
        table("Main figures", &["Figure", "Value"], headlines),
        rank_plot(summary),
        reduction_plot("Reduction rules, closed set", &summary.closed_set, summary),
        reduction_plot("Reduction rules, open set (20% mated)", &summary.open_set, summary),
        reduction_table("Gallery kept at equal error, closed set", &summary.closed_set),
        reduction_table(
            "Gallery kept at equal error, open set (range over splits)",
            &summary.open_set,
        ),
        detection_plot(summary),
        iq_plot(summary),
    ];
    format!(
        r#"<h2>{}</h2><p>{}</p><div class="pair">{}</div><br>{}
<details><summary>Each probe, worst first</summary>{}</details>"#,
        escape(&summary.manifest),
        summary.census(),
        parts.concat(),
        impostor_table(summary),
        probe_table(summary),
    )
}

fn rank_plot(summary: &Summary) -> String {
    let series = |name, rank: fn(&Trial) -> Option<u64>| {
        let mut ranks: Vec<_> = summary.probes.iter().filter_map(rank).collect();
        ranks.sort_unstable();
        let found = |rank| ranks.partition_point(|&other| other <= rank) as f64;
        let point = |&rank: &u64| (rank as f64, 100.0 * found(rank) / summary.mated as f64);
        let mut points: Vec<_> = [1].iter().chain(&ranks).map(point).collect();
        points.dedup();
        Series { name, mark: Mark::Steps, points }
    };
    let series = [series("Final", |trial| trial.rank), series("Index", Trial::index_rank)];
    let lowest = series.iter().map(|series| series.points[0].1).fold(95.0, f64::min);
    let ranks = Scale::Logarithmic { low: 1.0, high: summary.searched.max(1) as f64 };
    let found = Scale::Linear { low: lowest, high: 100.0 };
    let x = Axis { title: "Rank", unit: "", scale: ranks };
    figure(
        "Mates found by rank",
        &x,
        &Axis { title: "Mates found", unit: "%", scale: found },
        &series,
    )
}

fn reduction_plot(caption: &'static str, trade_offs: &[TradeOff], summary: &Summary) -> String {
    let series = trade_offs.iter().map(|TradeOff { rule, curve, .. }| Series {
        name: rule.name(),
        mark: if *rule == Criterion::Ideal { Mark::Dots } else { Mark::Steps },
        points: curve.iter().map(|at| (100.0 * at.penetration, 100.0 * at.error)).collect(),
    });
    // The errors that matter are those of the rules that keep at least one print.
    let keeping_one = trade_offs.iter().filter(|trade_off| trade_off.rule == Criterion::Rank);
    let worst = keeping_one.flat_map(|rank| rank.curve.first()).map(|at| 100.0 * at.error);
    let errors = Scale::Linear { low: 0.0, high: worst.fold(5.0, f64::max) };
    let kept = Scale::Logarithmic { low: 20.0 / summary.searched.max(1) as f64, high: 100.0 };
    let x = Axis { title: "Penetration rate: gallery kept", unit: "%", scale: kept };
    let y = Axis { title: "Error rate: mates lost", unit: "%", scale: errors };
    figure(caption, &x, &y, &series.collect::<Vec<_>>())
}

fn detection_plot(summary: &Summary) -> String {
    let curve = summary.detection.curve.iter().rev();
    let points: Vec<_> = curve.map(|errors| (100.0 * errors.fpir, 100.0 * errors.fnir)).collect();
    let misses = Scale::Linear { low: 0.0, high: points.iter().map(|p| p.1).fold(5.0, f64::max) };
    let alarms = Scale::Logarithmic { low: 99.0 / summary.probes.len().max(1) as f64, high: 100.0 };
    figure(
        "False negatives against false positives",
        &Axis {
            title: "FPIR: searches with an impostor above the threshold",
            unit: "%",
            scale: alarms,
        },
        &Axis { title: "FNIR: mates missed", unit: "%", scale: misses },
        &[Series { name: "Threshold on the final score", mark: Mark::Steps, points }],
    )
}

fn iq_plot(summary: &Summary) -> String {
    let pairs = predicted_and_true_iq(&summary.probes).into_iter();
    let points: Vec<_> = pairs.map(|(predicted, real)| (predicted.into(), real.into())).collect();
    let high = points.iter().flat_map(|&(x, y)| [x, y]).fold(10.0, f64::max);
    let axis = |title| Axis { title, unit: "", scale: Scale::Linear { low: 0.0, high } };
    let series = [
        Series { name: "Probe", mark: Mark::Dots, points },
        Series { name: "Exact", mark: Mark::Line, points: vec![(0.0, 0.0), (high, high)] },
    ];
    let (x, y) = (axis("Predicted IQ, bits"), axis("Mate's index score, bits"));
    figure("Predicted against true IQ", &x, &y, &series)
}

fn reduction_table(caption: &str, trade_offs: &[TradeOff]) -> String {
    let cell = |comparison: &Comparison| {
        let Some(best) = comparison.best else { return "not reached".to_owned() };
        let spread = best.spread.map(|(low, high)| {
            format!("<br><small>{:.2} to {:.2}</small>", 100.0 * low, 100.0 * high)
        });
        percent(best.penetration) + &spread.unwrap_or_default()
    };
    let rows = trade_offs.iter().map(|TradeOff { rule, at_error, .. }| {
        [rule.name().to_owned()].into_iter().chain(at_error.iter().map(cell)).collect()
    });
    let limits = ERROR_LIMITS.map(|limit| format!("≤ {:.0}% lost", 100.0 * limit));
    let headings: Vec<_> = ["Rule"].into_iter().chain(limits.iter().map(String::as_str)).collect();
    table(caption, &headings, rows)
}

fn impostor_table(summary: &Summary) -> String {
    let rows = summary.impostors.iter().map(|row| {
        vec![
            escape(row.enrolled.as_deref().unwrap_or("Whole gallery")),
            row.score.into(),
            row.bits.to_string(),
            row.count.to_string(),
            row.pairs.to_string(),
            format!("{:.2}", row.ratio),
        ]
    });
    let headings = ["From", "Score", "Bits", "Counted", "Pairs", "Counted ÷ promised"];
    table("Impostors that reach a score", &headings, rows)
}

fn probe_table(summary: &Summary) -> String {
    let mut trials: Vec<_> = summary.probes.iter().collect();
    trials.sort_by_key(|trial| {
        std::cmp::Reverse((trial.truth.mated, trial.rank.unwrap_or(u64::MAX)))
    });
    let rows = trials.into_iter().map(|trial| {
        let rank = match (&trial.error, trial.rank) {
            (Some(error), _) => escape(error),
            (None, Some(rank)) => rank.to_string(),
            (None, None) if trial.truth.mated => "missed".into(),
            (None, None) => "no mate".into(),
        };
        let name = escape(format!("{} {}", trial.truth.probe, trial.truth.record).trim_end());
        let mut cells = vec![name, escape(&trial.truth.subject), rank];
        if let Some(scores) = &trial.scores {
            let bits = [scores.score, scores.best_impostor, Some(scores.iq), scores.index_score];
            cells
                .extend(bits.map(|bits| bits.map(|bits| format!("{bits:.1}")).unwrap_or_default()));
            let counts = [scores.index_rank, Some(scores.shortlist)];
            cells.extend(
                counts.map(|count| count.map(|count| count.to_string()).unwrap_or_default()),
            );
        }
        cells
    });
    let headings = [
        "Probe",
        "Subject",
        "Rank",
        "Score",
        "Best impostor",
        "IQ",
        "Index score",
        "Index rank",
        "Kept",
    ];
    table("", &headings, rows)
}

/// The cells are HTML.
fn table(caption: &str, headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|cells| format!("<tr><td>{}\n", cells.join("<td>"))).collect();
    let headings = headings.join("<th>");
    format!(
        r#"<div class="table"><table><caption>{caption}</caption><tr><th>{headings}{rows}</table></div>"#
    )
}

/// Makes text safe between tags.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
