//! The audit trail: who did what, when, and what came of it. It holds no biometric data.

use std::time::{Duration, SystemTime};

use futures::stream::{self, Stream, TryStreamExt};
use ridgeline_node::blocking;
use ridgeline_proto::peer::{KeyRange, KeyValue, Transaction};
use ridgeline_proto::retry::through_failover;
use ridgeline_proto::v1::{AuditRecord, ReadAuditRequest};
use ridgeline_proto::{Code, Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::caller::Caller;
use crate::metastore::gallery::Gallery;
use crate::metastore::generation::Generation;
use crate::metastore::store::{Store, from_json, to_json};

/// A key is this, the time and a random number, so keys are in order of time.
const RECORD_PREFIX: &str = "record/";
const PAGE: usize = 500;

#[derive(Clone, Copy)]
pub enum Action {
    Search,
    Enroll,
    Delete,
    ReadImage,
    CreateGallery,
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
}

/// In the order of [`Action`].
const ACTION_NAMES: [&str; 19] = [
    "search",
    "enroll",
    "delete",
    "read-image",
    "create-gallery",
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

    fn passes(&self, filter: &ReadAuditRequest) -> bool {
        let pairs = [
            (&filter.who, &self.who),
            (&filter.action, &self.action),
            (&filter.gallery, &self.gallery),
            (&filter.request_id, &self.request_id),
        ];
        pairs.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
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
        }
    }
}

#[derive(Clone)]
pub struct AuditTrail {
    pub store: Store,
}

impl AuditTrail {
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

    async fn write_entry(&self, entry: &AuditEntry) -> Result<()> {
        let pair = |value| KeyValue { key: entry.key.clone(), value };
        let transaction = Transaction {
            // An opening record that arrives late must not replace the outcome.
            expected: entry.result.is_null().then(|| pair(None)).into_iter().collect(),
            written: vec![pair(Some(to_json(entry)))],
            ..Default::default()
        };
        let written = through_failover(|| self.store.commit(&transaction)).await;
        written.map(drop).map_err(|error| {
            error.code.because(format!("the audit trail cannot be written: {error}"))
        })
    }

    pub async fn read_audit(
        &self,
        filter: ReadAuditRequest,
    ) -> Result<impl Stream<Item = Result<AuditRecord>> + use<>> {
        if !filter.action.is_empty() && !ACTION_NAMES.contains(&&*filter.action) {
            return Err(
                Code::Invalid.because(format!("the actions are {}", ACTION_NAMES.join(", ")))
            );
        }
        let from = parse_time(&filter.since)?.map(key_at).unwrap_or_default();
        let until = parse_time(&filter.until)?.map(key_at);
        self.store.read().await?;

        let trail = self.store.clone();
        let pages = stream::try_unfold(Some(from), move |from| {
            let (trail, until) = (trail.clone(), until.clone());
            blocking(move || {
                let Some(from) = from else { return Ok(None) };
                let mut page = trail.read_stale()?.page(RECORD_PREFIX, &from, PAGE + 1)?;
                page.retain(|(key, _)| until.as_ref().is_none_or(|until| key < until));
                let next = page.split_off(page.len().min(PAGE)).pop().map(|(key, _)| key);
                let entries: Vec<_> =
                    page.iter().map(|(_, value)| from_json::<AuditEntry>(value)).collect();
                Ok(Some((stream::iter(entries), next)))
            })
        });
        let passing = move |entry: AuditEntry| {
            std::future::ready(Ok(entry.passes(&filter).then(|| entry.public())))
        };
        Ok(pages.try_flatten().try_filter_map(passing))
    }

    /// Erases the records that are older than the retention.
    pub async fn expire(&self, retention: Duration) -> Result<()> {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let end = key_at(SystemTime::UNIX_EPOCH + since_1970.saturating_sub(retention));
        let oldest = self.store.read_stale()?.page(RECORD_PREFIX, "", 1)?.pop();
        if let Some((start, _)) = oldest.filter(|(key, _)| *key < end) {
            let erased = vec![KeyRange { start, end }];
            self.store.commit(&Transaction { erased, ..Default::default() }).await?;
        }
        Ok(())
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
    let time = (humantime::parse_rfc3339_weak(text).ok())
        .or_else(|| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")).ok())
        .or_else(|| humantime::parse_duration(text).ok().and_then(ago));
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
