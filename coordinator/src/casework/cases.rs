//! Opening, listing, reading and deleting cases.

use ridgeline_proto::v1::{
    Case, CaseRequest, ListCasesRequest, ListCasesResponse, ReadCaseResponse, Role, SaveCaseRequest,
};
use ridgeline_proto::{Code, Result};
use serde_json::json;

use super::convergence::convergences;
use super::keys::Keys;
use super::{check_may_delete, check_note, history, lifts, under};
use crate::access::now;
use crate::audit::Action;
use crate::store::Records;
use crate::{CASEWORK_GROUP, Caller, Coordinator, names};

pub fn name(text: &str) -> Result<String> {
    names::line("the case's name", text)
}

pub fn find_or_open(records: &mut Records, keys: &Keys, name: &str, by: &Caller) -> Result<Case> {
    let opened = || Case {
        name: name.into(),
        opened: now(),
        opened_by: by.name().into(),
        ..Case::default()
    };
    Ok(records.message(&keys.case(name))?.unwrap_or_else(opened))
}

pub fn find(records: &mut Records, keys: &Keys, name: &str) -> Result<Case> {
    let case = records.message(&keys.case(name))?;
    case.ok_or_else(|| Code::NotFound.because(format!("there is no case {name:?}")))
}

impl Coordinator {
    pub async fn list_cases(
        &self,
        caller: &Caller,
        request: ListCasesRequest,
    ) -> Result<ListCasesResponse> {
        caller.require(Role::Search)?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let cases = self.read_casework(&cabinet, |records, keys| under(records, &keys.cases()));
        Ok(ListCasesResponse { cases: cases.await? })
    }

    pub async fn save_case(&self, caller: &Caller, request: SaveCaseRequest) -> Result<Case> {
        caller.require(Role::Search)?;
        let name = &name(&request.case)?;
        check_note(request.note())?;
        let cabinet = self.cabinet(&request.gallery).await?;
        self.host.check_disk_space(CASEWORK_GROUP)?;
        let save = self.casework.update(|records| {
            let mut case = find_or_open(records, &cabinet.keys, name, caller)?;
            case.note = request.note.clone().unwrap_or(case.note);
            records.put_message(&cabinet.keys.case(name), &case);
            Ok(case)
        });
        let entry = cabinet.entry(caller, Action::ChangeCase, json!({ "case": name }));
        self.record_change(entry, save, |_| json!("saved")).await
    }

    pub async fn read_case(
        &self,
        caller: &Caller,
        request: CaseRequest,
    ) -> Result<ReadCaseResponse> {
        caller.require(Role::Search)?;
        let name = name(&request.case)?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let read = self.read_casework(&cabinet, move |records, keys| {
            let case = find(records, keys, &name)?;
            let briefs =
                case.lifts.iter().map(|id| history::read(records, keys, id).map(history::brief));
            Ok((briefs.collect::<Result<Vec<_>>>()?, case))
        });
        let (mut lifts, case) = read.await?;
        self.name_prints(&cabinet, &mut lifts).await?;
        Ok(ReadCaseResponse { case: Some(case), convergences: convergences(&lifts), lifts })
    }

    pub async fn delete_case(&self, caller: &Caller, request: CaseRequest) -> Result<Case> {
        caller.require(Role::Search)?;
        let name = &name(&request.case)?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let keys = &cabinet.keys;
        let delete = self.casework.update(|records| {
            let case = find(records, keys, name)?;
            check_may_delete(caller, &case.opened_by)?;
            // A lift that comes or goes changes the case, so the lifts themselves need not be expected.
            let mut reader = self.casework.read_stale()?;
            for id in &case.lifts {
                check_may_delete(caller, &lifts::find(&mut reader, keys, id)?.added_by)?;
                lifts::erase(records, keys, id);
            }
            records.delete(&keys.case(name));
            Ok(case)
        });
        let entry = cabinet.entry(caller, Action::ChangeCase, json!({ "case": name }));
        self.record_change(entry, delete, |case| json!({ "deleted": case.lifts })).await
    }
}
