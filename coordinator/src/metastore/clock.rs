//! The time, in the two forms that records store.

use std::time::SystemTime;

/// RFC 3339 to the second, which sorts as time does.
pub fn now() -> String {
    time_text(SystemTime::now())
}

pub fn time_text(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

/// In UTC. A date stands for its start.
pub fn parse_date_or_time(text: &str) -> Option<SystemTime> {
    let time = humantime::parse_rfc3339_weak(text);
    time.or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00"))).ok()
}

pub fn unix_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
