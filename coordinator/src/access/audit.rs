//! The audit trail: who did what, when, and what came of it. It holds no biometric data.

use std::time::{Duration, SystemTime};

use futures::stream::{self, Stream, StreamExt, TryStreamExt};
use memchr::memmem::Finder;
use ridgeline_node::blocking;
use ridgeline_proto::retry::through_failover;
use ridgeline_proto::v1::{AuditRecord, ReadAuditRequest, VerifyAuditRequest, VerifyAuditResponse};
use ridgeline_proto::{Code, Context, Result, invalid};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::caller::Caller;
use super::chain::{self, Link, Mark, RECORD_PREFIX};
use super::verification::verify;
use super::writer::{Draft, Writer};
use crate::metastore::clock::parse_date_or_time;
use crate::metastore::gallery::Gallery;
use crate::metastore::generation::Generation;
use crate::metastore::names::line;
use crate::metastore::store::{Records, Store, from_json, to_json};

const PAGE: usize = 500;

#[derive(Clone, Copy)]
pub enum Action {
    Search,
    Enroll,
    Delete,
    ReadImage,
    CreateGallery,
    DeleteGallery,
    Calibrate,
    Purge,
    Drain,
    Reenroll,
    Backup,
    Restore,
    CreateToken,
    RevokeToken,
    SignIn,
    ReadLift,
    ChangeCase,
    RecordVerdict,
    ChangeUnsolved,
    SearchUnsolved,
    ReadReport,
    SetRetention,
    SearchPerson,
    Compare,
    Correct,
    SetAttributes,
    ReadPeople,
    FindDuplicates,
    Export,
    RotateToken,
    BlockAccount,
    Refuse,
    SealAudit,
    VerifyAudit,
}

/// In the order of [`Action`].
const ACTION_NAMES: &[&str] = &[
    "search",
    "enroll",
    "delete",
    "read-image",
    "create-gallery",
    "delete-gallery",
    "calibrate",
    "purge",
    "drain",
    "reenroll",
    "backup",
    "restore",
    "create-token",
    "revoke-token",
    "sign-in",
    "read-lift",
    "change-case",
    "record-verdict",
    "change-unsolved",
    "search-unsolved",
    "read-report",
    "set-retention",
    "search-person",
    "compare",
    "correct",
    "set-attributes",
    "read-people",
    "find-duplicates",
    "export",
    "rotate-token",
    "block-account",
    "refuse",
    "seal-audit",
    "verify-audit",
];

/// A stored record.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditEntry {
    #[serde(skip)]
    key: String,
    time: String,
    who: String,
    action: String,
    request_id: String,
    gallery: String,
    generation: String,
    file_hash: String,
    settings: Value,
    /// Null until the outcome is known.
    result: Value,
}

impl AuditEntry {
    pub fn new(caller: &Caller, action: Action, settings: Value) -> Self {
        let now = SystemTime::now();
        Self {
            key: format!("{}/{:016x}", key_at(now), rand::random::<u64>()),
            time: time_text(now),
            who: caller.name().into(),
            action: ACTION_NAMES[action as usize].into(),
            request_id: Context::current().request_id.to_string(),
            settings,
            ..Self::default()
        }
    }

    pub fn of(self, gallery: &Gallery) -> Self {
        self.of_generation(&gallery.name, &gallery.generation)
    }

    pub fn of_generation(self, gallery: &str, generation: &Generation) -> Self {
        Self { gallery: gallery.into(), generation: generation.hash.clone(), ..self }
    }

    pub fn in_gallery(self, gallery: &str) -> Self {
        Self { gallery: gallery.into(), ..self }
    }

    pub fn with_file(self, hash: &str) -> Self {
        Self { file_hash: hash.into(), ..self }
    }

    fn with_outcome<T>(self, outcome: &Result<T>, describe: impl FnOnce(&T) -> Value) -> Self {
        let result =
            outcome.as_ref().map_or_else(|error| json!({ "error": error.message }), describe);
        Self { result, ..self }
    }

    fn draft(&self) -> Draft {
        Draft {
            id: self.key[RECORD_PREFIX.len()..].into(),
            value: to_json(self),
            is_restore: self.action == ACTION_NAMES[Action::Restore as usize],
        }
    }

    fn passes(&self, filter: &ReadAuditRequest) -> bool {
        let pairs = [
            (&filter.who, &self.who),
            (&filter.action, &self.action),
            (&filter.gallery, &self.gallery),
            (&filter.request_id, &self.request_id),
        ];
        let is_named = |(field, wanted): (&str, &String)| {
            wanted.is_empty()
                || [&self.settings, &self.result].iter().any(|it| names(it, field, wanted))
        };
        pairs.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
            && [("subject", &filter.subject), ("case", &filter.case)].into_iter().all(is_named)
    }

    fn public(self) -> AuditRecord {
        AuditRecord {
            time: self.time,
            who: self.who,
            action: self.action,
            request_id: self.request_id,
            gallery: self.gallery,
            generation: self.generation,
            file_hash: self.file_hash,
            settings: self.settings.to_string(),
            result: self.result.to_string(),
            id: self.key.trim_start_matches(RECORD_PREFIX).into(),
        }
    }
}

/// Whether `wanted` is, at any depth, the value of `field` or an item of a list such as `subjects`.
fn names(value: &Value, field: &str, wanted: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| names(item, field, wanted)),
        Value::Object(fields) => fields.iter().any(|(key, value)| match value {
            Value::String(text) => key == field && text == wanted,
            Value::Array(items) if key.trim_end_matches('s').ends_with(field) => {
                items.iter().any(|item| item == wanted)
            }
            _ => names(value, field, wanted),
        }),
        _ => false,
    }
}

/// Up to a page of the records that pass the filter, and the key at which to go on.
fn read_page(
    records: &Records,
    filter: &ReadAuditRequest,
    from: &str,
    until: Option<&str>,
) -> Result<(Vec<AuditRecord>, Option<String>)> {
    // Most records fail a filter, and looking for its text is far quicker than parsing them.
    let ReadAuditRequest { who, action, gallery, request_id, subject, case, .. } = filter;
    let wanted = [subject, case, request_id, who, action, gallery];
    let needles = wanted.into_iter().filter(|text| !text.is_empty()).map(to_json);
    let needles = Vec::from_iter(needles.map(|text| Finder::new(&text).into_owned()));

    let (mut page, mut next) = (Vec::new(), None);
    records.scan(RECORD_PREFIX, from, |key, value| {
        if until.is_some_and(|until| key >= until) {
            return Ok(false);
        }
        if page.len() == PAGE {
            next = Some(key.to_owned());
        } else if needles.iter().all(|needle| needle.find(value).is_some()) {
            let entry = AuditEntry { key: key.into(), ..from_json(value)? };
            page.extend(entry.passes(filter).then(|| entry.public()));
        }
        Ok(next.is_none())
    })?;
    Ok((page, next))
}

#[derive(Clone)]
pub struct AuditTrail {
    pub store: Store,
    writer: Writer,
}

impl AuditTrail {
    pub fn new(store: Store) -> Self {
        Self { writer: Writer::new(store.clone()), store }
    }

    /// Passes on the outcome of a call that changed nothing. An answer that cannot be recorded is
    /// withheld.
    pub async fn record<T>(
        &self,
        entry: AuditEntry,
        outcome: Result<T>,
        describe: impl FnOnce(&T) -> Value,
    ) -> Result<T> {
        let recorded = self.write_entry(&entry.with_outcome(&outcome, describe)).await;
        outcome.and_then(|answer| recorded.map(|()| answer))
    }

    /// Records a change before it is made, so that no crash leaves it unrecorded, and then its outcome.
    pub async fn record_change<T>(
        &self,
        entry: AuditEntry,
        change: impl Future<Output = Result<T>>,
        describe: impl FnOnce(&T) -> Value,
    ) -> Result<T> {
        self.write_entry(&entry).await?;
        let outcome = change.await;
        if let Err(error) = self.write_entry(&entry.with_outcome(&outcome, describe)).await {
            tracing::warn!(%error, "the outcome of a change is missing from the audit trail");
        }
        outcome
    }

    /// Like [`Self::record_change`], with one commit and not two: the outcome goes with the next
    /// record. The caller calls [`Self::flush`] when it has no more changes in hand.
    pub async fn record_one_of_many<T>(
        &self,
        entry: AuditEntry,
        change: impl Future<Output = Result<T>>,
        describe: impl FnOnce(&T) -> Value,
    ) -> Result<T> {
        self.write_entry(&entry).await?;
        let outcome = change.await;
        self.writer.write_later(entry.with_outcome(&outcome, describe).draft());
        outcome
    }

    /// Writes the outcomes that wait. Those that it cannot write go on waiting.
    pub async fn flush(&self) {
        _ = self.writer.start_flush().await;
    }

    async fn write_entry(&self, entry: &AuditEntry) -> Result<()> {
        let written = through_failover(|| self.writer.write(entry.draft())).await;
        written.map_err(|error| {
            error.code.because(format!("the audit trail cannot be written: {error}"))
        })
    }

    pub async fn read_audit(
        &self,
        mut filter: ReadAuditRequest,
    ) -> Result<impl Stream<Item = Result<AuditRecord>> + use<>> {
        for name in [&mut filter.subject, &mut filter.case].into_iter().filter(|it| !it.is_empty())
        {
            *name = line("the name", name)?;
        }
        if !filter.action.is_empty() && !ACTION_NAMES.contains(&&*filter.action) {
            return Err(
                Code::Invalid.because(format!("the actions are {}", ACTION_NAMES.join(", ")))
            );
        }
        let since = parse_time(&filter.since)?.map(key_at).unwrap_or_default();
        let from = since.max(format!("{RECORD_PREFIX}{}\0", filter.after));
        let until = parse_time(&filter.until)?.map(key_at);
        let limit = if filter.limit == 0 { usize::MAX } else { filter.limit as usize };
        self.store.read().await?;

        let trail = self.store.clone();
        let pages = stream::try_unfold(Some(from), move |from| {
            let (trail, filter, until) = (trail.clone(), filter.clone(), until.clone());
            blocking(move || {
                let Some(from) = from else { return Ok(None) };
                let (page, next) =
                    read_page(&trail.read_stale()?, &filter, &from, until.as_deref())?;
                Ok(Some((stream::iter(page).map(Ok), next)))
            })
        });
        Ok(pages.try_flatten().take(limit))
    }

    /// Adds a record of another cluster's trail under its own time, unless this trail has it.
    pub async fn import(&self, record: AuditRecord) -> Result<()> {
        let AuditRecord { time, who, action, request_id, gallery, generation, file_hash, .. } =
            record;
        let began = humantime::parse_rfc3339(&time).map_err(invalid)?;
        let [settings, result] = [record.settings, record.result]
            .map(|text| serde_json::from_str::<Value>(&text).map_err(invalid));
        let (settings, result, folder) = (settings?, result?, format!("{}/", key_at(began)));
        let simultaneous: Vec<AuditEntry> = self.store.read().await?.all(&folder)?;
        if simultaneous.iter().any(|it| it.request_id == request_id && it.settings == settings) {
            return Ok(());
        }
        let key = format!("{folder}{:016x}", rand::random::<u64>());
        let entry = AuditEntry {
            key,
            time,
            who,
            action,
            request_id,
            gallery,
            generation,
            file_hash,
            settings,
            result,
        };
        self.write_entry(&entry).await
    }

    /// Erases the records that are older than the retention.
    pub async fn expire(&self, retention: Duration) -> Result<()> {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let end = SystemTime::UNIX_EPOCH + since_1970.saturating_sub(retention);
        let records = self.store.read_stale()?;
        if records.page(RECORD_PREFIX, "", 1)?.iter().all(|(oldest, _)| *oldest >= key_at(end)) {
            return Ok(());
        }
        let expiry = blocking(move || chain::plan_expiry(&records, time_text(end))).await?;
        self.writer.append(|records, own| chain::expire(records, own, expiry.clone())).await
    }

    /// Chains the records of release 0.3.0: once after the upgrade, and once after each restore.
    pub async fn seal_if_due(&self) -> Result<()> {
        match self.writer.is_sealing_due().await? {
            true => self.seal(&Caller::job("audit")).await,
            false => Ok(()),
        }
    }

    async fn seal(&self, caller: &Caller) -> Result<()> {
        let count = self.writer.seal_unchained().await?;
        if count == 0 {
            return Ok(());
        }
        let entry = AuditEntry::new(caller, Action::SealAudit, json!({}));
        self.record(entry, Ok(()), |()| json!({ "records": count })).await
    }

    pub async fn verify_audit(
        &self,
        caller: &Caller,
        request: VerifyAuditRequest,
    ) -> Result<VerifyAuditResponse> {
        let given = Some(&request.checkpoint).filter(|text| !text.is_empty());
        let earlier = given.map(|text| text.parse::<Mark>()).transpose()?;
        if request.seal {
            self.seal(caller).await?
        } else {
            self.seal_if_due().await?
        }
        let records = self.store.read().await?;
        let report = blocking(move || verify(&records, earlier)).await;
        let entry = AuditEntry::new(caller, Action::VerifyAudit, json!({ "checkpoint": given }));
        let describe =
            |it: &VerifyAuditResponse| json!({ "records": it.records, "faults": it.fault_count });
        let mut report = match report {
            // A trail that has been damaged may take no record, and must still be reported.
            Ok(report) if report.fault_count > 0 => {
                _ = self.record(entry, Ok(report.clone()), describe).await;
                return Ok(report);
            }
            report => self.record(entry, report, describe).await?,
        };
        let join = self.writer.append(|records, own| {
            Link { heads: chain::heads(records)?, ..Link::default() }.append(records, own)
        });
        report.checkpoint = join.await?.to_string();
        Ok(report)
    }
}

fn time_text(time: SystemTime) -> String {
    humantime::format_rfc3339_micros(time).to_string()
}

fn key_at(time: SystemTime) -> String {
    format!("{RECORD_PREFIX}{}", time_text(time))
}

/// A date, a time in UTC, or how long ago.
fn parse_time(text: &str) -> Result<Option<SystemTime>> {
    if text.is_empty() {
        return Ok(None);
    }
    let ago = |age: Duration| {
        SystemTime::now().checked_sub(age).map(|time| time.max(SystemTime::UNIX_EPOCH))
    };
    let time =
        parse_date_or_time(text).or_else(|| humantime::parse_duration(text).ok().and_then(ago));
    let forms = "a date (2026-03-01), a time in UTC (2026-03-01T14:00:00Z) or an age (12h)";
    time.map(Some).ok_or_else(|| Code::Invalid.because(format!("{text:?} is not {forms}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        let key = |text| key_at(parse_time(text).unwrap().unwrap());
        assert_eq!(key("2026-03-01"), "record/2026-03-01T00:00:00.000000Z");
        assert_eq!(key("2026-03-01 14:00:00"), key("2026-03-01T14:00:00Z"));
        assert!(key("2h") < key("1h") && key("1h") < key_at(SystemTime::now()));
        assert_eq!(key("100years"), key("1970-01-01"));
        assert_eq!(parse_time("01/03/2026").unwrap_err().code, Code::Invalid);
    }
}
