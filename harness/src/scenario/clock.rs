//! Reads `clock`, and the `advance` of a step.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Datelike};

use super::context::Context;
use super::shapes::At;
use crate::error::Mistake;

/// The kernel counts nanoseconds in 63 bits, which end in 2262.
const LAST_YEAR: i32 = 2199;
const DAY: u64 = 86_400;
const MAX_ADVANCE_DAYS: u64 = 36_500;
const UNITS: [(char, u64); 4] = [('d', DAY), ('h', 3600), ('m', 60), ('s', 1)];

pub(super) fn read_start(written: &At<String>) -> Result<SystemTime, Mistake> {
    let start = DateTime::parse_from_rfc3339(written).map_err(|_| {
        let help = "give a date, a time and an offset, such as \"2027-03-28T01:30:00+01:00\"";
        written.mistake(format!("`{}` is not a moment in time", written.value), help)
    })?;
    if start.timestamp() < 0 || start.year() > LAST_YEAR {
        let help = format!("give a time from 1970 to {LAST_YEAR}");
        return Err(written.mistake("a world's clock cannot show this time", help));
    }
    Ok(start.into())
}

pub(super) fn read_advance(written: &At<String>, context: &Context) -> Result<Duration, Mistake> {
    if !context.has_clock {
        let help = "give the scenario one, such as clock = \"2027-01-01T12:00:00Z\"";
        return Err(written.mistake("`advance` needs a `clock` to move", help));
    }
    let is_usable = |seconds: &u64| (1..=MAX_ADVANCE_DAYS * DAY).contains(seconds);
    seconds(written).filter(is_usable).map(Duration::from_secs).ok_or_else(|| {
        let help = format!(
            "write it as \"15d\", \"2h\", \"5m\", \"90s\" or \"1d12h\", from 1s to {MAX_ADVANCE_DAYS}d"
        );
        written.mistake(format!("the clock cannot advance by `{}`", written.value), help)
    })
}

/// Each unit may come once, from the largest down.
fn seconds(mut text: &str) -> Option<u64> {
    let mut total = 0;
    for (unit, length) in UNITS {
        if let Some((count, rest)) = text.split_once(unit) {
            total += u64::from(count.parse::<u32>().ok()?) * length;
            text = rest;
        }
    }
    text.is_empty().then_some(total)
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("1d12h", Some(129_600))]
    #[case("5m90s", Some(390))]
    #[case("15", None)]
    #[case("-1d", None)]
    #[case("1h1d", None)]
    #[case("1.5h", None)]
    #[case("99999999999999999999d", None)]
    fn a_length_of_time_is_read(#[case] text: &str, #[case] seconds: Option<u64>) {
        assert_eq!(super::seconds(text), seconds);
    }
}
