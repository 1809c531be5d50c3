//! Dropping a number's sign or its last digits, which keeps its type.

use anyhow::{Context, Result};

use super::promote::null_or_refuse;
use crate::value::decimal::{EXACT_POWERS, Rounding};
use crate::value::{Decimal, Value};

#[inline]
pub fn abs(number: Value) -> Result<Value<'static>> {
    Ok(match number {
        Value::Int(n) => Value::integer(i64::from(n).abs()),
        Value::Long(n) => Value::Long(n.checked_abs().with_context(|| format!("the opposite of {n} fits no long"))?),
        Value::Double(x) => Value::Double(x.abs()),
        Value::Decimal(x) => Value::Decimal(x.abs()),
        _ => return null_or_refuse(&[number], "a number"),
    })
}

/// `$ceil` and `$floor`. As in MongoDB, a decimal with more than 34 whole digits gives NaN.
#[inline]
pub fn to_whole(number: Value, rounding: Rounding) -> Result<Value<'static>> {
    Ok(match number {
        Value::Int(n) => Value::Int(n),
        Value::Long(n) => Value::Long(n),
        Value::Double(x) => Value::Double(rounding.whole(x)),
        Value::Decimal(x) => Value::Decimal(x.quantize(0, rounding).unwrap_or(Decimal::NAN)),
        _ => return null_or_refuse(&[number], "a number"),
    })
}

/// `$round` and `$trunc`, which go by a double's exact value: 2.675 is a little less, and rounds to 2.67.
#[inline]
pub fn to_places(number: Value, places: Value, rounding: Rounding) -> Result<Value<'static>> {
    if !number.is_number() {
        return null_or_refuse(&[number], "a number");
    }
    let places = match places.as_i32() {
        Some(places @ -20..=100) => places,
        _ if places.is_nullish() => return Ok(Value::Null),
        _ => return Err(places.expected("a whole number of places from -20 to 100")),
    };
    let exactly = || Decimal::for_comparison(number).unwrap_or(Decimal::NAN).round_at(-places, rounding);
    let whole = || exactly().to_exact_i64().with_context(|| format!("rounding {number} gives more than a long holds"));
    Ok(match number {
        Value::Int(_) | Value::Long(_) if places >= 0 => return to_whole(number, rounding),
        Value::Int(_) => Value::integer(whole()?),
        Value::Long(_) => Value::Long(whole()?),
        Value::Double(x) => Value::Double(by_scaling(x, places, rounding).unwrap_or_else(|| exactly().to_f64())),
        _ => Value::Decimal(exactly()),
    })
}

/// Rounds in doubles, unless the error of scaling `x` could have decided the result.
#[inline]
fn by_scaling(x: f64, places: i32, rounding: Rounding) -> Option<f64> {
    let scale = *EXACT_POWERS.get(usize::try_from(places).ok()?)?;
    let scaled = x * scale;
    let whole = rounding.whole(scaled);
    // Scaling can land on a boundary between two results, but never cross one.
    let boundary = if matches!(rounding, Rounding::HalfEven) { 0.5 } else { 0.0 };
    (places == 0 || scaled.abs() < 1e15 && (scaled - whole).abs() != boundary).then(|| whole / scale)
}
