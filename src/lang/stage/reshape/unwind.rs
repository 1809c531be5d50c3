//! `$unwind`.

use std::iter::Zip;
use std::ops::RangeFrom;

use anyhow::Result;

use crate::exec::{Env, Stream};
use crate::lang::plan::Compiler;
use crate::lang::stage::{Flow, Stage, Stages, one};
use crate::value::{
    Arena, Array, Batch, Builder, Document, Needs, Opened, Pass, Path, Row, Spec, Value, named, with_scratch,
};

#[derive(Clone)]
pub struct Unwind {
    pub path: Path,
    /// A document with nothing to unwind is kept.
    pub preserve_empty: bool,
    /// Where each item's place in the array goes.
    pub index: Option<Path>,
}

pub fn build(_: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [path, preserve_empty, index] = match spec {
        Value::Document(_) => named(spec, ["path", "preserveNullAndEmptyArrays?", "includeArrayIndex?"])?,
        _ => [spec, Value::Missing, Value::Missing],
    };
    let path = match path {
        Value::String([b'$', path @ ..]) => Path::parse(path)?,
        _ => return Err(path.expected(r#"a field path that starts with $, such as "$tags""#)),
    };
    let preserve_empty = match preserve_empty {
        Value::Missing | Value::Bool(_) => preserve_empty.is_true(),
        other => return Err(other.expected("true or false for preserveNullAndEmptyArrays")),
    };
    let index = match index {
        Value::Missing => None,
        Value::String(text) if !text.starts_with(b"$") => Some(Path::parse(text)?),
        other => return Err(other.expected("a field name without $ for includeArrayIndex")),
    };
    one(Unwind { path, preserve_empty, index })
}

/// What is left to give of one document.
struct Items<'a> {
    /// The document's place in its batch.
    origin: usize,
    document: Opened<'a>,
    items: Zip<RangeFrom<i64>, <Array<'a> as IntoIterator>::IntoIter>,
}

impl Unwind {
    fn unwind(&self, batch: &mut Batch, pass: Pass) {
        let (mut documents, mut current) = (batch.documents.iter().enumerate(), None);
        let shared = Row { position: None, ..batch.shared };
        with_scratch(|scratch| {
            loop {
                scratch.reset();
                let (mut results, mut origins) = (Builder::new(Batch::MOST, scratch), [0; Batch::MOST]);
                while results.items().len() < Batch::MOST
                    && let Some((origin, result, at)) = self.next(&mut documents, &mut current, shared.arena, scratch)
                {
                    origins[results.items().len()] = origin as u8;
                    results.push(self.index.as_ref().map_or(result, |index| index.set(result, at, scratch)));
                }
                match Batch::offer(results.items(), &shared, pass) {
                    Ok(()) if results.items().len() == Batch::MOST => {}
                    Ok(()) => return,
                    Err((at, error)) => return batch.fail(origins[at].into(), error),
                }
            }
        });
    }

    /// The next result, between its origin and its index. Only the result lies in `scratch`.
    #[inline(always)]
    fn next<'a: 's, 's>(
        &'a self,
        documents: &mut impl Iterator<Item = (usize, &'a Document<'a>)>,
        current: &mut Option<Items<'a>>,
        arena: &'a Arena,
        scratch: &'s Arena,
    ) -> Option<(usize, Document<'s>, Value<'static>)> {
        loop {
            if let Some(Items { origin, document, items }) = current
                && let Some((at, item)) = items.next()
            {
                return Some((*origin, document.with(item, scratch), Value::Long(at)));
            }
            let (origin, &document) = documents.next()?;
            *current = match self.path.get(document) {
                Value::Array(array) if !array.is_empty() => {
                    Some(Items { origin, document: self.path.open(document, arena), items: (0..).zip(array) })
                }
                Value::Array(_) | Value::Missing | Value::Null | Value::Undefined if !self.preserve_empty => None,
                Value::Array(_) => {
                    return Some((origin, self.path.set(document, Value::Missing, scratch), Value::Null));
                }
                _ => return Some((origin, document, Value::Null)),
            };
        }
    }
}

impl Stage for Unwind {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform_batches(env, |batch, pass| self.unwind(batch, pass)))
    }

    fn flow(&self) -> Flow {
        Flow::Streaming
    }

    fn unwind(&self) -> Option<&Unwind> {
        Some(self)
    }

    /// What is needed of an item is needed of each one in the array, so only the array itself is added.
    fn needs(&mut self, mut after: Needs) -> Needs {
        after.add_under(&self.path.0, Needs::default());
        after
    }

    /// Setting the index turns whatever is on its way into a document.
    fn preserves(&self, path: &Path) -> bool {
        !path.overlaps(&self.path) && self.index.as_ref().is_none_or(|index| index.0.first() != path.0.first())
    }
}
