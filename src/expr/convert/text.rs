//! Values as strings.

use anyhow::Result;
use bstr::ByteSlice;

use crate::value::{Arena, Value, join};

/// The implicit conversion of `$toLower`, `$substr` and their kin, which is older and narrower than `$toString`.
#[inline]
pub fn coerce_to_text<'a>(value: Value<'a>, arena: &'a Arena) -> Result<&'a [u8]> {
    match value {
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => Ok(text),
        _ => coerce_other(value, arena),
    }
}

fn coerce_other<'a>(value: Value, arena: &'a Arena) -> Result<&'a [u8]> {
    Ok(match value {
        Value::Missing | Value::Undefined | Value::Null => b"",
        Value::Int(n) => integer(n.into(), arena),
        Value::Long(n) => integer(n, arena),
        Value::Double(x) if x.is_nan() => b"nan",
        Value::Double(f64::INFINITY) => b"inf",
        Value::Double(f64::NEG_INFINITY) => b"-inf",
        Value::Double(x) => general_notation(bumpalo::format!(in arena, "{:.5e}", x).into_bump_str(), 6, arena),
        Value::Decimal(x) => arena.alloc_slice_copy(&x.text()),
        Value::Date(millis) => {
            arena.alloc_str(&format!("{:.3}", jiff::Timestamp::from_millisecond(millis)?)).as_bytes()
        }
        Value::Timestamp(time) => {
            let clock = jiff::Timestamp::from_second((time >> 32) as i64)?.strftime("%b %e %H:%M:%S");
            bumpalo::format!(in arena, "{}:{}", clock, time as u32).into_bump_str().as_bytes()
        }
        _ => return Err(value.expected("a string, a number or a date")),
    })
}

fn integer(n: i64, arena: &Arena) -> &[u8] {
    arena.alloc_slice_copy(itoa::Buffer::new().format(n).as_bytes())
}

/// Respells a finite number as C's `%g` does: without trailing zeros, and with an exponent only if that is
/// under -4 or at least `limit`.
fn general_notation<'a>(number: &str, limit: i32, arena: &'a Arena) -> &'a [u8] {
    let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = join(&[whole.as_bytes(), fraction.as_bytes()], arena);
    let significant = all.trim_start_with(|digit| digit == '0');
    let exponent = exponent.parse().unwrap_or(0) + significant.len() as i32 - fraction.len() as i32 - 1;
    let (sign, digits) = (sign.as_bytes(), significant.trim_end_with(|digit| digit == '0'));
    let zeros = |count: usize| &[b'0'; 20][..count];
    match exponent {
        _ if digits.is_empty() => join(&[sign, b"0"], arena),
        -4..0 => join(&[sign, b"0.", zeros((-exponent - 1) as usize), digits], arena),
        0.. if exponent < limit => match digits.split_at_checked(exponent as usize + 1) {
            Some((whole, fraction @ [_, ..])) => join(&[sign, whole, b".", fraction], arena),
            _ => join(&[sign, digits, zeros(exponent as usize + 1 - digits.len())], arena),
        },
        _ => {
            let point = &b"."[..usize::from(digits.len() > 1)];
            let exponent = bumpalo::format!(in arena, "e{:+03}", exponent);
            join(&[sign, &digits[..1], point, &digits[1..], exponent.as_bytes()], arena)
        }
    }
}
