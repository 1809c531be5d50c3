//! Time zones: fixed offsets, and the names in the database that is built into the binary.

use std::cell::RefCell;

use anyhow::Result;
use hashbrown::HashMap;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::value::Value;
use crate::value::calendar::{CYCLE, DAY, Day, Local, SECOND, in_range};

/// In seconds. No zone has a rule before minus this, or anything but yearly rules after it.
const RULES_END: i64 = 2 * CYCLE_SECONDS;
const CYCLE_SECONDS: i64 = CYCLE * DAY / SECOND;

#[derive(Clone, Copy)]
pub enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i32),
    Named(&'static TimeZone),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    pub fn parse(value: Value) -> Result<Self> {
        let zone = match value.as_bytes() {
            Some(b"UTC") => Some(Self::UTC),
            Some([b'+', digits @ ..]) => offset(digits).map(Self::Fixed),
            Some([b'-', digits @ ..]) => offset(digits).map(|seconds| Self::Fixed(-seconds)),
            _ => value.as_str().and_then(named).map(Self::Named),
        };
        zone.ok_or_else(|| value.expected(r#"a time zone such as "Europe/Paris" or "+05:30""#))
    }

    /// Other names for the same clock, such as GMT, do not count.
    pub fn is_utc(self) -> bool {
        matches!(self, Self::Fixed(0))
    }

    #[inline]
    pub fn local(self, millis: i64) -> Local {
        match self {
            Self::Fixed(offset) => Local::new(millis, offset),
            Self::Named(rules) => Local::new(millis, offset_at(rules, millis.div_euclid(SECOND))),
        }
    }

    /// The date at which clocks show `time` milliseconds past the start of `day`.
    #[inline]
    pub fn instant(self, day: Day, time: i64) -> Result<i64> {
        // Lacking a date to go by, MongoDB takes the start of 1970, which nearly everywhere means standard time.
        self.instant_like(day, time, 0)
    }

    /// As [`Self::instant`]. If clocks show that time twice, the date `like` chooses summer time or standard time.
    #[inline]
    pub fn instant_like(self, day: Day, time: i64, like: i64) -> Result<i64> {
        let offset = match self {
            Self::Fixed(offset) => offset,
            Self::Named(rules) => {
                // A day that needs clamping is refused below.
                let midnight = day.0.clamp(-1 << 40, 1 << 40) * (DAY / SECOND);
                offset_of_wall(rules, midnight + time.div_euclid(SECOND), like)
            }
        };
        in_range(i128::from(day.0) * i128::from(DAY) + i128::from(time) - i128::from(i64::from(offset) * SECOND))
    }
}

/// `hh`, `hhmm` or `hh:mm`, in seconds.
fn offset(text: &[u8]) -> Option<i32> {
    let digits = match *text {
        [a, b] => [a, b, b'0', b'0'],
        [a, b, c, d] | [a, b, b':', c, d] => [a, b, c, d],
        _ => return None,
    };
    let worth = |(digit, seconds): (u8, i32)| digit.is_ascii_digit().then(|| i32::from(digit - b'0') * seconds);
    digits.into_iter().zip([36000, 3600, 600, 60]).map(worth).sum()
}

/// Each thread keeps the zones that it has met, so that one which comes from the data costs no lock.
fn named(name: &str) -> Option<&'static TimeZone> {
    thread_local!(static KNOWN: RefCell<HashMap<&'static str, &'static TimeZone>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if let Some(&rules) = known.get(name) {
            return Some(rules);
        }
        // The database ignores case, and MongoDB does not.
        let name = tzdb_data::normalize_name(name.as_bytes()).filter(|known| *known == name)?;
        let rules = &*Box::leak(Box::new(TimeZone::tzif(name, tzdb_data::find_raw(name.as_bytes())?).ok()?));
        known.insert(name, rules);
        Some(rules)
    })
}

/// A moment within jiff's range at which the same rule holds as at `second`.
fn equivalent(second: i64) -> Timestamp {
    let second = if second > RULES_END { RULES_END + second % CYCLE_SECONDS } else { second.max(-RULES_END) };
    Timestamp::from_second(second).unwrap_or_default()
}

fn offset_at(rules: &TimeZone, second: i64) -> i32 {
    rules.to_offset(equivalent(second)).seconds()
}

/// A skipped time moves forward. A repeated one is in standard time, unless `like` is a date in summer time.
fn offset_of_wall(rules: &TimeZone, wall: i64, like: i64) -> i32 {
    let is_summer = |second: i64| rules.to_offset_info(equivalent(second)).dst().is_dst();
    let (before, after) = match rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(equivalent(wall))).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
            return offset.seconds();
        }
        AmbiguousOffset::Fold { before, after } => (before.seconds(), after.seconds()),
    };
    match [before, after].map(|offset| is_summer(wall - i64::from(offset))) {
        [true, false] if is_summer(like.div_euclid(SECOND)) => before,
        [true, false] => after,
        // Standard time itself went back, as in an Irish winter, and MongoDB's choice depends on the side of Greenwich.
        _ => offset_at(rules, wall - i64::from(offset_at(rules, wall))),
    }
}
