//! `$setWindowFields`.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use super::OPERATORS;
use super::function::{Builder, Function, Spot, Walker};
use super::partition::{Layout, Page, Partitions, Rows};
use crate::base::bytes::same_name;
use crate::base::error::{Mark, blame_operator};
use crate::exec::{Env, Stream, Task};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::lang::stage::reshape::set_path;
use crate::lang::stage::{Distribution, Stage, Stages, one};
use crate::value::{
    Arena, Batch, Collation, Document, Field, Needs, Pass, Path, Row, SortKey, Spec, Value, bson, key, named,
};

pub struct SetWindowFields {
    partition_by: PartitionKey,
    sort_by: Option<SortKey>,
    outputs: Vec<Output>,
    layout: Layout,
}

pub struct PartitionKey(Expr, Collation);

impl PartitionKey {
    /// Appends bytes that are equal within a partition, and sort as the partitions come out.
    #[inline(always)]
    pub fn write(&self, row: &Row, out: &mut Vec<u8>) -> Result<()> {
        let mut room = Value::Missing;
        match self.0.lend(row, &mut room)? {
            value @ (Value::Missing | Value::Array(_)) => key::write(check_partition(*value)?, self.1, out),
            value => key::write_directed(value, false, self.1, out),
        }
        Ok(())
    }
}

struct Output {
    path: Path,
    operator: &'static str,
    function: Function,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [partition_by, sort_by, output] = named(spec, ["partitionBy?", "sortBy?", "output"])?;
    let partition_by = c.optional(partition_by)?;
    let mut stage = SetWindowFields::new(c, partition_by, sort_by)?;
    for Field { name, value } in output.as_document().ok_or_else(|| output.expected("a document of outputs"))? {
        operator_and_window(value)
            .and_then(|(operator, window)| stage.add_output(c, Path::parse(name)?, operator, window))
            .at(name)?;
    }
    one(stage)
}

fn operator_and_window(spec: Spec) -> Result<(Field<'static>, Spec)> {
    let expected = || spec.expected("a window operator, such as {$sum: 1}");
    let document = spec.as_document().ok_or_else(expected)?;
    let mut operators = document.iter().filter(|field| field.name != b"window");
    match (operators.next().ok_or_else(expected)?, operators.next()) {
        (operator, None) => Ok((operator, document.get("window"))),
        (_, Some(extra)) => {
            Err(anyhow!("an output is one operator and its window, so {:?} has no place", extra.name.as_bstr()))
                .at(extra.name)
        }
    }
}

fn check_partition(value: Value) -> Result<Value> {
    ensure!(value.as_array().is_none(), "cannot partition by {}", value.describe());
    Ok(value.or_null())
}

impl SetWindowFields {
    /// `sort_by` may be missing.
    pub fn new(c: &mut Compiler, partition_by: Expr, sort_by: Spec) -> Result<Self> {
        partition_by.constant().map(check_partition).transpose()?;
        let is_unsorted = sort_by.is_nullish() || sort_by.as_document().is_some_and(|fields| fields.is_empty());
        let sort_by = if is_unsorted { None } else { Some(c.sort_key(sort_by)?) };
        let partition_by = PartitionKey(partition_by, c.collation);
        Ok(Self { partition_by, sort_by, outputs: Vec::new(), layout: Layout::default() })
    }

    /// `window` may be missing.
    pub fn add_output(&mut self, c: &mut Compiler, path: Path, operator: Field<'static>, window: Spec) -> Result<()> {
        if let Some(other) = self.outputs.iter().find(|other| other.path.overlaps(&path)) {
            bail!("the outputs {} and {path} overlap", other.path);
        }
        let entry = OPERATORS.find(operator.name)?;
        let sort_by = self.sort_by.as_ref().map_or(&[][..], |key| &key.parts);
        let function = (entry.build)(&mut Builder { c, layout: &mut self.layout, sort_by, window }, operator.value);
        let function = function.map_err(|error| blame_operator(error, entry.about.name)).at(operator.name)?;
        self.outputs.push(Output { path, operator: entry.about.name, function });
        Ok(())
    }

    pub fn has_outputs(&self) -> bool {
        !self.outputs.is_empty()
    }

    /// Passes on the documents of `chunk` with their outputs set.
    fn emit(&self, Chunk { page, mut range, values, outcome }: Chunk, env: Env, pass: Pass) -> Result<()> {
        let (mut values, mut arena) = (&values[..], Arena::new());
        while !range.is_empty() {
            arena.reset();
            let documents = range.by_ref().map(|index| self.complete(page.get(index).packed(), &mut values, &arena));
            Batch::offer_next(documents, &arena, env.bindings, pass)?;
        }
        outcome
    }

    /// The document, with outputs that are taken off the front of `values`.
    #[inline(always)]
    fn complete<'a, 'v: 'a>(&self, packed: &'a [u8], values: &mut &'v [u8], arena: &'a Arena) -> Document<'a> {
        let mut fields = self.layout.packing.read_fields(packed, self.outputs.len(), arena);
        for Output { path, .. } in &self.outputs {
            let name = path.0[0];
            let field = match fields.items().iter().position(|field| same_name(field.name, name)) {
                Some(at) => &mut fields.items_mut()[at],
                None => fields.push(Field { name, value: Value::Missing }),
            };
            if path.0.len() == 1 {
                bson::take_tagged_into(values, &mut field.value);
            } else {
                let alone = Document::new(arena.alloc([*field]));
                field.value = set_path(alone, path, bson::take_tagged(values), arena).get(name);
            }
        }
        Document::new(fields.finish())
    }
}

impl Stage for SetWindowFields {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let partitions = self.layout.sort(
            input,
            env,
            |row, out| self.partition_by.write(row, out),
            |row, _, out| self.sort_by.iter().try_for_each(|sort_by| sort_by.write(row.document, out)),
        )?;
        Ok(Stream::new(Tasks { stage: self, partitions, shared: None, env }))
    }

    fn distribution(&self) -> Distribution<'_> {
        if self.partition_by.0.constant().is_some() {
            Distribution::Whole
        } else {
            Distribution::Partitions(&self.partition_by)
        }
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        // An output takes the place of the field that it overwrites, which shows if other fields are read.
        let order_shows = after.fields().len() > 1;
        for Output { path, .. } in &self.outputs {
            let keeps_place = after.under(&path.0).is_some() && (order_shows || path.0.len() > 1);
            after.remove(&path.0);
            if keeps_place {
                after.add_under(&path.0, Needs::default());
            }
        }
        let mut needs = self.layout.needs(after);
        self.partition_by.0.add_needs(&mut needs);
        self.sort_by.iter().for_each(|sort_by| sort_by.add_needs(&mut needs));
        needs
    }
}

/// Small partitions are walked by parallel tasks. A large one is walked here, a chunk at a time, so that the
/// stages that follow can still work on it in parallel.
struct Tasks<'p> {
    stage: &'p SetWindowFields,
    partitions: Partitions,
    shared: Option<Walk>,
    env: Env<'p>,
}

impl<'p> Iterator for Tasks<'p> {
    type Item = Task<'p>;

    fn next(&mut self) -> Option<Task<'p>> {
        let (stage, env, step) = (self.stage, self.env, self.partitions.step);
        loop {
            if let Some(chunk) = self.shared.as_mut().and_then(Walk::next) {
                return Some(Task::of_batches(env, move |pass| stage.emit(chunk, env, pass)));
            }
            self.shared = None;
            let walk = move |rows| Walk::new(stage, rows, env.runtime.task_size());
            match self.partitions.next()? {
                Ok(rows) if rows.count() > 16 * step => self.shared = Some(walk(rows)),
                rows => {
                    return Some(Task::of_batches(env, move |pass| {
                        walk(rows?).try_for_each(|chunk| stage.emit(chunk, env, pass))
                    }));
                }
            }
        }
    }
}

/// The outputs of some consecutive documents, tagged, and then the error that ended the walk, if one did.
struct Chunk {
    page: Arc<Page>,
    range: Range<usize>,
    values: Vec<u8>,
    outcome: Result<()>,
}

/// One pass of every operator over some partitions.
struct Walk {
    rows: Rows,
    walkers: Vec<(Box<dyn Walker>, &'static str)>,
    /// The next document, its partition, and where the later partitions end.
    index: usize,
    partition: Range<usize>,
    ends: std::vec::IntoIter<usize>,
    /// The most bytes of outputs in a chunk.
    size: usize,
}

impl Walk {
    fn new(stage: &SetWindowFields, rows: Rows, size: usize) -> Self {
        let walkers = stage.outputs.iter().map(|output| ((output.function)(), output.operator)).collect();
        let ends = rows.partition_ends().into_iter();
        Self { rows, walkers, index: 0, partition: 0..0, ends, size }
    }

    /// Goes on to the end of a page, or until `chunk` is full.
    fn advance(&mut self, Chunk { page, values, .. }: &mut Chunk) -> Result<()> {
        *page = self.rows.page(self.index)?;
        let (end, mut arena) = (page.range().end, Arena::new());
        while self.index < end && values.len() < self.size {
            if self.index == self.partition.end {
                self.partition = self.index..self.ends.next().unwrap_or(end);
            }
            let entry = page.get(self.index);
            let place = Spot { rows: &self.rows, partition: self.partition.clone(), index: self.index, entry };
            for (walker, operator) in &mut self.walkers {
                match walker.value(&place, &arena) {
                    Ok(ref value) => bson::write_lent(value, values),
                    Err(error) => return Err(blame_operator(error, operator)),
                }
            }
            arena.reset();
            self.index += 1;
        }
        Ok(())
    }
}

impl Iterator for Walk {
    type Item = Chunk;

    fn next(&mut self) -> Option<Chunk> {
        let (start, count) = (self.index, self.rows.count());
        if start == count {
            return None;
        }
        let mut chunk = Chunk { page: Arc::default(), range: 0..0, values: Vec::new(), outcome: Ok(()) };
        chunk.outcome = self.advance(&mut chunk);
        chunk.range = start..self.index;
        if chunk.outcome.is_err() {
            self.index = count;
        }
        Some(chunk)
    }
}
