//! A saved search in the report: its settings, what it did not cover, and its candidates.

use ridgeline_formats::finger;
use ridgeline_proto::v1::{
    Candidate, LiftHistory, Marking, Mirror, Pattern, SavedSearch, SearchOptions,
};

use crate::document::Document;

pub fn utc(time: &str) -> String {
    if time.is_empty() { "not kept".into() } else { format!("{:.19} UTC", time.replace('T', " ")) }
}

pub fn stamp(time: &str, who: &str) -> String {
    if time.is_empty() { String::new() } else { format!("{} by {who}", utc(time)) }
}

pub fn finger_name(code: u32) -> &'static str {
    finger::name(code as u8)
}

fn listed(parts: impl IntoIterator<Item = (bool, String)>, none: &str) -> String {
    let parts =
        Vec::from_iter(parts.into_iter().filter_map(|(applies, part)| applies.then_some(part)));
    if parts.is_empty() { none.into() } else { parts.join("; ") }
}

pub fn marking_words(marking: &Marking) -> String {
    let markup = marking.markup.clone().unwrap_or_default();
    let counted = |count: usize, what: &str| (count > 0, format!("{what}: {count}"));
    let fingers = Vec::from_iter(marking.fingers.iter().map(|&code| finger_name(code))).join(", ");
    let rotation = markup.rotation.map(|it| format!(", within {it}°")).unwrap_or_default();
    let parts = [
        (!markup.region.is_empty(), format!("region of {} corners", markup.region.len())),
        (marking.ppi.is_some(), format!("scale set to {} ppi", marking.ppi())),
        (
            markup.direction.is_some(),
            format!("tip {}° anticlockwise from up{rotation}", markup.direction()),
        ),
        (markup.mirror() == Mirror::Yes, "mirrored".into()),
        (markup.mirror() == Mirror::Maybe, "perhaps mirrored".into()),
        (!fingers.is_empty(), format!("possible fingers: {fingers}")),
        (
            marking.pattern() != Pattern::Unspecified,
            format!("pattern: {}", marking.pattern().words()),
        ),
        counted(marking.cores.len(), "cores"),
        counted(marking.deltas.len(), "deltas"),
        counted(markup.added.len(), "minutiae added"),
        counted(markup.removed.len(), "minutiae rejected"),
        (markup.minutiae_only, "marked minutiae only".into()),
    ];
    listed(parts, "none by the examiner")
}

fn option_words(options: &SearchOptions) -> String {
    let index = options.index().as_str_name().trim_start_matches("INDEX_").to_lowercase();
    let parts = [
        (options.top.is_some(), format!("top {}", options.top())),
        (true, format!("{index} index")),
        (
            true,
            format!(
                "rule {}",
                if options.reduce.is_empty() { "iq-threshold" } else { &options.reduce }
            ),
        ),
        (
            options.min_shortlist.is_some(),
            format!("shortlist at least {}", options.min_shortlist()),
        ),
        (options.max_shortlist.is_some(), format!("shortlist at most {}", options.max_shortlist())),
        (true, if options.no_rerank { "not re-ranked" } else { "re-ranked" }.into()),
        (options.allow_partial, "partial answer allowed".into()),
    ];
    listed(parts, "")
}

pub fn describe(
    document: &mut Document,
    number: usize,
    search: &SavedSearch,
    history: &LiftHistory,
) {
    let result = search.result.clone().unwrap_or_default();
    let coverage = result.coverage.clone().unwrap_or_default();
    let (shards, missing) = (coverage.shards, coverage.missing_shards.len() as u32);
    let fingers = Vec::from_iter(result.fingers.iter().map(|&code| finger_name(code))).join(", ");
    let conditions = search.options.as_ref().map(|it| it.r#where.join(", ")).unwrap_or_default();
    let limits = [
        (missing > 0, format!("INCOMPLETE: {missing} of {shards} shards did not answer")),
        (result.truncated, "the shortlist was cut, and the mate may lie below the cut".into()),
        (
            !fingers.is_empty(),
            format!("only these fingers, and unknown ones, were searched: {fingers}"),
        ),
        (
            search.named_subjects > 0,
            format!("limited to named subjects: {}", search.named_subjects),
        ),
        (
            !conditions.is_empty(),
            format!("limited to subjects with, or with nothing known of: {conditions}"),
        ),
        (result.minutiae_only, "no image was used".into()),
        (
            search.deleted_candidates > 0,
            format!("candidates that have since left the gallery: {}", search.deleted_candidates),
        ),
    ];
    // A search of release 0.3.0 kept only the length of its shortlist, and called it `compared`.
    let depth = match result.drawn_from {
        0 => format!("{} shortlisted", result.compared),
        drawn_from => {
            format!("{drawn_from} shortlisted, and {} of those compared", result.compared)
        }
    };
    document.heading(&format!("Search {number}"), 10.0);
    document.facts(&[
        ("Searched", stamp(&search.searched, &search.searched_by)),
        ("Request", search.request_id.clone()),
        ("Models", result.generation.clone()),
        ("Latent", format!("IQ {:.1} bits at {:.0} ppi", result.iq, result.ppi)),
        ("Markup", marking_words(&search.marking.clone().unwrap_or_default())),
        ("Settings", option_words(&search.options.clone().unwrap_or_default())),
        (
            "Coverage",
            format!(
                "{} prints on {} of {shards} shards; {depth}",
                coverage.searched,
                shards - missing
            ),
        ),
        ("Limits", listed(limits, "none")),
    ]);
    candidates(document, result.candidates.iter(), history);
}

pub fn candidates<'a>(
    document: &mut Document,
    found: impl Iterator<Item = &'a Candidate>,
    history: &LiftHistory,
) {
    let row = |candidate: &Candidate| {
        let print = candidate.print.clone().unwrap_or_default();
        let mut examinations = history.examinations.iter();
        let examined =
            examinations.find(|it| it.print.as_ref().is_some_and(|it| it.id == print.id));
        let expected = match candidate.expected_false_matches {
            few if few < 1e-6 => "< 0.000001".into(),
            expected => {
                format!("{expected:.*}", (1.0 - expected.log10().floor()).max(0.0) as usize)
            }
        };
        [
            candidate.rank.to_string(),
            print.subject.clone(),
            finger_name(print.finger).into(),
            print.id.clone(),
            format!("{:.1}", candidate.score),
            expected + if candidate.extrapolated { "*" } else { "" },
            examined.map(|it| it.exemplar.to_string()).unwrap_or_default(),
        ]
    };
    let columns = [
        ("Rank", 3.2),
        ("Subject", 12.0),
        ("Finger", 6.5),
        ("Print", 10.0),
        ("Bits", 3.2),
        ("False matches", 7.4),
        ("Exemplar", 5.2),
    ];
    document.table(columns, found.map(row).collect());
}
