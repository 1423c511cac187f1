//! Times in the past, as people type them.

use std::time::SystemTime;

use jiff::civil::{DateTime, Time};
use jiff::{Span, Timestamp, ZonedDateTime};

use super::error::{Error, Result};

const EXAMPLES: &str = "write it as 10m, 2 hours ago, yesterday, 2026-12-29 14:00 or in RFC 3339";

/// The time that a person means at `now`, in whose zone a date or a time of day is read. A day alone
/// means its start.
pub fn parse_time(typed: &str, now: &ZonedDateTime) -> Result<SystemTime> {
    let invalid = |reason: &str| Error::invalid("time", typed, reason);
    if typed.trim().trim_end_matches("ago").trim_end().ends_with('M')
        && typed.to_lowercase().trim().parse::<Span>().is_ok()
        && !typed.trim().starts_with('P')
    {
        return Err(invalid("M could be minutes or months; write m or mo"));
    }
    let text = typed.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let local = |time: DateTime| {
        let zoned = now.time_zone().to_ambiguous_timestamp(time).unambiguous();
        zoned.map_err(|_| invalid("the clocks changed then; add the offset from UTC, as in +01:00"))
    };
    let (first, rest) = text.split_once(' ').unwrap_or((&text, "00:00"));
    let day = match first {
        "today" => Some(now.date()),
        "yesterday" => now.date().yesterday().ok(),
        _ => None,
    };
    let time = if text == "now" {
        now.timestamp()
    } else if let Some(day) = day {
        local(day.to_datetime(time_of_day(rest).ok_or_else(|| invalid(EXAMPLES))?))?
    } else if let Ok(time) = text.parse::<Timestamp>() {
        time
    } else if let Ok(time) = text.parse::<DateTime>() {
        local(time)?
    } else if let Some(time) = time_of_day(&text) {
        local(now.date().to_datetime(time))?
    } else {
        let span: Span = text.parse().map_err(|_| invalid(EXAMPLES))?;
        now.checked_sub(span.abs()).map_err(|_| invalid("that is too long ago"))?.timestamp()
    };
    if time.as_second() > now.timestamp().as_second() + 1 {
        return Err(invalid("it is in the future"));
    }
    time.max(Timestamp::UNIX_EPOCH).try_into().map_err(|_| invalid("that is too long ago"))
}

/// Only with a colon, since a bare number could be anything.
fn time_of_day(text: &str) -> Option<Time> {
    let is_plain = text.contains(':') && text.chars().all(|c| c == ':' || c.is_ascii_digit());
    let zero = if text.find(':') == Some(1) { "0" } else { "" };
    is_plain.then(|| format!("{zero}{text}").parse().ok())?
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    fn parse(text: &str) -> String {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2026-12-30T11:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        match parse_time(text, &now) {
            Ok(time) => Timestamp::try_from(time).unwrap().strftime("%m-%d %R").to_string(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_time_is_read_as_people_type_it() {
        for (typed, utc) in [
            ("10m", "12-30 10:50"),
            ("10 min ago", "12-30 10:50"),
            (" 2  Hours AGO\r\n", "12-30 09:00"),
            ("1h30m", "12-30 09:30"),
            ("P1D", "12-29 11:00"),
            ("1mo", "11-30 11:00"),
            ("now", "12-30 11:00"),
            ("Yesterday", "12-28 23:00"),
            ("yesterday 14:00", "12-29 13:00"),
            ("9:15", "12-30 08:15"),
            ("2026-12-29", "12-28 23:00"),
            ("2026-12-29 14:00", "12-29 13:00"),
            ("2026-07-01 14:00:59", "07-01 12:00"),
            ("2026-12-29T14:00:00Z", "12-29 14:00"),
            ("2026-12-29t14:00:00.5-05:00", "12-29 19:00"),
        ] {
            assert_eq!(parse(typed), utc, "{typed}");
        }
    }

    #[test]
    fn a_time_that_is_unclear_or_to_come_is_refused() {
        for (typed, cause) in [
            ("", "write it as"),
            ("10", "write it as"),
            ("01/02/2026", "write it as"),
            ("yesterday evening", "write it as"),
            ("6M", "minutes or months"),
            ("2026-10-25 02:30", "clocks changed"),
            ("14:00", "future"),
            ("2027-01-01", "future"),
            ("19000y", "too long ago"),
        ] {
            assert!(parse(typed).contains(cause), "{typed}: {}", parse(typed));
        }
    }
}
