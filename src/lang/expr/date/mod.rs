//! Operators on dates, which are milliseconds since 1970 over the whole of 64 bits.

mod args;
mod arithmetic;
mod format;
mod parse;
mod parts;
mod text;
mod unit;
mod zone;

use crate::value::calendar::Local;
use anyhow::{Result, ensure};
pub use args::millis;
pub use format::iso_text;
pub use parse::parse_text;
use parts::part;
pub use unit::{Unit, add_utc};

use super::{Expr, Operator};
use crate::lang::plan::Compiler;
use crate::value::{Array, Document, Spec, Value};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$year",
        "Gives the year of a date.",
        (r#"{$year: ISODate("2024-03-01")}"#, "2024"),
        |compiler, spec| part(compiler, spec, |local| local.day.year()),
    ),
    Operator::new(
        "$month",
        "Gives the month of a date, from 1 to 12.",
        (r#"{$month: ISODate("2024-03-01")}"#, "3"),
        |compiler, spec| part(compiler, spec, |local| local.day.date().1),
    ),
    Operator::new(
        "$dayOfMonth",
        "Gives the day of the month, from 1 to 31.",
        (r#"{$dayOfMonth: ISODate("2024-03-01")}"#, "1"),
        |compiler, spec| part(compiler, spec, |local| local.day.date().2),
    ),
    Operator::new(
        "$dayOfYear",
        "Gives the day of the year, from 1 to 366.",
        (r#"{$dayOfYear: ISODate("2024-03-01")}"#, "61"),
        |compiler, spec| part(compiler, spec, |local| local.day.of_year()),
    ),
    Operator::new(
        "$dayOfWeek",
        "Gives the day of the week, from 1 for Sunday to 7.",
        (r#"{$dayOfWeek: ISODate("2024-03-01")}"#, "6"),
        |compiler, spec| part(compiler, spec, |local| local.day.weekday() + 1),
    ),
    Operator::new(
        "$week",
        "Gives the week of the year, from 0 to 53; week 1 starts on the first Sunday.",
        (r#"{$week: ISODate("2024-03-01")}"#, "8"),
        |compiler, spec| part(compiler, spec, |local| local.day.week()),
    ),
    Operator::new(
        "$isoWeekYear",
        "Gives the year that the ISO 8601 week of a date belongs to.",
        (r#"{$isoWeekYear: ISODate("2024-12-30")}"#, "NumberLong(2025)"),
        |compiler, spec| parts::typed_part(compiler, spec, |local| Value::Long(local.day.iso_year())),
    ),
    Operator::new(
        "$isoWeek",
        "Gives the ISO 8601 week, from 1 to 53.",
        (r#"{$isoWeek: ISODate("2024-03-01")}"#, "9"),
        |compiler, spec| part(compiler, spec, |local| local.day.iso_week()),
    ),
    Operator::new(
        "$isoDayOfWeek",
        "Gives the day of the week, from 1 for Monday to 7.",
        (r#"{$isoDayOfWeek: ISODate("2024-03-01")}"#, "5"),
        |compiler, spec| part(compiler, spec, |local| local.day.iso_weekday()),
    ),
    Operator::new(
        "$hour",
        "Gives the hour, from 0 to 23. Like every part of a date, it also takes {date, timezone}.",
        (r#"{$hour: {date: ISODate("2024-03-01T09:30:00Z"), timezone: "Asia/Tokyo"}}"#, "18"),
        |compiler, spec| part(compiler, spec, Local::hour),
    ),
    Operator::new(
        "$minute",
        "Gives the minute, from 0 to 59.",
        (r#"{$minute: ISODate("2024-03-01T09:30:15.250Z")}"#, "30"),
        |compiler, spec| part(compiler, spec, Local::minute),
    ),
    Operator::new(
        "$second",
        "Gives the second, from 0 to 59.",
        (r#"{$second: ISODate("2024-03-01T09:30:15.250Z")}"#, "15"),
        |compiler, spec| part(compiler, spec, Local::second),
    ),
    Operator::new(
        "$millisecond",
        "Gives the millisecond, from 0 to 999.",
        (r#"{$millisecond: ISODate("2024-03-01T09:30:15.250Z")}"#, "250"),
        |compiler, spec| part(compiler, spec, Local::millisecond),
    ),
    Operator::new(
        "$dateToParts",
        "Takes a date apart into a document, by the calendar or, with iso8601, by ISO weeks.",
        (
            r#"{$dateToParts: {date: ISODate("2024-03-01T09:30:15.250Z")}}"#,
            "{year: 2024, month: 3, day: 1, hour: 9, minute: 30, second: 15, millisecond: 250}",
        ),
        parts::to_parts,
    ),
    Operator::new(
        "$dateFromParts",
        "Makes a date from calendar or ISO week parts; a part past its range carries over.",
        (
            r#"{$dateFromParts: {year: 2024, month: 2, day: 30, hour: 9, timezone: "Europe/Paris"}}"#,
            r#"ISODate("2024-03-01T08:00:00Z")"#,
        ),
        parts::from_parts,
    ),
    Operator::new(
        "$dateToString",
        "Writes a date in a format of % codes, by default ISO 8601.",
        (r#"{$dateToString: {date: ISODate("2024-03-01"), format: "%d %b %Y"}}"#, r#""01 Mar 2024""#),
        text::to_string,
    ),
    Operator::new(
        "$dateFromString",
        "Reads a date from a string, in a format of % codes or in any common spelling.",
        (r#"{$dateFromString: {dateString: "01/03/2024", format: "%d/%m/%Y"}}"#, r#"ISODate("2024-03-01")"#),
        text::from_string,
    ),
    Operator::new(
        "$dateAdd",
        "Adds an amount of a unit to a date; a day that the new month lacks becomes its last.",
        (r#"{$dateAdd: {startDate: ISODate("2024-01-31"), unit: "month", amount: 1}}"#, r#"ISODate("2024-02-29")"#),
        |compiler, spec| arithmetic::shift(compiler, spec, 1),
    ),
    Operator::new(
        "$dateSubtract",
        "Subtracts an amount of a unit from a date.",
        (r#"{$dateSubtract: {startDate: ISODate("2024-03-01"), unit: "week", amount: 1}}"#, r#"ISODate("2024-02-23")"#),
        |compiler, spec| arithmetic::shift(compiler, spec, -1),
    ),
    Operator::new(
        "$dateDiff",
        "Counts the boundaries of a unit that lie between two dates.",
        (
            r#"{$dateDiff: {startDate: ISODate("2024-01-31"), endDate: ISODate("2024-03-01"), unit: "month"}}"#,
            "NumberLong(2)",
        ),
        arithmetic::difference,
    ),
    Operator::new(
        "$dateTrunc",
        "Rounds a date down to the start of a unit, or of a bin of several.",
        (
            r#"{$dateTrunc: {date: ISODate("2024-03-01T09:40:00Z"), unit: "minute", binSize: 15}}"#,
            r#"ISODate("2024-03-01T09:30:00Z")"#,
        ),
        arithmetic::truncate,
    ),
    Operator::new(
        "$currentDate",
        "Reads the clock anew on each use, whereas $$NOW stays the same for the whole run.",
        ("{$type: {$currentDate: {}}}", r#""date""#),
        current_date,
    ),
];

fn current_date(_: &mut Compiler, spec: Spec) -> Result<Expr> {
    let is_empty = spec.as_document().is_some_and(Document::is_empty) || spec.as_array().is_some_and(Array::is_empty);
    ensure!(is_empty, spec.expected("{}"));
    Ok(Expr::strict([], |[], _| Ok(Value::Date(jiff::Timestamp::now().as_millisecond()))).volatile())
}
