//! Reading values that [`super::write_tagged`] wrote: the form of our own buffers and spill files.

use super::{length, read_value, value_size};
use crate::base::bytes::same_bytes;
use crate::value::{Collation, Value, equal};

/// Takes a value off the front of `bytes`.
#[inline(always)]
pub fn take_tagged<'a>(bytes: &mut &'a [u8]) -> Value<'a> {
    let mut value = Value::Missing;
    take_tagged_into(bytes, &mut value);
    value
}

/// As [`take_tagged`], to where the value is to stay. Copying one that was just written would stall the processor.
#[inline(always)]
pub fn take_tagged_into<'a: 'o, 'o>(bytes: &mut &'a [u8], out: &mut Value<'o>) {
    #[inline(always)]
    fn take<'a>(code: u8, bytes: &mut &'a [u8]) -> Value<'a> {
        let (value, rest) = bytes[1..].split_at(value_size(code, &bytes[1..]).unwrap_or(0));
        *bytes = rest;
        read_value(code, value)
    }
    // A copy of the code for each common type spares a second choice between them.
    match bytes[0] {
        1 => *out = take(1, bytes),
        2 => *out = take(2, bytes),
        10 => *out = take(10, bytes),
        16 => *out = take(16, bytes),
        code => *out = take(code, bytes),
    }
}

/// Splits a value off the front of `bytes`, as it is.
#[inline(always)]
pub fn split_tagged(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(1 + value_size(bytes[0], &bytes[1..]).unwrap_or(0))
}

/// What follows the value at the front of `bytes`, if that equals `value`. A missing one equals only its like.
#[inline(always)]
pub fn after_equal<'b>(bytes: &'b [u8], value: &Value, collation: Collation) -> Option<&'b [u8]> {
    after_same(bytes[0], &bytes[1..], value).or_else(|| after_other(bytes, value, collation))
}

#[inline(always)]
pub fn equals_tagged(bytes: &[u8], value: &Value, collation: Collation) -> bool {
    after_equal(bytes, value, collation).is_some()
}

/// What follows the value of type `code` at the front of `bytes`, if that is plainly the very same as `value`.
#[inline(always)]
fn after_same<'b>(code: u8, bytes: &'b [u8], value: &Value) -> Option<&'b [u8]> {
    if let Value::String(text) = value {
        let (stored, rest) = bytes.get(4..)?.split_at_checked(text.len())?;
        return if code == 2 && length(bytes) == Some(text.len() + 1) && same_bytes(stored, text) {
            rest.get(1..)
        } else {
            None
        };
    }
    match (code, value) {
        (16, Value::Int(n)) => bytes.strip_prefix(&n.to_le_bytes()),
        (9, Value::Date(n)) | (18, Value::Long(n)) => bytes.strip_prefix(&n.to_le_bytes()),
        (7, Value::ObjectId(id)) => bytes.strip_prefix(id),
        (8, Value::Bool(truth)) => bytes.strip_prefix(&[u8::from(*truth)]),
        (10, Value::Null) => Some(bytes),
        _ => None,
    }
}

#[inline(never)]
fn after_other<'b>(mut bytes: &'b [u8], value: &Value, collation: Collation) -> Option<&'b [u8]> {
    let stored = take_tagged(&mut bytes);
    (stored.is_missing() == value.is_missing() && equal(stored, *value, collation)).then_some(bytes)
}
