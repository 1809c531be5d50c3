//! `$dateAdd`, `$dateSubtract`, `$dateDiff` and `$dateTrunc`.

use anyhow::Result;

use super::args::{self, Setting, millis, setting};
use super::unit::{self, Unit};
use crate::lang::expr::Expr;
use crate::lang::expr::string::or_null;
use crate::lang::plan::Compiler;
use crate::value::{Spec, Value};

/// `sign` is 1 to add and -1 to subtract.
pub fn shift(compiler: &mut Compiler, spec: Spec, sign: i64) -> Result<Expr> {
    let args = compiler.named(spec, ["startDate", "unit", "amount", "timezone?"])?;
    let (unit, zone) = (args::unit(&args, 1)?, args::zone(&args, 3)?);
    Ok(Expr::lazy(args, move |args, row| {
        let (date, unit) = (or_null!(args[0].eval(row)?), setting!(unit, args, row));
        let (amount, zone) = (or_null!(args[2].eval(row)?), setting!(zone, args, row));
        let signed = amount.as_i64().and_then(|amount| amount.checked_mul(sign));
        let signed = signed.ok_or_else(|| amount.expected("a whole amount that fits 64 bits"))?;
        unit::add(millis(date)?, unit, signed, zone).map(Value::Date)
    }))
}

pub fn difference(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = compiler.named(spec, ["startDate", "endDate", "unit", "timezone?", "startOfWeek?"])?;
    let (unit, zone, weekday) = (args::unit(&args, 2)?, args::zone(&args, 3)?, args::start_of_week(&args, 4)?);
    Ok(Expr::lazy(args, move |args, row| {
        let (start, end) = (or_null!(args[0].eval(row)?), or_null!(args[1].eval(row)?));
        let unit = setting!(unit, args, row);
        let weekday = if unit == Unit::Week || weekday.is_checked { setting!(weekday, args, row) } else { 0 };
        let zone = setting!(zone, args, row);
        unit::difference(millis(start)?, millis(end)?, unit, zone, weekday).map(Value::Long)
    }))
}

pub fn truncate(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = compiler.named(spec, ["date", "unit", "binSize?", "timezone?", "startOfWeek?"])?;
    let (unit, zone, weekday) = (args::unit(&args, 1)?, args::zone(&args, 3)?, args::start_of_week(&args, 4)?);
    let size = Setting::new(&args, 2, 1, |size| {
        size.as_i64().filter(|&size| size > 0).ok_or_else(|| size.expected("a whole binSize of 1 or more"))
    })?;
    Ok(Expr::lazy(args, move |args, row| {
        let (date, unit, size) = (or_null!(args[0].eval(row)?), setting!(unit, args, row), setting!(size, args, row));
        let weekday = if unit == Unit::Week || weekday.is_checked { setting!(weekday, args, row) } else { 0 };
        let zone = setting!(zone, args, row);
        unit::truncate(millis(date)?, unit, size, zone, weekday).map(Value::Date)
    }))
}
