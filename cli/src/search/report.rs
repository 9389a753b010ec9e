//! A search result for an examiner to read.

use ridgeline_proto::v1::{Candidate, Coverage, SearchResult};

use crate::output::printable;
use crate::table::{Column, Table};
use crate::words;

/// What was searched and how far, then the candidates.
pub fn describe(probe: &str, result: &SearchResult) -> String {
    let coverage = result.coverage.clone().unwrap_or_default();
    let mut lines = vec![
        printable(probe),
        format!(
            "IQ {:.1} bits at {}. Searched {}; the rule kept {}, and the candidates come from the best {}.",
            result.iq,
            words::resolution(result.ppi, result.ppi_origin()),
            words::count(coverage.searched, "print"),
            result.shortlist,
            result.drawn_from,
        ),
    ];
    lines.extend(limits(&coverage, result.truncated));
    if !result.fingers.is_empty() {
        let fingers: Vec<_> = result.fingers.iter().map(|&finger| words::finger(finger)).collect();
        lines.push(format!("Only these fingers were searched: {}.", fingers.join(", ")));
    }
    if let count @ 1.. = result.readings.len() {
        lines.push(format!(
            "The file can be read in {count} ways. All were searched, which takes {:.1} bits off each score.",
            (count as f32).log2()
        ));
    }
    if result.minutiae_only {
        lines.push("Minutiae only: no image was used.".into());
    }
    lines.push(if result.candidates.is_empty() {
        "No candidates.".into()
    } else {
        table(&result.candidates)
    });
    lines.join("\n")
}

/// The reasons for which a search may have missed the mate.
pub fn limits(coverage: &Coverage, truncated: bool) -> impl Iterator<Item = String> {
    let (missing, shards) = (coverage.missing_shards.len(), coverage.shards);
    let incomplete = format!(
        "INCOMPLETE: {missing} of {shards} shards did not answer, and the mate may be there."
    );
    let cut = "The shortlist was cut to --max-shortlist, and the mate may lie below the cut.";
    [(!coverage.complete).then_some(incomplete), truncated.then(|| cut.into())]
        .into_iter()
        .flatten()
}

fn table(candidates: &[Candidate]) -> String {
    let mut table = Table::new([
        Column::Right("Rank"),
        Column::Left("Subject"),
        Column::Left("Finger"),
        Column::Left("Print"),
        Column::Right("Bits"),
        Column::Right("False matches expected"),
        Column::Left(""),
    ]);
    for candidate in candidates {
        let print = candidate.print.clone().unwrap_or_default();
        let attributes = words::attributes(&candidate.attributes);
        let notes = [
            (candidate.extrapolated, "extrapolated"),
            (candidate.mirrored, "mirrored"),
            (print.minutiae_only, "minutiae only"),
            (!candidate.reading.is_empty(), &candidate.reading),
            (!attributes.is_empty(), &attributes),
        ];
        let notes: Vec<_> =
            notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        table.row([
            candidate.rank.to_string(),
            print.subject,
            words::finger(print.finger).into(),
            print.id,
            format!("{:.1}", candidate.score),
            expectation(candidate.expected_false_matches),
            notes.join(", "),
        ]);
    }
    table.to_string()
}

/// Two significant digits, down to a bound past which the calibration says little.
pub fn expectation(expected: f64) -> String {
    if expected < 1e-6 {
        return "< 0.000001".into();
    }
    let decimals = (1.0 - expected.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{expected:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expectation_is_never_rounded_to_none() {
        assert_eq!(
            [253.2, 1.26, 0.00344, 1e-9].map(expectation),
            ["253", "1.3", "0.0034", "< 0.000001"]
        );
    }
}
