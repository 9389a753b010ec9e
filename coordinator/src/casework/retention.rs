//! Deletes subjects on the dates that were set for them.

use ridgeline_proto::v1::delete_request::Target;
use ridgeline_proto::v1::{
    DeleteRequest, ListRetentionResponse, Retention, RetentionRequest, SetRetentionRequest,
};
use ridgeline_proto::{Code, Result, invalid};
use serde_json::json;

use super::blind::blind_cases;
use super::erasure::Erasure;
use super::records::under;
use super::store::CaseStore;
use crate::access::audit::{Action, AuditTrail};
use crate::access::caller::Caller;
use crate::cluster::shards::Shards;
use crate::gallery::moves::MoveKeys;
use crate::metastore::catalog::Catalog;
use crate::metastore::clock::now;
use crate::metastore::gallery::Gallery;
use crate::metastore::names;
use crate::metastore::store::Store;

#[derive(Clone)]
pub struct Retentions {
    pub casework: Store,
    pub shards: Shards,
    pub catalog: Catalog,
    pub audit: AuditTrail,
    pub case_store: CaseStore,
    pub erasure: Erasure,
}

impl Retentions {
    pub async fn set_retention(
        &self,
        caller: &Caller,
        request: SetRetentionRequest,
    ) -> Result<Retention> {
        let (subject, until) = (names::subject(&request.subject)?, request.until.trim().to_owned());
        if !until.is_empty() && humantime::parse_rfc3339(&format!("{until}T00:00:00Z")).is_err() {
            return Err(invalid(format!("{until:?} is not a date such as 2031-06-30")));
        }
        let gallery = self.catalog.gallery(&request.gallery).await?;
        let scope = self.case_store.scope(&request.gallery).await?;
        if !until.is_empty() && self.shards.prints_of(&gallery, &subject).await?.is_empty() {
            return Err(Code::NotFound.because(format!("the subject {subject:?} is not enrolled")));
        }
        let settings = json!({ "subject": subject, "until": until, "force": request.force });
        let set_by = caller.name().into();
        let retention =
            Retention { subject, until, force: request.force, set_by, held: String::new() };
        let set = self.casework.update(|records| {
            MoveKeys(&gallery.name).check_untouched(
                records,
                &retention.subject,
                scope.corrections,
            )?;
            let key = scope.keys.retention(&retention.subject);
            if retention.until.is_empty() {
                records.delete(&key)
            } else {
                records.put_message(&key, &retention)
            }
            Ok(())
        });
        self.audit
            .record_change(scope.entry(caller, Action::SetRetention, settings), set, |()| {
                json!("set")
            })
            .await?;
        Ok(retention)
    }

    pub async fn list_retention(
        &self,
        caller: &Caller,
        request: RetentionRequest,
    ) -> Result<ListRetentionResponse> {
        let scope = self.case_store.scope(&request.gallery).await?;
        // That a subject is held says that a case has identified them.
        if !blind_cases(&self.casework.read().await?, &scope.keys, caller)?.is_empty() {
            return Err(Code::Refused.because("finish your blind verifications first"));
        }
        let read = self.case_store.read(&scope, |records, keys| under(records, &keys.retentions()));
        let mut subjects: Vec<Retention> = read.await?;
        subjects.sort_by(|a, b| a.until.cmp(&b.until));
        Ok(ListRetentionResponse { subjects })
    }

    /// Gives the subjects that were due. One that a case has identified is held, unless its date
    /// was set with `force`.
    pub async fn apply_retention(
        &self,
        caller: &Caller,
        request: RetentionRequest,
    ) -> Result<ListRetentionResponse> {
        let keys = self.case_store.scope(&request.gallery).await?.keys;
        let (mut due, today) =
            (self.list_retention(caller, request.clone()).await?.subjects, now());
        due.retain(|retention| retention.until <= today);
        let mut subjects = Vec::new();
        for listed in due {
            // A long round must not act on a date that has been changed since it began.
            let key = keys.retention(&listed.subject);
            if self.casework.read().await?.peek(&key)?.as_ref() != Some(&listed) {
                continue;
            }
            let target = Some(Target::Subject(listed.subject.clone()));
            let delete =
                DeleteRequest { gallery: request.gallery.clone(), target, force: listed.force };
            let held = match self.erasure.delete(&Caller::job("retention"), delete).await {
                Err(error) if error.code == Code::Refused => error.message,
                Err(error) if error.code != Code::NotFound => return Err(error),
                _ => String::new(),
            };
            let outcome = Retention { held, ..listed.clone() };
            let note = self.casework.update(|records| {
                match records.message::<Retention>(&key)? {
                    Some(stored) if stored == listed && outcome.held.is_empty() => {
                        records.delete(&key)
                    }
                    Some(stored) if stored == listed && stored != outcome => {
                        records.put_message(&key, &outcome)
                    }
                    _ => {}
                }
                Ok(())
            });
            note.await?;
            subjects.push(outcome);
        }
        Ok(ListRetentionResponse { subjects })
    }

    /// One gallery's trouble holds up no other.
    pub async fn apply_everywhere(&self) -> Result<()> {
        for gallery in Gallery::all(&mut self.catalog.metadata.read().await?)? {
            if let Err(error) = self
                .apply_retention(
                    &Caller::job("retention"),
                    RetentionRequest { gallery: gallery.name },
                )
                .await
            {
                tracing::warn!(code = ?error.code, "the retention dates will be applied again");
            }
        }
        Ok(())
    }
}
