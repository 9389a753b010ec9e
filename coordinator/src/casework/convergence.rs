//! Finds the subjects that several lifts of a case point to. It is a pure function.

use std::collections::BTreeMap;

use ridgeline_proto::v1::{Conclusion, Convergence, LiftHistory, Pointer, Print};

/// A given print scores this by chance for fewer than one lift in a hundred. A small gallery puts
/// all of its prints on every list, so being listed is not enough.
const MIN_BITS: f32 = 7.0;

/// Those with the most lifts come first.
pub fn convergences(histories: &[LiftHistory]) -> Vec<Convergence> {
    let mut by_subject = BTreeMap::<String, Vec<Pointer>>::new();
    for pointer in histories.iter().flat_map(pointers) {
        let subject = pointer.print.as_ref().map(|print| print.subject.clone());
        let of_subject = by_subject.entry(subject.unwrap_or_default()).or_default();
        if of_subject.iter().all(|other| other.lift != pointer.lift) {
            of_subject.push(pointer);
        }
    }
    let shared = by_subject.into_iter().filter(|(_, pointers)| pointers.len() > 1);
    let mut found: Vec<_> =
        shared.map(|(subject, pointers)| Convergence { subject, pointers }).collect();
    found.sort_by_key(|convergence| std::cmp::Reverse(convergence.pointers.len()));
    found
}

/// Identifications first, and then by score.
fn pointers(history: &LiftHistory) -> Vec<Pointer> {
    let id = |print: &Option<Print>| print.as_ref().map(|print| print.id.clone());
    let pointer = |print: &Option<Print>, score| Pointer {
        lift: history.lift.as_ref().map(|lift| lift.id.clone()).unwrap_or_default(),
        print: print.clone(),
        score,
        conclusion: (history.examinations.iter())
            .find(|examination| id(&examination.print) == id(print))
            .map_or(0, |examination| examination.conclusion),
    };
    let last_search = history.searches.first().and_then(|search| search.result.as_ref());
    let candidates = last_search.into_iter().flat_map(|result| &result.candidates);
    let leads = history.leads.iter().filter_map(|lead| lead.candidate.as_ref());
    let scored =
        candidates.chain(leads).map(|candidate| pointer(&candidate.print, Some(candidate.score)));
    let named = history
        .examinations
        .iter()
        .filter(|it| it.print.as_ref().is_some_and(|it| !it.subject.is_empty()));
    let judged = named.map(|examination| pointer(&examination.print, None));

    let is_identified = |pointer: &Pointer| pointer.conclusion() == Conclusion::Identification;
    let is_strong = |pointer: &Pointer| {
        pointer.score() >= MIN_BITS && pointer.conclusion() != Conclusion::Exclusion
    };
    let mut pointers: Vec<_> = scored
        .chain(judged)
        .filter(|pointer| is_identified(pointer) || is_strong(pointer))
        .collect();
    pointers.sort_by(|a, b| {
        is_identified(b).cmp(&is_identified(a)).then(b.score().total_cmp(&a.score()))
    });
    pointers
}

#[cfg(test)]
mod tests {
    use ridgeline_proto::v1::{Candidate, Examination, Lift, SavedSearch, SearchResult};

    use super::*;

    /// A print's id is its subject's letter and a digit.
    fn history(lift: &str, scores: &[(&str, f32)], verdicts: &[(&str, Conclusion)]) -> LiftHistory {
        let print =
            |id: &str| Some(Print { id: id.into(), subject: id[..1].into(), ..Print::default() });
        let candidates = scores.iter().map(|&(id, score)| Candidate {
            print: print(id),
            score,
            ..Default::default()
        });
        let result = SearchResult { candidates: candidates.collect(), ..Default::default() };
        let verdicts = verdicts.iter().map(|&(id, conclusion)| Examination {
            print: print(id),
            conclusion: conclusion.into(),
            ..Default::default()
        });
        LiftHistory {
            lift: Some(Lift { id: lift.into(), ..Lift::default() }),
            searches: vec![SavedSearch { result: Some(result), ..Default::default() }],
            examinations: verdicts.collect(),
            ..LiftHistory::default()
        }
    }

    #[test]
    fn two_lifts_must_point_to_a_subject_by_score_or_by_verdict() {
        let scores = [
            ("a1", 20.0),
            ("a2", 9.0),
            ("b1", 9.0),
            ("c1", 9.0),
            ("d1", 9.0),
            ("e1", 9.0),
            ("e2", 8.0),
        ];
        let verdicts = [("c1", Conclusion::Exclusion), ("d3", Conclusion::Identification)];
        let found = convergences(&[
            history("first", &scores, &[]),
            history("second", &[("a7", 8.0), ("b1", 2.0), ("c1", 30.0)], &verdicts),
        ]);
        let prints = |found: &Convergence| {
            Vec::from_iter(found.pointers.iter().map(|pointer| pointer.print.clone().unwrap().id))
        };
        assert_eq!(Vec::from_iter(found.iter().map(prints)), [["a1", "a7"], ["d1", "d3"]]);
    }
}
