//! Sorting when only the first documents are wanted.
//!
//! Once that many are known, the last is a bar, and a document that does not beat it is never copied.

use std::cmp::Ordering;
use std::sync::Mutex;

use anyhow::Result;

use crate::base::bytes::compare_keys;
use crate::base::{Shortlist, lock};
use crate::exec::{Env, Held, Records, Sink, Sorted, Sorter, Stream};
use crate::value::{Document, Row, bson};

/// The first `limit` documents in order, and perhaps some more.
pub fn sort(
    input: Stream,
    key: impl Fn(Document, &mut Vec<u8>) -> Result<()> + Sync,
    limit: u64,
    env: Env,
) -> Result<Sorted> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    let best = Mutex::new((Leaders::new(limit), env.runtime.budget.hold(0)));
    let sink = Top { key, limit, best, overflow: Sorter::new(env), env };
    input.drain(&sink, env)?;
    sink.overflow.add(lock(&sink.best).0.take()?)?;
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

struct Leader {
    /// The sort key, then the document.
    bytes: Box<[u8]>,
    key_size: usize,
    position: u64,
}

impl Leader {
    fn rank(&self) -> (&[u8], u64) {
        (&self.bytes[..self.key_size], self.position)
    }

    fn size(&self) -> usize {
        2 * size_of::<Self>() + self.bytes.len()
    }
}

#[inline]
fn compare(a: (&[u8], u64), b: (&[u8], u64)) -> Ordering {
    compare_keys(a.0, b.0).then(a.1.cmp(&b.1))
}

struct Leaders {
    list: Shortlist<Leader>,
    size: usize,
}

impl Leaders {
    fn new(limit: usize) -> Self {
        Self { list: Shortlist::new(limit), size: 0 }
    }

    fn bar(&self) -> Option<(&[u8], u64)> {
        self.list.bar().map(Leader::rank)
    }

    fn add(&mut self, leader: Leader) {
        self.size += leader.size();
        self.list.push(leader, |a, b| compare(a.rank(), b.rank())).for_each(|loser| self.size -= loser.size());
    }

    fn take(&mut self) -> Result<Records> {
        let mut records = Records::with_room_for(std::mem::take(&mut self.size));
        for Leader { bytes, key_size, position } in self.list.take() {
            let (key, document) = bytes.split_at(key_size);
            records.push(position, |out| out.extend_from_slice(key), |out| out.extend_from_slice(document))?;
        }
        Ok(records)
    }
}

impl<K: Fn(Document, &mut Vec<u8>) -> Result<()> + Sync> Sink for Top<'_, K> {
    /// The task's leaders, the bar of earlier tasks, and room for a key.
    type Part = (Leaders, Option<(Vec<u8>, u64)>, Vec<u8>);

    fn start(&self) -> Self::Part {
        let bar = lock(&self.best).0.bar().map(|(key, position)| (key.to_vec(), position));
        (Leaders::new(self.limit), bar, Vec::new())
    }

    fn push(&self, (leaders, earlier, bytes): &mut Self::Part, row: &Row, position: u64) -> Result<bool> {
        bytes.clear();
        (self.key)(row.document, bytes)?;
        let (key_size, position) = (bytes.len(), row.position.map_or(position, u64::from));
        let bar = leaders.bar().or(earlier.as_ref().map(|(key, position)| (&key[..], *position)));
        if bar.is_none_or(|bar| compare((bytes, position), bar).is_lt()) {
            bson::write_document(row.document, bytes);
            leaders.add(Leader { bytes: bytes[..].into(), key_size, position });
            return Ok(leaders.size > self.env.runtime.task_limit());
        }
        Ok(false)
    }

    fn commit(&self, (mut part, ..): Self::Part) -> Result<()> {
        let (best, held) = &mut *lock(&self.best);
        for leader in part.list.take() {
            if best.bar().is_none_or(|bar| compare(leader.rank(), bar).is_lt()) {
                best.add(leader);
            }
        }
        held.set(2 * best.size);
        if held.should_spill() || best.size > 1 << 30 {
            held.set(0);
            self.overflow.add(best.take()?)?;
        }
        Ok(())
    }
}
