//! Sorting when only the first documents are wanted.
//!
//! Once that many are known, the last is a bar, and a document that does not beat it is never copied.

use std::sync::Mutex;

use anyhow::Result;

use crate::base::bytes::{append, compare_keys};
use crate::base::lock;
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
    let sink = Top { key, packing, best, overflow: Sorter::new(env), env };
    input.drain(&sink, env)?;
    let records = lock(&sink.best).0.take();
    sink.overflow.add(records)?;
    sink.overflow.finish()
}

struct Top<'p, K> {
    key: K,
    packing: &'p Packing,
    best: Mutex<(Leaders, Held)>,
    /// Takes the leaders if they outgrow the budget.
    overflow: Sorter,
    env: Env<'p>,
}

/// It holds up to twice its limit, so that sorting out the losers costs little for each.
struct Leaders {
    limit: usize,
    records: Records,
    count: usize,
    /// The order that a newcomer has to beat.
    bar: Option<Vec<u8>>,
}

impl Leaders {
    fn new(limit: usize, bar: Option<Vec<u8>>) -> Self {
        Self { limit, records: Records::default(), count: 0, bar }
    }

    #[inline(always)]
    fn admits(&self, order: &[u8]) -> bool {
        self.bar.as_ref().is_none_or(|bar| compare_keys(order, bar).is_lt())
    }

    /// After a record has been added.
    #[inline]
    fn count_one(&mut self) {
        self.count += 1;
        if self.count / 2 >= self.limit.max(16) {
            self.prune();
        }
    }

    fn prune(&mut self) {
        if self.count <= self.limit {
            return;
        }
        let start = |order: &[u8]| order.first_chunk().copied().map_or(0, u64::from_be_bytes);
        let mut orders = Vec::with_capacity(self.count);
        orders.extend(self.records.iter().map(|record| (start(record.order), record.order)));
        let bar = self.bar.insert(orders.select_nth_unstable(self.limit - 1).1.1.to_vec());
        let (bytes, mut read, mut written) = (&mut self.records.bytes, 0, 0);
        self.count = 0;
        while let Some(record) = Record::first_in(&bytes[read..]) {
            let size = record.bytes.len();
            if compare_keys(record.order, bar).is_le() {
                bytes.copy_within(read..read + size, written);
                (written, self.count) = (written + size, self.count + 1);
            }
            read += size;
        }
        bytes.truncate(written);
    }

    fn take(&mut self) -> Records {
        self.prune();
        self.count = 0;
        std::mem::take(&mut self.records)
    }
}

impl<K: Fn(Document, &mut Vec<u8>) -> Result<()> + Sync> Sink for Top<'_, K> {
    /// The task's leaders, and room for an order.
    type Part = (Leaders, Vec<u8>);

    fn start(&self) -> Self::Part {
        let (best, _) = &*lock(&self.best);
        (Leaders::new(best.limit, best.bar.clone()), Vec::new())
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
        leaders.records.push(
            position,
            |out| append(&order[..key_size], out),
            |out| self.packing.write(row.document, out),
        )?;
        leaders.count_one();
        Ok(leaders.records.bytes.len() > self.env.runtime.task_limit())
    }

    fn commit(&self, (part, _): Self::Part) -> Result<()> {
        let (best, held) = &mut *lock(&self.best);
        for record in part.records.iter() {
            if best.admits(record.order) {
                best.records.bytes.extend_from_slice(record.bytes);
                best.count_one();
            }
        }
        held.set(best.records.bytes.capacity() + best.count * size_of::<(u64, &[u8])>());
        if held.should_spill() || best.records.bytes.len() > 1 << 30 {
            held.set(0);
            self.overflow.add(best.take())?;
        }
        Ok(())
    }
}
