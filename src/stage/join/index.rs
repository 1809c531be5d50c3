//! The other side of a join, hashed once, in memory or in a spill file.
//!
//! Records are sorted by the hash of their key and laid end to end. A directory gives the stretch for each range of
//! hashes, so a look-up reads one short stretch wherever the records are.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use smallvec::SmallVec;

use crate::exec::{Env, Held, Record, Sorter, SpillFile, Spool, Stream, lock};
use crate::expr::Row;
use crate::scan::prefetch;
use crate::value::{Arena, Collation, Document, Value, bson, hash, key, same_bytes};

/// The keys of one document, or of one look-up.
#[derive(Default)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: SmallVec<[usize; 4]>,
}

impl Keys {
    /// Runs `task` with an empty set of keys, in this thread's buffer.
    #[inline]
    pub fn with<T>(task: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static BUFFER: std::cell::Cell<Vec<u8>> = const { std::cell::Cell::new(Vec::new()) });
        let mut keys = Self { bytes: BUFFER.take(), ends: SmallVec::new() };
        keys.clear();
        let outcome = task(&mut keys);
        BUFFER.set(keys.bytes);
        outcome
    }

    #[inline]
    pub fn add(&mut self, value: Value, collation: Collation) {
        key::write(value, collation, &mut self.bytes);
        self.ends.push(self.bytes.len());
    }

    /// Adds the key that no value has, for documents that every look-up must consider.
    pub fn add_wildcard(&mut self) {
        self.ends.push(self.bytes.len());
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn distinct(&self) -> SmallVec<[&[u8]; 4]> {
        let mut start = 0;
        let mut keys: SmallVec<_> =
            self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]).collect();
        if keys.len() > 1 {
            keys.sort_unstable();
            keys.dedup();
        }
        keys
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
    has_wildcards: bool,
    _held: Held,
}

enum Store {
    Memory(Vec<u8>),
    Disk(SpillFile),
}

/// How many records share a range, on average.
const PER_RANGE: usize = 2;

/// The size of a payload that is the number of a shared document. No document is this small.
const SHARED: usize = 4;

impl Index {
    pub fn build(input: Stream, env: Env, keys_of: impl Fn(&Row, &mut Keys) + Sync) -> Result<Self> {
        let shared = Mutex::new(Spool::new(env.runtime));
        let sorted = Sorter::sort(input, env, |row, position, records| {
            Keys::with(|keys| {
                keys_of(row, keys);
                let keys = keys.distinct();
                let is_shared = keys.len() > 1 && bson::size(row.document.into()) > 256;
                let number = is_shared.then(|| share(row.document, &mut lock(&shared))).transpose()?;
                keys.iter().try_for_each(|key| {
                    let write_key = |out: &mut Vec<u8>| {
                        out.extend_from_slice(&hash::of_bytes(key).to_be_bytes());
                        out.extend_from_slice(key);
                    };
                    records.push(position, write_key, |out| match number {
                        Some(number) => out.extend_from_slice(&number),
                        None => bson::write_document(row.document, out),
                    })
                })
            })
        })?;

        let (budget, (count, size)) = (&env.runtime.budget, sorted.count_and_size());
        let mut held = budget.hold(size + 8 * count / PER_RANGE);
        let file =
            (sorted.in_memory().is_none() || held.should_spill()).then(|| SpillFile::new(env.runtime)).transpose()?;
        let ranges = (count / PER_RANGE).min(budget.for_stages() / 64).max(1);
        let (mut directory, mut bytes) = (Vec::with_capacity(ranges + 1), Vec::new());
        bytes.reserve_exact(if file.is_some() { 0 } else { size });
        held.set(8 * ranges + bytes.capacity());
        let (mut end, mut has_wildcards) = (0, false);
        for batch in sorted {
            for record in batch?.iter() {
                let (hash, key) = split_key(record);
                directory.resize(range_of(hash, ranges) + 1, end);
                bytes.extend_from_slice(record.bytes);
                (end, has_wildcards) = (end + record.bytes.len() as u64, has_wildcards || key.is_empty());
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
            _held: held,
        })
    }

    /// Overlaps the cache misses of looking up each of `values`.
    pub fn prefetch<'v>(&self, values: impl Iterator<Item = Value<'v>>, collation: Collation) {
        let Store::Memory(bytes) = &self.records else { return };
        let mut ranges = SmallVec::<[usize; 16]>::new();
        Keys::with(|keys| {
            for value in values {
                keys.bytes.clear();
                key::write(value, collation, &mut keys.bytes);
                let range = range_of(hash::of_bytes(&keys.bytes), self.directory.len() - 1);
                prefetch(&self.directory[range..], 1);
                ranges.push(range);
            }
        });
        for range in ranges {
            prefetch(&bytes[self.directory[range] as usize..], 4);
        }
    }

    /// Gives `take` each document that has one of `keys`, once and in the order of its collection.
    #[inline]
    pub fn find<'a>(
        &'a self,
        keys: &Keys,
        arena: &'a Arena,
        mut take: impl FnMut(Found<'a>) -> Result<()>,
    ) -> Result<()> {
        if keys.ends.len() == 1 && !self.has_wildcards {
            return self.find_key(&keys.bytes, arena, take);
        }
        let mut keys = keys.distinct();
        keys.extend(self.has_wildcards.then_some(&[][..]));
        let mut all = Vec::new();
        for key in keys {
            self.find_key(key, arena, |found| {
                all.push(found);
                Ok(())
            })?;
        }
        all.sort_unstable_by_key(|(position, _)| *position);
        all.dedup_by_key(|(position, _)| *position);
        all.into_iter().try_for_each(&mut take)
    }

    #[inline]
    pub fn find_key<'a>(
        &'a self,
        key: &[u8],
        arena: &'a Arena,
        mut take: impl FnMut(Found<'a>) -> Result<()>,
    ) -> Result<()> {
        let hash = hash::of_bytes(key);
        let range = range_of(hash, self.directory.len() - 1);
        let (start, end) = (self.directory[range], self.directory[range + 1]);
        let stretch = match &self.records {
            Store::Memory(bytes) => {
                prefetch(&bytes[start as usize..], 4);
                &bytes[start as usize..end as usize]
            }
            Store::Disk(file) => {
                let stretch = arena.alloc_slice_fill_copy((end - start) as usize, 0);
                file.read_into(start, stretch)?;
                stretch
            }
        };
        for record in Record::all_in(stretch)
            .filter(|record| matches!(split_key(*record), (other, found) if other == hash && same_bytes(found, key)))
        {
            let bytes = match <[u8; SHARED]>::try_from(record.payload()) {
                Err(_) => record.payload(),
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

fn share(document: Document, shared: &mut Spool) -> Result<[u8; SHARED]> {
    let (number, mut bytes) = (u32::try_from(shared.block_count())?, Vec::new());
    bson::write_document(document, &mut bytes);
    shared.push(bytes).map(|()| number.to_le_bytes())
}

#[inline]
fn split_key(record: Record<'_>) -> (u64, &[u8]) {
    record.key().split_first_chunk().map_or((0, &[]), |(hash, key)| (u64::from_be_bytes(*hash), key))
}

#[inline]
fn range_of(hash: u64, ranges: usize) -> usize {
    ((u128::from(hash) * ranges as u128) >> 64) as usize
}
