//! `$bucketAuto`. It keeps the documents aside, sorts their values alone to find the boundaries, and then groups
//! the documents in input order.

use anyhow::Result;

use super::granularity::Granularity;
use super::{group_and_sort, grouping_value};
use crate::exec::{Counter, Env, Sorted, Sorter, Spool, Stream};
use crate::lang::accumulate::pick::Slot;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::lang::stage::{Stage, Stages};
use crate::value::{
    Arena, Collation, Document, Needs, OwnedValue, Path, Row, Spec, Value, Variable, bson, compare, key, named,
};

/// Binds `bucket` to each document's `{min, max}`.
struct FindBuckets {
    group_by: Expr,
    count: u64,
    granularity: Option<Granularity>,
    bucket: Variable,
    collation: Collation,
    /// Whether anything is read of the documents afterwards.
    keeps_documents: bool,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [group_by, buckets, granularity, output] = named(spec, ["groupBy", "buckets", "granularity?", "output?"])?;
    let count = buckets.as_i32().filter(|count| *count > 0);
    let count = count.ok_or_else(|| buckets.expected("a whole number of buckets, 1 or more"))? as u64;
    let granularity = if granularity.is_missing() { None } else { Some(Granularity::parse(granularity)?) };
    let output = if output.as_document().is_some_and(Document::is_empty) { Value::Missing } else { output };
    let (group_by, bucket) = (grouping_value(c, group_by)?, c.scoped(|c| c.variables.declare(b"bucket"))?);
    let find = FindBuckets { group_by, count, granularity, bucket, collation: c.collation, keeps_documents: true };
    c.site.earlier_wins_ties = true;
    let mut stages = group_and_sort(c, Expr::Variable(bucket, Path::default()), output)?;
    stages.insert(0, Box::new(find));
    Ok(stages)
}

struct Bucket {
    min: OwnedValue,
    max: OwnedValue,
    /// The greatest value in it.
    last: OwnedValue,
}

impl Stage for FindBuckets {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let pairs = input.transform(env, |row, emit| {
            let value = self.group_by.eval(row)?.or_null();
            self.granularity.iter().try_for_each(|_| Granularity::check(value))?;
            let document = if self.keeps_documents { row.document.into() } else { Value::Missing };
            emit(&row.with_document(Document::of([("v", value), ("d", document)], row.arena)))
        });
        let (spool, total) = (Spool::of_documents(pairs, env)?, Counter::default());
        let sorted = Sorter::sort(Spool::stream(&spool, env), env, |row, position, records| {
            let value = row.document.get("v");
            total.add(1);
            records.push(position, |out| key::write(value, self.collation, out), |out| bson::write_tagged(value, out))
        })?;
        let buckets = self.cut(sorted, total.get())?;

        Ok(Stream::each(env, 0..spool.block_count(), move |block, emit| {
            let (block, mut arena) = (spool.block(block)?, Arena::new());
            let mut rest = &block[..];
            while let Some((pair, later)) = bson::split_value(bson::DOCUMENT, rest) {
                let (value, document) = (Document::raw(pair).get("v"), Document::raw(pair).get("d"));
                let at = buckets.partition_point(|bucket| compare(bucket.last.get(), value, self.collation).is_lt());
                let id = Value::document([("min", buckets[at].min.get()), ("max", buckets[at].max.get())], &arena);
                let document = document.as_document().unwrap_or(Document::EMPTY);
                emit(&Row::new(document, &arena, env.bindings).bind(self.bucket, id))?;
                arena.reset();
                rest = later;
            }
            Ok(())
        }))
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        self.keeps_documents = after != Needs::default();
        self.group_by.add_needs(&mut after);
        after
    }
}

/// A bucket that is still taking values.
struct Open {
    min: OwnedValue,
    last: Slot,
    size: u64,
    /// With a granularity: the boundary above what it held when it became full.
    ceiling: Option<Spec>,
}

impl FindBuckets {
    fn cut(&self, sorted: Sorted, total: u64) -> Result<Vec<Bucket>> {
        let share = ((total as f64 / self.count as f64).round() as u64).max(1);
        let (mut buckets, mut open) = (Vec::new(), None::<Open>);
        for batch in sorted {
            for record in batch?.iter() {
                let value = bson::take_tagged(&mut record.payload());
                let is_last = buckets.len() as u64 + 1 == self.count;
                let mut bucket = match open.take() {
                    None => Open::new(self.granularity.map_or(Ok(value), |steps| steps.below(value))?),
                    Some(bucket) if is_last || bucket.size < share || self.absorbs(&bucket, value) => bucket,
                    Some(full) => {
                        let closed = self.close(full, value)?;
                        let next = Open::new(closed.max.get());
                        buckets.push(closed);
                        next
                    }
                };
                bucket.last.set(value);
                bucket.size += 1;
                if bucket.size == share && buckets.len() as u64 + 1 < self.count {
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
    fn close(&self, Open { min, last, ceiling, .. }: Open, next: Value) -> Result<Bucket> {
        let max = match (self.granularity, ceiling) {
            (None, _) if next.is_missing() => last.get(),
            (None, _) => next,
            // Zero rounds to itself, so the boundary comes from the other side.
            (Some(steps), _) if !last.get().is_true() && !next.is_missing() => steps.below(next)?,
            (Some(_), Some(ceiling)) => ceiling,
            (Some(steps), None) => steps.above(last.get())?,
        };
        Ok(Bucket { min, max: OwnedValue::new(max), last: OwnedValue::new(last.get()) })
    }
}

impl Open {
    fn new(min: Value) -> Self {
        Self { min: OwnedValue::new(min), last: Slot::default(), size: 0, ceiling: None }
    }
}
