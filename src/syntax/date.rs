//! Dates as JavaScript and Python build them, in milliseconds since 1970. With no zone they are UTC.

use anyhow::{Result, ensure};

use jiff::fmt::{rfc2822, strtime};

use super::constructor::{Call, double, whole};
use crate::value::calendar::{DAY, Day, days_in_month};
use crate::value::{Value, extended};

/// `new Date(…)`, of text, milliseconds, or parts that may overflow into each other.
pub fn javascript(call: &Call) -> Result<i64> {
    match call.args {
        [Value::Date(date)] => return Ok(*date),
        [Value::String(text)] => return parse(text),
        [milliseconds] => return whole(*milliseconds),
        _ => {}
    }
    let parts = call.bind(["year", "month", "day?", "hour?", "minute?", "second?", "millisecond?"])?;
    let [year, month, day, hour, minute, second, millisecond] = integers(parts)?;
    let (year, month) = (year.unwrap_or(0), month.unwrap_or(0));
    let year = if (0..100).contains(&year) { year + 1900 } else { year };
    let first = midnight(year + month.div_euclid(12), month.rem_euclid(12) + 1, 1)?;
    Ok(first + (day.unwrap_or(1) - 1) * DAY + clock([hour, minute, second]) + millisecond.unwrap_or(0))
}

/// `datetime(…)`. A zone has become its offset in milliseconds.
pub fn python(call: &Call) -> Result<i64> {
    let [parts @ .., zone] =
        call.bind(["year", "month", "day", "hour?", "minute?", "second?", "microsecond?", "tzinfo?"])?;
    let [year, month, day, hour, minute, second, micro] = integers(parts)?;
    let limits = [(hour, 24), (minute, 60), (second, 60), (micro, 1_000_000)];
    ensure!(limits.iter().all(|(part, end)| (0..*end).contains(&part.unwrap_or(0))), "there is no such time");
    let [offset] = integers([zone])?;
    let date = midnight(year.unwrap_or(0), month.unwrap_or(0), day.unwrap_or(0))?;
    Ok(date + clock([hour, minute, second]) + micro.unwrap_or(0) / 1000 - offset.unwrap_or(0))
}

/// The length of `timedelta(…)`.
pub fn duration(call: &Call) -> Result<f64> {
    let parts = call.bind(["days?", "seconds?", "microseconds?", "milliseconds?", "minutes?", "hours?", "weeks?"])?;
    let units = [DAY as f64, 1e3, 1e-3, 1.0, 6e4, 36e5, 7.0 * DAY as f64];
    parts.into_iter().zip(units).filter(|(part, _)| !part.is_missing()).map(|(n, unit)| Ok(double(n)? * unit)).sum()
}

/// Parts of 32 bits cannot overflow when they are added up.
fn integers<const N: usize>(parts: [Value; N]) -> Result<[Option<i64>; N]> {
    let mut integers = [None; N];
    for (integer, part) in integers.iter_mut().zip(parts).filter(|(_, part)| !part.is_nullish()) {
        *integer = Some(i32::try_from(whole(part)?).map_err(|_| part.expected("a smaller number"))?.into());
    }
    Ok(integers)
}

fn midnight(year: i64, month: i64, day: i64) -> Result<i64> {
    let is_date = year.abs() < 10_000 && (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day);
    ensure!(is_date, "there is no date {year}-{month:02}-{day:02}");
    Ok(Day::new(year, month, day).0 * DAY)
}

fn clock(parts: [Option<i64>; 3]) -> i64 {
    parts.iter().fold(0, |sum, part| sum * 60 + part.unwrap_or(0)) * 1000
}

/// ISO 8601, RFC 2822, or one of the other spellings that JavaScript reads.
pub fn parse(text: &[u8]) -> Result<i64> {
    let rfc_2822 = || rfc2822::DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text).ok();
    extended::date(text).or_else(|error| {
        rfc_2822().map(|time| time.as_millisecond()).or_else(|| loose(str::from_utf8(text).ok()?)).ok_or(error)
    })
}

fn loose(text: &str) -> Option<i64> {
    const DATES: [&str; 8] =
        ["%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%B %d, %Y", "%b %d, %Y", "%a %b %d %Y", "%Y-%m", "%Y"];
    const TIMES: [&str; 4] = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S GMT%z"];
    let text = text.split_once(" (").map_or(text, |(text, _zone_name)| text);
    let formats = DATES.iter().flat_map(|date| TIMES.map(|time| format!("{date}{time}")));
    // A year of fewer digits is more likely a day or a month in some other order.
    let time = formats.filter_map(|format| strtime::parse(format, text).ok()).find(|time| time.year() >= Some(1000))?;
    let date = midnight(time.year()?.into(), time.month().unwrap_or(1).into(), time.day().unwrap_or(1).into()).ok()?;
    let offset = time.offset().map_or(0, |offset| i64::from(offset.seconds()) * 1000);
    Some(date + clock([time.hour(), time.minute(), time.second()].map(|part| part.map(i64::from))) - offset)
}
