//! Dotted field paths.

use std::fmt;

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::{Arena, Array, Builder, Document, Field, MAX_DEPTH, Value, View};
use crate::base::bytes::same_name;
use crate::base::error::Mark;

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
        Self(text.split(|&byte| byte == b'.').map(crate::base::bytes::intern).collect())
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
    #[inline(never)]
    pub fn find<'a>(&self, document: Document<'a>, arena: &'a Arena) -> &'a Value<'a> {
        match follow(&self.0, document) {
            Ok(value) => value,
            Err((rest, document)) => read_into(rest, document, arena),
        }
    }

    /// The value where it lies, in the usual case that every way of reading the path agrees and is quick: built
    /// documents lead to it, by the plan's own copies of the names.
    #[inline(always)]
    pub fn lend<'a>(&self, document: Document<'a>) -> Option<&'a Value<'a>> {
        lend(&self.0, document)
    }

    /// As [`Self::find`], in each of `documents`.
    pub fn column<'a>(&self, documents: &[Document<'a>], arena: &'a Arena) -> &'a mut [&'a Value<'a>] {
        match self.0[..] {
            [name] => self.column_by([name], documents, arena),
            [outer, inner] => self.column_by([outer, inner], documents, arena),
            _ => arena.alloc_slice_fill_iter(documents.iter().map(|document| self.find(*document, arena))),
        }
    }

    /// With few `names`, they stay in registers.
    #[inline(always)]
    fn column_by<'a, const N: usize>(
        &self,
        names: [&[u8]; N],
        documents: &[Document<'a>],
        arena: &'a Arena,
    ) -> &'a mut [&'a Value<'a>] {
        let column = arena.alloc_slice_fill_copy(documents.len(), &Value::Missing);
        'documents: for (found, document) in column.iter_mut().zip(documents) {
            let mut within = Some(*document);
            for name in names {
                let fields = if let Some(View::Built(fields)) = within.map(Document::view) { fields } else { &[] };
                let Some(field) = fields.iter().find(|field| std::ptr::eq(field.name, name)) else {
                    *found = self.find(*document, arena);
                    continue 'documents;
                };
                *found = &field.value;
                within = found.as_document();
            }
        }
        column
    }

    /// The value reached through documents alone: an array on the way gives nothing.
    #[inline]
    pub fn get<'a>(&self, document: Document<'a>) -> Value<'a> {
        let step = |value: Value<'a>, name| value.member(name);
        self.lend(document).copied().unwrap_or_else(|| self.0.iter().fold(document.into(), step))
    }

    /// Prepares for setting one value after another here.
    #[inline(always)]
    pub fn open<'a>(&'a self, document: Document<'a>, arena: &'a Arena) -> Opened<'a> {
        let found = match document.view() {
            View::Built(fields) => fields.iter().position(|it| same_name(it.name, self.0[0])).map(|at| (fields, at)),
            View::Raw(_) => None,
        };
        let (fields, place) = found.unwrap_or_else(|| {
            let (fields, place) = document.copy_with(self.0[0], arena);
            (fields, place)
        });
        Opened { fields, place, rest: &self.0[1..] }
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

/// A document in which the place of a path's first name has been found.
pub struct Opened<'a> {
    fields: &'a [Field<'a>],
    place: usize,
    rest: &'a [&'static [u8]],
}

impl<'a> Opened<'a> {
    /// As [`Path::set`].
    #[inline(always)]
    pub fn with<'s>(&self, value: &Value<'s>, arena: &'s Arena) -> Document<'s>
    where
        'a: 's,
    {
        if let ([Field { name, .. }], []) = (self.fields, self.rest) {
            return Document::new(arena.alloc_with(|| [Field { name, value: *value }]));
        }
        let fields: &mut [Field<'s>] = arena.alloc_slice_copy(self.fields);
        match (&mut fields[self.place].value, self.rest) {
            (old, []) => *old = *value,
            (old, rest) => *old = set(rest, old.as_document().unwrap_or(Document::EMPTY), *value, arena).into(),
        }
        Document::new(fields)
    }
}

#[inline(always)]
fn lend<'a>(names: &[&[u8]], document: Document<'a>) -> Option<&'a Value<'a>> {
    follow(names, document).map_or_else(|(rest, document)| is_absent(rest, document).then_some(&Value::Missing), Some)
}

/// Follows `names` by their addresses alone. Where that fails, it gives the names left and the document reached.
#[inline(always)]
fn follow<'a, 'n>(
    mut names: &'n [&'n [u8]],
    mut document: Document<'a>,
) -> Result<&'a Value<'a>, (&'n [&'n [u8]], Document<'a>)> {
    'levels: while let ([name, rest @ ..], View::Built(mut fields)) = (names, document.view()) {
        while let [field, later @ ..] = fields {
            // No stage adds a name that is there already, so no other copy of it can come before the plan's own.
            if !std::ptr::eq(field.name, *name) {
                fields = later;
            } else if rest.is_empty() {
                return Ok(&field.value);
            } else if let Value::Document(inner) = field.value {
                (names, document) = (rest, inner);
                continue 'levels;
            } else {
                break;
            }
        }
        break;
    }
    Err((names, document))
}

/// Whether it is plain that `document` lacks the first of `names`.
#[inline(never)]
fn is_absent(names: &[&[u8]], document: Document) -> bool {
    let ([name, ..], View::Built(fields)) = (names, document.view()) else { return false };
    !fields.iter().any(|field| same_name(field.name, name))
}

#[inline(never)]
fn read_into<'a>(names: &[&[u8]], document: Document<'a>, arena: &'a Arena) -> &'a Value<'a> {
    let [name, rest @ ..] = names else { return arena.alloc(document.into()) };
    match document.get(name) {
        Value::Missing => &Value::Missing,
        value if rest.is_empty() => arena.alloc(value),
        value => arena.alloc(read(rest, value, arena)),
    }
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
fn read_each<'a>(names: &[&[u8]], array: Array<'a>, arena: &'a Arena) -> Value<'a> {
    let mut found = Builder::new(array.iter().size_hint().0.max(4), arena);
    for item in array {
        let Value::Document(document) = item else { continue };
        match lend(names, document).copied().unwrap_or_else(|| read(names, item, arena)) {
            Value::Missing => {}
            value => _ = found.push(value),
        }
    }
    Array::new(found.finish()).into()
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
