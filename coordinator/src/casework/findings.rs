//! Keeps a lift's searches, and the examiner's verdicts.

use std::time::SystemTime;

use ridgeline_proto::v1::probe_result::Outcome;
use ridgeline_proto::v1::{
    Conclusion, File, RecordVerdictRequest, SavedSearch, SearchLiftRequest, SearchOptions,
    SearchRequest, SearchResult, Verdict,
};
use ridgeline_proto::{Code, Result, id_text, invalid};
use serde_json::json;

use super::cases::{Cases, check_note};
use super::history::with_ids_only;
use super::keys::Finding;
use super::records::find_lift;
use crate::access::audit::Action;
use crate::access::caller::Caller;
use crate::metastore::clock::now;
use crate::metastore::names;

/// It keeps a saved search within one log entry.
const MAX_CANDIDATES: u32 = 100;

impl Cases {
    pub async fn search_lift(
        &self,
        caller: &Caller,
        request: SearchLiftRequest,
    ) -> Result<SavedSearch> {
        let options = request.options.unwrap_or_default();
        if options.top() > MAX_CANDIDATES {
            return Err(invalid(format!("a saved search has up to {MAX_CANDIDATES} candidates")));
        }
        if !options.fingers.is_empty() {
            return Err(invalid("the fingers to search are part of the lift's marking"));
        }
        let scope = self.case_store.scope(&request.gallery).await?;
        let (lift, file) = self.case_store.lift_file(&scope, &request.lift).await?;
        let marking = lift.marking.unwrap_or_default();
        let search = SearchRequest {
            gallery: request.gallery,
            file: Some(File { ppi: marking.ppi, ..file }),
            markup: marking.markup.clone(),
            options: Some(SearchOptions { fingers: marking.fingers.clone(), ..options.clone() }),
        };
        let mut answer = self.searcher.search(caller, search).await?;
        let Some(Outcome::Result(result)) = answer.probes.pop().and_then(|probe| probe.outcome)
        else {
            return Err(Code::Internal.because("the search gave no result"));
        };

        let saved = SavedSearch {
            request_id: answer.request_id,
            searched: now(),
            searched_by: caller.name().into(),
            marking: Some(marking),
            named_subjects: options.subjects.len() as u32,
            options: Some(SearchOptions {
                subjects: Vec::new(),
                report_subjects: Vec::new(),
                ..options
            }),
            result: Some(SearchResult { reported: Vec::new(), ..result }),
            deleted_candidates: 0,
        };
        let time = humantime::format_rfc3339_nanos(SystemTime::now()).to_string();
        let (key, kept) =
            (scope.keys.finding(Finding::Search, &lift.id, &time), with_ids_only(saved.clone()));
        let keep = self.casework.update(|records| {
            find_lift(records, &scope.keys, &lift.id)?;
            records.put_message(&key, &kept);
            Ok(())
        });
        keep.await.map(|()| saved)
    }

    pub async fn record_verdict(
        &self,
        caller: &Caller,
        request: RecordVerdictRequest,
    ) -> Result<Verdict> {
        check_note(&request.note)?;
        let conclusion = Conclusion::try_from(request.conclusion)
            .map_err(|_| invalid("there is no such conclusion"))?;
        let id = id_text(names::parse_print_id(&request.print)?);
        let scope = self.case_store.scope(&request.gallery).await?;
        let lift = find_lift(&mut self.casework.read().await?, &scope.keys, &request.lift)?;
        let print = self.case_store.enrolled(&scope, [id.clone()].into()).await?.remove(&id);
        let print =
            print.ok_or_else(|| Code::NotFound.because(format!("there is no print {id}")))?;

        let settings = json!({
            "case": lift.case, "lift": lift.id, "subject": print.subject, "print": id,
            "conclusion": conclusion.as_str_name().trim_start_matches("CONCLUSION_").to_lowercase(),
        });
        let verdict = Verdict {
            print: Some(print),
            conclusion: conclusion.into(),
            note: request.note,
            recorded: now(),
            recorded_by: caller.name().into(),
        };
        let key = scope.keys.finding(Finding::Verdict, &lift.id, &id);
        let keep = self.casework.update(|records| {
            find_lift(records, &scope.keys, &lift.id)?;
            match conclusion {
                Conclusion::Unspecified => records.delete(&key),
                _ => records.put_message(&key, &with_ids_only(verdict.clone())),
            }
            Ok(())
        });
        let entry = scope.entry(caller, Action::RecordVerdict, settings).with_file(&lift.file_hash);
        self.audit.record_change(entry, keep, |()| json!("recorded")).await?;
        Ok(verdict)
    }
}
