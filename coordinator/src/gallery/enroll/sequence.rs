//! The sequence check: compares the plain fingers of a card with its rolled ones.
//!
//! Fingers rolled into the wrong boxes escape every search that is filtered by finger. Both
//! impressions are enrolled as the card numbers them, so one of the two is always found.

use ridgeline_fingerprint::matcher::{Effort, Matcher};
use ridgeline_fingerprint::template::Encoded;
use ridgeline_fingerprint::{Bits, Calibration, Probe, Template};
use ridgeline_formats::{Entry, finger};
use ridgeline_node::blocking;

use super::{Destination, Enrolled, Submission};
use crate::metastore::generation::Generation;
use crate::metastore::store::Store;

/// One pair of different fingers in 16,000 scores this much.
const SAME_FINGER: f32 = 14.0;
/// The matcher weighs an index score, and there is none here. This one favours neither side.
const INDEX_SCORE: Bits = Bits(6.0);
/// So many plain fingers do not all fail by being poor.
const MIN_TO_DOUBT_THE_PERSON: usize = 4;

struct Impression {
    /// Its place among the file's entries.
    entry: usize,
    finger: u8,
    template: Template,
}

/// Adds a note to each plain finger that is out of sequence.
pub async fn check(
    metadata: &Store,
    to: &Destination<'_>,
    file: &Submission,
    enrolled: &mut [Enrolled],
) {
    let is_plain = |entry: &Entry| matches!(entry, Entry::Print(record) if record.plain);
    if !file.entries.iter().any(is_plain) {
        return;
    }
    let impressions = |plain: bool| {
        let each = file.entries.iter().zip(&*enrolled).enumerate();
        Vec::from_iter(each.filter_map(|(entry, (read, done))| match read {
            Entry::Print(record) if record.plain == plain && record.finger != finger::UNKNOWN => {
                let template = Template::decode(done.template.as_ref()?).ok()?;
                Some(Impression { entry, finger: record.finger, template })
            }
            _ => None,
        }))
    };
    let (plain, rolled) = (impressions(true), impressions(false));
    let Some(first) = plain.first().filter(|_| !rolled.is_empty()).map(|first| first.entry) else {
        return;
    };
    let generation =
        to.gallery.as_ref().map_or_else(Generation::builtin, |gallery| gallery.generation.clone());
    let check = async {
        let calibration = generation.read_calibration(metadata).await?;
        blocking(move || Ok(faults(&plain, &rolled, &calibration))).await
    };
    let unchecked = |error| vec![(first, format!("the sequence was not checked: {error}"))];
    for (entry, note) in check.await.unwrap_or_else(unchecked) {
        enrolled[entry].enrolment.notes.push(note);
    }
}

fn faults(
    plain: &[Impression],
    rolled: &[Impression],
    calibration: &Calibration,
) -> Vec<(usize, String)> {
    let (mut faults, mut unmatched) = (Vec::new(), 0);
    for flat in plain {
        let probe = Probe::of_template(&flat.template);
        let matcher = Matcher::new(&probe, &calibration.score_model);
        let score = |Impression { template, .. }: &Impression| {
            let comparison =
                matcher.compare(&template.detail, &template.pose, INDEX_SCORE, Effort::FULL);
            calibration.reranked.bits(comparison.raw).0
        };
        let best = rolled
            .iter()
            .map(|other| (score(other), other.finger))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        match best.filter(|&(bits, _)| bits >= SAME_FINGER) {
            None => {
                unmatched += usize::from(rolled.iter().any(|other| other.finger == flat.finger))
            }
            Some((_, finger)) if finger == flat.finger => {}
            Some((bits, finger)) => {
                let swapped = if (finger > 5) == (flat.finger > 5) { "fingers" } else { "hands" };
                let (own, other) = (finger::name(flat.finger), finger::name(finger));
                faults.push((flat.entry, format!(
                    "out of sequence: the plain {own} matches the rolled {other} with {bits:.0} bits, so the {swapped} may be swapped"
                )));
            }
        }
    }
    if unmatched == plain.len() && unmatched >= MIN_TO_DOUBT_THE_PERSON {
        let note = "out of sequence: no plain finger matches a rolled one, so the card may hold two people";
        faults.push((plain[0].entry, note.into()));
    }
    faults
}
