//! Counts, sizes, durations and times, as people and programs read them.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In units of a thousand, as file managers show it.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..999_500 => format!("{:.0} KB", bytes as f64 / 1e3),
        999_500..999_950_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.2} GB", bytes as f64 / 1e9),
    }
}

pub(super) fn duration(duration: Duration) -> String {
    match duration.as_secs().max(1) as usize {
        seconds @ ..120 => count(seconds, "second"),
        seconds => count(seconds.div_ceil(60), "minute"),
    }
}

/// In this machine's time zone.
pub(crate) fn local_time(time: SystemTime) -> String {
    TimeZone::system().to_datetime(timestamp(time)).strftime("%F %T").to_string()
}

/// RFC 3339 in UTC, to the second.
pub(crate) fn json_time(time: SystemTime) -> String {
    format!("{:.0}", timestamp(time))
}

/// A peer's clock can say anything.
fn timestamp(time: SystemTime) -> Timestamp {
    time.try_into().unwrap_or(Timestamp::UNIX_EPOCH)
}
