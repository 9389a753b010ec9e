//! The steps of ACE-V: suitability, the chart of a comparison, the conclusion, its verification by a
//! second examiner, and the review of a conflict.
//!
//! Each step adds one entry in its caller's name. A call that repeats the caller's last word adds
//! none, so every call is safe to repeat.

use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::{
    AssessLiftRequest, CaseEntry, ChartPairRequest, Conclusion, Print, RecordVerdictRequest,
    RequestVerificationRequest, ReviewConflictRequest, Stage, Suitability, Verdict,
};
use ridgeline_proto::{Code, Result, id_text, invalid};
use serde_json::json;

use super::cases::{check_note, require_reason};
use super::log::{LiftLog, entry};
use super::restrictions::Restrictions;
use super::standing::Question;
use super::store::{CaseScope, CaseStore};
use crate::access::audit::{Action, AuditTrail};
use crate::access::caller::Caller;
use crate::gallery::deleted::Deletion;
use crate::gallery::intake;
use crate::gallery::moves::MoveKeys;
use crate::metastore::names;
use crate::metastore::store::Store;

const MAX_CHARTED_PAIRS: usize = 200;

#[derive(Clone)]
pub struct Conclusions {
    pub casework: Store,
    pub audit: AuditTrail,
    pub restrictions: Restrictions,
    pub case_store: CaseStore,
}

impl Conclusions {
    pub async fn assess_lift(
        &self,
        caller: &Caller,
        request: AssessLiftRequest,
    ) -> Result<CaseEntry> {
        let AssessLiftRequest { gallery, lift, suitability, note, reason } = request;
        if !Suitability::try_from(suitability).is_ok_and(|it| it != Suitability::Unspecified) {
            return Err(invalid("the suitability is either of value or no value"));
        }
        let new = CaseEntry { suitability, note, reason, ..entry(Kind::Suitability, caller) };
        let scope = self.case_store.scope(&gallery).await?;
        let assess = |log: &mut LiftLog, mut new: CaseEntry| {
            let standing = log.standing();
            let has_identified = |pair: &Question| {
                pair.answer_of(caller.name())
                    .is_some_and(|(_, it)| it.conclusion() == Conclusion::Identification)
            };
            if new.suitability() == Suitability::NoValue
                && standing.pairs.values().any(has_identified)
            {
                return Err(
                    Code::Refused.because("you have identified this lift; take that back first")
                );
            }
            if let Some((before, earlier)) = standing.suitability.answer_of(caller.name()) {
                if before != suitability {
                    require_reason(&new.reason, "change your assessment")?;
                    new.corrects = earlier.number;
                } else if earlier.kind == new.kind && says_nothing_new(&new, earlier) {
                    return Ok(earlier.clone());
                }
            }
            log.append(new)
        };
        self.record(&scope, caller, &lift, None, new, assess).await
    }

    pub async fn chart_pair(
        &self,
        caller: &Caller,
        request: ChartPairRequest,
    ) -> Result<CaseEntry> {
        let chart = request.chart.unwrap_or_default();
        let mut points = chart.pairs.iter().flat_map(|pair| [pair.probe, pair.print]);
        if chart.pairs.len() > MAX_CHARTED_PAIRS
            || !points.all(|it| it.as_ref().is_some_and(intake::is_in_range))
        {
            return Err(invalid(format!(
                "a chart has up to {MAX_CHARTED_PAIRS} pairs, each with a point in both images"
            )));
        }
        ridgeline_formats::resolution::check_ppi(chart.ppi).map_err(invalid)?;
        let new = CaseEntry { chart: Some(chart), ..entry(Kind::Charted, caller) };
        let scope = self.case_store.scope(&request.gallery).await?;
        let chart = |log: &mut LiftLog, new: CaseEntry| match last_like(log, &new) {
            Some(last) if last.chart == new.chart => Ok(last.clone()),
            _ => log.append(new),
        };
        self.record(&scope, caller, &request.lift, Some(&request.print), new, chart).await
    }

    pub async fn record_verdict(
        &self,
        caller: &Caller,
        request: RecordVerdictRequest,
    ) -> Result<Verdict> {
        let RecordVerdictRequest {
            gallery,
            lift,
            print,
            conclusion,
            note,
            reason,
            verifier,
            blind,
        } = request;
        Conclusion::try_from(conclusion).map_err(|_| invalid("there is no such conclusion"))?;
        self.check_verifier(caller, &gallery, &lift, &verifier, blind).await?;
        let is_only_a_note = conclusion == 0 && !note.is_empty() && reason.is_empty();
        let kind = if is_only_a_note { Kind::Note } else { Kind::Conclusion };
        let new = CaseEntry { conclusion, note, reason, ..entry(kind, caller) };
        let scope = self.case_store.scope(&gallery).await?;
        let record = |log: &mut LiftLog, new: CaseEntry| {
            let recorded = match last_like(log, &new) {
                Some(last) if is_only_a_note && last.note == new.note => last.clone(),
                _ if is_only_a_note => log.append(new)?,
                _ => conclude(log, new)?,
            };
            if let Some(print) = recorded.print.as_ref().filter(|_| !verifier.is_empty()) {
                let request = verification_request(caller, &verifier, blind);
                ask(log, caller, log.on_print(print, request))?;
            }
            Ok(recorded)
        };
        let recorded = self.record(&scope, caller, &lift, Some(&print), new, record).await?;

        // It is read again, since the answer may say no more than the caller may now see.
        let history = self.case_store.history(&scope, caller, &lift).await?;
        let is_own =
            |it: &Verdict| it.exemplar == recorded.exemplar && it.recorded_by == caller.name();
        let CaseEntry { print, note, time, author, exemplar, .. } = recorded.clone();
        let none = Verdict {
            print,
            note,
            recorded: time,
            recorded_by: author,
            exemplar,
            ..Verdict::default()
        };
        Ok(history.verdicts.into_iter().find(is_own).unwrap_or(none))
    }

    pub async fn request_verification(
        &self,
        caller: &Caller,
        request: RequestVerificationRequest,
    ) -> Result<CaseEntry> {
        self.check_verifier(
            caller,
            &request.gallery,
            &request.lift,
            &request.verifier,
            request.blind,
        )
        .await?;
        let new = verification_request(caller, &request.verifier, request.blind);
        let scope = self.case_store.scope(&request.gallery).await?;
        let ask = |log: &mut LiftLog, new| ask(log, caller, new);
        self.record(&scope, caller, &request.lift, Some(&request.print), new, ask).await
    }

    pub async fn review_conflict(
        &self,
        caller: &Caller,
        request: ReviewConflictRequest,
    ) -> Result<CaseEntry> {
        let ReviewConflictRequest { gallery, lift, print, conclusion, suitability, reason } =
            request;
        require_reason(&reason, "decide a conflict")?;
        let print = Some(&*print).filter(|print| !print.is_empty());
        let is_whole = match print {
            Some(_) => {
                suitability == 0 && conclusion != 0 && Conclusion::try_from(conclusion).is_ok()
            }
            None => {
                conclusion == 0 && suitability != 0 && Suitability::try_from(suitability).is_ok()
            }
        };
        if !is_whole {
            return Err(invalid("a review has a print and a conclusion, or else a suitability"));
        }
        let new = CaseEntry { conclusion, suitability, reason, ..entry(Kind::Review, caller) };
        let scope = self.case_store.scope(&gallery).await?;
        let review = |log: &mut LiftLog, new: CaseEntry| {
            log.case.check_not_blind(caller)?;
            let standing = log.standing();
            let question = if new.exemplar == 0 {
                Some(&standing.suitability)
            } else {
                standing.pairs.get(&new.exemplar)
            };
            let Some(question) =
                question.filter(|it| matches!(it.stage(), Stage::Conflict | Stage::Reviewed))
            else {
                return Err(Code::Refused.because("there is no conflict here to review"));
            };
            if standing.parties(question).contains(caller.name()) {
                return Err(Code::Forbidden.because(
                    "you are a party to this conflict, so another reviewer must decide it",
                ));
            }
            let decision = |it: &CaseEntry| (it.conclusion, it.suitability, it.reason.clone());
            match last_like(log, &new) {
                Some(last)
                    if question.stage() == Stage::Reviewed && decision(last) == decision(&new) =>
                {
                    Ok(last.clone())
                }
                _ => log.append(new),
            }
        };
        self.record(&scope, caller, &lift, print, new, review).await
    }

    async fn check_verifier(
        &self,
        caller: &Caller,
        gallery: &str,
        lift: &str,
        verifier: &str,
        blind: bool,
    ) -> Result<()> {
        if verifier.is_empty() {
            return if blind { Err(invalid("name the verifier")) } else { Ok(()) };
        }
        if verifier == caller.name() {
            return Err(invalid("ask another examiner than yourself to verify"));
        }
        let examiners = self.restrictions.list_examiners(gallery, lift).await?.examiners;
        match examiners.iter().find(|it| it.name == verifier) {
            None => Err(Code::NotFound
                .because(format!("no examiner who may work on this case is called {verifier:?}"))),
            Some(examiner) if blind && !examiner.can_be_blind => {
                Err(Code::Refused.because(format!(
                    "{verifier} is an admin and can read the audit trail, so cannot verify blind"
                )))
            }
            Some(_) => Ok(()),
        }
    }

    /// Puts `new` on the pair of the lift and the print, if there is one, and has `step` append it.
    async fn record(
        &self,
        scope: &CaseScope,
        caller: &Caller,
        lift: &str,
        print: Option<&str>,
        new: CaseEntry,
        step: impl Fn(&mut LiftLog, CaseEntry) -> Result<CaseEntry>,
    ) -> Result<CaseEntry> {
        check_note(&new.note).and(check_note(&new.reason))?;
        let (keys, mut records) = (&scope.keys, self.casework.read().await?);
        let log = LiftLog::unlocked(&mut records, keys, lift)?;
        let print = match print {
            Some(id) => Some(self.find_print(scope, &log, id).await?),
            None => None,
        };
        let settings = json!({
            "case": log.lift().case, "lift": lift, "step": new.kind().words(),
            "subject": print.as_ref().map(|print| &print.subject),
            "print": print.as_ref().map(|print| &print.id),
            "conclusion": new.conclusion().words(), "suitability": new.suitability().words(),
        });
        let action = match new.kind() {
            Kind::Conclusion | Kind::Review | Kind::Suitability => Action::RecordVerdict,
            _ => Action::ChangeCase,
        };
        let audited = scope.entry(caller, action, settings).with_file(&log.lift().file_hash);
        let change = self.casework.update(|records| {
            // A delete enters the register first, so it either finds this entry or blocks it.
            if let Some(print) = &print
                && Deletion::find(records, keys.gallery(), &print.id)?.is_some()
            {
                return Err(
                    Code::NotFound.because(format!("the print {} has been deleted", print.id))
                );
            }
            if let Some(print) = &print {
                MoveKeys(keys.gallery()).check_untouched(
                    records,
                    &print.subject,
                    scope.corrections,
                )?;
            }
            let mut log = LiftLog::unlocked(records, keys, lift)?;
            let new = print.iter().fold(new.clone(), |new, print| log.on_print(print, new));
            step(&mut log, new)
        });
        self.audit.record_change(audited, change, |_| json!("recorded")).await
    }

    /// The record's own copy serves for a print that the gallery has lost in a re-enrolment.
    async fn find_print(&self, scope: &CaseScope, log: &LiftLog<'_>, id: &str) -> Result<Print> {
        let id = id_text(names::parse_print_id(id)?);
        let enrolled = self.case_store.enrolled(scope, [id.clone()].into()).await?.remove(&id);
        let print = enrolled.or_else(|| log.standing().pair(&id)?.latest?.print.clone());
        print.ok_or_else(|| Code::NotFound.because(format!("there is no print {id}")))
    }
}

/// The author's last entry of the same kind on the same question.
fn last_like<'a>(log: &'a LiftLog, new: &CaseEntry) -> Option<&'a CaseEntry> {
    log.entries
        .iter()
        .rfind(|it| (it.kind, it.exemplar, &it.author) == (new.kind, new.exemplar, &new.author))
}

fn says_nothing_new(new: &CaseEntry, earlier: &CaseEntry) -> bool {
    new.note.is_empty() || new.note == earlier.note
}

/// Gives, corrects or takes back the author's own conclusion.
fn conclude(log: &mut LiftLog, mut new: CaseEntry) -> Result<CaseEntry> {
    let standing = log.standing();
    let pair = standing.pairs.get(&new.exemplar);
    let assessed = standing.suitability.answer_of(&new.author).map(|(_, it)| it.suitability());
    if new.conclusion() == Conclusion::Identification && assessed == Some(Suitability::NoValue) {
        return Err(Code::Refused.because("you found this lift of no value; correct that first"));
    }
    match pair.and_then(|pair| pair.answer_of(&new.author)) {
        Some((before, earlier)) if before != new.conclusion => {
            new.corrects = earlier.number;
            if new.reason.is_empty() {
                new.reason.clone_from(&new.note);
            }
        }
        Some((_, earlier)) if says_nothing_new(&new, earlier) => return Ok(earlier.clone()),
        None if new.conclusion == 0 => {
            let is_repeat = last_like(log, &new).is_some();
            if !is_repeat && pair.is_some_and(Question::is_answered) {
                return Err(Code::Refused.because(
                    "you have no conclusion on this pair, and cannot take back a colleague's",
                ));
            }
            return Ok(new);
        }
        _ => {}
    }
    new.blind =
        pair.and_then(|pair| pair.request).is_some_and(|it| it.blind && it.verifier == new.author);
    log.append(new)
}

fn verification_request(caller: &Caller, verifier: &str, blind: bool) -> CaseEntry {
    CaseEntry { verifier: verifier.into(), blind, ..entry(Kind::VerificationRequested, caller) }
}

fn ask(log: &mut LiftLog, caller: &Caller, new: CaseEntry) -> Result<CaseEntry> {
    // Else a blind verifier could cancel their own request, and look.
    log.case.check_not_blind(caller)?;
    let standing = log.standing();
    let pair = standing.pairs.get(&new.exemplar);
    match pair.and_then(|pair| pair.request) {
        Some(open) if (&open.verifier, open.blind) == (&new.verifier, new.blind) => {
            return Ok(open.clone());
        }
        None if new.verifier.is_empty() => return Ok(new),
        _ if new.verifier.is_empty() => return log.append(new),
        _ => {}
    }
    let Some(pair) = pair.filter(|pair| pair.is_answered()) else {
        return Err(Code::Refused.because("this pair has no conclusion to verify"));
    };
    if pair.parties.contains(&*new.verifier) {
        return Err(Code::Refused.because(format!(
            "{} has examined this pair already; ask somebody else",
            new.verifier
        )));
    }
    log.append(new)
}
