//! The unsolved file as examiners see it: filing, withdrawing, the list and the review queue.

use std::time::{Duration, SystemTime};

use ridgeline_proto::peer::UnsolvedCursor;
use ridgeline_proto::v1::{
    Backlog, Filing, Lead, Lift, LiftRequest, ListLeadsResponse, ListUnsolvedResponse,
    PauseUnsolvedRequest, Print, QueuedLead, Role, UnsolvedRequest,
};
use ridgeline_proto::{Code, Context, Result};
use serde_json::json;

use super::history::{NamesPrints, lead_score, print_ids};
use super::keys::{Finding, Keys};
use super::reverse_search::Pace;
use super::{Cabinet, lifts, under};
use crate::access::now;
use crate::audit::Action;
use crate::intake::invalid;
use crate::store::Records;
use crate::{CASEWORK_GROUP, Caller, Coordinator, LONGEST_CALL};

/// A pause ends by itself, so that one that is forgotten costs time and no lead.
const LONGEST_PAUSE_DAYS: u64 = 30;

impl NamesPrints for QueuedLead {
    fn sift(&mut self, keep: &mut dyn FnMut(&mut Print) -> bool) -> bool {
        self.lead.as_mut().is_some_and(|lead| lead.sift(keep))
    }
}

pub fn withdraw(records: &mut Records, keys: &Keys, lift: &str) {
    records.delete_under(&keys.findings(Finding::Lead, lift));
    records.delete(&keys.probe(lift));
    records.delete(&keys.cursor(lift));
}

pub fn paused_until(records: &mut Records, keys: &Keys) -> Result<Option<String>> {
    Ok(records.get::<String>(&keys.pause())?.filter(|until| *until > now()))
}

/// A lift that is deleted meanwhile is `None`.
pub fn filed_lift(
    records: &mut Records,
    keys: &Keys,
    cursor: UnsolvedCursor,
) -> Result<Option<Lift>> {
    match lifts::find(records, keys, &cursor.lift) {
        Err(error) if error.code == Code::NotFound => Ok(None),
        lift => Ok(Some(Lift { filing: cursor.filing, ..lift? })),
    }
}

fn queue(records: &mut Records, keys: &Keys) -> Result<Vec<QueuedLead>> {
    let mut queue = Vec::new();
    for cursor in under::<UnsolvedCursor>(records, &keys.cursors())? {
        for mut lead in under::<Lead>(records, &keys.findings(Finding::Lead, &cursor.lift))? {
            let print = print_ids([&mut lead]).pop_first().unwrap_or_default();
            if records.bytes(&keys.finding(Finding::Verdict, &cursor.lift, &print))?.is_none()
                && let Some(lift) = filed_lift(records, keys, cursor.clone())?
            {
                lead.candidate.get_or_insert_default().pairs = Vec::new();
                queue.push(QueuedLead { lift: Some(lift), lead: Some(lead) });
            }
        }
    }
    let score = |queued: &QueuedLead| queued.lead.as_ref().map_or(0.0, lead_score);
    queue.sort_by(|a, b| score(b).total_cmp(&score(a)));
    Ok(queue)
}

impl Coordinator {
    /// The probe is made now, so that a latent that cannot be searched is refused to the examiner's face.
    pub async fn file_latent(&self, caller: &Caller, request: LiftRequest) -> Result<Lift> {
        caller.require(Role::Search)?;
        let _place = self.admission.search()?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let (lift, file) = self.lift_file(&cabinet, &request.lift).await?;
        let marking = lift.marking.clone().unwrap_or_default();
        let probe =
            Context::within(LONGEST_CALL, self.make_probe(&cabinet, file, &marking)).await?;
        self.host.check_disk_space(CASEWORK_GROUP)?;

        let filing = Filing {
            filed: now(),
            filed_by: caller.name().into(),
            marking: Some(marking),
            fault: String::new(),
        };
        let cursor = UnsolvedCursor {
            lift: lift.id.clone(),
            filing: Some(filing),
            ..UnsolvedCursor::default()
        };
        let file = self.casework.update(|records| {
            lifts::find(records, &cabinet.keys, &lift.id)?;
            records.put_message(&cabinet.keys.cursor(&lift.id), &cursor);
            records.put_message(&cabinet.keys.probe(&lift.id), &probe);
            Ok(())
        });
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry =
            cabinet.entry(caller, Action::ChangeUnsolved, settings).with_file(&lift.file_hash);
        self.record_change(entry, file, |()| json!("filed")).await?;
        Ok(Lift { filing: cursor.filing, ..lift })
    }

    pub async fn withdraw_latent(&self, caller: &Caller, request: LiftRequest) -> Result<Lift> {
        caller.require(Role::Search)?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let lift = lifts::find(&mut self.casework.read().await?, &cabinet.keys, &request.lift)?;
        let change = self.casework.update(|records| {
            withdraw(records, &cabinet.keys, &lift.id);
            Ok(())
        });
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry =
            cabinet.entry(caller, Action::ChangeUnsolved, settings).with_file(&lift.file_hash);
        self.record_change(entry, change, |()| json!("withdrawn")).await?;
        Ok(lift)
    }

    pub async fn list_unsolved(
        &self,
        caller: &Caller,
        request: UnsolvedRequest,
    ) -> Result<ListUnsolvedResponse> {
        caller.require(Role::Search)?;
        let cabinet = self.cabinet(&request.gallery).await?;
        let read = self.read_casework(&cabinet, |records, keys| {
            let cursors = under::<UnsolvedCursor>(records, &keys.cursors())?.into_iter();
            cursors.filter_map(|cursor| filed_lift(records, keys, cursor).transpose()).collect()
        });
        let mut lifts: Vec<Lift> = read.await?;
        lifts.sort_by(|a, b| (&a.case, &a.name).cmp(&(&b.case, &b.name)));
        Ok(ListUnsolvedResponse { lifts, backlog: Some(self.backlog(&cabinet).await?) })
    }

    pub async fn list_leads(
        &self,
        caller: &Caller,
        request: UnsolvedRequest,
    ) -> Result<ListLeadsResponse> {
        caller.require(Role::Search)?;
        let cabinet = self.cabinet(&request.gallery).await?;
        // In this order, the queue has the leads of every latent that the backlog says is done.
        let backlog = self.backlog(&cabinet).await?;
        let mut leads = self.read_casework(&cabinet, queue).await?;
        self.name_prints(&cabinet, &mut leads).await?;
        Ok(ListLeadsResponse { leads, backlog: Some(backlog) })
    }

    pub async fn pause_unsolved(
        &self,
        caller: &Caller,
        request: PauseUnsolvedRequest,
    ) -> Result<Backlog> {
        caller.require(Role::Enrol)?;
        if request.seconds > LONGEST_PAUSE_DAYS * 86_400 {
            return Err(invalid(format!("a pause lasts up to {LONGEST_PAUSE_DAYS} days")));
        }
        let cabinet = self.cabinet(&request.gallery).await?;
        let until = SystemTime::now() + Duration::from_secs(request.seconds);
        let pause = self.casework.update(|records| {
            match request.seconds {
                0 => records.delete(&cabinet.keys.pause()),
                _ => records.put(
                    &cabinet.keys.pause(),
                    &humantime::format_rfc3339_seconds(until).to_string(),
                ),
            }
            Ok(())
        });
        let entry = cabinet.entry(
            caller,
            Action::ChangeUnsolved,
            json!({ "pause_seconds": request.seconds }),
        );
        self.record_change(entry, pause, |()| json!("set")).await?;
        self.backlog(&cabinet).await
    }

    pub async fn catch_up_unsolved(
        &self,
        caller: &Caller,
        request: UnsolvedRequest,
    ) -> Result<Backlog> {
        caller.require_any(&[Role::Search, Role::Enrol])?;
        let _place = self.admission.search()?;
        let cabinet = self.cabinet(&request.gallery).await?;
        self.catch_up(&cabinet, &self.frontier(&cabinet).await?, Pace::Asked).await?;
        self.backlog(&cabinet).await
    }

    async fn backlog(&self, cabinet: &Cabinet) -> Result<Backlog> {
        let frontier = self.frontier(cabinet).await?;
        self.read_casework(cabinet, move |records, keys| {
            let cursors = under::<UnsolvedCursor>(records, &keys.cursors())?;
            let count = |holds: &dyn Fn(&UnsolvedCursor) -> bool| {
                cursors.iter().filter(|cursor| holds(cursor)).count() as u64
            };
            Ok(Backlog {
                filed: cursors.len() as u64,
                waiting: count(&|cursor| frontier.is_ahead_of(cursor)),
                faulty: count(&super::reverse_search::is_faulty),
                paused_until: paused_until(records, keys)?.unwrap_or_default(),
            })
        })
        .await
    }
}
