//! Taking a date apart, and putting one together.

use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};

use super::args::{self, Setting, millis, setting};
use crate::lang::expr::Expr;
use crate::lang::expr::string::or_null;
use crate::lang::plan::Compiler;
use crate::value::calendar::{Day, HOUR, Local, MINUTE, SECOND, in_range};
use crate::value::{Spec, Value};

/// An operator on a date, an array of one date, or `{date, timezone}`.
pub fn part(compiler: &mut Compiler, spec: Spec, read: impl Fn(Local) -> i64 + Send + Sync + 'static) -> Result<Expr> {
    typed_part(compiler, spec, move |local| Value::Int(read(local) as i32))
}

/// As [`part`], for a result that is not an Int32.
pub fn typed_part(
    compiler: &mut Compiler,
    spec: Spec,
    read: impl Fn(Local) -> Spec + Send + Sync + 'static,
) -> Result<Expr> {
    let args = match spec {
        Value::Document(named) if !named.iter().next().is_some_and(|first| first.name.starts_with(b"$")) => {
            compiler.named(spec, ["date", "timezone?"])?
        }
        _ => compiler.exactly(spec).map(|[date]| [date, Expr::Absent])?,
    };
    let zone = args::zone(&args, 1)?;
    Ok(Expr::lazy(args, move |args, row| {
        let date = or_null!(args[0].eval(row)?);
        Ok(read(setting!(zone, args, row).local(millis(date)?)))
    }))
}

pub fn to_parts(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = compiler.named(spec, ["date", "timezone?", "iso8601?"])?;
    let zone = args::zone(&args, 1)?;
    let is_iso = Setting::deferred(&args, 2, false, |flag| match flag {
        Value::Bool(is_iso) => Ok(is_iso),
        _ => Err(flag.expected("true or false as iso8601")),
    })?;
    Ok(Expr::lazy(args, move |args, row| {
        let (date, zone, is_iso) = (args[0].eval(row)?, setting!(zone, args, row), setting!(is_iso, args, row));
        let local = zone.local(millis(or_null!(date))?);
        let (names, (year, middle, day)) = match is_iso {
            true => (ISO_PARTS, (local.day.iso_year(), local.day.iso_week(), local.day.iso_weekday())),
            false => (CALENDAR_PARTS, local.day.date()),
        };
        let parts = [year, middle, day, local.hour(), local.minute(), local.second(), local.millisecond()];
        Ok(Value::document(names.into_iter().zip(parts.map(Value::integer)), row.arena))
    }))
}

const CALENDAR_PARTS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "millisecond"];
const ISO_PARTS: [&str; 7] = ["isoWeekYear", "isoWeek", "isoDayOfWeek", "hour", "minute", "second", "millisecond"];

const SHORT: RangeInclusive<i64> = -32768..=32767;
const ANY: RangeInclusive<i64> = i64::MIN..=i64::MAX;
const MICROS_FIT: RangeInclusive<i64> = i64::MIN / 1000..=i64::MAX / 1000;
/// The default and the range of each part.
const LIMITS: [(i64, RangeInclusive<i64>); 7] =
    [(1, 1..=9999), (1, SHORT), (1, SHORT), (0, SHORT), (0, SHORT), (0, ANY), (0, MICROS_FIT)];

/// A part outside its usual range carries into the next larger one.
pub fn from_parts(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    #[rustfmt::skip]
    let [year, month, day, iso_year, iso_week, iso_day, time @ ..] = compiler.named(spec, [
        "year?", "month?", "day?", "isoWeekYear?", "isoWeek?", "isoDayOfWeek?",
        "hour?", "minute?", "second?", "millisecond?", "timezone?",
    ])?;
    let (mut date, mut unused) = ([year, month, day], [iso_year, iso_week, iso_day]);
    let is_iso = date[0].is_absent();
    if is_iso {
        std::mem::swap(&mut date, &mut unused);
    }
    ensure!(!date[0].is_absent(), r#"the argument "year" or "isoWeekYear" is required"#);
    ensure!(unused.iter().all(Expr::is_absent), "the parts of a calendar date and of an ISO week date cannot be mixed");

    let args: Vec<_> = date.into_iter().chain(time).collect();
    let zone = args::zone(&args, 7)?;
    Ok(Expr::lazy(args, move |args, row| {
        let zone = setting!(zone, args, row);
        let mut parts = LIMITS.map(|(default, _)| default);
        // MongoDB looks at the time first, which decides between null and an error.
        for at in [3, 4, 5, 6, 0, 1, 2].into_iter().filter(|&at| !args[at].is_absent()) {
            let (value, range) = (or_null!(args[at].eval(row)?), &LIMITS[at].1);
            let Some(part) = value.as_i64().filter(|part| range.contains(part)) else {
                let name = if is_iso { ISO_PARTS[at] } else { CALENDAR_PARTS[at] };
                bail!(value.expected(&format!("a whole {name} from {} to {}", range.start(), range.end())));
            };
            parts[at] = part;
        }
        let [year, middle, day, time @ ..] = parts;
        let day = if is_iso { Day::from_iso(year, middle, day) } else { Day::new(year, middle, day) };
        let time = time.into_iter().zip([HOUR, MINUTE, SECOND, 1]).map(|(n, each)| i128::from(n) * i128::from(each));
        zone.instant(day, in_range(time.sum())?).map(Value::Date)
    }))
}
