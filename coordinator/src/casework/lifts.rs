//! Adding, marking, reading and deleting the lifts of a case.

use ridgeline_formats::Entry as FileEntry;
use ridgeline_node::blocking;
use ridgeline_proto::peer::StoredLift;
use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::{
    AddLiftRequest, AddLiftResponse, CaseEntry, Lift, LiftRequest, MarkLiftRequest, Marking,
    Markup, Pattern, ReadLiftResponse,
};
use ridgeline_proto::{Bytes, Code, Result, invalid};
use ridgeline_search::Plan;
use serde_json::json;

use super::blind;
use super::cases::{self, Cases, check_may_delete, check_note};
use super::keys::{Keys, lift_id};
use super::log::{CaseLog, LiftLog, entry};
use super::records::{find_lift, find_with_filing};
use crate::access::audit::Action;
use crate::access::caller::Caller;
use crate::gallery::intake;
use crate::metastore::blobs::sha256;
use crate::metastore::clock::now;
use crate::metastore::names;

const CHUNK_BYTES: usize = 1 << 20;
/// It keeps the deletion of a case within one log entry.
const MAX_LIFTS: usize = 1000;
/// Of cores, and of deltas.
const MAX_SINGULAR_POINTS: usize = 8;

fn checked(marking: Marking) -> Result<Marking> {
    Plan::for_fingers(&marking.fingers)?;
    if let Some(ppi) = marking.ppi {
        ridgeline_formats::resolution::parse_ppi(&ppi.to_string()).map_err(invalid)?;
    }
    Pattern::try_from(marking.pattern).map_err(|_| invalid("there is no such pattern class"))?;
    for points in [&marking.cores, &marking.deltas] {
        if points.len() > MAX_SINGULAR_POINTS || !points.iter().all(intake::is_in_range) {
            return Err(invalid(format!(
                "a lift has up to {MAX_SINGULAR_POINTS} cores and as many deltas, all within its image"
            )));
        }
    }
    Ok(Marking { markup: Some(intake::checked_markup(marking.markup)?), ..marking })
}

fn record_of(marking: &Option<Marking>) -> &str {
    marking.as_ref().and_then(|marking| marking.markup.as_ref()).map_or("", |markup| &markup.record)
}

fn of_record(marking: &Marking, record: &str) -> Marking {
    let markup = Markup { record: record.into(), ..marking.markup.clone().unwrap_or_default() };
    Marking { markup: Some(markup), ..marking.clone() }
}

impl Cases {
    /// A record that cannot be searched becomes a lift too, so that its case shows it.
    pub async fn add_lift(
        &self,
        caller: &Caller,
        request: AddLiftRequest,
    ) -> Result<AddLiftResponse> {
        let (case, file) = (&cases::name(&request.case)?, intake::required(request.file)?);
        let marking = checked(Marking {
            markup: request.markup,
            ppi: file.ppi,
            fingers: request.fingers,
            ..Marking::default()
        })?;
        let name = match &*request.lift_name {
            "" => file.name.rsplit(['/', '\\']).next().unwrap_or_default(),
            name => name,
        };
        let name = &names::line("the lift's name", name)?;
        let scope = self.case_store.scope(&request.gallery).await?;
        let entries =
            intake::probes(file.clone(), &marking.markup.clone().unwrap_or_default()).await?;
        if let [FileEntry::Refused { cause, .. }] = &entries[..] {
            return Err(invalid(cause));
        }
        let content = file.content.clone();
        let file_hash = blocking(move || Ok(sha256(&content))).await?;
        self.casework.check_disk_space()?;

        let mut lifts = Vec::new();
        for record in entries.iter().map(intake::label) {
            let lift = Lift {
                id: lift_id(case, name, &file_hash, record),
                case: case.into(),
                name: if entries.len() == 1 { name.into() } else { format!("{name}, {record}") },
                file_name: file.name.clone(),
                file_hash: file_hash.clone(),
                added: now(),
                added_by: caller.name().into(),
                marking: Some(of_record(&marking, record)),
                ..Lift::default()
            };
            let settings = json!({ "case": case, "lift": lift.id });
            let entry = scope.entry(caller, Action::ChangeCase, settings).with_file(&file_hash);
            let keep = self.keep_lift(caller, &scope.keys, lift, &file.content);
            lifts.push(self.audit.record_change(entry, keep, |_| json!("added")).await?);
        }
        Ok(AddLiftResponse { lifts })
    }

    /// The record comes before the chunks, so that an upload that is cut short can be seen and
    /// deleted, and leaves no image that nothing names.
    async fn keep_lift(
        &self,
        by: &Caller,
        keys: &Keys,
        new: Lift,
        content: &Bytes,
    ) -> Result<Lift> {
        let chunks = content.len().div_ceil(CHUNK_BYTES) as u32;
        let enter = self.casework.update(|records| {
            let mut case = CaseLog::open(records, keys, &new.case, by)?;
            if case.case.lifts.contains(&new.id) {
                let lift = find_with_filing(case.records, keys, &new.id)?;
                return Ok(if case.is_blind(by)? { blind::lift(lift) } else { lift });
            }
            case.check_unlocked()?;
            if case.case.lifts.len() >= MAX_LIFTS {
                return Err(Code::Refused.because(format!("a case holds up to {MAX_LIFTS} lifts")));
            }
            case.case.lifts.push(new.id.clone());
            case.save();
            let stored = StoredLift { lift: Some(new.clone()), chunks };
            let mut log = LiftLog { case, stored, entries: Vec::new() };
            log.append(CaseEntry { marking: new.marking.clone(), ..entry(Kind::LiftAdded, by) })?;
            Ok(log.lift().clone())
        });
        let lift = enter.await?;
        for (number, chunk) in content.chunks(CHUNK_BYTES).enumerate() {
            let write = self.casework.update(|records| {
                // No chunk may outlive a delete of its lift.
                records.message::<StoredLift>(&keys.lift(&lift.id))?;
                find_lift(records, keys, &lift.id)?;
                let key = format!("{}/{number}", keys.chunks(&lift.id));
                records.put_bytes(&key, content.slice_ref(chunk));
                Ok(())
            });
            write.await?;
        }
        Ok(lift)
    }

    pub async fn read_lift(
        &self,
        caller: &Caller,
        request: LiftRequest,
    ) -> Result<ReadLiftResponse> {
        let _place = self.admission.search()?;
        let scope = self.case_store.scope(&request.gallery).await?;
        let (lift, file) = match request.history_only {
            true => (
                find_lift(&self.casework.read().await?, &scope.keys, &request.lift)?,
                Default::default(),
            ),
            false => self.case_store.lift_file(&scope, &request.lift).await?,
        };
        let mut histories = vec![self.case_store.history(&scope, caller, &lift.id).await?];
        self.case_store.name_prints(&scope, &mut histories).await?;
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry = scope.entry(caller, Action::ReadLift, settings).with_file(&lift.file_hash);
        let answer = ReadLiftResponse { history: histories.pop(), content: file.content };
        self.audit.record(entry, Ok(answer), |_| json!("read")).await
    }

    pub async fn mark_lift(&self, caller: &Caller, request: MarkLiftRequest) -> Result<Lift> {
        let (id, marking) = (&request.lift, checked(request.marking.unwrap_or_default())?);
        let scope = self.case_store.scope(&request.gallery).await?;
        let keys = &scope.keys;
        let case = find_lift(&self.casework.read().await?, keys, id)?.case;
        let mark = self.casework.update(|records| {
            let mut log = LiftLog::read(records, keys, id)?;
            log.case.check_not_blind(caller)?;
            let Lift { marking: present, marking_entry, marked_by, .. } = log.lift();
            let marking = Some(of_record(&marking, record_of(present)));
            if marking != *present {
                log.case.check_unlocked()?;
                if request.after.is_some_and(|seen| seen != *marking_entry) {
                    return Err(Code::Refused
                        .because(format!("{marked_by} has marked this lift since you read it")));
                }
                log.append(CaseEntry { marking, ..entry(Kind::Marked, caller) })?;
            }
            let filing = find_with_filing(log.case.records, keys, id)?.filing;
            Ok(Lift { filing, ..log.lift().clone() })
        });
        let entry = scope.entry(caller, Action::ChangeCase, json!({ "case": case, "lift": id }));
        self.audit.record_change(entry, mark, |_| json!("marked")).await
    }

    pub async fn delete_lift(&self, caller: &Caller, request: LiftRequest) -> Result<Lift> {
        let scope = self.case_store.scope(&request.gallery).await?;
        let (keys, id) = (&scope.keys, &request.lift);
        check_note(&request.reason)?;
        let lift = find_lift(&self.casework.read().await?, keys, id)?;
        let delete = self.casework.update(|records| {
            let mut log = LiftLog::unlocked(records, keys, id)?;
            log.case.check_not_blind(caller)?;
            let conclusions = check_may_delete(caller, &log.entries, &request.reason)?;
            log.remove();
            let (note, reason) = (lift.name.clone(), request.reason.clone());
            log.case.append(CaseEntry { note, reason, ..entry(Kind::LiftDeleted, caller) });
            log.case.case.lifts.retain(|other| other != id);
            log.case.save();
            Ok(conclusions)
        });
        let settings = json!({ "case": lift.case, "lift": id, "reason": request.reason });
        let entry = scope.entry(caller, Action::ChangeCase, settings).with_file(&lift.file_hash);
        let describe = |lost: &Vec<_>| json!({ "deleted": [id], "conclusions": lost });
        self.audit.record_change(entry, delete, describe).await?;
        Ok(lift)
    }
}
