//! The values of one field of a bucket, one measurement at a time, in memory that does not grow with their number.

use std::iter::Peekable;

use anyhow::{Context, Result, ensure};

use super::delta::Deltas;
use crate::value::{Arena, ArenaVec, Document, Field, Value, View, bson};

/// The subtype of binary data that holds a compressed column.
const COMPRESSED: u8 = 7;

/// The control bytes that begin interleaved values: documents whose arrays are leaves, documents, and arrays.
const OLD_DOCUMENTS: u8 = 0xf0;
const ARRAYS: u8 = 0xf2;

pub enum Column<'a> {
    /// A document whose names are the numbers of the measurements.
    Keyed(Peekable<<Document<'a> as IntoIterator>::IntoIter>),
    Compressed(Compressed<'a>),
}

impl<'a> Column<'a> {
    pub fn new(stored: Value<'a>) -> Result<Self> {
        match stored {
            Value::Document(values) => Ok(Self::Keyed(values.iter().peekable())),
            Value::Binary(binary) if binary.subtype() == COMPRESSED => {
                let plain = Deltas::after(Value::Missing);
                Ok(Self::Compressed(Compressed { rest: binary.data(), plain, shape: None, leaves: Vec::new() }))
            }
            other => Err(other.expected("a column")),
        }
    }

    /// The value of the next measurement, whose number is `index`. It is missing for a gap, and none past the end.
    pub fn next<'s>(&mut self, index: usize, arena: &'s Arena) -> Result<Option<Value<'s>>>
    where
        'a: 's,
    {
        match self {
            Self::Compressed(column) => column.next(arena),
            Self::Keyed(values) => {
                let found = values.next_if(|field| field.name == itoa::Buffer::new().format(index).as_bytes());
                Ok(found.map(|field| field.value).or(values.peek().map(|_| Value::Missing)))
            }
        }
    }
}

pub struct Compressed<'a> {
    rest: &'a [u8],
    plain: Deltas<'a>,
    /// Set while values are interleaved: documents or arrays of one shape, with a sequence for each leaf.
    shape: Option<Shape<'a>>,
    leaves: Vec<Deltas<'a>>,
}

enum Shape<'a> {
    /// With its place among the leaves.
    Leaf(usize),
    Document(Vec<(&'a [u8], Shape<'a>)>),
    Array(Vec<(&'a [u8], Shape<'a>)>),
}

impl<'a> Compressed<'a> {
    fn next<'s>(&mut self, arena: &'s Arena) -> Result<Option<Value<'s>>>
    where
        'a: 's,
    {
        loop {
            let is_spent = self.leaves.first().unwrap_or(&self.plain).is_spent();
            match (&self.shape, self.rest) {
                (Some(_), [0, rest @ ..]) if is_spent => {
                    ensure!(self.leaves.iter().all(Deltas::is_spent), "its nested fields differ in length");
                    (self.rest, self.shape, self.plain) = (rest, None, Deltas::after(Value::Missing));
                    self.leaves.clear();
                }
                (Some(shape), _) => return shape.fill(&mut self.leaves, &mut self.rest, arena).map(Some),
                (None, [0]) if is_spent => return Ok(None),
                (None, [control @ OLD_DOCUMENTS..=ARRAYS, rest @ ..]) if is_spent => {
                    let (model, rest) = bson::split_value(bson::DOCUMENT, rest).context("it is cut short")?;
                    let fields = fields_of(bson::check(model)?, *control != OLD_DOCUMENTS, &mut self.leaves);
                    ensure!(!self.leaves.is_empty(), "it interleaves documents that have no fields");
                    self.shape = Some(if *control == ARRAYS { Shape::Array(fields) } else { Shape::Document(fields) });
                    self.rest = rest;
                }
                (None, _) => return self.plain.next(&mut self.rest, arena).map(Some),
            }
        }
    }
}

/// The shapes of the fields of `model`, whose leaves are also the values that the first differences start from.
fn fields_of<'a>(model: Document<'a>, opens_arrays: bool, leaves: &mut Vec<Deltas<'a>>) -> Vec<(&'a [u8], Shape<'a>)> {
    let shape = |Field { name, value }| match value {
        Value::Document(inner) => (name, Shape::Document(fields_of(inner, opens_arrays, leaves))),
        Value::Array(items) if opens_arrays && let View::Raw(bytes) = items.view() => {
            (name, Shape::Array(fields_of(Document::raw(bytes), opens_arrays, leaves)))
        }
        _ => {
            leaves.push(Deltas::after(value));
            (name, Shape::Leaf(leaves.len() - 1))
        }
    };
    model.iter().map(shape).collect()
}

impl<'a> Shape<'a> {
    /// Takes the next value of every leaf. What has lost all its leaves to gaps is missing itself.
    fn fill<'s>(&self, leaves: &mut [Deltas<'a>], rest: &mut &'a [u8], arena: &'s Arena) -> Result<Value<'s>>
    where
        'a: 's,
    {
        let shapes = match self {
            Self::Leaf(place) => return leaves[*place].next(rest, arena),
            Self::Document(shapes) | Self::Array(shapes) => shapes,
        };
        let mut fields = ArenaVec::with_capacity_in(shapes.len(), arena);
        for (name, shape) in shapes {
            let value = shape.fill(leaves, rest, arena)?;
            fields.extend((!value.is_missing()).then_some(Field { name, value }));
        }
        Ok(match self {
            _ if fields.is_empty() && !shapes.is_empty() => Value::Missing,
            Self::Array(_) => Value::array(fields.iter().map(|field| field.value), arena),
            _ => fields.into(),
        })
    }
}
