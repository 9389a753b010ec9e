//! What stands for a token or a person in a browser, so that no token is put in a link or left in
//! its storage. A code is spent on one session.

use std::time::{Duration, SystemTime};

use ridgeline_proto::Result;
use serde::{Deserialize, Serialize};

use crate::metastore::clock::{now, time_text};
use crate::metastore::store::{Records, from_json};

/// Both are by the hash of the secret.
pub const CODE_PREFIX: &str = "sign-in/";
pub const SESSION_PREFIX: &str = "session/";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// A stored record: a code or a session.
#[derive(Serialize, Deserialize)]
pub struct Pass {
    #[serde(rename = "token")]
    pub holder: String,
    /// RFC 3339, which sorts as time does.
    pub expires: String,
}

impl Pass {
    /// It ends after [`LIFETIME`], or at `latest` if that is sooner.
    pub fn new(holder: &str, latest: Option<String>) -> Self {
        let expires = latest.into_iter().fold(time_text(SystemTime::now() + LIFETIME), Ord::min);
        Self { holder: holder.into(), expires }
    }

    /// Also clears out those of its kind that have expired.
    pub fn issue(self, records: &mut Records, prefix: &str, hash: &str) -> Result<Self> {
        for (key, pass) in records.page(prefix, "", usize::MAX)? {
            if from_json::<Self>(&pass)?.expires <= now() {
                records.delete(&key);
            }
        }
        records.put(&format!("{prefix}{hash}"), &self);
        Ok(self)
    }

    pub fn find(records: &mut Records, prefix: &str, hash: &str) -> Result<Option<Self>> {
        records.get(&format!("{prefix}{hash}"))
    }

    /// Has all of somebody's codes and sessions end by `time`.
    pub fn end_all(records: &mut Records, holder: &str, time: &str) -> Result<()> {
        for prefix in [CODE_PREFIX, SESSION_PREFIX] {
            for (key, pass) in records.page(prefix, "", usize::MAX)? {
                let pass: Self = from_json(&pass)?;
                if pass.holder == holder && *pass.expires > *time {
                    records.put(&key, &Self { expires: time.into(), ..pass });
                }
            }
        }
        Ok(())
    }
}
