//! Bitwise operations on ints and longs.

use anyhow::Result;

use super::promote::Pair;
use crate::value::Value;

/// `total` is an int or a long already.
#[inline]
pub fn combine(total: Value, operand: Value, operation: impl Fn(i64, i64) -> i64) -> Result<Value<'static>> {
    match Pair::of(total, operand) {
        Some(Pair::Ints(a, b)) => Ok(Value::Int(operation(a, b) as i32)),
        Some(Pair::Longs(a, b)) => Ok(Value::Long(operation(a, b))),
        _ if operand.is_nullish() => Ok(Value::Null),
        _ => Err(operand.expected("an int or a long")),
    }
}
