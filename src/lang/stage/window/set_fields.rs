//! `$setWindowFields`.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use super::OPERATORS;
use super::function::{Builder, Function, Spot, Walker};
use super::partition::{Cursor, Layout, Partitions, Rows};
use crate::base::error::{Mark, blame_operator};
use crate::exec::{Emit, Env, Stream, Task};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::lang::stage::reshape::set_path;
use crate::lang::stage::{Distribution, Stage, Stages, one};
use crate::value::{Arena, Collation, Field, Needs, Path, Row, SortKey, Spec, Value, bson, key, named};

pub struct SetWindowFields {
    partition_by: PartitionKey,
    sort_by: Option<SortKey>,
    outputs: Vec<Output>,
    layout: Layout,
}

pub struct PartitionKey(Expr, Collation);

impl PartitionKey {
    /// Appends bytes that are equal within a partition, and sort as the partitions come out.
    #[inline]
    pub fn write(&self, row: &Row, out: &mut Vec<u8>) -> Result<()> {
        check_partition(self.0.eval(row)?).map(|value| key::write(value, self.1, out))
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

    /// Emits the documents of `chunk` with their outputs set.
    fn emit(&self, chunk: Chunk, env: Env, emit: Emit) -> Result<()> {
        let (mut values, mut cursor, mut arena) = (&chunk.values[..], Cursor::default(), Arena::new());
        for index in chunk.range {
            arena.reset();
            let mut document = cursor.get(&chunk.rows, index)?.document();
            for Output { path, .. } in &self.outputs {
                document = set_path(document, path, bson::take_tagged(&mut values), &arena);
            }
            emit(&Row::new(document, &arena, env.bindings))?;
        }
        chunk.outcome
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
        self.layout.kept = after;
        let mut needs = self.layout.needs();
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
                return Some(Task::new(env, move |emit| stage.emit(chunk, env, emit)));
            }
            self.shared = None;
            let walk = move |rows| Walk::new(stage, rows, step, env.runtime.task_size());
            match self.partitions.next()? {
                Ok(rows) if rows.count() > 4 * step => self.shared = Some(walk(rows)),
                rows => {
                    return Some(Task::new(env, move |emit| {
                        walk(rows?).try_for_each(|chunk| stage.emit(chunk, env, emit))
                    }));
                }
            }
        }
    }
}

/// The outputs of some consecutive documents, tagged, and then the error that ended the walk, if one did.
struct Chunk {
    rows: Arc<Rows>,
    range: Range<usize>,
    values: Vec<u8>,
    outcome: Result<()>,
}

/// One pass of every operator over some partitions.
struct Walk {
    rows: Arc<Rows>,
    walkers: Vec<(Box<dyn Walker>, &'static str)>,
    cursor: Cursor,
    /// The next document, its partition, and where the later partitions end.
    index: usize,
    partition: Range<usize>,
    ends: std::vec::IntoIter<usize>,
    /// The most documents and bytes in a chunk.
    step: usize,
    size: usize,
}

impl Walk {
    fn new(stage: &SetWindowFields, rows: Rows, step: usize, size: usize) -> Self {
        let walkers = stage.outputs.iter().map(|output| ((output.function)(), output.operator)).collect();
        let ends = rows.partition_ends().into_iter();
        Self { rows: Arc::new(rows), walkers, cursor: Cursor::default(), index: 0, partition: 0..0, ends, step, size }
    }

    fn advance_to(&mut self, end: usize, values: &mut Vec<u8>) -> Result<()> {
        let mut arena = Arena::new();
        while self.index < end && values.len() < self.size {
            if self.index == self.partition.end {
                self.partition = self.index..self.ends.next().unwrap_or(end);
            }
            let entry = self.cursor.get(&self.rows, self.index)?;
            let place = Spot { rows: &self.rows, partition: self.partition.clone(), index: self.index, entry };
            for (walker, operator) in &mut self.walkers {
                bson::write_tagged(
                    walker.value(&place, &arena).map_err(|error| blame_operator(error, operator))?,
                    values,
                );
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
        let (start, count, mut values) = (self.index, self.rows.count(), Vec::new());
        let outcome = (start < count).then(|| self.advance_to(count.min(start + self.step), &mut values))?;
        let range = start..self.index;
        if outcome.is_err() {
            self.index = count;
        }
        Some(Chunk { rows: Arc::clone(&self.rows), range, values, outcome })
    }
}
