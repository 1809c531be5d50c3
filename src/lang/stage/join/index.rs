//! The other side of a join, filed once, in memory or in a spill file.
//!
//! A record is the hash of a key and its limits, then the key's value and a document. They are sorted and laid end to
//! end. A directory gives the stretch for each range of hashes, so a look-up reads one short stretch wherever the
//! records are.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::ranges::{Ranges, reaches};
use crate::base::lock;
use crate::base::vector::prefetch_at;
use crate::exec::{Env, Held, ROW_BITS, Record, Sorted, Sorter, SpillFile, Spool, Stream, Stretch, Task};
use crate::value::{Arena, Collation, Document, OwnedValue, Row, Spec, Value, Variable, bson, equal, hash};

/// What a document is filed under, or what a look-up asks for.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub value: Value<'a>,
    /// Of the value, and of whatever else has to be equal. A look-up without one goes through all the records.
    pub hash: Option<u64>,
    /// See [`super::ranges`].
    pub limits: &'a [u8],
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn new(value: Value<'a>, collation: Collation) -> Self {
        Self { value, hash: Some(hash::of(&value, collation)), limits: &[] }
    }

    /// With more to match: the values of which `digest` is a hash, and `limits`.
    #[inline]
    pub fn refined(self, digest: u64, limits: &'a [u8]) -> Self {
        Self { hash: self.hash.map(|hash| hash ^ digest), limits, ..self }
    }
}

/// The keys of one document, or of one look-up.
pub type Keys<'a> = SmallVec<[Key<'a>; 2]>;

/// Drops the repeats of each key.
#[inline(always)]
pub fn deduplicate(keys: &mut Keys, collation: Collation) {
    if keys.len() > 1 {
        keys.sort_unstable_by_key(|key| key.hash);
        keys.dedup_by(|a, b| (a.hash, a.limits) == (b.hash, b.limits) && equal(a.value, b.value, collation));
    }
}

/// A document that a look-up found.
#[derive(Clone, Copy)]
pub struct Found<'i, 'f> {
    /// In its collection.
    pub position: u64,
    pub document: Document<'f>,
    /// The same, unless it was read from disk.
    pub lasting: Option<Document<'i>>,
}

impl<'i> Found<'i, '_> {
    #[inline(always)]
    pub fn keep(self, arena: &'i Arena) -> Document<'i> {
        self.lasting.unwrap_or_else(|| self.document.copy_into(arena))
    }
}

pub struct Index {
    /// Where the records of each range of hashes start, and where the last end.
    directory: Vec<u64>,
    records: Store,
    /// If some keys have limits.
    pub ranges: Option<Ranges>,
    /// Large documents with several keys, which are stored once. Their records hold a number in place of them.
    shared: Spool,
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

/// How many bytes are read from disk at first, and at most. A larger record is read whole.
const PIECES: Range<usize> = 2 << 10..128 << 10;

impl Index {
    pub fn build(
        input: Stream,
        env: Env,
        collation: Collation,
        keys_of: impl for<'a> Fn(&'a Row<'a>, &mut Keys<'a>) + Sync,
    ) -> Result<Self> {
        let (shared, has_limits) = (Mutex::new(Spool::new(env.runtime)), AtomicBool::new(false));
        let mut sources = Vec::new();
        let mut sorted = Sorter::sort(noting_sources(input, &mut sources), env, |row, position, records| {
            let mut keys = Keys::new();
            keys_of(row, &mut keys);
            deduplicate(&mut keys, collation);
            let is_shared = keys.len() > 1 && bson::size(row.document.into()) > 256;
            let number = is_shared.then(|| share(row.document, &mut lock(&shared))).transpose()?;
            keys.iter().try_for_each(|key| {
                records.push(
                    position,
                    |out| {
                        out.extend_from_slice(&key.hash.unwrap_or_default().to_be_bytes());
                        if !key.limits.is_empty() {
                            out.extend_from_slice(key.limits);
                            if !has_limits.load(Relaxed) {
                                has_limits.store(true, Relaxed);
                            }
                        }
                    },
                    |out| {
                        bson::write_lent(&key.value, out);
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
        let slots = count.min(budget.for_stages() / 64).max(1);
        let (mut directory, mut bytes) = (Vec::with_capacity(slots + 1), Vec::new());
        bytes.reserve_exact(if file.is_some() { 0 } else { size });
        held.set(8 * slots + bytes.capacity());
        let mut ranges = has_limits.into_inner().then(|| Ranges::new(budget.for_stages() / 4, budget.hold(0)));
        let mut end = 0;
        while let Some(pieces) = lay_out(&mut sorted, env)? {
            for piece in pieces {
                for record in Record::all_in(&piece) {
                    directory.resize(slot_of(hash_of(record), slots) + 1, end);
                    let stretch = end..end + record.bytes.len() as u64;
                    end = stretch.end;
                    if let Some(ranges) = &mut ranges {
                        ranges.add(stretch, record.position(), limits_of(record));
                    }
                }
                match &file {
                    Some(file) => _ = file.append(&piece)?,
                    None => bytes.extend_from_slice(&piece),
                }
            }
        }
        directory.resize(slots + 1, end);
        ranges.iter_mut().for_each(Ranges::finish);
        let shared = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        let records = file.map_or(Store::Memory(bytes), Store::Disk);
        Ok(Self { directory, records, ranges, shared, sources, collation, _held: held })
    }

    /// `row` with the document that was found, and that document's `$$SOURCE`.
    #[inline(always)]
    pub fn row_of<'a>(&self, found: Found<'_, 'a>, row: &Row<'a>) -> Row<'a> {
        let row = row.with_document(found.document);
        self.source_at(found.position).0.map_or(row, |source| row.bind(Variable::SOURCE, source))
    }

    /// The `$$SOURCE` of the document at `position`, and the last position that has the same.
    #[inline(always)]
    pub fn source_at(&self, position: u64) -> (Option<Spec>, u64) {
        let (earlier, later) = self.sources.split_at(self.sources.partition_point(|(start, _)| *start <= position));
        (earlier.last().map(|(_, source)| *source), later.first().map_or(u64::MAX, |(start, _)| start - 1))
    }

    /// Asks for the memory that [`Self::stretch`] will read.
    #[inline(always)]
    pub fn prefetch_stretch(&self, key: &Key) {
        prefetch_at(&self.directory, slot_of(key.hash.unwrap_or_default(), self.directory.len() - 1), 1);
    }

    /// Asks for the memory that [`Self::each_match`] will read first.
    #[inline(always)]
    pub fn prefetch_records(&self, key: &Key) {
        if let Store::Memory(bytes) = &self.records {
            prefetch_at(bytes, self.stretch(key).start as usize, 3);
        }
    }

    /// Where the records that match `key` lie, among others.
    #[inline(always)]
    pub fn stretch(&self, key: &Key) -> Range<u64> {
        let slots = self.directory.len() - 1;
        match key.hash.map(|hash| slot_of(hash, slots)) {
            Some(slot) => self.directory[slot]..self.directory[slot + 1],
            None => 0..self.directory[slots],
        }
    }

    /// Shows `visit` the records in `stretch` that match `key`, and where each starts, until it answers false.
    #[inline(always)]
    pub fn each_match(
        &self,
        key: &Key,
        Range { mut start, end }: Range<u64>,
        buffer: &mut Vec<u8>,
        mut visit: impl FnMut(u64, Record) -> Result<bool>,
    ) -> Result<()> {
        let mut size = PIECES.start;
        while start < end {
            let piece = match &self.records {
                Store::Memory(bytes) => &bytes[start as usize..end as usize],
                Store::Disk(file) => read_piece(file, start..end, &mut size, buffer)?,
            };
            for record in Record::all_in(piece) {
                let is_match = key.hash.is_none_or(|hash| hash == hash_of(record))
                    && (key.limits.is_empty() || reaches(limits_of(record), key.limits))
                    && bson::equals_tagged(record.payload(), &key.value, self.collation);
                if is_match && !visit(start, record)? {
                    return Ok(());
                }
                start += record.bytes.len() as u64;
            }
        }
        Ok(())
    }

    /// Gives `take` the document of the record at `start`.
    #[inline(always)]
    pub fn with_document<'i>(
        &'i self,
        start: u64,
        record: Record,
        take: &mut impl FnMut(Found<'i, '_>) -> Result<()>,
    ) -> Result<()> {
        let (stored, end) = (bson::split_tagged(record.payload()).1, start as usize + record.bytes.len());
        let copy;
        let (bytes, lasting) = match (<[u8; SHARED]>::try_from(stored), &self.records) {
            (Err(_), Store::Memory(bytes)) => (stored, Some(&bytes[end - stored.len()..end])),
            (Err(_), Store::Disk(_)) => (stored, None),
            (Ok(number), _) => match self.shared.block(u32::from_le_bytes(number) as usize)? {
                Cow::Borrowed(bytes) => (bytes, Some(bytes)),
                Cow::Owned(bytes) => {
                    copy = bytes;
                    (&copy[..], None)
                }
            },
        };
        take(Found { position: record.position(), document: Document::raw(bytes), lasting: lasting.map(Document::raw) })
    }
}

/// The next records end to end, in a piece for each thread. None after the last.
fn lay_out(sorted: &mut Sorted, env: Env) -> Result<Option<Vec<Vec<u8>>>> {
    let batches = sorted.take(env.threads).collect::<Result<Vec<_>>>()?;
    let piece = |batch: &Stretch| {
        let mut bytes = Vec::with_capacity(env.runtime.task_size());
        batch.iter().for_each(|record| bytes.extend_from_slice(record.bytes));
        bytes
    };
    Ok(match &batches[..] {
        [] => None,
        [_, _, ..] if env.runtime.has_threads() => Some(batches.par_iter().map(piece).collect()),
        _ => Some(batches.iter().map(piece).collect()),
    })
}

/// Reads `size` bytes from the start of `stretch`, and doubles `size`. They hold at least one whole record.
#[inline(never)]
fn read_piece<'b>(
    file: &SpillFile,
    stretch: Range<u64>,
    size: &mut usize,
    buffer: &'b mut Vec<u8>,
) -> Result<&'b [u8]> {
    buffer.clear();
    file.read_at(stretch.start, (*size).min((stretch.end - stretch.start) as usize), buffer)?;
    let lacking = Record::lengths(buffer).map_or(0, |(_, whole)| whole.saturating_sub(buffer.len()));
    file.read_at(stretch.start + buffer.len() as u64, lacking, buffer)?;
    *size = (2 * *size).min(PIECES.end);
    Ok(buffer)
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
fn limits_of(record: Record<'_>) -> &[u8] {
    &record.key()[size_of::<u64>()..]
}

#[inline]
fn slot_of(hash: u64, slots: usize) -> usize {
    ((u128::from(hash) * slots as u128) >> 64) as usize
}
