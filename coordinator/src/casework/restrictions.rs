//! Restricts a case to its members, and tells who may work on it.
//!
//! A call that names a case or a lift is checked here before it reaches its service. A list leaves
//! out the [`barred_cases`], which an index gives without reading every case.

use std::collections::{BTreeSet, HashSet};

use ridgeline_proto::peer::StoredLift;
use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::{
    Case, CaseEntry, Examiner, ListExaminersResponse, RestrictCaseRequest, Role, Task, task,
};
use ridgeline_proto::{Code, Result, invalid};
use serde_json::json;

use super::blind::blind_cases;
use super::cases::{self, check_note};
use super::keys::Keys;
use super::log::{CaseLog, entry};
use super::records::under;
use super::store::CaseStore;
use crate::access::audit::{Action, AuditTrail};
use crate::access::caller::Caller;
use crate::access::sessions::Sessions;
use crate::metastore::names::gallery_name;
use crate::metastore::store::{Records, Store, from_json};

const MAX_MEMBERS: usize = 200;

/// The restricted cases of which the caller is no member.
pub fn barred_cases(records: &Records, keys: &Keys, caller: &Caller) -> Result<HashSet<String>> {
    let (prefix, mut barred) = (keys.members(""), HashSet::new());
    records.scan(&prefix, "", |key, members| {
        if !caller.is_among(&from_json::<Vec<String>>(members)?) {
            barred.insert(key[prefix.len()..].to_owned());
        }
        Ok(true)
    })?;
    Ok(barred)
}

/// The cases whose filed latents the caller is not to see: those too in which they verify blind.
pub fn hidden_cases(records: &Records, keys: &Keys, caller: &Caller) -> Result<HashSet<String>> {
    let mut hidden = barred_cases(records, keys, caller)?;
    hidden.extend(blind_cases(records, keys, caller)?);
    Ok(hidden)
}

/// A case, as a request names it.
#[derive(Clone, Copy)]
pub enum CaseOf<'a> {
    Name(&'a str),
    Lift(&'a str),
}

#[derive(Clone)]
pub struct Restrictions {
    pub casework: Store,
    pub audit: AuditTrail,
    pub sessions: Sessions,
    pub case_store: CaseStore,
}

impl Restrictions {
    /// It lets a case or a lift that does not exist pass, for the service to answer.
    pub async fn check(&self, caller: &Caller, gallery: &str, case: CaseOf<'_>) -> Result<()> {
        if caller.is_among(&self.members(gallery, case).await?) {
            return Ok(());
        }
        let cause = format!("the case is restricted, and {:?} is not a member", caller.name());
        Err(Code::Forbidden.because(cause))
    }

    async fn members(&self, gallery: &str, case: CaseOf<'_>) -> Result<Vec<String>> {
        let (keys, mut records) = (Keys::of(gallery_name(gallery)?), self.casework.read().await?);
        let name = match case {
            CaseOf::Name(name) => cases::name(name)?,
            CaseOf::Lift(id) => {
                let stored: StoredLift = records.peek(&keys.lift(id))?.unwrap_or_default();
                stored.lift.unwrap_or_default().case
            }
        };
        Ok(records.get(&keys.members(&name))?.unwrap_or_default())
    }

    /// Those who may work on the lift, or on the gallery's cases for no lift.
    pub async fn list_examiners(&self, gallery: &str, lift: &str) -> Result<ListExaminersResponse> {
        let members = self.members(gallery, CaseOf::Lift(lift)).await?;
        let examiner =
            |it: Caller| Examiner { name: it.name().into(), can_be_blind: !it.has(Role::Admin) };
        let all = self.sessions.examiners(gallery).await?.into_iter();
        let examiners = all.filter(|it| it.is_among(&members)).map(examiner).collect();
        Ok(ListExaminersResponse { examiners })
    }

    pub async fn restrict_case(
        &self,
        caller: &Caller,
        request: RestrictCaseRequest,
    ) -> Result<Case> {
        let name = &cases::name(&request.case)?;
        check_note(&request.reason)?;
        if request.members.len() > MAX_MEMBERS {
            return Err(invalid(format!("a case has up to {MAX_MEMBERS} members")));
        }
        let mut members =
            BTreeSet::from_iter(request.members.iter().map(|it| it.trim().to_owned()));
        // Nobody can lock themselves out.
        if !members.is_empty() && !caller.has(Role::Admin) {
            members.insert(caller.name().into());
        }
        let members = Vec::from_iter(members);
        let scope = self.case_store.scope(&request.gallery).await?;
        let examiners = self.sessions.examiners(&request.gallery).await?;
        let restrict = self.casework.update(|records| {
            let mut log = match members.is_empty() {
                true => CaseLog::read(records, &scope.keys, name)?,
                false => CaseLog::open(records, &scope.keys, name, caller)?,
            };
            let is_in_charge = log.case.opened_by == caller.name() || caller.has(Role::Review);
            if !is_in_charge || !caller.is_among(&log.case.members) {
                let cause = "only a reviewer, or whoever opened the case, can change its members";
                return Err(Code::Forbidden.because(cause));
            }
            log.check_not_blind(caller)?;
            let is_known = |member: &&String| {
                log.case.members.contains(member) || examiners.iter().any(|it| it.name() == *member)
            };
            if let Some(member) = members.iter().find(|member| !is_known(member)) {
                let cause = format!("no examiner of this gallery is called {member:?}");
                return Err(Code::NotFound.because(cause));
            }
            // Otherwise the verification would wait for ever, on a list that nobody sees.
            for outsider in examiners.iter().filter(|it| !it.is_among(&members)) {
                let tasks = under::<Task>(log.records, &scope.keys.work_in(outsider.name(), name))?;
                if tasks.iter().any(|task| task.kind() == task::Kind::Verify) {
                    return Err(Code::Refused.because(format!(
                        "{} has been asked to verify in this case; make them a member, or ask another",
                        outsider.name()
                    )));
                }
            }
            if log.case.members != members {
                log.case.members.clone_from(&members);
                let (note, reason) = (members.join(", "), request.reason.clone());
                log.append(CaseEntry { note, reason, ..entry(Kind::Restricted, caller) });
                log.save();
                match members.is_empty() {
                    true => log.records.delete(&scope.keys.members(name)),
                    false => log.records.put(&scope.keys.members(name), &members),
                }
            }
            Ok(log.case)
        });
        let settings = json!({ "case": name, "members": members, "reason": request.reason });
        let entry = scope.entry(caller, Action::ChangeCase, settings);
        let outcome = if members.is_empty() { "unrestricted" } else { "restricted" };
        self.audit.record_change(entry, restrict, |_| json!(outcome)).await
    }
}
