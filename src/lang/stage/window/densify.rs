//! `$densify`. Documents come out partition by partition, each in the order of the field.

use std::sync::Mutex;

use anyhow::{Result, bail, ensure};

use super::fill::{path, paths};
use super::frame::{advance, number};
use super::partition::{Cursor, Input, Layout, Rows};
use crate::base::lock;
use crate::exec::{Emit, Env, Stream};
use crate::lang::expr::Expr;
use crate::lang::expr::date::Unit;
use crate::lang::expr::number::{add, subtract};
use crate::lang::plan::Compiler;
use crate::lang::stage::{Stage, Stages, one};
use crate::value::calendar::DAY;
use crate::value::{Arena, Collation, Document, Needs, Path, Row, Spec, Value, compare, key, named};

/// How many documents may be added to one partition. MongoDB adds 500,000 in all.
const MAX_ADDED: u32 = 50_000_000;

const MONTH_MILLIS: i64 = 28 * DAY;

struct Densify {
    field: Path,
    partition_by: Vec<Path>,
    step: Spec,
    unit: Option<Unit>,
    extent: Extent,
    layout: Layout,
    value: Input,
    collation: Collation,
}

/// What each partition's series covers.
#[derive(Clone, Copy)]
enum Extent {
    /// From its own least value to its greatest.
    Partition,
    /// From the least to the greatest value of all partitions.
    Full,
    /// From the first up to the second, and with it if the flag is set.
    Between(Spec, Spec, bool),
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [field, partition_by, range] = named(spec, ["field", "partitionByFields?", "range"])?;
    let [step, unit, bounds] = named(range, ["step", "unit?", "bounds"])?;
    let (field, partition_by) = (path(field)?, paths(partition_by)?);
    if let Some(other) = partition_by.iter().find(|other| other.overlaps(&field)) {
        bail!("cannot densify {field} and partition by {other}");
    }
    ensure!(step.is_number() && order(step, Value::Int(0)).is_gt(), step.expected("a step above zero"));
    let unit = if unit.is_missing() { None } else { Some(Unit::parse(unit)?) };
    ensure!(unit.is_none() || step.as_i64().is_some(), step.expected("a whole number of units as the step"));

    let extent = match (bounds, bounds.as_array().map(|pair| pair.to_slice(c.arena))) {
        (Value::String(b"full"), _) if partition_by.is_empty() => Extent::Partition,
        (Value::String(b"full"), _) => Extent::Full,
        (Value::String(b"partition"), _) if partition_by.is_empty() => {
            bail!(r#"the bounds "partition" need partitionByFields"#)
        }
        (Value::String(b"partition"), _) => Extent::Partition,
        (_, Some(&[lower, upper])) => {
            let kind = if unit.is_some() { "date" } else { step.type_name() };
            ensure!(
                [lower, upper].map(Value::type_name) == [kind; 2],
                bounds.expected(&format!("two bounds of type {kind}, to suit the step"))
            );
            ensure!(order(lower, upper).is_le(), bounds.expected("bounds in ascending order"));
            Extent::Between(lower, upper, false)
        }
        _ => return Err(bounds.expected(r#"the bounds "full", "partition" or [lower, upper]"#)),
    };
    let mut layout = Layout::default();
    let source = field.clone();
    let value = layout.add(Expr::lazy([Expr::Field(field.clone())], move |_, row| Ok(source.get(row.document))));
    one(Densify { field, partition_by, step, unit, extent, layout, value, collation: c.collation })
}

fn order(a: Value, b: Value) -> std::cmp::Ordering {
    compare(a, b, Collation::BINARY)
}

/// The least value seen, with its position since the earliest of equals gives the type, and the greatest.
#[derive(Default)]
struct Span(Option<((Spec, u64), Spec)>);

impl Span {
    fn include(&mut self, value: Spec, position: u64) {
        let (least, greatest) = self.0.get_or_insert(((value, position), value));
        if order(value, least.0).then(position.cmp(&least.1)).is_lt() {
            *least = (value, position);
        }
        if order(value, *greatest).is_gt() {
            *greatest = value;
        }
    }
}

impl Stage for Densify {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let span = Mutex::new(Span::default());
        let write_partition_key = |row: &Row, out: &mut Vec<u8>| {
            self.partition_by.iter().for_each(|path| key::write(path.get(row.document), self.collation, out));
            Ok(())
        };
        let partitions = self.layout.sort(input, env, write_partition_key, |row, position, out| {
            let value = self.check(self.field.get(row.document))?;
            if let (Extent::Full, Some(value)) = (self.extent, value) {
                lock(&span).include(value, position);
            }
            key::write(value.unwrap_or(Value::Null), Collation::BINARY, out);
            Ok(())
        })?;
        let extent = match lock(&span).0 {
            Some(((least, _), greatest)) => Extent::Between(self.as_wide_as_step(least)?, greatest, true),
            None => self.extent,
        };

        let mut partitions = partitions.peekable();
        if partitions.peek().is_none() {
            return Ok(Stream::once(env, move |emit| Series::new(self, extent, env, emit).finish(Document::EMPTY)));
        }
        Ok(Stream::each(env, partitions, move |rows, emit| self.emit(&rows?, extent, env, emit)))
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        self.partition_by.iter().for_each(|path| after.add(&path.0));
        self.layout.needs(after)
    }
}

impl Densify {
    /// The field's value, unless it is null or missing.
    fn check(&self, value: Value) -> Result<Option<Spec>> {
        match (value, self.unit) {
            _ if value.is_nullish() => Ok(None),
            (Value::Date(time), Some(_)) => Ok(Some(Value::Date(time))),
            (_, Some(_)) => Err(value.expected(&format!("{} to be a date, since there is a unit", self.field))),
            (_, None) => {
                let expected = || value.expected(&format!("{} to be a number, since there is no unit", self.field));
                number(value).ok_or_else(expected).map(Some)
            }
        }
    }

    /// MongoDB starts a partition that lacks the least value at a number of the step's type.
    fn as_wide_as_step(&self, start: Spec) -> Result<Spec> {
        let zero = subtract(self.step, self.step)?;
        if start.is_number() && !zero.is_nan() { add(start, zero) } else { Ok(start) }
    }

    fn emit(&self, rows: &Rows, extent: Extent, env: Env, emit: Emit) -> Result<()> {
        let (mut cursor, mut start, mut arena, packing) = (Cursor::default(), 0, Arena::new(), &self.layout.packing);
        let mut series = Series::new(self, extent, env, emit);
        for end in rows.partition_ends() {
            for index in std::mem::replace(&mut start, end)..end {
                let entry = cursor.get(rows, index)?;
                arena.reset();
                series.pass(packing.read(entry.packed(), &arena), self.check(entry.input(self.value))?)?;
            }
            series.finish(packing.read(cursor.get(rows, end - 1)?.packed(), &arena))?;
        }
        Ok(())
    }
}

/// Passes on the documents of one partition after another, with those that they lack.
struct Series<'s> {
    stage: &'s Densify,
    extent: Extent,
    /// The next step, once the partition has shown a value.
    next: Option<Spec>,
    added: u32,
    arena: Arena,
    env: Env<'s>,
    emit: Emit<'s>,
}

impl<'s> Series<'s> {
    fn new(stage: &'s Densify, extent: Extent, env: Env<'s>, emit: Emit<'s>) -> Self {
        Self { stage, extent, next: None, added: 0, arena: Arena::new(), env, emit }
    }

    fn pass(&mut self, document: Document, value: Option<Spec>) -> Result<()> {
        if let Some(value) = value {
            let (start, limit) = match self.extent {
                Extent::Between(lower, upper, _) => (lower, if order(upper, value).is_lt() { upper } else { value }),
                _ => (value, value),
            };
            let next = self.fill(self.next.unwrap_or(start), limit, false, document)?;
            // A document that is on a step stands for it, and gives the later steps its type.
            self.next = Some(if order(next, value).is_eq() { self.after(value)? } else { next });
        }
        self.arena.reset();
        (self.emit)(&Row::new(document, &self.arena, self.env.bindings))
    }

    /// Ends the partition whose last document is `last`.
    fn finish(&mut self, last: Document) -> Result<()> {
        if let Extent::Between(lower, upper, inclusive) = self.extent
            && let Some(next) = self.next.or(self.stage.partition_by.is_empty().then_some(lower))
        {
            self.fill(next, upper, inclusive, last)?;
        }
        (self.next, self.added) = (None, 0);
        Ok(())
    }

    /// Adds the steps from `next` up to `limit`, in the partition of `model`, and gives the step after them.
    fn fill(&mut self, mut next: Spec, limit: Spec, inclusive: bool, model: Document) -> Result<Spec> {
        let Densify { field, partition_by, step, unit, .. } = self.stage;
        let is_due = |next| order(next, limit).is_lt() || inclusive && order(next, limit).is_eq();
        if is_due(next) {
            let unit = unit.map_or(1, |unit| unit.millis().unwrap_or(MONTH_MILLIS));
            let [gap, step] = [subtract(limit, next)?, *step].map(|number| number.as_f64().unwrap_or(f64::NAN));
            let is_within = f64::from(self.added) + gap / (step * unit as f64) <= f64::from(MAX_ADDED);
            ensure!(
                is_within,
                "reaching {limit} from {next} would pass the limit of {MAX_ADDED} new documents in a partition"
            );
        }
        while is_due(next) {
            self.arena.reset();
            let fields = partition_by.iter().map(|path| (path, path.get(model))).chain([(field, next)]);
            let present = fields.filter(|(_, value)| !value.is_missing());
            let document =
                present.fold(Document::EMPTY, |document, (path, value)| path.set(document, value, &self.arena));
            (self.emit)(&Row::new(document, &self.arena, self.env.bindings))?;
            let after = self.after(next)?;
            ensure!(order(after, next).is_gt(), "the step {step} is too small to get past {next}");
            (next, self.added) = (after, self.added + 1);
        }
        Ok(next)
    }

    fn after(&self, value: Spec) -> Result<Spec> {
        advance(value, self.stage.step, self.stage.unit)
    }
}
