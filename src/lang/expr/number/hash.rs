//! Digests of strings and binary data, and the hash behind hashed indexes.

use anyhow::{Result, ensure};
use md5::{Digest, Md5};
use sha2::Sha256;

use crate::value::decimal::Rounding;
use crate::value::{Arena, Document, Value, bson};

/// `None` for a null input.
pub fn digest<'a>(input: Value, algorithm: Value, arena: &'a Arena) -> Result<Option<&'a [u8]>> {
    let data = match input {
        Value::String(text) => {
            ensure!(simdutf8::basic::from_utf8(text).is_ok(), "{} is not valid UTF-8", input.describe());
            text
        }
        Value::Binary(binary) => binary.data(),
        _ if input.is_nullish() => return Ok(None),
        _ => return Err(input.expected("a string or binary data")),
    };
    Ok(Some(match algorithm.as_bytes() {
        Some(b"md5") => arena.alloc_slice_copy(&Md5::digest(data)),
        Some(b"sha256") => arena.alloc_slice_copy(&Sha256::digest(data)),
        Some(b"xxh64") => arena.alloc_slice_copy(&xxhash_rust::xxh64::xxh64(data, 0).to_be_bytes()),
        _ => return Err(algorithm.expected(r#"the algorithm "md5", "sha256" or "xxh64""#)),
    }))
}

/// The first half of the MD5 of a zero seed, the value's class of type, and its content.
pub fn index_key(value: Value) -> i64 {
    let mut md5 = Md5::new_with_prefix([0; 4]);
    let value = value.or_null();
    md5.update(type_class(value));
    feed(value, &mut md5);
    i128::from_le_bytes(md5.finalize().into()) as i64
}

fn type_class(value: Value) -> [u8; 4] {
    const BY_RANK: [i32; 17] = [-1, 0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 47, 50, 55, 60, 65, 127];
    BY_RANK[usize::from(value.rank()) - 1].to_le_bytes()
}

/// Numbers count as longs, and what holds no other values as its BSON.
fn feed(value: Value, md5: &mut Md5) {
    let mut write = |pieces: &[&[u8]]| pieces.iter().for_each(|piece| md5.update(piece));
    match value {
        Value::Int(n) => write(&[&i64::from(n).to_le_bytes()]),
        Value::Long(n) | Value::Date(n) => write(&[&n.to_le_bytes()]),
        // MongoDB keeps the overflow of its first version here, so that old indexes stay valid.
        Value::Double(x) if x == i64::MAX as f64 => write(&[&i64::MIN.to_le_bytes()]),
        Value::Double(x) => write(&[&(x as i64).to_le_bytes()]),
        Value::Decimal(x) => write(&[&x.to_i64(Rounding::HalfEven).unwrap_or_else(|| x.to_f64() as i64).to_le_bytes()]),
        Value::ObjectId(id) => write(&[&id]),
        Value::String(text) => write(&[&(text.len() as u32 + 1).to_le_bytes(), text, &[0]]),
        Value::Binary(binary) => {
            write(&[&(binary.data().len() as u32).to_le_bytes(), &[binary.subtype()], binary.data()]);
        }
        Value::Document(document) => feed_document(document, md5),
        Value::Array(array) => {
            for (index, item) in array.iter().enumerate() {
                feed_field(itoa::Buffer::new().format(index).as_bytes(), item, md5);
            }
            md5.update([0; 4]);
        }
        Value::CodeWithScope(code) => {
            write(&[code.code(), &[0]]);
            feed_document(code.scope(), md5);
        }
        _ => {
            let mut bytes = Vec::new();
            bson::write_value(value, &mut bytes);
            write(&[&bytes]);
        }
    }
}

fn feed_document(document: Document, md5: &mut Md5) {
    document.iter().for_each(|field| feed_field(field.name, field.value, md5));
    md5.update([0; 4]);
}

fn feed_field(name: &[u8], value: Value, md5: &mut Md5) {
    [&type_class(value)[..], name, &[0]].iter().for_each(|piece| md5.update(piece));
    feed(value, md5);
}
