//! Sorting when only the first documents are wanted.
//!
//! Once that many are known, the key of the last is a bar, and a document that does not beat it is never copied.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use crate::exec::{Env, Held, Record, Records, Sink, Sorted, Sorter, Stream, lock};
use crate::expr::Row;
use crate::value::{Document, bson};

/// The first `limit` documents in order, and perhaps some more.
pub fn sort(
    input: Stream,
    key: impl Fn(Document, &mut Vec<u8>) -> Result<()> + Sync,
    limit: u64,
    env: Env,
) -> Result<Sorted> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX).max(1);
    let best = Mutex::new((Leaders::default(), env.runtime.budget.hold(0)));
    let sink = Top { key, limit, best, overflow: Sorter::new(env), env };
    input.drain(&sink, env)?;
    sink.overflow.add(sink.best.into_inner().unwrap_or_else(PoisonError::into_inner).0.records)?;
    sink.overflow.finish()
}

struct Top<'p, K> {
    key: K,
    limit: usize,
    best: Mutex<(Leaders, Held)>,
    /// Takes the leaders if they outgrow the budget.
    overflow: Sorter,
    env: Env<'p>,
}

#[derive(Default)]
struct Leaders {
    records: Records,
    count: usize,
    /// Enough documents have this key and position, or better ones.
    bar: Option<(Arc<[u8]>, u64)>,
}

impl Leaders {
    #[inline]
    fn admits(&self, key: &[u8], position: u64) -> bool {
        // Most keys differ from the bar at once, which a call to compare bytes would be slow to find.
        let start = |key: &[u8]| key.first_chunk().copied().map(u64::from_be_bytes);
        self.bar.as_ref().is_none_or(|(bar, last)| match (start(key), start(bar)) {
            (Some(ours), Some(its)) if ours != its => ours < its,
            _ => (key, position) < (bar, *last),
        })
    }

    /// Drops all but the best, once there are so many that the cost per record is constant.
    #[inline]
    fn trim(&mut self, limit: usize) {
        if self.count / 2 < limit {
            return;
        }
        let mut orders: Vec<_> = self.records.iter().collect();
        let last = *orders.select_nth_unstable_by_key(limit - 1, |record| record.order).1;
        let mut kept = Records::default();
        orders[..limit].iter().for_each(|record| kept.bytes.extend_from_slice(record.bytes));
        *self = Self { bar: Some((last.key().into(), last.position())), records: kept, count: limit };
    }
}

impl<K: Fn(Document, &mut Vec<u8>) -> Result<()> + Sync> Sink for Top<'_, K> {
    /// The task's leaders, and room for a key.
    type Part = (Leaders, Vec<u8>);

    fn start(&self) -> Self::Part {
        (Leaders { bar: lock(&self.best).0.bar.clone(), ..Leaders::default() }, Vec::new())
    }

    fn push(&self, (leaders, key): &mut Self::Part, row: &Row, position: u64) -> Result<bool> {
        key.clear();
        (self.key)(row.document, key)?;
        let position = row.position.map_or(position, u64::from);
        if !leaders.admits(key, position) {
            return Ok(false);
        }
        let write_document = |out: &mut _| bson::write_document(row.document, out);
        leaders.records.push(position, |out| out.extend_from_slice(key), write_document)?;
        leaders.count += 1;
        leaders.trim(self.limit);
        Ok(leaders.records.bytes.len() > self.env.runtime.task_limit())
    }

    fn commit(&self, (part, _): Self::Part) -> Result<()> {
        let (best, held) = &mut *lock(&self.best);
        for record in Record::all_in(&part.records.bytes) {
            if best.admits(record.key(), record.position()) {
                best.records.bytes.extend_from_slice(record.bytes);
                best.count += 1;
            }
        }
        best.trim(self.limit);
        held.set(2 * best.records.bytes.capacity());
        if held.should_spill() || best.records.bytes.len() > 1 << 30 {
            held.set(0);
            best.count = 0;
            self.overflow.add(std::mem::take(&mut best.records))?;
        }
        Ok(())
    }
}
