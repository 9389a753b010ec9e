//! Searches the gallery for a lift, and keeps the result.

use std::time::SystemTime;

use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::probe_result::Outcome;
use ridgeline_proto::v1::{
    CaseEntry, File, SavedSearch, SearchLiftRequest, SearchOptions, SearchRequest, SearchResult,
};
use ridgeline_proto::{Code, Result, invalid};
use serde_json::json;

use super::cases::Cases;
use super::history::with_ids_only;
use super::keys::Finding;
use super::log::{LiftLog, entry};
use crate::access::audit::Action;
use crate::access::caller::Caller;
use crate::metastore::clock::now;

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
        LiftLog::unlocked(&mut self.casework.read().await?, &scope.keys, &request.lift)?
            .case
            .check_not_blind(caller)?;
        let (lift, file) = self.case_store.lift_file(&scope, &request.lift).await?;
        let marking = lift.marking.unwrap_or_default();
        let search = SearchRequest {
            gallery: request.gallery,
            file: Some(File { ppi: marking.ppi, ..file }),
            markup: Some(ridgeline_proto::v1::Markup {
                whole: true,
                ..marking.markup.clone().unwrap_or_default()
            }),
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
            let mut log = LiftLog::unlocked(records, &scope.keys, &lift.id)?;
            log.case.records.put_message(&key, &kept);
            log.append(CaseEntry {
                note: saved.request_id.clone(),
                ..entry(Kind::Searched, caller)
            })
        });
        // The search's own audit record has the same request id, and names no case.
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry = scope.entry(caller, Action::ChangeCase, settings).with_file(&lift.file_hash);
        self.audit.record_change(entry, keep, |_| json!("searched")).await?;
        Ok(saved)
    }
}
