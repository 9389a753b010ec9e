//! The time, in the two forms that records store.

use std::time::SystemTime;

/// RFC 3339 to the second, which sorts as time does.
pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

pub fn unix_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
