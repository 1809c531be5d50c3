//! `$unwind`.

use anyhow::Result;

use crate::exec::{Emit, Env, Stream};
use crate::lang::expr::array::with_scratch;
use crate::lang::plan::Compiler;
use crate::lang::stage::{Flow, Stage, Stages, one};
use crate::value::{Document, Needs, Path, Row, Spec, Value, named};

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

impl Unwind {
    fn emit_items(&self, row: &Row, emit: Emit) -> Result<()> {
        let array = match self.path.get(row.document) {
            Value::Array(array) if !array.is_empty() => array,
            Value::Array(_) | Value::Missing | Value::Null | Value::Undefined if !self.preserve_empty => return Ok(()),
            Value::Array(_) => {
                return self.emit(self.path.set(row.document, Value::Missing, row.arena), Value::Null, row, emit);
            }
            _ => return self.emit(row.document, Value::Null, row, emit),
        };
        // The fields are copied once, and each item in turn takes the array's place among them.
        let mut fields = self.path.open(row.document, row.arena);
        // What later stages make of one item is freed before the next.
        with_scratch(|scratch| {
            for (at, item) in (0..).zip(array.to_slice(row.arena)) {
                scratch.reset();
                let document = fields.with(*item, scratch);
                self.emit(document, Value::Long(at), &Row::new(document, scratch, row.bindings), emit)?;
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn emit<'a>(&self, document: Document<'a>, at: Value<'a>, row: &Row<'a>, emit: Emit) -> Result<()> {
        match &self.index {
            None => emit(&row.with_document(document)),
            Some(index) => emit(&row.with_document(index.set(document, at, row.arena))),
        }
    }
}

impl Stage for Unwind {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| self.emit_items(row, emit)))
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
