//! The other side of a join, hashed once, in memory or in a spill file.
//!
//! A record is the hash of a key, then that key and a document. They are sorted by hash and laid end to end. A
//! directory gives the stretch for each range of hashes, so a look-up reads one short stretch wherever the
//! records are.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use smallvec::SmallVec;

use crate::base::lock;
use crate::base::slots::OVERLAP;
use crate::base::vector::prefetch_at;
use crate::exec::{Env, Held, ROW_BITS, Record, Sorter, SpillFile, Spool, Stream, Task};
use crate::value::{Arena, Collation, Document, OwnedValue, Row, Spec, Value, Variable, bson, compare, equal, hash};

/// The keys of one document, or of one look-up.
pub type Keys<'a> = SmallVec<[Value<'a>; 4]>;

/// The key of documents that every look-up must consider. A real key like it only finds too many.
pub const WILDCARD: Value = Value::MinKey;

/// Drops all but one of each key.
#[inline(always)]
pub fn deduplicate(keys: &mut Keys, collation: Collation) {
    if keys.len() > 1 {
        keys.sort_unstable_by(|a, b| compare(*a, *b, collation));
        keys.dedup_by(|a, b| equal(*a, *b, collation));
    }
}

/// A document that a look-up found, and its position in its collection.
pub type Found<'a> = (u64, Document<'a>);

pub struct Index {
    /// Where the records of each range of hashes start, and where the last end.
    directory: Vec<u64>,
    records: Store,
    /// Large documents with several keys, which are stored once. Their records hold a number in place of them.
    shared: Spool,
    /// Some record has the [`WILDCARD`] for its key.
    has_wildcards: bool,
    /// The `$$SOURCE` of the documents from each position on, if they have one.
    sources: Vec<(u64, Spec)>,
    collation: Collation,
    _held: Held,
}

enum Store {
    Memory(Vec<u8>),
    Disk(SpillFile),
}

/// The size of a payload that is the number of a shared document. No document is this small.
const SHARED: usize = 4;

impl Index {
    pub fn build(
        input: Stream,
        env: Env,
        collation: Collation,
        keys_of: impl for<'a> Fn(&'a Row<'a>, &mut Keys<'a>) + Sync,
    ) -> Result<Self> {
        let shared = Mutex::new(Spool::new(env.runtime));
        let mut sources = Vec::new();
        let sorted = Sorter::sort(noting_sources(input, &mut sources), env, |row, position, records| {
            let mut keys = Keys::new();
            keys_of(row, &mut keys);
            deduplicate(&mut keys, collation);
            let is_shared = keys.len() > 1 && bson::size(row.document.into()) > 256;
            let number = is_shared.then(|| share(row.document, &mut lock(&shared))).transpose()?;
            keys.iter().try_for_each(|key| {
                let hash = hash::of(key, collation).to_be_bytes();
                records.push(
                    position,
                    |out| out.extend_from_slice(&hash),
                    |out| {
                        bson::write_lent(key, out);
                        match number {
                            Some(number) => out.extend_from_slice(&number),
                            None => bson::write_document(row.document, out),
                        }
                    },
                )
            })
        })?;

        let (budget, (count, size)) = (&env.runtime.budget, sorted.count_and_size());
        let mut held = budget.hold(size + 8 * count);
        let file =
            (sorted.in_memory().is_none() || held.should_spill()).then(|| SpillFile::new(env.runtime)).transpose()?;
        let ranges = count.min(budget.for_stages() / 64).max(1);
        let (mut directory, mut bytes) = (Vec::with_capacity(ranges + 1), Vec::new());
        bytes.reserve_exact(if file.is_some() { 0 } else { size });
        held.set(8 * ranges + bytes.capacity());
        let (mut end, mut has_wildcards) = (0, false);
        for batch in sorted {
            for record in batch?.iter() {
                directory.resize(range_of(hash_of(record), ranges) + 1, end);
                bytes.extend_from_slice(record.bytes);
                end += record.bytes.len() as u64;
                has_wildcards |= record.payload()[0] == bson::type_code(WILDCARD);
            }
            if let Some(file) = &file {
                file.append(&bytes)?;
                bytes.clear();
            }
        }
        directory.resize(ranges + 1, end);
        let shared = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Self {
            directory,
            records: file.map_or(Store::Memory(bytes), Store::Disk),
            shared,
            has_wildcards,
            sources,
            collation,
            _held: held,
        })
    }

    /// `row` with the document that was found, and that document's `$$SOURCE`.
    #[inline(always)]
    pub fn row_of<'a>(&self, (position, document): Found<'a>, row: &Row<'a>) -> Row<'a> {
        let row = row.with_document(document);
        self.source_at(position).map_or(row, |(_, source)| row.bind(Variable::SOURCE, source))
    }

    /// The `$$SOURCE` of the document at `position`, and the position from which documents have it.
    #[inline(always)]
    pub fn source_at(&self, position: u64) -> Option<(u64, Spec)> {
        self.sources[..self.sources.partition_point(|(start, _)| *start <= position)].last().copied()
    }

    /// Overlaps the cache misses of looking up each of `keys`.
    pub fn prefetch<'v>(&self, keys: impl Iterator<Item = &'v Value<'v>>) {
        let Store::Memory(bytes) = &self.records else { return };
        let (mut ranges, mut count) = ([0; OVERLAP], 0);
        for (range, key) in ranges.iter_mut().zip(keys) {
            (*range, count) = (range_of(hash::of(key, self.collation), self.directory.len() - 1), count + 1);
            prefetch_at(&self.directory, *range, 1);
        }
        ranges[..count].iter().for_each(|range| prefetch_at(bytes, self.directory[*range] as usize, 3));
    }

    /// Gives `take` each document that has one of `keys`, once and in the order of its collection. With `may_fail`,
    /// that includes those whose own keys could not be worked out.
    #[inline(always)]
    pub fn find<'a>(
        &'a self,
        (keys, may_fail): (&mut Keys, bool),
        arena: &'a Arena,
        mut take: impl FnMut(Found<'a>) -> Result<()>,
    ) -> Result<()> {
        if may_fail && self.has_wildcards {
            keys.push(WILDCARD);
        }
        match &keys[..] {
            [key] => self.find_key(key, arena, take),
            _ => self.find_all(keys, arena)?.into_iter().try_for_each(&mut take),
        }
    }

    #[inline(never)]
    fn find_all<'a>(&'a self, keys: &mut Keys, arena: &'a Arena) -> Result<Vec<Found<'a>>> {
        let mut all = Vec::new();
        deduplicate(keys, self.collation);
        for key in keys {
            self.find_key(key, arena, |found| {
                all.push(found);
                Ok(())
            })?;
        }
        all.sort_unstable_by_key(|(position, _)| *position);
        all.dedup_by_key(|(position, _)| *position);
        Ok(all)
    }

    #[inline(always)]
    pub fn find_key<'a>(
        &'a self,
        key: &Value,
        arena: &'a Arena,
        mut take: impl FnMut(Found<'a>) -> Result<()>,
    ) -> Result<()> {
        let hash = hash::of(key, self.collation);
        let range = range_of(hash, self.directory.len() - 1);
        let (start, end) = (self.directory[range], self.directory[range + 1]);
        let stretch = match &self.records {
            Store::Memory(bytes) => {
                prefetch_at(bytes, start as usize + 64, 1);
                &bytes[start as usize..end as usize]
            }
            Store::Disk(file) => {
                let stretch = arena.alloc_slice_fill_copy((end - start) as usize, 0);
                file.read_into(start, stretch)?;
                stretch
            }
        };
        for record in Record::all_in(stretch) {
            if hash_of(record) != hash || !bson::equals_tagged(record.payload(), key, self.collation) {
                continue;
            }
            let stored = bson::split_tagged(record.payload()).1;
            let bytes = match <[u8; SHARED]>::try_from(stored) {
                Err(_) => stored,
                Ok(number) => match self.shared.block(u32::from_le_bytes(number) as usize)? {
                    std::borrow::Cow::Borrowed(bytes) => bytes,
                    std::borrow::Cow::Owned(bytes) => arena.alloc_slice_copy(&bytes),
                },
            };
            take((record.position(), Document::raw(bytes)))?;
        }
        Ok(())
    }
}

/// Notes where the `$$SOURCE` of the tasks changes.
fn noting_sources<'p: 's, 's>(input: Stream<'p>, sources: &'s mut Vec<(u64, Spec)>) -> Stream<'s> {
    Stream::new(input.0.zip(0..).map(|(task, number): (_, u64)| {
        let source = task.bindings.get(Variable::SOURCE);
        if !equal(source, sources.last().map_or(Value::Missing, |last| last.1), Collation::BINARY) {
            sources.push((number << ROW_BITS, Box::leak(Box::new(OwnedValue::new(source))).get()));
        }
        task as Task
    }))
}

fn share(document: Document, shared: &mut Spool) -> Result<[u8; SHARED]> {
    let (number, mut bytes) = (u32::try_from(shared.block_count())?, Vec::new());
    bson::write_document(document, &mut bytes);
    shared.push(bytes).map(|()| number.to_le_bytes())
}

#[inline]
fn hash_of(record: Record) -> u64 {
    record.order.first_chunk().map_or(0, |hash| u64::from_be_bytes(*hash))
}

#[inline]
fn range_of(hash: u64, ranges: usize) -> usize {
    ((u128::from(hash) * ranges as u128) >> 64) as usize
}
