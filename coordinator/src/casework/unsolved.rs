//! The unsolved file as examiners see it: filing, withdrawing and pausing.

use std::time::{Duration, SystemTime};

use ridgeline_proto::peer::UnsolvedCursor;
use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::{
    Backlog, Filing, Lift, LiftRequest, PauseUnsolvedRequest, UnsolvedRequest,
};
use ridgeline_proto::{Context, Result, invalid};
use serde_json::json;

use super::log::{LiftLog, entry};
use super::probes::FiledProbes;
use super::records::{find_lift, withdraw};
use super::reverse_search::{Pace, ReverseSearch};
use super::store::CaseStore;
use crate::access::audit::{Action, AuditTrail};
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::gallery::admission::Admission;
use crate::metastore::clock::now;
use crate::metastore::store::Store;

/// A pause ends by itself, so that one that is forgotten costs time and no lead.
const MAX_PAUSE_DAYS: u64 = 30;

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
            let mut log = LiftLog::unlocked(records, &scope.keys, &lift.id)?;
            log.case.check_not_blind(caller)?;
            log.append(entry(Kind::Filed, caller))?;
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
        let lift = find_lift(&self.casework.read().await?, &scope.keys, &request.lift)?;
        let change = self.casework.update(|records| {
            let mut log = LiftLog::unlocked(records, &scope.keys, &lift.id)?;
            log.case.check_not_blind(caller)?;
            if log.case.records.bytes(&scope.keys.cursor(&lift.id))?.is_some() {
                log.append(entry(Kind::Withdrawn, caller))?;
                withdraw(records, &scope.keys, &lift.id);
            }
            Ok(())
        });
        let settings = json!({ "case": lift.case, "lift": lift.id });
        let entry =
            scope.entry(caller, Action::ChangeUnsolved, settings).with_file(&lift.file_hash);
        self.audit.record_change(entry, change, |()| json!("withdrawn")).await?;
        Ok(lift)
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
        self.reverse_search.backlog(&scope).await
    }

    pub async fn catch_up_unsolved(&self, request: UnsolvedRequest) -> Result<Backlog> {
        let _place = self.admission.search()?;
        let scope = self.case_store.scope(&request.gallery).await?;
        self.reverse_search
            .catch_up(&scope, &self.reverse_search.frontier(&scope).await?, Pace::Asked)
            .await?;
        self.reverse_search.backlog(&scope).await
    }
}
