//! The arguments that date operators share.

use anyhow::Result;

use super::unit::Unit;
use super::zone::Zone;
use crate::lang::expr::{Expr, Prepared};
use crate::value::calendar::{SECOND, WEEKDAYS, find_name};
use crate::value::{Row, Value};

/// A date, or the moment in a timestamp or an ObjectId.
#[inline]
pub fn millis(value: Value) -> Result<i64> {
    match value {
        Value::Date(millis) => Ok(millis),
        Value::Timestamp(time) => Ok((time >> 32) as i64 * SECOND),
        Value::ObjectId([a, b, c, d, ..]) => Ok(i64::from(i32::from_be_bytes([a, b, c, d])) * SECOND),
        _ => Err(value.expected("a date, a timestamp or an ObjectId")),
    }
}

/// An argument that is nearly always constant, and that makes the result null when it is null or missing.
pub struct Setting<T> {
    /// Its place among the operator's arguments.
    at: usize,
    prepared: Prepared<Option<T>>,
    /// It is a constant that was checked up front. MongoDB then heeds a null even where the setting is not needed.
    pub is_checked: bool,
}

impl<T: Copy + Send + Sync + 'static> Setting<T> {
    /// `default` stands for an argument that was left out.
    pub fn new(args: &[Expr], at: usize, default: T, parse: fn(Value) -> Result<T>) -> Result<Self> {
        // A call on constants alone is evaluated at once, and there a null may hide a bad setting.
        Self::build(args, at, default, parse, args.iter().any(|arg| arg.constant().is_none()))
    }

    /// As [`Self::new`], but a bad constant is an error only once a document needs it.
    pub fn deferred(args: &[Expr], at: usize, default: T, parse: fn(Value) -> Result<T>) -> Result<Self> {
        Self::build(args, at, default, parse, false)
    }

    fn build(args: &[Expr], at: usize, default: T, parse: fn(Value) -> Result<T>, check_now: bool) -> Result<Self> {
        let default = args[at].is_absent().then_some(default);
        let prepare = move |value: Value| if value.is_nullish() { Ok(default) } else { parse(value).map(Some) };
        let prepared =
            if check_now { Prepared::new(&args[at], prepare)? } else { Prepared::deferred(&args[at], prepare) };
        Ok(Self { at, prepared, is_checked: check_now && args[at].constant().is_some() })
    }

    #[inline]
    pub fn get(&self, args: &[Expr], row: &Row) -> Result<Option<T>> {
        let arg = &args[self.at];
        Ok(*self.prepared.get(arg.constant().map_or_else(|| arg.eval(row), Ok)?)?)
    }
}

pub fn zone(args: &[Expr], at: usize) -> Result<Setting<Zone>> {
    Setting::new(args, at, Zone::UTC, Zone::parse)
}

pub fn unit(args: &[Expr], at: usize) -> Result<Setting<Unit>> {
    Setting::new(args, at, Unit::Millisecond, Unit::parse)
}

/// The day on which weeks start, from 0 for Sunday.
pub fn start_of_week(args: &[Expr], at: usize) -> Result<Setting<i64>> {
    Setting::new(args, at, 0, |value| {
        let weekday = value.as_bytes().and_then(|name| find_name(&WEEKDAYS, name));
        weekday.ok_or_else(|| value.expected("a day of the week as startOfWeek"))
    })
}

/// The value of a [`Setting`], unless it is null or missing: then the operator gives null at once.
macro_rules! setting {
    ($setting:expr, $args:expr, $row:expr) => {
        match $setting.get($args, $row)? {
            Some(setting) => setting,
            None => return Ok(Value::Null),
        }
    };
}
pub(super) use setting;
