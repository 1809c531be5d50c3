//! `$dateToString` and `$dateFromString`.

use anyhow::{Context, Result, anyhow};

use super::args::{self, millis};
use super::format::{self, ISO_LOCAL, ISO_UTC, READ_CODES, WRITTEN_CODES};
use super::parse::parse;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Row, Spec, Value};

/// The place of the format among the arguments of both operators.
const FORMAT: usize = 1;

/// Gives the format for a document, if there is one. A good constant is checked only once.
fn format_reader(
    args: &[Expr],
    codes: &'static [u8],
) -> impl for<'a> Fn(&[Expr], &Row<'a>) -> Result<Option<&'a [u8]>> + use<> {
    let ready = args[FORMAT].constant().and_then(|format| format::checked(format, codes).ok());
    move |args, row| match ready {
        Some(format) => Ok(Some(format)),
        None => match args[FORMAT].eval(row)? {
            format if format.is_nullish() => Ok(None),
            format => format::checked(format, codes).map(Some),
        },
    }
}

fn on_null<'a>(arg: &Expr, row: &Row<'a>) -> Result<Value<'a>> {
    if arg.is_absent() { Ok(Value::Null) } else { arg.eval(row) }
}

pub fn to_string(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = compiler.named(spec, ["date", "format?", "timezone?", "onNull?"])?;
    let (format, zone) = (format_reader(&args, WRITTEN_CODES), args::zone(&args, 2)?);
    Ok(Expr::lazy(args, move |args, row| {
        let (date, format, zone) = (args[0].eval(row)?, format(args, row)?, zone.get(args, row)?);
        if date.is_nullish() {
            return on_null(&args[3], row);
        }
        let (zone, format) = match (zone, format) {
            (Some(zone), Some(format)) => (zone, format),
            (Some(zone), None) if args[FORMAT].is_absent() => (zone, if zone.is_utc() { ISO_UTC } else { ISO_LOCAL }),
            _ => return Ok(Value::Null),
        };
        format::write(zone.local(millis(date)?), format, row.arena).map(Value::String)
    }))
}

pub fn from_string(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = compiler.named(spec, ["dateString", "format?", "timezone?", "onNull?", "onError?"])?;
    let (format, zone) = (format_reader(&args, READ_CODES), args::zone(&args, 2)?);
    Ok(Expr::lazy(args, move |args, row| {
        let (text, format, zone) = (args[0].eval(row)?, format(args, row)?, zone.get(args, row)?);
        let date = match (text, zone) {
            _ if text.is_nullish() => return on_null(&args[3], row),
            (Value::String(bytes), Some(zone)) if format.is_some() || args[FORMAT].is_absent() => {
                parse(bytes, format, zone).map(Value::Date)
            }
            (Value::String(_), _) => Ok(Value::Null),
            _ => Err(anyhow!("it is not a string")),
        };
        match &args[4] {
            Expr::Absent => date.with_context(|| format!("cannot read {} as a date", text.describe())),
            on_error => date.or_else(|_| on_error.eval(row)),
        }
    }))
}
