//! Works out from a lift's entries where its examination stands, and who has to act next. It is a
//! pure function.
//!
//! There is one question for each exemplar, and one more, numbered 0, on the lift's suitability.

use std::collections::{BTreeMap, BTreeSet};

use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::{
    CaseEntry, Conclusion, Examination, Lift, LiftHistory, Stage, Suitability, Task, Verdict, task,
};

use super::keys::REVIEWERS;

const IDENTIFICATION: i32 = Conclusion::Identification as i32;

/// What has been said on one question.
#[derive(Default)]
pub struct Question<'a> {
    /// Each examiner's present answer, with the entry that gave it.
    answers: Vec<(i32, &'a CaseEntry)>,
    /// Everybody who has ever answered.
    pub parties: BTreeSet<&'a str>,
    /// It counts until an examiner contradicts it.
    review: Option<&'a CaseEntry>,
    /// The entry that made two examiners disagree. Only a review settles that, so nobody can make a
    /// conflict vanish by falling in with a colleague.
    dispute: Option<&'a CaseEntry>,
    /// The entry since which the lift is identified to this source and to another.
    rival: Option<&'a CaseEntry>,
    /// The request for verification that has yet to be answered.
    pub request: Option<&'a CaseEntry>,
    /// It has the print, the source and whether they are erased.
    pub latest: Option<&'a CaseEntry>,
}

impl<'a> Question<'a> {
    fn answer(&mut self, value: i32, entry: &'a CaseEntry) {
        let is_new = self.answer_of(&entry.author).map(|(before, _)| before) != Some(value);
        self.answers.retain(|(_, other)| other.author != entry.author);
        if value == 0 {
            return;
        }
        self.parties.insert(&entry.author);
        self.request.take_if(|request| request.verifier == entry.author);
        let is_contradiction = match self.review {
            Some(review) => value != decision(review),
            None => self.answers.iter().any(|(other, _)| *other != value),
        };
        if is_new && is_contradiction {
            (self.review, self.dispute) = (None, self.dispute.or(Some(entry)));
        }
        self.answers.push((value, entry));
    }

    pub fn answer_of(&self, author: &str) -> Option<(i32, &'a CaseEntry)> {
        self.answers.iter().copied().find(|(_, entry)| entry.author == author)
    }

    pub fn is_answered(&self) -> bool {
        self.review.is_some() || !self.answers.is_empty()
    }

    /// The latest entry by which the pair is an identification, or may yet become one.
    pub fn identification(&self) -> Option<&'a CaseEntry> {
        match self.review {
            Some(review) => (review.conclusion == IDENTIFICATION).then_some(review),
            None => {
                self.answers.iter().rfind(|(_, it)| it.conclusion == IDENTIFICATION).map(|it| it.1)
            }
        }
    }

    /// Zero while the examiners disagree.
    fn outcome(&self) -> i32 {
        match (self.review, self.dispute) {
            (Some(review), _) => decision(review),
            (None, Some(_)) => 0,
            (None, None) => self.answers.first().map_or(0, |(value, _)| *value),
        }
    }

    pub fn stage(&self) -> Stage {
        let is_identification = self.latest.is_some() && self.outcome() == IDENTIFICATION;
        match self.answers.len() {
            _ if self.dispute.or(self.rival).is_some() => Stage::Conflict,
            _ if self.request.is_some() => Stage::AwaitsVerification,
            _ if self.review.is_some() => Stage::Reviewed,
            0 => Stage::Unspecified,
            1 if is_identification => Stage::AwaitsVerification,
            1 => Stage::Concluded,
            _ => Stage::Verified,
        }
    }

    fn conflict(&self) -> &'static str {
        match (self.dispute, self.rival) {
            (Some(_), _) => "the examiners have reached different conclusions",
            (None, Some(_)) => "the lift is also identified to another person or finger",
            (None, None) => "",
        }
    }
}

fn decision(review: &CaseEntry) -> i32 {
    review.conclusion.max(review.suitability)
}

pub struct Standing<'a> {
    pub suitability: Question<'a>,
    /// By the number of the exemplar.
    pub pairs: BTreeMap<u32, Question<'a>>,
}

impl<'a> Standing<'a> {
    pub fn of(entries: &'a [CaseEntry]) -> Self {
        let (mut suitability, mut pairs) = (Question::default(), BTreeMap::<_, Question>::new());
        for entry in entries {
            // Whoever identifies a lift has found it of value.
            if entry.kind() == Kind::Conclusion && entry.conclusion == IDENTIFICATION {
                suitability.answer(Suitability::OfValue.into(), entry);
            }
            let question = match entry.exemplar {
                0 => &mut suitability,
                exemplar => pairs.entry(exemplar).or_default(),
            };
            question.latest = Some(entry).filter(|entry| entry.exemplar > 0);
            match entry.kind() {
                Kind::Conclusion => question.answer(entry.conclusion, entry),
                Kind::Suitability => question.answer(entry.suitability, entry),
                Kind::Review => (question.review, question.dispute) = (Some(entry), None),
                Kind::VerificationRequested => {
                    question.request = Some(entry).filter(|entry| !entry.verifier.is_empty())
                }
                Kind::Erased => question.request = None,
                _ => {}
            }
        }

        // A latent has one source. A reviewer may still uphold two, as for a person who is enrolled
        // twice, but only a review that came after the rival identification has considered it.
        // A correction may have changed an exemplar's source since it was identified.
        let source = |question: &Question| question.latest.map(|entry| entry.source);
        let claims = Vec::from_iter(
            pairs.values().filter_map(|it| Some((source(it), it.identification()?))),
        );
        for question in pairs.values_mut() {
            let Some(own) = question.identification() else { continue };
            let is_considered = |rival: &CaseEntry| {
                own.kind() == Kind::Review
                    && (rival.kind() == Kind::Review || rival.number < own.number)
            };
            let rival =
                claims.iter().find(|(other, it)| *other != source(question) && !is_considered(it));
            question.rival =
                rival.map(|&(_, rival)| if rival.number > own.number { rival } else { own });
        }
        Self { suitability, pairs }
    }

    /// The question on a print that has not been erased from the lift's record.
    pub fn pair(&self, print: &str) -> Option<&Question<'a>> {
        let names = |entry: &CaseEntry| entry.print.as_ref().is_some_and(|it| it.id == print);
        self.pairs.values().find(|question| question.latest.is_some_and(names))
    }

    /// Each task with its question, and with the person on whose work list it stands.
    pub fn tasks(&self, lift: &Lift) -> Vec<(u32, String, Task)> {
        let mut tasks = Vec::new();
        let task = |kind: task::Kind, since: &str| Task {
            kind: kind.into(),
            case: lift.case.clone(),
            lift: lift.id.clone(),
            lift_name: lift.name.clone(),
            since: since.into(),
            ..Task::default()
        };
        let questions = || self.pairs.iter().chain([(&0, &self.suitability)]);
        if !questions().any(|(_, question)| question.is_answered()) {
            tasks.push((0, lift.added_by.clone(), task(task::Kind::Examine, &lift.added)));
        }
        // Nobody can look at an erased print again.
        for (&number, question) in
            questions().filter(|(_, it)| !it.latest.is_some_and(|it| it.erased))
        {
            let print = question.latest.and_then(|entry| Some(entry.print.as_ref()?.id.clone()));
            let mut add = |person: &str, task: Task| {
                tasks.push((
                    number,
                    person.into(),
                    Task { print: print.clone().unwrap_or_default(), ..task },
                ))
            };
            if let Some(cause) = question.dispute.or(question.rival) {
                let parties = self.parties(question).into_iter().map(String::from).collect();
                add(REVIEWERS, Task { parties, ..task(task::Kind::Review, &cause.time) });
            }
            match (question.request, &question.answers[..]) {
                (Some(asked), _) => add(
                    &asked.verifier,
                    Task { blind: asked.blind, ..task(task::Kind::Verify, &asked.time) },
                ),
                (None, [(_, only)]) if question.stage() == Stage::AwaitsVerification => {
                    add(&only.author, task(task::Kind::FindVerifier, &only.time))
                }
                _ => {}
            }
        }
        tasks
    }

    /// The examiners who may not review the question: its own, and those of rival identifications.
    pub fn parties(&self, question: &Question<'a>) -> BTreeSet<&'a str> {
        let rivals = self
            .pairs
            .values()
            .filter(|it| question.rival.is_some() && it.identification().is_some());
        rivals.chain([question]).flat_map(|it| it.parties.iter().copied()).collect()
    }
}

/// Fills in all that follows from the history's entries.
pub fn derive(mut history: LiftHistory) -> LiftHistory {
    history.entries.iter_mut().for_each(|entry| entry.summary = entry.describe());
    let standing = Standing::of(&history.entries);
    let (mut verdicts, mut examinations) = (Vec::new(), Vec::new());
    for (&exemplar, question) in &standing.pairs {
        let Some(CaseEntry { print, erased, .. }) = question.latest else { continue };
        let (print, erased) = (Some(print.clone().unwrap_or_default()), *erased);
        verdicts.extend(question.answers.iter().map(|(conclusion, entry)| Verdict {
            print: print.clone(),
            conclusion: *conclusion,
            note: entry.note.clone(),
            recorded: entry.time.clone(),
            recorded_by: entry.author.clone(),
            exemplar,
            erased,
            conflict: question.conflict().into(),
        }));
        examinations.push(Examination {
            exemplar,
            print,
            erased,
            conclusion: question.outcome(),
            stage: question.stage().into(),
            conflict: question.conflict().into(),
            verifier: question.request.map(|asked| asked.verifier.clone()).unwrap_or_default(),
            blind: question.request.is_some_and(|asked| asked.blind),
        });
    }
    let (suitability, stage) = (standing.suitability.outcome(), standing.suitability.stage());
    LiftHistory { verdicts, examinations, suitability, suitability_stage: stage.into(), ..history }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is an author, a letter for what they do, and the exemplar, which is its own source.
    /// I, E and U conclude, - takes back, i and e review, and N finds no value.
    fn stages(steps: &str) -> Vec<Stage> {
        let entry = |(number, step): (u32, &str)| {
            let &[author, action, exemplar] = step.as_bytes() else { panic!("{step}") };
            let (kind, conclusion) = match action {
                b'I' => (Kind::Conclusion, Conclusion::Identification),
                b'E' => (Kind::Conclusion, Conclusion::Exclusion),
                b'U' => (Kind::Conclusion, Conclusion::Inconclusive),
                b'-' => (Kind::Conclusion, Conclusion::Unspecified),
                b'i' => (Kind::Review, Conclusion::Identification),
                b'e' => (Kind::Review, Conclusion::Exclusion),
                _ => (Kind::Suitability, Conclusion::Unspecified),
            };
            CaseEntry {
                number,
                author: char::from(author).into(),
                kind: kind.into(),
                conclusion: conclusion.into(),
                suitability: if action == b'N' { Suitability::NoValue.into() } else { 0 },
                exemplar: (exemplar - b'0').into(),
                source: (exemplar - b'0').into(),
                ..CaseEntry::default()
            }
        };
        let entries = Vec::from_iter((1..).zip(steps.split(' ')).map(entry));
        let standing = Standing::of(&entries);
        let suitability = Some(standing.suitability.stage()).filter(|_| steps.contains('N'));
        standing.pairs.values().map(Question::stage).chain(suitability).collect()
    }

    #[test]
    fn an_identification_needs_a_second_person() {
        assert_eq!(stages("aI1 aI1 aE2"), [Stage::AwaitsVerification, Stage::Concluded]);
        assert_eq!(stages("aI1 bI1"), [Stage::Verified]);
        assert_eq!(stages("aI1 bI1 b-1"), [Stage::AwaitsVerification]);
        assert_eq!(stages("aU1 aE1"), [Stage::Concluded]);
    }

    #[test]
    fn only_a_review_ends_a_disagreement_and_a_new_contradiction_renews_it() {
        for steps in ["aI1 bE1", "aI1 bE1 bI1", "aI1 bE1 b-1", "aI1 bE1 ri1 cU1"] {
            assert_eq!(stages(steps), [Stage::Conflict], "{steps}");
        }
        for steps in ["aI1 bE1 ri1", "aI1 bE1 ri1 bE1", "aI1 bE1 ri1 cI1"] {
            assert_eq!(stages(steps), [Stage::Reviewed], "{steps}");
        }
        assert_eq!(stages("aN0 bI1"), [Stage::AwaitsVerification, Stage::Conflict]);
    }

    #[test]
    fn two_sources_conflict_until_one_falls_or_both_are_upheld() {
        assert_eq!(stages("aI1 bI1 aI2"), [Stage::Conflict; 2]);
        assert_eq!(stages("aI1 bI1 aI2 re2"), [Stage::Verified, Stage::Reviewed]);
        assert_eq!(stages("aI1 aI2 ri1"), [Stage::Reviewed, Stage::Conflict]);
        assert_eq!(stages("aI1 aI2 ri1 ri2"), [Stage::Reviewed; 2]);
        assert_eq!(stages("aI1 bE1 ri1 aI2"), [Stage::Conflict; 2]);
    }
}
