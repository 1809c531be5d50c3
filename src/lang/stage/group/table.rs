//! Groups and their states, numbered in the order in which they were first seen.

use anyhow::{Context, Result};

use super::Group;
use super::key::Keys;
use crate::base::bytes::{append, same_bytes};
use crate::base::error::blame_operator;
use crate::base::slots::Slots;
use crate::base::vector::{prefetch, prefetch_at};
use crate::exec::{Record, Records};
use crate::lang::accumulate::Column;
use crate::value::{Arena, Batch, Bindings, Builder, Document, Field, Value, bson};

/// The number of no group.
pub const NONE: u32 = u32::MAX;

/// A table of fewer groups stays in the nearest caches.
const CACHED: usize = 512;

/// A record's key is the hash of the group's key. Its payload is one of these, the key, and a value per accumulator.
const INPUTS: u8 = 0;
const STATES: u8 = 1;

#[inline(always)]
pub fn hash_of(record: Record) -> u64 {
    record.order.first_chunk().map_or(0, |hash| u64::from_le_bytes(*hash))
}

#[inline(always)]
fn write_record(
    (hash, position, kind): (u64, u64, u8),
    records: &mut Records,
    write_values: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let write_payload = |out: &mut Vec<u8>| {
        out.push(kind);
        write_values(out)
    };
    records.push(position, |out| out.extend_from_slice(&hash.to_le_bytes()), write_payload)
}

/// Appends a record of the row at `at`.
#[inline(always)]
pub fn write_inputs(
    (keys, inputs): (Keys, &[&[&Value]]),
    at: usize,
    (hash, position): (u64, u64),
    records: &mut Records,
) -> Result<()> {
    write_record((hash, position, INPUTS), records, |out| {
        keys.write(at, out);
        inputs.iter().for_each(|column| bson::write_lent(column[at], out));
        Ok(())
    })
}

pub struct Table<'p> {
    group: &'p Group,
    bindings: Bindings<'p>,
    index: Slots<Slot>,
    /// For each group, its first position and its hash.
    firsts: Vec<(u64, u64)>,
    /// The parts of each key, tagged.
    stored_keys: Vec<u8>,
    columns: Vec<Box<dyn Column + 'p>>,
    scratch: Arena,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    number: u32,
    /// Where its key starts in `stored_keys`.
    key_at: u32,
}

/// Splits `count` tagged values off the front.
#[inline(always)]
fn split_key(bytes: &[u8], count: usize) -> (&[u8], &[u8]) {
    let rest = (1..count).fold(bson::split_tagged(bytes).1, |rest, _| bson::split_tagged(rest).1);
    bytes.split_at(bytes.len() - rest.len())
}

fn parts_of(mut key: &[u8]) -> impl Iterator<Item = Value<'_>> {
    std::iter::from_fn(move || (!key.is_empty()).then(|| bson::take_tagged(&mut key)))
}

/// The first position, the hash and the key of each group, whose keys have `count` parts.
fn each_group<'t>(
    firsts: &[(u64, u64)],
    mut stored_keys: &'t [u8],
    count: usize,
) -> impl Iterator<Item = (u64, u64, &'t [u8])> {
    firsts.iter().map(move |&(position, hash)| {
        let key;
        (key, stored_keys) = split_key(stored_keys, count);
        (position, hash, key)
    })
}

impl<'p> Table<'p> {
    pub fn new(group: &'p Group, bindings: Bindings<'p>) -> Self {
        let columns = group.fields.iter().map(|(_, field)| field.column()).collect();
        Self {
            group,
            bindings,
            index: Slots::default(),
            firsts: Vec::new(),
            stored_keys: Vec::new(),
            columns,
            scratch: Arena::new(),
        }
    }

    /// For one of a few tables at a time, which can afford quicker look-ups.
    pub fn sparse(self) -> Self {
        Self { index: Slots::sparse(), ..self }
    }

    pub fn len(&self) -> usize {
        self.index.count()
    }

    /// The bytes held.
    pub fn size(&self) -> usize {
        let states: usize = self.columns.iter().map(|column| column.size()).sum();
        self.index.heap_size() + self.firsts.capacity() * 16 + self.stored_keys.capacity() + states
    }

    /// Forgets every group, and keeps the memory.
    pub fn clear(&mut self) {
        self.index.clear();
        self.stored_keys.clear();
        self.firsts.clear();
        self.columns.iter_mut().for_each(|column| column.clear());
    }

    /// Asks for the slots of `hashes`, then for the keys and states that those most likely stand for.
    #[inline(always)]
    pub fn prefetch(&self, hashes: &[u64]) {
        if self.len() >= CACHED {
            hashes.iter().for_each(|hash| self.index.prefetch(*hash));
            let mut numbers = [0; Batch::MOST];
            for (hash, number) in hashes.iter().zip(&mut numbers) {
                let slot = self.index.first(*hash);
                prefetch_at(&self.stored_keys, slot.key_at as usize, 1);
                *number = slot.number;
            }
            self.columns.iter().for_each(|column| column.prefetch(&numbers[..hashes.len()]));
        }
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, keys: Keys, at: usize) -> Option<u32> {
        let (stored_keys, collation) = (&self.stored_keys, self.group.collation);
        let slot = self.index.find(
            hash,
            #[inline(always)]
            |slot| keys.equals(at, &stored_keys[slot.key_at as usize..], collation),
        );
        Some(slot?.number)
    }

    /// Starts a group, whose key `write` appends.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64, position: u64, write: impl FnOnce(&mut Vec<u8>)) -> Result<u32> {
        let key_at = self.stored_keys.len();
        write(&mut self.stored_keys);
        self.start_states(hash, position, key_at).inspect_err(|_| self.stored_keys.truncate(key_at))
    }

    #[inline(never)]
    fn start_states(&mut self, hash: u64, position: u64, key_at: usize) -> Result<u32> {
        for (column, (_, field)) in self.columns.iter_mut().zip(&self.group.fields) {
            let parameter = field.parameter.constant().map(Ok).unwrap_or_else(|| {
                self.scratch.reset();
                let id = self.group.id(parts_of(&self.stored_keys[key_at..]), &self.scratch);
                field.parameter_for(id, &self.scratch, self.bindings)
            });
            parameter.and_then(|it| column.push(it)).map_err(|error| blame_operator(error, field.name))?;
        }
        let key_at = u32::try_from(key_at).context("too many groups share one partition")?;
        let number = self.len() as u32;
        self.index.insert(hash, Slot { number, key_at });
        self.firsts.push((position, hash));
        Ok(number)
    }

    /// Adds the inputs of each document of `batch` to the group with its number.
    pub fn add_all(&mut self, numbers: &[u32], inputs: &[&[&Value]], batch: &mut Batch) {
        for ((column, (_, field)), values) in self.columns.iter_mut().zip(&self.group.fields).zip(inputs) {
            if let Err((at, error)) = column.add_all(&numbers[..batch.len()], values) {
                batch.fail(at, blame_operator(error, field.name));
            }
        }
    }

    /// Takes in records of inputs or states, which come in input order.
    pub fn fold(&mut self, mut bytes: &[u8]) -> Result<()> {
        prefetch(bytes, 16);
        let parts = self.group.part_count();
        while let Some(first) = Record::first_in(bytes) {
            let (mut records, mut hashes, mut count) = ([first; Batch::MOST], [0; Batch::MOST], 0);
            while count < Batch::MOST
                && let Some(record) = Record::first_in(bytes)
            {
                prefetch_at(bytes, 1024, 1);
                (records[count], hashes[count], bytes) = (record, hash_of(record), &bytes[record.bytes.len()..]);
                count += 1;
            }
            self.prefetch(&hashes[..count]);
            let (mut numbers, mut tails, mut outcome) = ([NONE; Batch::MOST], [(false, &[][..]); Batch::MOST], Ok(()));
            for (at, record) in records[..count].iter().enumerate() {
                let (key, tail) = split_key(&record.payload()[1..], parts);
                tails[at] = (record.payload()[0] == STATES, tail);
                let is_same = |slot: Slot| {
                    self.stored_keys[slot.key_at as usize..].get(..key.len()).is_some_and(|it| same_bytes(it, key))
                };
                match self
                    .index
                    .find(hashes[at], is_same)
                    .map_or_else(|| self.find_or_insert(*record, key), |it| Ok(it.number))
                {
                    Ok(number) => numbers[at] = number,
                    Err(error) => {
                        (count, outcome) = (at, Err(error));
                        break;
                    }
                }
            }
            for (column, (_, field)) in self.columns.iter_mut().zip(&self.group.fields) {
                if let Err((at, error)) = column.fold_all(&numbers[..count], &mut tails) {
                    (count, outcome) = (at, Err(blame_operator(error, field.name)));
                }
            }
            outcome?;
        }
        Ok(())
    }

    /// For a key that the table does not have byte for byte. It may have one that is equal.
    #[inline(never)]
    fn find_or_insert(&mut self, record: Record, key: &[u8]) -> Result<u32> {
        let (hash, collation) = (hash_of(record), self.group.collation);
        let is_equal = |slot: Slot| {
            let stored = &self.stored_keys[slot.key_at as usize..];
            parts_of(key).try_fold(stored, |rest, part| bson::after_equal(rest, &part, collation)).is_some()
        };
        match self.index.find(hash, is_equal) {
            Some(slot) => Ok(slot.number),
            None => self.insert(hash, record.position(), |out| append(key, out)),
        }
    }

    /// Has `write` push a record of each group's states. It is given the group's hash and a function that does.
    pub fn save(
        &mut self,
        mut write: impl FnMut(u64, &mut dyn FnMut(&mut Records) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        for (number, (position, hash, key)) in
            each_group(&self.firsts, &self.stored_keys, self.group.part_count()).enumerate()
        {
            self.scratch.reset();
            write(hash, &mut |records| {
                write_record((hash, position, STATES), records, |out| {
                    append(key, out);
                    let mut columns = self.columns.iter_mut();
                    columns.try_for_each(|it| it.save(number, &self.scratch).map(|state| bson::write_lent(&state, out)))
                })
            })?;
        }
        Ok(())
    }

    /// Gives each group's result, with an arena for more, and its first position.
    pub fn finish(&mut self, mut take: impl FnMut(Document, &Arena, u64) -> Result<()>) -> Result<()> {
        for (number, (position, _, key)) in
            each_group(&self.firsts, &self.stored_keys, self.group.part_count()).enumerate()
        {
            self.scratch.reset();
            let mut fields = Builder::new(self.columns.len() + 1, &self.scratch);
            if let Some(name) = self.group.id_name {
                fields.push(Field { name, value: self.group.id(parts_of(key), &self.scratch) });
            }
            for (column, (name, field)) in self.columns.iter_mut().zip(&self.group.fields) {
                let value = column.finish(number, &self.scratch).map_err(|error| blame_operator(error, field.name))?;
                fields.push(Field { name, value: value.or_null() });
            }
            take(Document::new(fields.finish()), &self.scratch, position)?;
        }
        Ok(())
    }
}
