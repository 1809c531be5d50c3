//! Sorting when only the first documents are wanted.
//!
//! Once that many are known, the last is a bar, and a document that does not beat it is never copied.

use std::sync::Mutex;

use anyhow::Result;

use crate::base::bytes::{append, compare_keys};
use crate::base::{Shortlist, lock};
use crate::exec::{Env, Held, Record, Records, Sink, Sorted, Sorter, Stream};
use crate::value::{Document, Packing, Row};

/// The first `limit` documents in order, and perhaps some more.
pub fn sort(
    input: Stream,
    key: impl Fn(Document, &mut Vec<u8>) -> Result<()> + Sync,
    packing: &Packing,
    limit: u64,
    env: Env,
) -> Result<Sorted> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX).max(1);
    let best = Mutex::new((Leaders::new(limit, None), env.runtime.budget.hold(0)));
    let sink = Top { key, limit, packing, best, overflow: Sorter::new(env), env };
    input.drain(&sink, env)?;
    let records = lock(&sink.best).0.take(limit);
    sink.overflow.add(records)?;
    sink.overflow.finish()
}

struct Top<'p, K> {
    key: K,
    limit: usize,
    packing: &'p Packing,
    best: Mutex<(Leaders, Held)>,
    /// Takes the leaders if they outgrow the budget.
    overflow: Sorter,
    env: Env<'p>,
}

struct Leaders {
    /// How the order of each begins, and where its record starts.
    list: Shortlist<(u64, usize)>,
    records: Records,
    /// The order that a newcomer has to beat.
    bar: Option<Vec<u8>>,
}

fn record_at(records: &Records, start: usize) -> Record<'_> {
    Record::first_in(&records.bytes[start..]).expect("a record starts there")
}

impl Leaders {
    fn new(limit: usize, bar: Option<Vec<u8>>) -> Self {
        Self { list: Shortlist::new(limit), records: Records::default(), bar }
    }

    #[inline(always)]
    fn admits(&self, order: &[u8]) -> bool {
        self.bar.as_ref().is_none_or(|bar| compare_keys(order, bar).is_lt())
    }

    /// Takes in the record that has been added at `start`.
    #[inline]
    fn enlist(&mut self, start: usize) {
        let order = |start| record_at(&self.records, start).order;
        let head = order(start).first_chunk().copied().map_or(0, u64::from_be_bytes);
        if self.list.push((head, start), |a, b| a.0.cmp(&b.0).then_with(|| order(a.1).cmp(order(b.1)))).len() > 0 {
            self.bar = self.list.bar().map(|(_, start)| order(*start).to_vec());
            let mut kept = Vec::with_capacity(self.records.bytes.len());
            for (_, start) in self.list.items_mut() {
                let record = record_at(&self.records, std::mem::replace(start, kept.len()));
                kept.extend_from_slice(record.bytes);
            }
            self.records.bytes = kept;
        }
    }

    fn take(&mut self, limit: usize) -> Records {
        std::mem::replace(self, Self::new(limit, self.bar.clone())).records
    }
}

impl<K: Fn(Document, &mut Vec<u8>) -> Result<()> + Sync> Sink for Top<'_, K> {
    /// The task's leaders, and room for an order.
    type Part = (Leaders, Vec<u8>);

    fn start(&self) -> Self::Part {
        let (best, _) = &*lock(&self.best);
        (Leaders::new(self.limit, best.bar.clone()), Vec::new())
    }

    #[inline]
    fn push(&self, (leaders, order): &mut Self::Part, row: &Row, position: u64) -> Result<bool> {
        order.clear();
        (self.key)(row.document, order)?;
        let (key_size, position) = (order.len(), row.position.map_or(position, u64::from));
        order.extend_from_slice(&position.to_be_bytes());
        if !leaders.admits(order) {
            return Ok(false);
        }
        let start = leaders.records.bytes.len();
        leaders.records.push(
            position,
            |out| append(&order[..key_size], out),
            |out| self.packing.write(row.document, out),
        )?;
        leaders.enlist(start);
        Ok(leaders.records.bytes.len() > self.env.runtime.task_limit())
    }

    fn commit(&self, (part, _): Self::Part) -> Result<()> {
        let (best, held) = &mut *lock(&self.best);
        for record in part.records.iter() {
            if best.admits(record.order) {
                best.records.bytes.extend_from_slice(record.bytes);
                best.enlist(best.records.bytes.len() - record.bytes.len());
            }
        }
        held.set(2 * (best.records.bytes.capacity() + size_of_val(best.list.items())));
        if held.should_spill() || best.records.bytes.len() > 1 << 30 {
            held.set(0);
            self.overflow.add(best.take(self.limit))?;
        }
        Ok(())
    }
}
