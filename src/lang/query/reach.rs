//! The values that a query's path reaches in a document, which are also those that a join matches on.
//!
//! An array on the way stands for each document in it, and a name of digits also for the item at that place.
//! A document that lacks the field gives a missing value.

use anyhow::Result;

use crate::value::{Array, Document, Path, Value};

/// What an array at the end of the path gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaf {
    /// Each item, then the array itself.
    Items,
    /// Only the array.
    Whole,
}

/// Calls `visit` with every value that `{path: value}` would compare.
#[inline]
pub fn each<'a>(path: &Path, document: Document<'a>, mut visit: impl FnMut(Value<'a>)) {
    let _never_fails = any(&path.0, document.into(), Leaf::Items, &mut |value| {
        visit(value);
        Ok(false)
    });
}

/// Whether `test` holds for any value at `names`. A `root` that is an array is read as a document of its places.
#[inline(always)]
pub fn any<'a>(
    names: &[&[u8]],
    root: Value<'a>,
    leaf: Leaf,
    test: &mut impl FnMut(Value<'a>) -> Result<bool>,
) -> Result<bool> {
    let mut value = root;
    for (at, name) in names.iter().enumerate() {
        value = match value {
            Value::Document(document) => document.get(name),
            Value::Array(array) if at == 0 => place(name).map_or(Value::Missing, |place| array.get(place)),
            // MongoDB overlooks a last dot after an array.
            Value::Array(_) if name.is_empty() && at + 1 == names.len() => break,
            Value::Array(array) => return any_inside(&names[at..], array, leaf, test),
            _ => return test(Value::Missing),
        };
    }
    match value {
        Value::Array(array) if leaf == Leaf::Items && !names.is_empty() => any_item(array, test),
        _ => test(value),
    }
}

#[inline(never)]
fn any_item<'a>(array: Array<'a>, test: &mut impl FnMut(Value<'a>) -> Result<bool>) -> Result<bool> {
    Ok(try_any(array, &mut *test)? || test(array.into())?)
}

#[inline(never)]
fn any_inside<'a>(
    names: &[&[u8]],
    array: Array<'a>,
    leaf: Leaf,
    test: &mut impl FnMut(Value<'a>) -> Result<bool>,
) -> Result<bool> {
    let (place, rest) = (place(names[0]), &names[1..]);
    try_any(array.iter().enumerate(), |(at, item)| {
        if matches!(item, Value::Document(_)) && any(names, item, leaf, test)? {
            return Ok(true);
        }
        match item {
            _ if place != Some(at) => Ok(false),
            _ if rest.is_empty() => test(item),
            Value::Document(_) => any(rest, item, leaf, test),
            Value::Array(inner) => any_inside(rest, inner, leaf, test),
            _ => Ok(false),
        }
    })
}

/// The place in an array that `name` spells, with no sign or leading zero.
#[inline]
pub fn place(name: &[u8]) -> Option<usize> {
    match name {
        [b'0'] | [b'1'..=b'9', ..] => str::from_utf8(name).ok()?.parse().ok(),
        _ => None,
    }
}

/// [`Iterator::any`] for a test that can fail.
#[inline(always)]
pub(super) fn try_any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

#[inline(always)]
pub(super) fn try_all<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    Ok(!try_any(items, |item| Ok(!test(item)?))?)
}
