//! Writing values as BSON.

use super::type_code;
use crate::value::{Array, Binary, CodeWithScope, DbPointer, Document, Regex, Value, View, append};

/// Appends the value's bytes, without its type.
#[inline(always)]
pub fn write_value(value: Value, out: &mut Vec<u8>) {
    match value {
        Value::Missing | Value::Undefined | Value::Null | Value::MinKey | Value::MaxKey => {}
        Value::Bool(truth) => out.push(truth.into()),
        Value::Int(n) => append(&n.to_le_bytes(), out),
        Value::Long(n) | Value::Date(n) => append(&n.to_le_bytes(), out),
        Value::Double(x) => append(&x.to_le_bytes(), out),
        Value::Decimal(x) => out.extend_from_slice(&x.to_bytes()),
        Value::Timestamp(n) => append(&n.to_le_bytes(), out),
        Value::ObjectId(id) => append(&id, out),
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => {
            write_counted(text.len() + 1, text, out);
            out.push(0);
        }
        Value::Binary(Binary(bytes)) => write_counted(bytes.len() - 1, bytes, out),
        Value::CodeWithScope(CodeWithScope(bytes)) => write_counted(bytes.len() + 4, bytes, out),
        Value::Regex(Regex(bytes)) | Value::DbPointer(DbPointer(bytes)) => out.extend_from_slice(bytes),
        Value::Document(document) => write_document(document, out),
        Value::Array(array) => write_array(array, out),
    }
}

#[inline(always)]
fn write_counted(count: usize, bytes: &[u8], out: &mut Vec<u8>) {
    append(&(count as u32).to_le_bytes(), out);
    append(bytes, out);
}

pub fn write_document(document: Document, out: &mut Vec<u8>) {
    match document.view() {
        View::Raw(bytes) => out.extend_from_slice(bytes),
        View::Built(fields) => write_framed(out, |out| {
            for field in fields {
                if !field.value.is_missing() {
                    write_element(field.name, field.value, out);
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
                write_element(itoa::Buffer::new().format(index).as_bytes(), *item, out);
            }
        }),
    }
}

#[inline]
fn write_framed(out: &mut Vec<u8>, write_elements: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    append(&[0; 4], out);
    write_elements(out);
    out.push(0);
    let size = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&size.to_le_bytes());
}

#[inline(always)]
fn write_element(name: &[u8], value: Value, out: &mut Vec<u8>) {
    out.push(type_code(value));
    append(name, out);
    out.push(0);
    write_value(value, out);
}

/// Appends any value, even a missing one, with its type: the form for our own buffers and spill files.
#[inline]
pub fn write_tagged(value: Value, out: &mut Vec<u8>) {
    out.push(type_code(value));
    write_value(value, out);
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
