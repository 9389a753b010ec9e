//! Opening, listing, reading and deleting cases.

use ridgeline_proto::v1::{
    Case, CaseRequest, ListCasesRequest, ListCasesResponse, ReadCaseResponse, SaveCaseRequest,
};
use ridgeline_proto::{Code, Result, invalid};
use serde_json::json;

use super::convergence::convergences;
use super::history;
use super::records::{erase_lift, find_case, find_lift, find_or_open_case, read_history, under};
use super::store::CaseStore;
use crate::access::audit::{Action, AuditTrail};
use crate::access::caller::Caller;
use crate::gallery::admission::Admission;
use crate::gallery::search::Searcher;
use crate::metastore::names;
use crate::metastore::store::Store;

pub fn name(text: &str) -> Result<String> {
    names::line("the case's name", text)
}

#[derive(Clone)]
pub struct Cases {
    pub casework: Store,
    pub admission: Admission,
    pub audit: AuditTrail,
    pub searcher: Searcher,
    pub case_store: CaseStore,
}

impl Cases {
    pub async fn list_cases(&self, request: ListCasesRequest) -> Result<ListCasesResponse> {
        let scope = self.case_store.scope(&request.gallery).await?;
        let cases = self.case_store.read(&scope, |records, keys| under(records, &keys.cases()));
        Ok(ListCasesResponse { cases: cases.await? })
    }

    pub async fn save_case(&self, caller: &Caller, request: SaveCaseRequest) -> Result<Case> {
        let name = &name(&request.case)?;
        check_note(request.note())?;
        let scope = self.case_store.scope(&request.gallery).await?;
        self.casework.check_disk_space()?;
        let save = self.casework.update(|records| {
            let mut case = find_or_open_case(records, &scope.keys, name, caller)?;
            case.note = request.note.clone().unwrap_or(case.note);
            records.put_message(&scope.keys.case(name), &case);
            Ok(case)
        });
        let entry = scope.entry(caller, Action::ChangeCase, json!({ "case": name }));
        self.audit.record_change(entry, save, |_| json!("saved")).await
    }

    pub async fn read_case(&self, request: CaseRequest) -> Result<ReadCaseResponse> {
        let name = name(&request.case)?;
        let scope = self.case_store.scope(&request.gallery).await?;
        let read = self.case_store.read(&scope, move |records, keys| {
            let case = find_case(records, keys, &name)?;
            let briefs =
                case.lifts.iter().map(|id| read_history(records, keys, id).map(history::brief));
            Ok((briefs.collect::<Result<Vec<_>>>()?, case))
        });
        let (mut lifts, case) = read.await?;
        self.case_store.name_prints(&scope, &mut lifts).await?;
        Ok(ReadCaseResponse { case: Some(case), convergences: convergences(&lifts), lifts })
    }

    pub async fn delete_case(&self, caller: &Caller, request: CaseRequest) -> Result<Case> {
        let name = &name(&request.case)?;
        let scope = self.case_store.scope(&request.gallery).await?;
        let keys = &scope.keys;
        let delete = self.casework.update(|records| {
            let case = find_case(records, keys, name)?;
            check_may_delete(caller, &case.opened_by)?;
            // A lift that comes or goes changes the case, so the lifts themselves need not be expected.
            let mut reader = self.casework.read_stale()?;
            for id in &case.lifts {
                check_may_delete(caller, &find_lift(&mut reader, keys, id)?.added_by)?;
                erase_lift(records, keys, id);
            }
            records.delete(&keys.case(name));
            Ok(case)
        });
        let entry = scope.entry(caller, Action::ChangeCase, json!({ "case": name }));
        self.audit.record_change(entry, delete, |case| json!({ "deleted": case.lifts })).await
    }
}

const MAX_NOTE_BYTES: usize = 4096;

pub fn check_note(note: &str) -> Result<()> {
    if note.len() > MAX_NOTE_BYTES {
        return Err(invalid(format!("the note is longer than {MAX_NOTE_BYTES} bytes")));
    }
    Ok(())
}

/// One examiner cannot throw away another's work.
pub fn check_may_delete(caller: &Caller, owner: &str) -> Result<()> {
    if caller.name() == owner || caller.require(ridgeline_proto::v1::Role::Admin).is_ok() {
        return Ok(());
    }
    Err(Code::Forbidden
        .because(format!("{owner:?} added it, so only that token or an admin can delete it")))
}
