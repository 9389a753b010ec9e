//! Adding, marking, reading and deleting the lifts of a case.

use ridgeline_formats::Entry as FileEntry;
use ridgeline_proto::peer::{StoredLift, UnsolvedCursor};
use ridgeline_proto::v1::{
    AddLiftRequest, AddLiftResponse, File, Lift, LiftRequest, MarkLiftRequest, Marking, Markup,
    ReadLiftResponse, Role,
};
use ridgeline_proto::{Bytes, Code, Result};
use serde_json::json;

use super::keys::{Finding, Keys, lift_id};
use super::{Cabinet, cases, check_may_delete, history, unsolved};
use crate::access::now;
use crate::audit::Action;
use crate::blobs::sha256;
use crate::intake::{self, invalid};
use crate::store::Records;
use crate::{CASEWORK_GROUP, Caller, Coordinator, blocking, names};
use ridgeline_search::Plan;

const CHUNK_BYTES: usize = 1 << 20;
/// It keeps the deletion of a case within one log entry.
const MAX_LIFTS: usize = 1000;

fn stored(records: &mut Records, keys: &Keys, id: &str) -> Result<StoredLift> {
    let lift = records.message(&keys.lift(id))?;
    lift.ok_or_else(|| Code::NotFound.because(format!("there is no lift {id:?}")))
}

/// Without its filing.
pub fn find(records: &mut Records, keys: &Keys, id: &str) -> Result<Lift> {
    Ok(stored(records, keys, id)?.lift.unwrap_or_default())
}

pub fn find_with_filing(records: &mut Records, keys: &Keys, id: &str) -> Result<Lift> {
    let filing =
        records.message::<UnsolvedCursor>(&keys.cursor(id))?.and_then(|cursor| cursor.filing);
    Ok(Lift { filing, ..find(records, keys, id)? })
}

/// All but its place in its case.
pub fn erase(records: &mut Records, keys: &Keys, id: &str) {
    unsolved::withdraw(records, keys, id);
    records.delete_under(&keys.findings(Finding::Search, id));
    records.delete_under(&keys.findings(Finding::Verdict, id));
    records.delete_under(&keys.chunks(id));
    records.delete(&keys.lift(id));
}

fn checked(marking: Marking) -> Result<Marking> {
    Plan::for_fingers(&marking.fingers)?;
    if let Some(ppi) = marking.ppi {
        ridgeline_formats::resolution::parse_ppi(&ppi.to_string()).map_err(invalid)?;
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

impl Coordinator {
    /// A record that cannot be searched becomes a lift too, so that its case shows it.
    pub async fn add_lift(
        &self,
        caller: &Caller,
        request: AddLiftRequest,
    ) -> Result<AddLiftResponse> {
        caller.require(Role::Search)?;
        let (case, file) = (&cases::name(&request.case)?, intake::required(request.file)?);
        let marking =
            checked(Marking { markup: request.markup, ppi: file.ppi, fingers: request.fingers })?;
        let name = match &*request.lift_name {
            "" => file.name.rsplit(['/', '\\']).next().unwrap_or_default(),
            name => name,
        };
        let name = &names::line("the lift's name", name)?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let entries =
            intake::probes(file.clone(), &marking.markup.clone().unwrap_or_default()).await?;
        if let [FileEntry::Refused { cause, .. }] = &entries[..] {
            return Err(invalid(cause));
        }
        let content = file.content.clone();
        let file_hash = blocking(move || Ok(sha256(&content))).await?;
        self.host.check_disk_space(CASEWORK_GROUP)?;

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
                filing: None,
            };
            let settings = json!({ "case": case, "lift": lift.id });
            let entry = cabinet.entry(caller, Action::ChangeCase, settings).with_file(&file_hash);
            let keep = self.keep_lift(caller, &cabinet.keys, lift, &file.content);
            lifts.push(self.record_change(entry, keep, |_| json!("added")).await?);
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
            let mut case = cases::find_or_open(records, keys, &new.case, by)?;
            if case.lifts.contains(&new.id) {
                return find_with_filing(records, keys, &new.id);
            }
            if case.lifts.len() >= MAX_LIFTS {
                return Err(Code::Refused.because(format!("a case holds up to {MAX_LIFTS} lifts")));
            }
            case.lifts.push(new.id.clone());
            records.put_message(&keys.case(&case.name), &case);
            records
                .put_message(&keys.lift(&new.id), &StoredLift { lift: Some(new.clone()), chunks });
            Ok(new.clone())
        });
        let lift = enter.await?;
        for (number, chunk) in content.chunks(CHUNK_BYTES).enumerate() {
            let write = self.casework.update(|records| {
                stored(records, keys, &lift.id)?;
                let key = format!("{}/{number}", keys.chunks(&lift.id));
                records.put_bytes(&key, content.slice_ref(chunk));
                Ok(())
            });
            write.await?;
        }
        Ok(lift)
    }

    /// The lift's file as it was added, with no resolution given.
    pub(super) async fn lift_file(&self, cabinet: &Cabinet, id: &str) -> Result<(Lift, File)> {
        let id = id.to_owned();
        self.read_casework(cabinet, move |records, keys| {
            let StoredLift { lift, chunks } = stored(records, keys, &id)?;
            let (lift, mut content) = (lift.unwrap_or_default(), Vec::new());
            for number in 0..chunks {
                content.extend(
                    records.bytes(&format!("{}/{number}", keys.chunks(&id)))?.unwrap_or_default(),
                );
            }
            if sha256(&content) != lift.file_hash {
                let cause = "the lift's file is not whole; add it to the case again";
                return Err(Code::Refused.because(cause));
            }
            let file = File { name: lift.file_name.clone(), content: content.into(), ppi: None };
            Ok((lift, file))
        })
        .await
    }

    pub async fn read_lift(
        &self,
        caller: &Caller,
        request: LiftRequest,
    ) -> Result<ReadLiftResponse> {
        caller.require(Role::Search)?;
        let _place = self.admission.search()?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let (lift, file) = self.lift_file(&cabinet, &request.lift).await?;
        let read = self.read_casework(&cabinet, move |records, keys| {
            history::read(records, keys, &request.lift)
        });
        let mut histories = vec![read.await?];
        self.name_prints(&cabinet, &mut histories).await?;
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry = cabinet.entry(caller, Action::ReadLift, settings).with_file(&lift.file_hash);
        let answer = ReadLiftResponse { history: histories.pop(), content: file.content };
        self.record(entry, Ok(answer), |_| json!("read")).await
    }

    pub async fn mark_lift(&self, caller: &Caller, request: MarkLiftRequest) -> Result<Lift> {
        caller.require(Role::Search)?;
        let (id, marking) = (&request.lift, checked(request.marking.unwrap_or_default())?);
        let cabinet = self.cabinet(&request.gallery).await?;
        let keys = &cabinet.keys;
        let case = find(&mut self.casework.read().await?, keys, id)?.case;
        let mark = self.casework.update(|records| {
            let mut kept = stored(records, keys, id)?;
            let lift = kept.lift.get_or_insert_default();
            lift.marking = Some(of_record(&marking, record_of(&lift.marking)));
            let marking = lift.marking.clone();
            records.put_message(&keys.lift(id), &kept);
            Ok(Lift { marking, ..find_with_filing(records, keys, id)? })
        });
        let entry = cabinet.entry(caller, Action::ChangeCase, json!({ "case": case, "lift": id }));
        self.record_change(entry, mark, |_| json!("marked")).await
    }

    pub async fn delete_lift(&self, caller: &Caller, request: LiftRequest) -> Result<Lift> {
        caller.require(Role::Search)?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let (keys, id) = (&cabinet.keys, &request.lift);
        let lift = find(&mut self.casework.read().await?, keys, id)?;
        let delete = self.casework.update(|records| {
            check_may_delete(caller, &find(records, keys, id)?.added_by)?;
            let mut case = cases::find(records, keys, &lift.case)?;
            case.lifts.retain(|other| other != id);
            records.put_message(&keys.case(&case.name), &case);
            erase(records, keys, id);
            Ok(())
        });
        let settings = json!({ "case": lift.case, "lift": id });
        let entry = cabinet.entry(caller, Action::ChangeCase, settings).with_file(&lift.file_hash);
        self.record_change(entry, delete, |()| json!("deleted")).await?;
        Ok(lift)
    }
}
