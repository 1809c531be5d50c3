//! Writing values as BSON.

use std::cell::RefCell;

use super::type_code;
use crate::base::bytes::{append_between, append_long, fill};
use crate::value::{Array, Binary, CodeWithScope, DbPointer, Document, Regex, Value, View, digits};

/// Appends the value's bytes, without its type.
#[inline]
pub fn write_value(value: Value, out: &mut Vec<u8>) {
    write_after::<0>(&value, out);
}

/// Appends the value's bytes, after its type if `TAG` is one.
#[inline(always)]
fn write_after<const TAG: usize>(value: &Value, out: &mut Vec<u8>) {
    #[inline(always)]
    fn fixed<const TAG: usize, const N: usize>(code: u8, bytes: [u8; N], out: &mut Vec<u8>) {
        fill::<16>(
            out,
            #[inline(always)]
            |room| {
                room[0] = code;
                room[TAG..TAG + N].copy_from_slice(&bytes);
                TAG + N
            },
        );
    }
    let code = type_code(*value);
    match *value {
        Value::Missing | Value::Undefined | Value::Null | Value::MinKey | Value::MaxKey => {
            fixed::<TAG, 0>(code, [], out)
        }
        Value::Bool(truth) => fixed::<TAG, 1>(code, [truth.into()], out),
        Value::Int(n) => fixed::<TAG, 4>(code, n.to_le_bytes(), out),
        Value::Long(n) | Value::Date(n) => fixed::<TAG, 8>(code, n.to_le_bytes(), out),
        Value::Double(x) => fixed::<TAG, 8>(code, x.to_le_bytes(), out),
        Value::ObjectId(id) => fixed::<TAG, 12>(code, id, out),
        Value::String(text) => match (TAG, (text.len() as u32 + 1).to_le_bytes()) {
            (0, length) => append_between(length, text, [0], out),
            (_, [a, b, c, d]) => append_between([code, a, b, c, d], text, [0], out),
        },
        _ => write_other(value, TAG == 1, out),
    }
}

#[inline(never)]
fn write_other(value: &Value, is_tagged: bool, out: &mut Vec<u8>) {
    out.extend(is_tagged.then(|| type_code(*value)));
    let counted = |count: usize, bytes, out: &mut Vec<u8>| append_between((count as u32).to_le_bytes(), bytes, [], out);
    match *value {
        Value::Document(document) => write_document(document, out),
        Value::Array(array) => write_array(array, out),
        Value::Decimal(x) => out.extend_from_slice(&x.to_bytes()),
        Value::Timestamp(n) => out.extend_from_slice(&n.to_le_bytes()),
        Value::Symbol(text) | Value::Code(text) => write_value(Value::String(text), out),
        Value::Binary(Binary(bytes)) => counted(bytes.len() - 1, bytes, out),
        Value::CodeWithScope(CodeWithScope(bytes)) => counted(bytes.len() + 4, bytes, out),
        Value::Regex(Regex(bytes)) | Value::DbPointer(DbPointer(bytes)) => out.extend_from_slice(bytes),
        _ => write_value(*value, out),
    }
}

pub fn write_document(document: Document, out: &mut Vec<u8>) {
    match document.view() {
        View::Raw(bytes) => out.extend_from_slice(bytes),
        View::Built(fields) => write_framed(out, |out| {
            for field in fields {
                if !field.value.is_missing() {
                    append_between([type_code(field.value)], field.name, [0], out);
                    write_after::<0>(&field.value, out);
                }
            }
        }),
    }
}

fn write_array(array: Array, out: &mut Vec<u8>) {
    match array.view() {
        View::Raw(bytes) => out.extend_from_slice(bytes),
        View::Built(items) => write_framed(out, |out| {
            for (index, item) in items.iter().enumerate() {
                write_item(index, item, out);
            }
        }),
    }
}

#[inline]
fn write_framed(out: &mut Vec<u8>, write_elements: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write_elements(out);
    out.push(0);
    let size = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&size.to_le_bytes());
}

/// Appends the element that stands at `index` in an array.
#[inline(always)]
pub fn write_item(index: usize, item: &Value, out: &mut Vec<u8>) {
    match index as u64 {
        ..10 => out.extend_from_slice(&[type_code(*item), b'0' + index as u8, 0]),
        10..digits::TOO_LARGE => fill::<16>(
            out,
            #[inline(always)]
            |room| {
                let (name, size) = digits::text(index as u32);
                room[0] = type_code(*item);
                room[1..9].copy_from_slice(&name);
                size + 2
            },
        ),
        _ => append_long([type_code(*item)], itoa::Buffer::new().format(index).as_bytes(), [0], out),
    }
    write_after::<0>(item, out);
}

/// Appends any value, even a missing one, with its type: the form for our own buffers and spill files.
#[inline]
pub fn write_tagged(value: Value, out: &mut Vec<u8>) {
    write_lent(&value, out);
}

/// As [`write_tagged`], for the loops in which a call or a copy would show.
#[inline(always)]
pub fn write_lent(value: &Value, out: &mut Vec<u8>) {
    write_after::<1>(value, out);
}

/// As [`write_tagged`], for one of many small buffers, which the usual room to spare would bloat.
pub fn write_snugly(value: Value, out: &mut Vec<u8>) {
    thread_local!(static BYTES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    match size(value) {
        // So that no thread keeps a large buffer.
        large @ 1024.. => {
            out.reserve_exact(large + 64);
            write_tagged(value, out);
        }
        _ => BYTES.with_borrow_mut(|bytes| {
            bytes.clear();
            write_tagged(value, bytes);
            out.extend_from_slice(bytes);
        }),
    }
}

/// The size of the value as BSON, without its type.
pub fn size(value: Value) -> usize {
    match value {
        Value::Missing | Value::Undefined | Value::Null | Value::MinKey | Value::MaxKey => 0,
        Value::Bool(_) => 1,
        Value::Int(_) => 4,
        Value::Long(_) | Value::Date(_) | Value::Double(_) | Value::Timestamp(_) => 8,
        Value::ObjectId(_) => 12,
        Value::Decimal(_) => 16,
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => text.len() + 5,
        Value::Binary(Binary(bytes)) | Value::CodeWithScope(CodeWithScope(bytes)) => bytes.len() + 4,
        Value::Regex(Regex(bytes)) | Value::DbPointer(DbPointer(bytes)) => bytes.len(),
        Value::Document(document) => match document.view() {
            View::Raw(bytes) => bytes.len(),
            View::Built(_) => document.iter().fold(5, |sum, field| sum + 2 + field.name.len() + size(field.value)),
        },
        Value::Array(array) => match array.view() {
            View::Raw(bytes) => bytes.len(),
            View::Built(items) => items
                .iter()
                .enumerate()
                .fold(5, |sum, (index, item)| sum + 3 + index.checked_ilog10().unwrap_or(0) as usize + size(*item)),
        },
    }
}
