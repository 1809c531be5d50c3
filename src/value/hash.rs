//! The one hash of values, for groups, sets and joins. Values that are [`super::equal`] share it.
//!
//! It is the same in every process, since it also decides a group's partition.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hasher};

use foldhash::quality::FixedState;

use super::{Collation, Field, Value, View, compare_numbers, key};

#[inline(always)]
pub fn of(value: &Value, collation: Collation) -> u64 {
    match *value {
        Value::String(text) if collation.is_binary() => of_bytes(text),
        Value::Int(n) => of_word(n as u64),
        _ => of_other(value, collation),
    }
}

#[inline(always)]
fn of_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = FixedState::with_seed(0).build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

#[inline(always)]
fn of_word(word: u64) -> u64 {
    FixedState::with_seed(0).hash_one(word)
}

#[inline(always)]
pub fn chain(earlier: u64, next: u64) -> u64 {
    FixedState::with_seed(0).hash_one((earlier, next))
}

#[inline(never)]
fn of_other(value: &Value, collation: Collation) -> u64 {
    match *value {
        Value::Null | Value::Missing | Value::Undefined => of_word(u64::MAX / 3),
        Value::Long(n) | Value::Date(n) => of_word(n as u64),
        Value::Double(x) => of_double(x),
        Value::Bool(truth) => of_word(truth.into()),
        Value::ObjectId(id) => of_bytes(&id),
        Value::Symbol(text) if collation.is_binary() => of_bytes(text),
        Value::Document(_) | Value::Array(_) => of_container(*value, collation),
        _ => of_rare(*value, collation),
    }
}

#[inline(always)]
fn of_double(x: f64) -> u64 {
    of_word(Value::Double(x).as_i64().map_or(if x.is_nan() { 0 } else { x.to_bits() }, |whole| whole as u64))
}

#[inline(never)]
fn of_container(value: Value, collation: Collation) -> u64 {
    let with_field = |hash, field: &Field| chain(hash ^ of_bytes(field.name), of(&field.value, collation));
    match value {
        Value::Document(document) => match document.view() {
            View::Built(fields) => fields.iter().filter(|field| !field.value.is_missing()).fold(1, with_field),
            View::Raw(_) => document.iter().fold(1, |hash, field| with_field(hash, &field)),
        },
        _ => value.as_array().into_iter().flatten().fold(2, |hash, item| chain(hash, of(&item, collation))),
    }
}

#[inline(never)]
fn of_rare(value: Value, collation: Collation) -> u64 {
    thread_local!(static KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    // A decimal goes with the number of another type that it equals, if there is one.
    if let Some(whole) = value.as_i64() {
        return of_word(whole as u64);
    } else if let Some(x) = value.as_f64().filter(|x| compare_numbers(value, Value::Double(*x)).is_eq()) {
        return of_double(x);
    }
    KEY.with_borrow_mut(|bytes| {
        bytes.clear();
        key::write(value, collation, bytes);
        of_bytes(bytes)
    })
}
