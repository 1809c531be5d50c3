//! Reading values that [`super::write_tagged`] wrote: the form of our own buffers and spill files.

use super::{DOCUMENT, length, read_value, value_size};
use crate::base::bytes::same_bytes;
use crate::value::{Collation, Field, Value, View, equal};

/// Takes a value off the front of `bytes`.
#[inline(always)]
pub fn take_tagged<'a>(bytes: &mut &'a [u8]) -> Value<'a> {
    #[inline(always)]
    fn take<'a>(code: u8, bytes: &mut &'a [u8]) -> Value<'a> {
        let (value, rest) = bytes[1..].split_at(value_size(code, &bytes[1..]).unwrap_or(0));
        *bytes = rest;
        read_value(code, value)
    }
    // A copy of the code for each common type spares a second choice between them.
    match bytes[0] {
        1 => take(1, bytes),
        2 => take(2, bytes),
        10 => take(10, bytes),
        16 => take(16, bytes),
        code => take(code, bytes),
    }
}

/// Splits a value off the front of `bytes`, as it is.
#[inline(always)]
pub fn split_tagged(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(1 + value_size(bytes[0], &bytes[1..]).unwrap_or(0))
}

/// Whether the value at the front of `bytes` equals `value`.
#[inline(always)]
pub fn equals_tagged(bytes: &[u8], value: &Value, collation: Collation) -> bool {
    matches!(bytes, [code, rest @ ..] if after_same(*code, rest, value).is_some())
        || equals_otherwise(bytes, value, collation)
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
        _ => None,
    }
}

#[inline(never)]
fn equals_otherwise(mut bytes: &[u8], value: &Value, collation: Collation) -> bool {
    // A key of several parts is a small document of such values.
    fn after_same_field<'b>(bytes: &'b [u8], Field { name, value }: &Field) -> Option<&'b [u8]> {
        let ([code, stored @ .., 0], rest) = bytes.split_at_checked(name.len() + 2)? else { return None };
        after_same(*code, rest, value).filter(|_| same_bytes(stored, name))
    }
    if let ([DOCUMENT, _, _, _, _, elements @ ..], Value::Document(document)) = (bytes, value)
        && let View::Built(fields) = document.view()
        && let Some([0, ..]) = fields.iter().try_fold(elements, after_same_field)
    {
        return true;
    }
    equal(take_tagged(&mut bytes), *value, collation)
}
