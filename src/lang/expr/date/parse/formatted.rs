//! Reading a date in a format with `%` codes.

use super::cursor::{Cursor, month_name, month_numeral};
use super::{Fault, Parts, offset};
use crate::value::calendar::Day;

const MISFIT: Fault = "it does not fit the format";

/// The parts of an ISO 8601 week date.
#[derive(Default, PartialEq)]
struct WeekDate {
    year: Option<i32>,
    week: Option<i32>,
    weekday: Option<i32>,
}

pub fn read(text: &[u8], format: &[u8]) -> Result<Parts, Fault> {
    let (mut text, mut format) = (Cursor(text), format.iter());
    let (mut parts, mut iso) = (Parts::default(), WeekDate::default());
    while let Some(&byte) = format.next() {
        match if byte == b'%' { format.next() } else { None } {
            Some(b'j') if parts.year.is_none() => return Err("the format must have %Y before %j"),
            None | Some(b'%') => text.eat(&[byte]).then_some(()),
            Some(&code) => field(code, &mut text, &mut parts, &mut iso),
        }
        .ok_or(MISFIT)?;
    }
    if !text.0.is_empty() {
        return Err("it goes on past the end of the format");
    }
    if iso != WeekDate::default() {
        if parts.year.or(parts.month).or(parts.day).is_some() {
            return Err("the format mixes an ISO week date with a calendar date");
        }
        let year = iso.year.ok_or("the format must have %G with %V or %u")?;
        parts.set_day(Day::from_iso(year.into(), iso.week.unwrap_or(1).into(), iso.weekday.unwrap_or(1).into()));
    }
    Ok(parts)
}

fn field(code: u8, text: &mut Cursor, parts: &mut Parts, iso: &mut WeekDate) -> Option<()> {
    match code {
        b'Y' => parts.year = Some(text.number(1, 4, 9999)?),
        b'm' => parts.month = Some(text.number(1, 2, 99)?),
        b'd' => parts.day = Some(text.number(1, 2, 99)?),
        b'H' => parts.hour = Some(text.number(1, 2, 99)?),
        b'M' => parts.minute = Some(text.number(2, 2, 99)?),
        b'S' => parts.second = Some(text.number(2, 2, 99)?),
        b'L' => parts.microsecond = Some(text.fraction(3)?),
        b'G' => iso.year = Some(text.number(1, 4, 9999)?),
        b'V' => iso.week = Some(text.number(1, 2, 99).filter(|week| (1..=53).contains(week))?),
        b'u' => iso.weekday = Some(text.number(1, 1, 7).filter(|&weekday| weekday > 0)?),
        // MongoDB counts from 0 here, although it writes %j from 1.
        b'j' => parts.set_day(Day::new(parts.year?.into(), 1, i64::from(text.number(1, 3, 999)?) + 1)),
        b'z' => parts.offset = Some(offset::in_format(text)?),
        b'Z' => parts.offset = Some(text.sign()? * text.number(1, 7, i32::MAX)? * 60),
        _ => {
            let word = text.word();
            parts.month = Some(month_name(word).or_else(|| month_numeral(word))?);
        }
    }
    Some(())
}
