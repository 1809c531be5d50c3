//! The one key encoding, for sorting, windows and spills.
//!
//! Keys sort as [`super::compare`] does and are equal when it says so: `1`, `1.0` and `NumberLong(1)` share one.
//! No key is a prefix of another, so they can be concatenated, and inverted for a descending order.

use std::cmp::Ordering;

use super::{Collation, Value, compare_numbers};
use crate::base::bytes::{append_between, fill};

/// Appends the key of `value`.
#[inline]
pub fn write(value: Value, collation: Collation, out: &mut Vec<u8>) {
    write_directed(&value, false, collation, out);
}

/// Appends a key that sorts in the opposite order if `descending`.
#[inline(always)]
pub fn write_directed(value: &Value, descending: bool, collation: Collation, out: &mut Vec<u8>) {
    let (start, flip) = (out.len(), if descending { u8::MAX } else { 0 });
    let (word, size) = match *value {
        _ if let Some(x) = exact_double(value) => (ordered(x), 10),
        Value::Date(time) => (time as u64 ^ 1 << 63, 9),
        _ => {
            write_other(value, collation, out);
            if descending {
                out[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
            return;
        }
    };
    fill::<16>(
        out,
        #[inline(always)]
        |room| {
            room[0] = value.rank() ^ flip;
            room[1..9].copy_from_slice(&(word ^ u64::from_ne_bytes([flip; 8])).to_be_bytes());
            room[9] = side(Ordering::Equal) ^ flip;
            size
        },
    );
}

#[inline(never)]
fn write_other(value: &Value, collation: Collation, out: &mut Vec<u8>) {
    out.push(value.rank());
    write_body(*value, collation, out);
}

/// The number, if it is plain that a double equals it.
#[inline(always)]
pub fn exact_double(value: &Value) -> Option<f64> {
    match *value {
        Value::Int(n) => Some(n.into()),
        Value::Long(n) if n.unsigned_abs() <= 1 << 53 => Some(n as f64),
        Value::Double(x) => Some(x),
        _ => None,
    }
}

pub fn to_vec(value: Value, collation: Collation) -> Vec<u8> {
    let mut key = Vec::new();
    write(value, collation, &mut key);
    key
}

#[inline(always)]
fn write_body(value: Value, collation: Collation, out: &mut Vec<u8>) {
    match value {
        Value::Missing | Value::Undefined | Value::Null | Value::MinKey | Value::MaxKey => {}
        _ if let Some(x) = exact_double(&value) => write_double(x, Ordering::Equal, out),
        Value::String(text) | Value::Symbol(text) if collation.is_binary() => write_text(text, out),
        Value::Date(time) => out.extend_from_slice(&(time as u64 ^ 1 << 63).to_be_bytes()),
        Value::ObjectId(id) => out.extend_from_slice(&id),
        Value::Bool(truth) => out.push(truth.into()),
        _ => write_rare_body(value, collation, out),
    }
}

#[inline(never)]
fn write_rare_body(value: Value, collation: Collation, out: &mut Vec<u8>) {
    match value {
        Value::Document(document) => {
            for field in document {
                append_between([field.value.rank()], field.name, [0], out);
                write_body(field.value, collation, out);
            }
            out.push(0);
        }
        Value::Array(array) => {
            array.iter().for_each(|item| write(item, collation, out));
            out.push(0);
        }
        Value::String(text) | Value::Symbol(text) => write_text(&collation.sort_key(text), out),
        Value::Code(text) => write_text(text, out),
        Value::Timestamp(time) => out.extend_from_slice(&time.to_be_bytes()),
        Value::Regex(regex) => out.extend_from_slice(regex.0),
        Value::Binary(super::Binary(bytes)) | Value::DbPointer(super::DbPointer(bytes)) => {
            out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
            out.extend_from_slice(bytes);
        }
        Value::CodeWithScope(code) => {
            write_text(code.code(), out);
            write_body(code.scope().into(), Collation::BINARY, out);
        }
        _ => write_wide_number(value, out),
    }
}

/// A number is its nearest double, then the side of that double on which it lies.
#[inline(always)]
fn write_double(x: f64, lies: Ordering, out: &mut Vec<u8>) {
    out.extend_from_slice(&ordered(x).to_be_bytes());
    out.push(side(lies));
}

#[inline(always)]
fn ordered(x: f64) -> u64 {
    // Adding zero turns -0.0 into 0.0.
    let bits = (x + 0.0).to_bits();
    if x.is_nan() { 0 } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}

#[inline(always)]
fn side(lies: Ordering) -> u8 {
    (lies as i8 + 1) as u8
}

/// A long or decimal that no double equals is followed by its exact digits.
fn write_wide_number(number: Value, out: &mut Vec<u8>) {
    let nearest = number.as_f64().unwrap_or(f64::NAN);
    let side = compare_numbers(number, Value::Double(nearest));
    write_double(nearest, side, out);
    if side.is_ne()
        && let Some((negative, coefficient, exponent)) = super::Decimal::for_comparison(number).and_then(|x| x.parts())
    {
        let padding = 33 - coefficient.ilog10();
        let flip = if negative { u128::MAX } else { 0 };
        out.extend_from_slice(&((exponent - padding as i32 + 0x4000) as u16 ^ flip as u16).to_be_bytes());
        out.extend_from_slice(&((coefficient * 10u128.pow(padding)) ^ flip).to_be_bytes());
    }
}

/// Two zeros end the text, and a zero inside it is followed by 255.
#[inline(always)]
fn write_text(text: &[u8], out: &mut Vec<u8>) {
    if has_zero(text) {
        write_with_zeros(text, out);
        out.extend_from_slice(&[0, 0]);
    } else {
        append_between([], text, [0, 0], out);
    }
}

#[cold]
fn write_with_zeros(text: &[u8], out: &mut Vec<u8>) {
    text.iter().for_each(|&byte| out.extend_from_slice(&[byte, 255][..if byte == 0 { 2 } else { 1 }]));
}

#[inline(always)]
fn has_zero(text: &[u8]) -> bool {
    let in_word = |word: u64| word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080 != 0;
    let Some(last) = text.last_chunk() else {
        let half = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
        return match text.first_chunk().zip(text.last_chunk()) {
            Some((first, last)) => in_word(half(first) << 32 | half(last)),
            None => text.iter().fold(false, |found, byte| found | (*byte == 0)),
        };
    };
    in_word(u64::from_le_bytes(*last)) || text.as_chunks().0.iter().any(|word| in_word(u64::from_le_bytes(*word)))
}
