//! Units of time, and adding, counting and truncating by them.

use anyhow::{Result, anyhow, ensure};

use super::zone::Zone;
use crate::value::Value;
use crate::value::calendar::{DAY, Day, HOUR, Local, MINUTE, SECOND, days_in_month, in_range};

/// More days or months than this lead out of the range of dates, and fewer cannot overflow on the way.
const MOST_STEPS: i64 = 1 << 42;
const LARGEST_CALENDAR_BIN: i64 = 100_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// A unit as a count of one of the three things that do not convert into each other.
enum Length {
    Millis(i64),
    Days(i64),
    Months(i64),
}

impl Unit {
    pub fn parse(value: Value) -> Result<Self> {
        Ok(match value.as_bytes().unwrap_or_default() {
            b"millisecond" => Self::Millisecond,
            b"second" => Self::Second,
            b"minute" => Self::Minute,
            b"hour" => Self::Hour,
            b"day" => Self::Day,
            b"week" => Self::Week,
            b"month" => Self::Month,
            b"quarter" => Self::Quarter,
            b"year" => Self::Year,
            _ => return Err(value.expected("year, quarter, month, week, day, hour, minute, second or millisecond")),
        })
    }

    /// Its length in UTC, which months and longer units lack.
    pub fn millis(self) -> Option<i64> {
        match self.length() {
            Length::Millis(millis) => Some(millis),
            Length::Days(days) => Some(days * DAY),
            Length::Months(_) => None,
        }
    }

    fn length(self) -> Length {
        match self {
            Self::Millisecond => Length::Millis(1),
            Self::Second => Length::Millis(SECOND),
            Self::Minute => Length::Millis(MINUTE),
            Self::Hour => Length::Millis(HOUR),
            Self::Day => Length::Days(1),
            Self::Week => Length::Days(7),
            Self::Month => Length::Months(1),
            Self::Quarter => Length::Months(3),
            Self::Year => Length::Months(12),
        }
    }
}

pub fn add_utc(millis: i64, unit: Unit, amount: i64) -> Result<i64> {
    add(millis, unit, amount, Zone::UTC)
}

/// Days and longer units keep the time on the clock. A day that the new month lacks becomes its last.
pub fn add(millis: i64, unit: Unit, amount: i64, zone: Zone) -> Result<i64> {
    let steps = |each: i64| amount.saturating_mul(each).clamp(-MOST_STEPS, MOST_STEPS);
    let (local, day) = match unit.length() {
        Length::Millis(each) => return in_range(i128::from(millis) + i128::from(amount) * i128::from(each)),
        Length::Days(each) => {
            let local = zone.local(millis);
            (local, Day(local.day.0 + steps(each)))
        }
        Length::Months(each) => {
            let local = zone.local(millis);
            let (year, month, day) = local.day.date();
            let month = month + steps(each);
            (local, Day::new(year, month, day.min(days_in_month(year, month))))
        }
    };
    zone.instant_like(day, local.time.into(), millis)
}

/// How many boundaries between units lie from `start` to `end`. Weeks begin on `weekday`.
pub fn difference(start: i64, end: i64, unit: Unit, zone: Zone, weekday: i64) -> Result<i64> {
    if unit == Unit::Millisecond {
        return end.checked_sub(start).ok_or_else(|| anyhow!("the difference does not fit 64 bits"));
    }
    let (start, end) = (zone.local(start), zone.local(end));
    Ok(match unit.length() {
        Length::Millis(each) => {
            let on_clock = |local: Local| local.day.0 * (DAY / each) + i64::from(local.time) / each;
            on_clock(end) - on_clock(start) + i64::from(start.offset - end.offset) * SECOND / each
        }
        Length::Days(1) => end.day.0 - start.day.0,
        Length::Days(each) => {
            (Day(end.day.0 + 1).forward_to(weekday).0 - Day(start.day.0 + 1).forward_to(weekday).0) / each
        }
        Length::Months(each) => end.day.months().div_euclid(each) - start.day.months().div_euclid(each),
    })
}

/// The start of the bin of `size` units that holds `millis`. Bins are counted from the start of 2000 in `zone`.
pub fn truncate(millis: i64, unit: Unit, size: i64, zone: Zone, weekday: i64) -> Result<i64> {
    let origin = Day::new(2000, 1, 1);
    let too_large = || anyhow!("the bin size {size} is too large");
    let floor = |count: i64, each: i64| count - count.rem_euclid(size * each);
    ensure!(unit < Unit::Day || size <= LARGEST_CALENDAR_BIN, too_large());
    match unit.length() {
        Length::Millis(each) => {
            let width = size.checked_mul(each).ok_or_else(too_large)?;
            let distance = in_range(i128::from(millis) - i128::from(zone.instant(origin, 0)?))?;
            in_range(i128::from(millis) - i128::from(distance.rem_euclid(width)))
        }
        Length::Days(each) => {
            let origin = if unit == Unit::Week { origin.forward_to(weekday) } else { origin };
            zone.instant(Day(origin.0 + floor(zone.local(millis).day.0 - origin.0, each)), 0)
        }
        Length::Months(each) => {
            zone.instant(Day::new(2000, 1 + floor(zone.local(millis).day.months() - origin.months(), each), 1), 0)
        }
    }
}
