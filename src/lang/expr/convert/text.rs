//! Values as strings.

use anyhow::Result;
use bstr::ByteSlice;

use super::binary::{Format, lower_hex};
use super::cast::{Converted, Options, UNSUPPORTED};
use super::json;
use crate::lang::expr::date::iso_text;
use crate::value::{Arena, ArenaVec, Value, join};

/// `format!` into the arena.
macro_rules! spell {
    ($arena:expr, $($format:tt)*) => { bumpalo::format!(in $arena, $($format)*).into_bump_str() };
}

/// The conversion of `$toString` and `$convert`.
#[inline]
pub fn to_string<'a>(input: Value<'a>, options: Options, arena: &'a Arena) -> Converted<&'a [u8]> {
    if let Some(base) = options.base.filter(|_| input.is_number()) {
        let whole = if let Value::Long(n) = input { Some(n) } else { input.as_i32().map(i64::from) };
        return Ok(in_base(whole.ok_or("only a long or a whole number of 32 bits can be given a base")?, base, arena));
    }
    Ok(match input {
        Value::Bool(true) => b"true",
        Value::Bool(false) => b"false",
        Value::Double(x) if x.is_nan() => b"NaN",
        Value::Double(f64::INFINITY) => b"Infinity",
        Value::Double(f64::NEG_INFINITY) => b"-Infinity",
        Value::Double(x) => general_notation(zmij::Buffer::new().format_finite(x), 16, arena),
        Value::ObjectId(id) => lower_hex(&id, arena),
        Value::Binary(binary) => Format::required(options)?.encode(binary, arena)?,
        Value::Document(_) | Value::Array(_) => {
            let mut text = ArenaVec::new_in(arena);
            json::write(input, 0, &mut text)?;
            text.into_bump_slice()
        }
        Value::MinKey => b"MinKey",
        Value::MaxKey => b"MaxKey",
        Value::Timestamp(time) => spell!(arena, "Timestamp({}, {})", time >> 32, time as u32).as_bytes(),
        Value::Regex(regex) => join(&[b"/", regex.pattern(), b"/", regex.flags()], arena),
        Value::DbPointer(pointer) => {
            join(&[b"DBRef(\"", pointer.namespace(), b"\", ", lower_hex(&pointer.id(), arena), b")"], arena)
        }
        Value::CodeWithScope(code) => {
            join(&[b"CodeWScope(\"", code.code(), b"\", ", in_scope(code.scope().into(), arena)?, b")"], arena)
        }
        _ => coerce_to_text(input, arena)?,
    })
}

/// The shell-like spelling that MongoDB gives the values in the scope of a piece of code.
fn in_scope<'a>(value: Value<'a>, arena: &'a Arena) -> Converted<&'a [u8]> {
    let list = |[open, close]: [&[u8]; 2], members: Converted<Vec<&[u8]>>| {
        members.map(|members| match members[..] {
            [] => join(&[open, close], arena),
            _ => join(&[open, b" ", &bstr::join(", ", members), b" ", close], arena),
        })
    };
    let plain = || to_string(value, Options::default(), arena);
    Ok(match value {
        Value::Document(document) => {
            let fields =
                document.iter().map(|field| Ok(join(&[field.name, b": ", in_scope(field.value, arena)?], arena)));
            list([b"{", b"}"], fields.collect())?
        }
        Value::Array(array) => list([b"[", b"]"], array.iter().map(|item| in_scope(item, arena)).collect())?,
        Value::Null => b"null",
        Value::String(text) => join(&[b"\"", text, b"\""], arena),
        Value::Date(millis) => spell!(arena, "new Date({})", millis).as_bytes(),
        Value::ObjectId(_) => join(&[b"ObjectId('", plain()?, b"')"], arena),
        Value::Double(x) if x.fract() == 0.0 && x.abs() < 1e16 => join(&[plain()?, b".0"], arena),
        Value::Bool(_) | Value::Int(_) | Value::Long(_) | Value::Double(_) | Value::Decimal(_) => plain()?,
        _ => return Err(UNSUPPORTED),
    })
}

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
        Value::Double(x) => general_notation(spell!(arena, "{:.5e}", x), 6, arena),
        Value::Decimal(x) => arena.alloc_slice_copy(&x.text()),
        Value::Date(millis) => iso_text(millis, arena)?,
        Value::Timestamp(time) => {
            let clock = jiff::Timestamp::from_second((time >> 32) as i64)?.strftime("%b %e %H:%M:%S");
            spell!(arena, "{}:{}", clock, time as u32).as_bytes()
        }
        _ => return Err(value.expected("a string, a number or a date")),
    })
}

fn integer(n: i64, arena: &Arena) -> &[u8] {
    arena.alloc_slice_copy(itoa::Buffer::new().format(n).as_bytes())
}

fn in_base(n: i64, base: u32, arena: &Arena) -> &[u8] {
    let (sign, magnitude) = (if n < 0 { "-" } else { "" }, n.unsigned_abs());
    match base {
        2 => spell!(arena, "{}{:b}", sign, magnitude).as_bytes(),
        8 => spell!(arena, "{}{:o}", sign, magnitude).as_bytes(),
        16 => spell!(arena, "{}{:X}", sign, magnitude).as_bytes(),
        _ => integer(n, arena),
    }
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
            let exponent = spell!(arena, "e{:+03}", exponent);
            join(&[sign, &digits[..1], point, &digits[1..], exponent.as_bytes()], arena)
        }
    }
}
