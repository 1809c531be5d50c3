//! `$bucketAuto`. It keeps the documents aside, sorts their values alone to find the boundaries, and then groups
//! the documents in input order.

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::granularity::Granularity;
use super::{group_and_sort, grouping_value, outputs};
use crate::base::bytes::{append, compare_keys};
use crate::exec::{Env, Record, Records, Sorted, Sorter, Spool, Stream, Task};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::lang::stage::{Stage, Stages};
use crate::value::{
    Arena, Batch, Collation, Document, Field, Needs, OwnedValue, Packing, Pass, Path, Row, Spec, Value, Variable, bson,
    compare, key, named,
};

/// The fields in which a document carries the `min` and `max` of its bucket. No field of its own has a zero byte.
static BOUNDS: [&[u8]; 2] = [b"\0min", b"\0max"];

/// Gives each document the bounds of its bucket.
struct FindBuckets {
    group_by: Expr,
    count: u64,
    granularity: Option<Granularity>,
    /// It holds the bounds instead, where an output reads whole documents and so would see them.
    variable: Option<Variable>,
    collation: Collation,
    packing: Packing,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [group_by, buckets, granularity, output] = named(spec, ["groupBy", "buckets", "granularity?", "output?"])?;
    let count = buckets.as_i32().filter(|count| *count > 0);
    let count = count.ok_or_else(|| buckets.expected("a whole number of buckets, 1 or more"))? as u64;
    let granularity = if granularity.is_missing() { None } else { Some(Granularity::parse(granularity)?) };
    let output = if output.as_document().is_some_and(Document::is_empty) { Value::Missing } else { output };
    let (group_by, bucket) = (grouping_value(c, group_by)?, c.scoped(|c| c.variables.declare(b"bucket"))?);
    c.site.earlier_wins_ties = true;
    let (fields, mut read) = (outputs(c, output)?, Needs::default());
    fields.iter().for_each(|(_, field)| field.input.add_needs(&mut read));
    let variable = BOUNDS.iter().any(|name| read.under(&[name]).is_some()).then_some(bucket);
    let bound = |at: usize| match (variable, Path(vec![BOUNDS[at]])) {
        (Some(variable), path) => Expr::Variable(variable, path),
        (None, path) => Expr::Field(path),
    };
    let mut stages = group_and_sort(c, Expr::Document(vec![(b"min", bound(0)), (b"max", bound(1))]), fields)?;
    let (collation, packing) = (c.collation, Packing::default());
    stages.insert(0, Box::new(FindBuckets { group_by, count, granularity, variable, collation, packing }));
    Ok(stages)
}

struct Bucket {
    min: OwnedValue,
    max: OwnedValue,
    /// The order of its last record.
    last: Vec<u8>,
}

impl Stage for FindBuckets {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let (spool, _) = Spool::fill(input, env, |row, position, records| {
            let value = self.group_by.eval(row)?.or_null();
            self.granularity.iter().try_for_each(|_| Granularity::check(value))?;
            let write_payload = |out: &mut _| {
                bson::write_lent(&value, out);
                self.packing.write(row.document, out);
            };
            records.push(position, |out| key::write_directed(&value, false, self.collation, out), write_payload)
        })?;
        let buckets = self.cut(sort_values(&spool, env)?)?;
        let (blocks, kept) = (0..spool.block_count(), Arc::new((spool, buckets)));
        Ok(Stream::new(blocks.map(move |at| {
            let kept = Arc::clone(&kept);
            Task::of_batches(env, move |pass| self.replay(&kept.0.block(at)?, &kept.1, env, pass))
        })))
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        BOUNDS.iter().for_each(|name| after.remove(&[name]));
        self.packing = Packing::new(&after);
        self.group_by.add_needs(&mut after);
        after
    }
}

/// Sorts the records of `spool` without their documents.
fn sort_values(spool: &Spool, env: Env) -> Result<Sorted> {
    let (sorter, blocks) = (Sorter::new(env), 0..spool.block_count());
    let add = |at| {
        let block = spool.block(at)?;
        let mut values = Records { bytes: Vec::with_capacity(block.len()) };
        for record in Record::all_in(&block) {
            let (value, _) = bson::split_tagged(record.payload());
            values.push(record.position(), |out| append(record.key(), out), |out| append(value, out))?;
        }
        sorter.add(values)
    };
    match env.threads > 1 && env.runtime.has_threads() {
        true => blocks.into_par_iter().try_for_each(add)?,
        false => blocks.into_iter().try_for_each(add)?,
    }
    sorter.finish()
}

/// A bucket that is still taking values.
struct Open {
    min: OwnedValue,
    /// Its last value, and the order of that record.
    last: OwnedValue,
    order: Vec<u8>,
    size: u64,
    /// With a granularity: the boundary above what it held when it became full.
    ceiling: Option<Spec>,
}

impl FindBuckets {
    /// Passes on the documents in `block`, with their bounds.
    fn replay(&self, block: &[u8], buckets: &[Bucket], env: Env, pass: Pass) -> Result<()> {
        let (mut records, mut arena) = (Record::all_in(block).peekable(), Arena::new());
        while records.peek().is_some() {
            arena.reset();
            let mut placed = records.by_ref().map(|record| {
                let at = buckets.partition_point(|bucket| compare_keys(&bucket.last, record.order).is_lt());
                let bounds = [(BOUNDS[0], buckets[at].min.get()), (BOUNDS[1], buckets[at].max.get())];
                (bson::split_tagged(record.payload()).1, bounds)
            });
            if let Some(variable) = self.variable
                && let Some((packed, bounds)) = placed.next()
            {
                let row = Row::new(self.packing.read(packed, &arena), &arena, env.bindings);
                Batch::offer_row(&row.bind(variable, Value::document(bounds, &arena)), pass)?;
                continue;
            }
            let documents = placed.map(|(packed, bounds)| {
                let mut fields = self.packing.read_fields(packed, bounds.len(), &arena);
                bounds.into_iter().for_each(|(name, value)| _ = fields.push(Field { name, value }));
                Document::new(fields.finish())
            });
            Batch::offer_next(documents, &arena, env.bindings, pass)?;
        }
        Ok(())
    }

    fn cut(&self, sorted: Sorted) -> Result<Vec<Bucket>> {
        let share = ((sorted.count_and_size().0 as f64 / self.count as f64).round() as u64).max(1);
        let (mut buckets, mut open) = (Vec::new(), None::<Open>);
        for stretch in sorted {
            let mut rest = stretch?;
            while !rest.is_empty() {
                let value = bson::take_tagged(&mut rest.get(0).payload());
                let is_last = |buckets: &[Bucket]| buckets.len() as u64 + 1 == self.count;
                let mut bucket = match open.take() {
                    None => Open::new(self.granularity.map_or(Ok(value), |steps| steps.below(value))?),
                    Some(bucket) if is_last(&buckets) || bucket.size < share || self.absorbs(&bucket, value) => bucket,
                    Some(full) => {
                        let closed = self.close(full, value)?;
                        let next = Open::new(closed.max.get());
                        buckets.push(closed);
                        next
                    }
                };
                // Of the values that it takes, only the last matters.
                let taken = rest.take_front(match share.saturating_sub(bucket.size) {
                    _ if is_last(&buckets) => usize::MAX,
                    0 => rest.count_while(|record| self.absorbs(&bucket, bson::take_tagged(&mut record.payload()))),
                    room => room as usize,
                });
                let last = taken.get(taken.len() - 1);
                let value = bson::take_tagged(&mut last.payload());
                (bucket.last, bucket.size) = (OwnedValue::new(value), bucket.size + taken.len() as u64);
                last.order.clone_into(&mut bucket.order);
                if bucket.size == share && !is_last(&buckets) {
                    bucket.ceiling = self.granularity.map(|steps| steps.above(value)).transpose()?;
                }
                open = Some(bucket);
            }
        }
        buckets.extend(open.map(|last| self.close(last, Value::Missing)).transpose()?);
        Ok(buckets)
    }

    /// Whether a full bucket must still take `value`.
    fn absorbs(&self, bucket: &Open, value: Value) -> bool {
        compare(value, bucket.last.get(), self.collation).is_eq()
            || bucket.ceiling.is_some_and(|ceiling| compare(value, ceiling, self.collation).is_lt())
    }

    /// `next` is the value that follows the bucket, or missing.
    fn close(&self, Open { min, last, order, ceiling, .. }: Open, next: Value) -> Result<Bucket> {
        let max = match (self.granularity, ceiling) {
            (None, _) if next.is_missing() => last.get(),
            (None, _) => next,
            // Zero rounds to itself, so the boundary comes from the other side.
            (Some(steps), _) if !last.get().is_true() && !next.is_missing() => steps.below(next)?,
            (Some(_), Some(ceiling)) => ceiling,
            (Some(steps), None) => steps.above(last.get())?,
        };
        Ok(Bucket { min, max: OwnedValue::new(max), last: order })
    }
}

impl Open {
    fn new(min: Value) -> Self {
        Self { min: OwnedValue::new(min), last: OwnedValue::default(), order: Vec::new(), size: 0, ceiling: None }
    }
}
