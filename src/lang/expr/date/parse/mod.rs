//! From text to a date, with a format or without.

mod cursor;
mod formatted;
mod free;
mod offset;

use anyhow::{Error, Result, anyhow, bail, ensure};

use super::zone::Zone;
use crate::value::calendar::{Day, HOUR, MINUTE, SECOND, days_in_month};

/// What the text says, before it is checked against the calendar.
#[derive(Clone, Copy, Default)]
struct Parts {
    year: Option<i32>,
    month: Option<i32>,
    day: Option<i32>,
    hour: Option<i32>,
    minute: Option<i32>,
    second: Option<i32>,
    microsecond: Option<i32>,
    /// Seconds ahead of UTC.
    offset: Option<i32>,
    /// The date moves forward to it.
    weekday: Option<i32>,
}

/// Why a text is no date.
type Fault = &'static str;

impl Parts {
    fn set_day(&mut self, day: Day) {
        let (year, month, day) = day.date();
        (self.year, self.month, self.day) = (Some(year as i32), Some(month as i32), Some(day as i32));
    }

    fn resolve(self, zone: Zone) -> Result<i64> {
        let [Some(year), Some(month), Some(day)] = [self.year, self.month, self.day].map(|part| part.map(i64::from))
        else {
            bail!("it needs a year, a month and a day");
        };
        let is_real = (1..=12).contains(&month) && day >= 1 && (day <= 28 || day <= days_in_month(year, month));
        ensure!(is_real, "the calendar has no such day");
        let [hour, minute, second, micros] =
            [self.hour, self.minute, self.second, self.microsecond].map(|part| i64::from(part.unwrap_or(0)));
        ensure!(hour < 24 && minute < 60 && second < 60, "the clock has no such time");
        ensure!(self.offset.is_none() || zone.is_utc(), "it has a time zone of its own, so no timezone can be given");

        let day = Day::new(year, month, day);
        let day = self.weekday.map_or(day, |weekday| day.forward_to(weekday.into()));
        let time = hour * HOUR + minute * MINUTE + second * SECOND;
        let whole_seconds = self.offset.map_or(zone, Zone::Fixed).instant(day, time)?;
        // MongoDB counts microseconds, which narrows the range and rounds toward 1970.
        let micros = whole_seconds.checked_mul(1000).and_then(|whole| whole.checked_add(micros));
        micros.map(|micros| micros / 1000).ok_or_else(|| anyhow!("it is too far from 1970"))
    }
}

/// What `$toDate` makes of a string. An error gives only the reason, and leaves naming the text to the caller.
pub fn parse_text(text: &[u8]) -> Result<i64> {
    parse(text, None, Zone::UTC)
}

/// `format` has been checked. `zone` is that of a text which names none.
pub fn parse(text: &[u8], format: Option<&[u8]>, zone: Zone) -> Result<i64> {
    let parts = format.map_or_else(|| free::read(text), |format| formatted::read(text, format));
    parts.map_err(Error::msg)?.resolve(zone)
}
