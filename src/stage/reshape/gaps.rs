//! Carrying a document's gaps through BSON, which cannot hold them.
//!
//! They travel as a list in an extra first field. It has pairs of a place and either the name of the gap that
//! stands there, or the list of the document or array that does.

use crate::value::{Arena, ArenaVec, Array, Document, Field, Value, View};

const LIST: &[u8] = b"\xff";

/// A document from which [`restore`] gives `document` back, even after it has been BSON.
#[inline]
pub fn record<'a>(document: Document<'a>, arena: &'a Arena) -> Document<'a> {
    let list = list(document.into(), arena);
    if list.is_empty() && recorded(document).is_none() {
        return document;
    }
    let first = Field { name: LIST, value: Array::new(list).into() };
    Document::new(ArenaVec::from_iter_in([first].into_iter().chain(document), arena).into_bump_slice())
}

#[inline]
pub fn restore<'a>(document: Document<'a>, arena: &'a Arena) -> Document<'a> {
    recorded(document).map_or(document, |list| reopen_fields(document.iter().skip(1), list, arena))
}

#[inline]
fn recorded(document: Document<'_>) -> Option<Array<'_>> {
    document.iter().next().filter(|first| first.name == LIST)?.value.as_array()
}

fn list<'a>(value: Value<'a>, arena: &'a Arena) -> &'a [Value<'a>] {
    let mut pairs = ArenaVec::new_in(arena);
    let mut note = |at, name, value| match value {
        Value::Missing => pairs.extend([Value::Long(at), Value::String(name)]),
        Value::Document(_) | Value::Array(_) => match list(value, arena) {
            [] => {}
            inner => pairs.extend([Value::Long(at), Array::new(inner).into()]),
        },
        _ => {}
    };
    if let Some(View::Built(fields)) = value.as_document().map(Document::view) {
        (0..).zip(fields).for_each(|(at, field)| note(at, field.name, field.value));
    } else if let Some(View::Built(items)) = value.as_array().map(Array::view) {
        (0..).zip(items).for_each(|(at, item)| note(at, b"", *item));
    }
    pairs.into_bump_slice()
}

fn pairs(list: Array<'_>) -> impl Iterator<Item = (usize, Value<'_>)> {
    let mut items = list.iter();
    std::iter::from_fn(move || Some((items.next()?.as_i64()? as usize, items.next()?)))
}

fn reopen_fields<'a>(fields: impl Iterator<Item = Field<'a>>, list: Array<'a>, arena: &'a Arena) -> Document<'a> {
    let mut fields = ArenaVec::from_iter_in(fields, arena);
    for (at, entry) in pairs(list) {
        match entry {
            Value::String(name) => fields.insert(at, Field { name, value: Value::Missing }),
            _ => fields[at].value = reopen(fields[at].value, entry, arena),
        }
    }
    Document::new(fields.into_bump_slice())
}

fn reopen<'a>(value: Value<'a>, list: Value<'a>, arena: &'a Arena) -> Value<'a> {
    match (value, list) {
        (Value::Document(document), Value::Array(list)) => reopen_fields(document.iter(), list, arena).into(),
        (Value::Array(items), Value::Array(list)) => {
            let mut items = ArenaVec::from_iter_in(items, arena);
            pairs(list).for_each(|(at, inner)| items[at] = reopen(items[at], inner, arena));
            items.into()
        }
        _ => value,
    }
}
