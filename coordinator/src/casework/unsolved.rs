//! The unsolved file as examiners see it: filing, withdrawing, the list and the review queue.

use std::time::{Duration, SystemTime};

use ridgeline_proto::peer::UnsolvedCursor;
use ridgeline_proto::v1::{
    Backlog, Filing, Lead, Lift, LiftRequest, ListLeadsResponse, ListUnsolvedResponse,
    PauseUnsolvedRequest, QueuedLead, UnsolvedRequest,
};
use ridgeline_proto::{Context, Result, invalid};
use serde_json::json;

use super::history::lead_score;
use super::history::print_ids;
use super::keys::{Finding, Keys};
use super::probes::FiledProbes;
use super::records::{filed_lift, find_lift, paused_until, under, withdraw};
use super::reverse_search::{Pace, ReverseSearch, is_faulty};
use super::store::{CaseScope, CaseStore};
use crate::access::audit::{Action, AuditTrail};
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::gallery::admission::Admission;
use crate::metastore::clock::now;
use crate::metastore::store::{Records, Store};

/// A pause ends by itself, so that one that is forgotten costs time and no lead.
const MAX_PAUSE_DAYS: u64 = 30;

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

#[derive(Clone)]
pub struct UnsolvedFile {
    pub metadata: Store,
    pub casework: Store,
    pub admission: Admission,
    pub audit: AuditTrail,
    pub case_store: CaseStore,
    pub probes: FiledProbes,
    pub reverse_search: ReverseSearch,
}

impl UnsolvedFile {
    /// The probe is made now, so that a latent that cannot be searched is refused to the examiner's face.
    pub async fn file_latent(&self, caller: &Caller, request: LiftRequest) -> Result<Lift> {
        let _place = self.admission.search()?;
        let scope = self.case_store.scope(&request.gallery).await?;
        let (lift, file) = self.case_store.lift_file(&scope, &request.lift).await?;
        let marking = lift.marking.clone().unwrap_or_default();
        let probe =
            Context::within(CALL_TIMEOUT, self.probes.make_probe(&scope, file, &marking)).await?;
        self.casework.check_disk_space()?;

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
            find_lift(records, &scope.keys, &lift.id)?;
            records.put_message(&scope.keys.cursor(&lift.id), &cursor);
            records.put_message(&scope.keys.probe(&lift.id), &probe);
            Ok(())
        });
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry =
            scope.entry(caller, Action::ChangeUnsolved, settings).with_file(&lift.file_hash);
        self.audit.record_change(entry, file, |()| json!("filed")).await?;
        Ok(Lift { filing: cursor.filing, ..lift })
    }

    pub async fn withdraw_latent(&self, caller: &Caller, request: LiftRequest) -> Result<Lift> {
        let scope = self.case_store.scope(&request.gallery).await?;
        let lift = find_lift(&mut self.casework.read().await?, &scope.keys, &request.lift)?;
        let change = self.casework.update(|records| {
            withdraw(records, &scope.keys, &lift.id);
            Ok(())
        });
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry =
            scope.entry(caller, Action::ChangeUnsolved, settings).with_file(&lift.file_hash);
        self.audit.record_change(entry, change, |()| json!("withdrawn")).await?;
        Ok(lift)
    }

    pub async fn list_unsolved(&self, request: UnsolvedRequest) -> Result<ListUnsolvedResponse> {
        let scope = self.case_store.scope(&request.gallery).await?;
        let read = self.case_store.read(&scope, |records, keys| {
            let cursors = under::<UnsolvedCursor>(records, &keys.cursors())?.into_iter();
            cursors.filter_map(|cursor| filed_lift(records, keys, cursor).transpose()).collect()
        });
        let mut lifts: Vec<Lift> = read.await?;
        lifts.sort_by(|a, b| (&a.case, &a.name).cmp(&(&b.case, &b.name)));
        Ok(ListUnsolvedResponse { lifts, backlog: Some(self.backlog(&scope).await?) })
    }

    pub async fn list_leads(&self, request: UnsolvedRequest) -> Result<ListLeadsResponse> {
        let scope = self.case_store.scope(&request.gallery).await?;
        // In this order, the queue has the leads of every latent that the backlog says is done.
        let backlog = self.backlog(&scope).await?;
        let mut leads = self.case_store.read(&scope, queue).await?;
        self.case_store.name_prints(&scope, &mut leads).await?;
        Ok(ListLeadsResponse { leads, backlog: Some(backlog) })
    }

    pub async fn pause_unsolved(
        &self,
        caller: &Caller,
        request: PauseUnsolvedRequest,
    ) -> Result<Backlog> {
        if request.seconds > MAX_PAUSE_DAYS * 86_400 {
            return Err(invalid(format!("a pause lasts up to {MAX_PAUSE_DAYS} days")));
        }
        let scope = self.case_store.scope(&request.gallery).await?;
        let until = SystemTime::now() + Duration::from_secs(request.seconds);
        let pause = self.casework.update(|records| {
            match request.seconds {
                0 => records.delete(&scope.keys.pause()),
                _ => records.put(
                    &scope.keys.pause(),
                    &humantime::format_rfc3339_seconds(until).to_string(),
                ),
            }
            Ok(())
        });
        let entry = scope.entry(
            caller,
            Action::ChangeUnsolved,
            json!({ "pause_seconds": request.seconds }),
        );
        self.audit.record_change(entry, pause, |()| json!("set")).await?;
        self.backlog(&scope).await
    }

    pub async fn catch_up_unsolved(&self, request: UnsolvedRequest) -> Result<Backlog> {
        let _place = self.admission.search()?;
        let scope = self.case_store.scope(&request.gallery).await?;
        self.reverse_search
            .catch_up(&scope, &self.reverse_search.frontier(&scope).await?, Pace::Asked)
            .await?;
        self.backlog(&scope).await
    }

    async fn backlog(&self, scope: &CaseScope) -> Result<Backlog> {
        let frontier = self.reverse_search.frontier(scope).await?;
        self.case_store
            .read(scope, move |records, keys| {
                let cursors = under::<UnsolvedCursor>(records, &keys.cursors())?;
                let count = |holds: &dyn Fn(&UnsolvedCursor) -> bool| {
                    cursors.iter().filter(|cursor| holds(cursor)).count() as u64
                };
                Ok(Backlog {
                    filed: cursors.len() as u64,
                    waiting: count(&|cursor| frontier.is_ahead_of(cursor)),
                    faulty: count(&is_faulty),
                    paused_until: paused_until(records, keys)?.unwrap_or_default(),
                })
            })
            .await
    }
}
