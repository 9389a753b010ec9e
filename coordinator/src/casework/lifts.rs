//! Adding, marking, reading and deleting the lifts of a case.

use ridgeline_formats::Entry as FileEntry;
use ridgeline_node::blocking;
use ridgeline_proto::peer::StoredLift;
use ridgeline_proto::v1::{
    AddLiftRequest, AddLiftResponse, Lift, LiftRequest, MarkLiftRequest, Marking, Markup,
    ReadLiftResponse,
};
use ridgeline_proto::{Bytes, Code, Result, invalid};
use ridgeline_search::Plan;
use serde_json::json;

use super::cases::{self, Cases, check_may_delete};
use super::keys::{Keys, lift_id};
use super::records::{
    erase_lift, find_case, find_lift, find_or_open_case, find_with_filing, read_history,
    stored_lift,
};
use crate::access::audit::Action;
use crate::access::caller::Caller;
use crate::gallery::intake;
use crate::metastore::blobs::sha256;
use crate::metastore::clock::now;
use crate::metastore::names;

const CHUNK_BYTES: usize = 1 << 20;
/// It keeps the deletion of a case within one log entry.
const MAX_LIFTS: usize = 1000;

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

impl Cases {
    /// A record that cannot be searched becomes a lift too, so that its case shows it.
    pub async fn add_lift(
        &self,
        caller: &Caller,
        request: AddLiftRequest,
    ) -> Result<AddLiftResponse> {
        let (case, file) = (&cases::name(&request.case)?, intake::required(request.file)?);
        let marking =
            checked(Marking { markup: request.markup, ppi: file.ppi, fingers: request.fingers })?;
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
                filing: None,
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
            let mut case = find_or_open_case(records, keys, &new.case, by)?;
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
                stored_lift(records, keys, &lift.id)?;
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
        let (lift, file) = self.case_store.lift_file(&scope, &request.lift).await?;
        let read = self
            .case_store
            .read(&scope, move |records, keys| read_history(records, keys, &request.lift));
        let mut histories = vec![read.await?];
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
        let case = find_lift(&mut self.casework.read().await?, keys, id)?.case;
        let mark = self.casework.update(|records| {
            let mut kept = stored_lift(records, keys, id)?;
            let lift = kept.lift.get_or_insert_default();
            lift.marking = Some(of_record(&marking, record_of(&lift.marking)));
            let marking = lift.marking.clone();
            records.put_message(&keys.lift(id), &kept);
            Ok(Lift { marking, ..find_with_filing(records, keys, id)? })
        });
        let entry = scope.entry(caller, Action::ChangeCase, json!({ "case": case, "lift": id }));
        self.audit.record_change(entry, mark, |_| json!("marked")).await
    }

    pub async fn delete_lift(&self, caller: &Caller, request: LiftRequest) -> Result<Lift> {
        let scope = self.case_store.scope(&request.gallery).await?;
        let (keys, id) = (&scope.keys, &request.lift);
        let lift = find_lift(&mut self.casework.read().await?, keys, id)?;
        let delete = self.casework.update(|records| {
            check_may_delete(caller, &find_lift(records, keys, id)?.added_by)?;
            let mut case = find_case(records, keys, &lift.case)?;
            case.lifts.retain(|other| other != id);
            records.put_message(&keys.case(&case.name), &case);
            erase_lift(records, keys, id);
            Ok(())
        });
        let settings = json!({ "case": lift.case, "lift": id });
        let entry = scope.entry(caller, Action::ChangeCase, settings).with_file(&lift.file_hash);
        self.audit.record_change(entry, delete, |()| json!("deleted")).await?;
        Ok(lift)
    }
}
