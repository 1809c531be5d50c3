//! The four basic operations and the remainder, on numbers and dates.

use std::ops::{Add, Div, Mul, Rem, Sub};

use anyhow::{Context, Result, ensure};

use super::promote::{Pair, null_or_refuse, truncate};
use crate::value::Value;
use crate::value::decimal::Rounding;

/// Adds numbers, or milliseconds to a date.
#[inline(always)]
pub fn add(a: Value, b: Value) -> Result<Value<'static>> {
    match (Pair::of(a, b), a, b) {
        (Some(pair), ..) => Ok(pair.widening(i64::checked_add, f64::add, Add::add)),
        (_, Value::Date(date), by) | (_, by, Value::Date(date)) => shift(date, by, i64::checked_add),
        _ => null_or_refuse(&[a, b], "a number or a date"),
    }
}

/// Subtracts numbers, dates, or milliseconds from a date.
#[inline(always)]
pub fn subtract(a: Value, b: Value) -> Result<Value<'static>> {
    match (Pair::of(a, b), a, b) {
        (Some(pair), ..) => Ok(pair.widening(i64::checked_sub, f64::sub, Sub::sub)),
        (_, Value::Date(a), Value::Date(b)) => Ok(Value::Long(a.wrapping_sub(b))),
        (_, Value::Date(date), by) => shift(date, by, i64::checked_sub),
        _ => null_or_refuse(&[a, b], "a number"),
    }
}

#[inline(always)]
pub fn multiply(a: Value, b: Value) -> Result<Value<'static>> {
    match Pair::of(a, b) {
        Some(pair) => Ok(pair.widening(i64::checked_mul, f64::mul, Mul::mul)),
        None => null_or_refuse(&[a, b], "a number"),
    }
}

#[inline(always)]
pub fn divide(a: Value, b: Value) -> Result<Value<'static>> {
    let Some(pair) = Pair::of(a, b) else { return null_or_refuse(&[a, b], "a number") };
    ensure!(b.is_true(), "cannot divide {a} by zero");
    Ok(pair.real(f64::div, Div::div))
}

/// The remainder has the sign of `a`.
#[inline(always)]
pub fn remainder(a: Value, b: Value) -> Result<Value<'static>> {
    let Some(pair) = Pair::of(a, b) else { return null_or_refuse(&[a, b], "a number") };
    ensure!(b.is_true(), "cannot divide {a} by zero");
    Ok(pair.widening(|a, b| Some(a.wrapping_rem(b)), f64::rem, Rem::rem))
}

fn shift(date: i64, by: Value, operation: fn(i64, i64) -> Option<i64>) -> Result<Value<'static>> {
    let millis = match by {
        Value::Int(_) | Value::Long(_) => by.as_i64(),
        Value::Double(x) => truncate(x.round()),
        Value::Decimal(x) => x.to_i64(Rounding::HalfEven),
        _ => return null_or_refuse(&[by], "a number of milliseconds to go with the date"),
    };
    let shifted = millis.and_then(|millis| operation(date, millis));
    shifted.map(Value::Date).with_context(|| format!("moving the date by {by} milliseconds takes it out of range"))
}
