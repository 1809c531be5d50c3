//! Dotted field paths.

use std::fmt;

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::{Arena, ArenaVec, Document, Field, MAX_DEPTH, Value, View, same_name};
use crate::error::Mark;

/// The names of a path from the pipeline. With none, it is the whole document.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<&'static [u8]>);

impl Path {
    /// A path as stages and expressions accept it: no empty name, and none that looks like an operator.
    pub fn parse(text: &'static [u8]) -> Result<Self> {
        let path = Self::split(text);
        let check = || {
            ensure!(path.0.len() <= MAX_DEPTH / 2, "a field path is limited to {} names", MAX_DEPTH / 2);
            ensure!(!text.contains(&0), "a field path cannot hold a zero byte");
            for name in &path.0 {
                ensure!(!name.is_empty(), "the field path {:?} has an empty name in it", text.as_bstr());
                let is_operator = name[0] == b'$' && !matches!(*name, b"$id" | b"$ref" | b"$db");
                ensure!(!is_operator, "a name in the field path {:?} starts with $", text.as_bstr());
            }
            Ok(())
        };
        check().at(text).map(|()| path)
    }

    /// A path as queries accept it: anything.
    pub fn split(text: &'static [u8]) -> Self {
        Self(text.split(|&byte| byte == b'.').map(super::intern).collect())
    }

    /// Whether one of the two lies within the other, so that changing one changes both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a == b)
    }

    /// The value as an expression reads it: an array on the way gives an array of what its documents hold.
    #[inline]
    pub fn read<'a>(&self, from: Value<'a>, arena: &'a Arena) -> Value<'a> {
        read(&self.0, from, arena)
    }

    /// As [`Self::read`], in a document.
    #[inline(always)]
    pub fn find<'a>(&self, document: Document<'a>, arena: &'a Arena) -> &'a Value<'a> {
        find(&self.0, document, arena)
    }

    /// The value reached through documents alone: an array on the way gives nothing.
    #[inline]
    pub fn get<'a>(&self, document: Document<'a>) -> Value<'a> {
        self.0.iter().fold(document.into(), |value: Value, name| {
            value.as_document().map_or(Value::Missing, |document| document.get(name))
        })
    }

    /// A copy of `document` with `value` here. Whatever is on the way and is no document becomes one.
    #[inline(always)]
    pub fn set<'a>(&self, document: Document<'a>, value: Value<'a>, arena: &'a Arena) -> Document<'a> {
        match self.0[..] {
            [name] => document.with(name, value, arena),
            _ => set(&self.0, document, value, arena),
        }
    }
}

/// Built documents lend their values, so the usual path copies nothing.
#[inline(never)]
fn find<'a>(names: &[&[u8]], mut document: Document<'a>, arena: &'a Arena) -> &'a Value<'a> {
    let mut rest = names;
    while let (View::Built(fields), [name, more @ ..]) = (document.view(), rest) {
        let Some(Field { value, .. }) = fields.iter().find(|field| same_name(field.name, name)) else {
            return &Value::Missing;
        };
        match value {
            _ if more.is_empty() => return value,
            Value::Document(inner) => (document, rest) = (*inner, more),
            _ => break,
        }
    }
    read_into(rest, document, arena)
}

#[inline(never)]
fn read_into<'a>(names: &[&[u8]], document: Document<'a>, arena: &'a Arena) -> &'a Value<'a> {
    arena.alloc(read(names, document.into(), arena))
}

#[inline]
fn read<'a>(names: &[&[u8]], mut value: Value<'a>, arena: &'a Arena) -> Value<'a> {
    for (at, name) in names.iter().enumerate() {
        value = match value {
            Value::Document(document) => document.get(name),
            Value::Array(array) => return read_each(&names[at..], array, arena),
            _ => return Value::Missing,
        };
    }
    value
}

#[inline(never)]
fn read_each<'a>(names: &[&[u8]], array: super::Array<'a>, arena: &'a Arena) -> Value<'a> {
    let found = array.iter().filter(|item| item.as_document().is_some()).map(|item| read(names, item, arena));
    ArenaVec::from_iter_in(found.filter(|value| !value.is_missing()), arena).into()
}

fn set<'a>(names: &[&'a [u8]], document: Document<'a>, value: Value<'a>, arena: &'a Arena) -> Document<'a> {
    match names {
        [] => document,
        [name] => document.with(name, value, arena),
        [name, rest @ ..] => {
            let inner = document.get(name).as_document().unwrap_or(Document::EMPTY);
            document.with(name, set(rest, inner, value, arena).into(), arena)
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.0.join(&b'.').as_bstr())
    }
}
