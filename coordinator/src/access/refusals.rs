//! Records refused calls, but not so many that they could fill the disk or bury other records.
//!
//! Each name has a limit of its own, and all unknown callers share one, so a flood hides nobody
//! else's refusals. Those past the limit are counted, and the count is recorded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ridgeline_proto::{Code, Error};
use serde_json::{Value, json};

use super::audit::{Action, AuditEntry, AuditTrail};
use super::caller::Caller;

/// Who the trail says called, if the secret was missing or is not one of this cluster's.
pub const UNKNOWN: &str = "(unknown)";
const WINDOW: Duration = Duration::from_secs(60);
const MAX_RECORDS_A_WINDOW: u64 = 10;

#[derive(Clone)]
pub struct Refusals {
    pub audit: AuditTrail,
    /// By name: when its window began, and how many refusals it has had since.
    pub windows: Arc<Mutex<HashMap<String, (Instant, u64)>>>,
}

impl Refusals {
    /// Passes on the error, and records it if it refuses the caller and not the request.
    pub async fn note(&self, who: &str, gallery: &str, asked: Value, error: Error) -> Error {
        if !matches!(error.code, Code::Unauthenticated | Code::Forbidden) {
            return error;
        }
        let count = {
            let mut windows = self.windows.lock().expect("no holder panics");
            let (_, count) = windows.entry(who.into()).or_insert((Instant::now(), 0));
            *count += 1;
            *count
        };
        if count <= MAX_RECORDS_A_WINDOW {
            let entry = entry(who, asked).in_gallery(gallery);
            self.write(entry, json!({ "error": error.message })).await;
        }
        error
    }

    /// Ends the windows whose time is up.
    pub async fn sum_up(&self) {
        let ended: Vec<_> = {
            let mut windows = self.windows.lock().expect("no holder panics");
            windows.extract_if(|_, (began, _)| began.elapsed() >= WINDOW).collect()
        };
        for (who, (_, count)) in ended {
            if count > MAX_RECORDS_A_WINDOW {
                let left_out = json!({ "more_refusals": count - MAX_RECORDS_A_WINDOW });
                self.write(entry(&who, json!({ "seconds": WINDOW.as_secs() })), left_out).await;
            }
        }
    }

    async fn write(&self, entry: AuditEntry, result: Value) {
        if let Err(error) = self.audit.record(entry, Ok(()), |()| result).await {
            tracing::warn!(%error, "a refusal is missing from the audit trail");
        }
    }
}

fn entry(who: &str, asked: Value) -> AuditEntry {
    AuditEntry::new(&Caller::new(who.into(), Vec::new()), Action::Refuse, asked)
}
