//! `$unwind`.

use anyhow::Result;

use crate::exec::{Env, Stream};
use crate::lang::plan::Compiler;
use crate::lang::stage::{Flow, Stage, Stages, one};
use crate::value::{Arena, Batch, Builder, Document, Needs, Pass, Path, Row, Spec, Value, named, with_scratch};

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

/// The results that are gathered for one batch, each with the place of the document that it came from.
struct Results<'s> {
    documents: Builder<'s, Document<'s>>,
    origins: [u8; Batch::MOST],
    arena: &'s Arena,
}

impl Unwind {
    fn unwind(&self, batch: &mut Batch, pass: Pass) {
        let (shared, documents) = (Row { position: None, ..batch.shared }, batch.documents);
        // The document that comes next, and how many of its items have been given.
        let (mut origin, mut given, mut items) = (0, 0, &[][..]);
        with_scratch(|arena| {
            while origin < documents.len() {
                arena.reset();
                let mut results = Results { documents: Builder::new(Batch::MOST, arena), origins: [0; _], arena };
                while let (Some(&document), room @ 1..) =
                    (documents.get(origin), Batch::MOST - results.documents.items().len())
                {
                    if given == 0 {
                        items = self.items(document, origin, &mut results, shared.arena);
                    }
                    if !items.is_empty() {
                        let opened = self.path.open(document, results.arena);
                        for item in items[given..].iter().take(room) {
                            self.add(opened.with(item, results.arena), Some(given), origin, &mut results);
                            given += 1;
                        }
                    }
                    if given == items.len() {
                        (origin, given) = (origin + 1, 0);
                    }
                }
                if let Err((at, error)) = Batch::offer(results.documents.items(), &shared, pass) {
                    return batch.fail(results.origins[at].into(), error);
                }
            }
        });
    }

    /// The items to unwind. A document that has none, and is kept, is added at once.
    #[inline(always)]
    fn items<'a: 's, 's>(
        &'a self,
        document: Document<'a>,
        origin: usize,
        results: &mut Results<'s>,
        arena: &'a Arena,
    ) -> &'a [Value<'a>] {
        match self.path.get(document) {
            Value::Array(array) if !array.is_empty() => return array.to_slice(arena),
            Value::Array(_) | Value::Missing | Value::Null | Value::Undefined if !self.preserve_empty => {}
            Value::Array(_) => self.add(self.path.set(document, Value::Missing, results.arena), None, origin, results),
            _ => self.add(document, None, origin, results),
        }
        &[]
    }

    #[inline(always)]
    fn add<'s>(&'s self, mut document: Document<'s>, at: Option<usize>, origin: usize, results: &mut Results<'s>) {
        if let Some(index) = &self.index {
            document = index.set(document, at.map_or(Value::Null, |at| Value::Long(at as i64)), results.arena);
        }
        results.origins[results.documents.items().len() % Batch::MOST] = origin as u8;
        results.documents.push(document);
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
