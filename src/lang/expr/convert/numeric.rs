//! Conversions to the four types of number.

use super::cast::{Converted, Options, UNSUPPORTED};
use crate::lang::expr::number::truncate;
use crate::value::decimal::Rounding;
use crate::value::{Decimal, Value};

const OUT_OF_RANGE: &str = "it is out of range";
const NOT_A_NUMBER: &str = "it is not a number";

#[inline]
pub fn to_int(input: Value, options: Options) -> Converted<i32> {
    match input {
        Value::Date(_) => Err(UNSUPPORTED),
        // A double must be in range before it loses its fraction.
        Value::Double(x) if x < i32::MIN.into() || x > i32::MAX.into() => Err(OUT_OF_RANGE.into()),
        Value::Binary(binary) if !matches!(binary.data().len(), 1 | 2 | 4) => Err("it is not 1, 2 or 4 bytes".into()),
        _ => Ok(to_long(input, options)?.try_into().map_err(|_| OUT_OF_RANGE)?),
    }
}

#[inline]
pub fn to_long(input: Value, options: Options) -> Converted<i64> {
    Ok(match input {
        Value::Bool(truth) => truth.into(),
        Value::Int(n) => n.into(),
        Value::Long(n) | Value::Date(n) => n,
        Value::Double(x) => truncate(x).ok_or(OUT_OF_RANGE)?,
        Value::Decimal(x) => x.to_i64(Rounding::TowardZero).ok_or(OUT_OF_RANGE)?,
        Value::String(text) => (str::from_utf8(text).ok())
            .and_then(|text| i64::from_str_radix(text, options.base.unwrap_or(10)).ok())
            .ok_or("it is not a whole number within range")?,
        Value::Binary(binary) => match binary.data() {
            data if matches!(data.len(), 1 | 2 | 4 | 8) => read_integer(data, options.big_endian),
            _ => return Err("it is not 1, 2, 4 or 8 bytes".into()),
        },
        _ => return Err(UNSUPPORTED),
    })
}

#[inline]
pub fn to_double(input: Value, options: Options) -> Converted<f64> {
    match input {
        Value::Double(x) => Ok(x),
        Value::Decimal(x) => match x.to_f64() {
            nearest if nearest.is_normal() || x.is_zero() || !x.is_finite() => Ok(nearest),
            _ => Err(OUT_OF_RANGE.into()),
        },
        Value::String(text) if options.base.is_none() => parse_double(text),
        Value::Binary(binary) => match binary.data() {
            data if data.len() == 4 => Ok(f32::from_bits(read_integer(data, options.big_endian) as u32).into()),
            data if data.len() == 8 => Ok(f64::from_bits(read_integer(data, options.big_endian) as u64)),
            _ => Err("it is not 4 or 8 bytes".into()),
        },
        _ => Ok(to_long(input, options)? as f64),
    }
}

#[inline]
pub fn to_decimal(input: Value, options: Options) -> Converted<Decimal> {
    match input {
        Value::String(text) if options.base.is_none() => {
            let (number, in_range) = str::from_utf8(text).ok().and_then(Decimal::parse_checked).ok_or(NOT_A_NUMBER)?;
            if in_range { Ok(number) } else { Err(OUT_OF_RANGE.into()) }
        }
        Value::Binary(_) => Err(UNSUPPORTED),
        _ => Decimal::from_number(input).map_or_else(|| to_long(input, options).map(Decimal::from_i64), Ok),
    }
}

fn parse_double(text: &[u8]) -> Converted<f64> {
    // MongoDB refuses hexadecimal by its first two bytes, so it reads one that has a sign.
    if let [sign @ (b'+' | b'-'), b'0', b'x' | b'X', digits @ ..] = text {
        return parse_hex_double(digits).map(|x| if *sign == b'-' { -x } else { x });
    }
    let x: f64 = fast_float2::parse(text).map_err(|_| NOT_A_NUMBER)?;
    // Digits that came out as zero or infinity were too small or too large.
    let mut mantissa = text.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if (x == 0.0 || x.is_infinite()) && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        return Err(OUT_OF_RANGE.into());
    }
    Ok(x)
}

/// Digits with an optional point, then an optional power of two, as in `1.8p3`.
#[cold]
fn parse_hex_double(text: &[u8]) -> Converted<f64> {
    let text = str::from_utf8(text).map_err(|_| NOT_A_NUMBER)?;
    let (digits, power) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let power = power.parse::<i32>().ok().filter(|_| whole.len() + fraction.len() > 0).ok_or(NOT_A_NUMBER)?;
    let (mut mantissa, mut power) = (0u64, f64::from(power) - 4.0 * fraction.len() as f64);
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16).ok_or(NOT_A_NUMBER)?);
        if mantissa < 1 << 60 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits past a double's precision only break ties.
            (mantissa, power) = (mantissa | digit.min(1), power + 4.0);
        }
    }
    // The power may be out of range where the product is not, so it is applied in halves.
    match mantissa as f64 * (power / 2.0).floor().exp2() * (power / 2.0).ceil().exp2() {
        _ if mantissa == 0 => Ok(0.0),
        0.0 | f64::INFINITY => Err(OUT_OF_RANGE.into()),
        x => Ok(x),
    }
}

/// The signed integer in one to eight bytes.
fn read_integer(data: &[u8], big_endian: bool) -> i64 {
    let append = |sum: i64, &byte: &u8| sum << 8 | i64::from(byte);
    let unsigned = if big_endian { data.iter().fold(0, append) } else { data.iter().rfold(0, append) };
    let unused = 64 - 8 * data.len();
    unsigned << unused >> unused
}
