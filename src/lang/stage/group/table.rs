//! Groups and their states, numbered in the order in which they were first seen.

use anyhow::{Context, Result};

use super::Group;
use crate::base::bytes::same_bytes;
use crate::base::error::blame_operator;
use crate::base::slots::{OVERLAP, Slots};
use crate::base::vector::{prefetch, prefetch_at};
use crate::exec::{Record, Records};
use crate::lang::accumulate::Column;
use crate::value::{Arena, Bindings, Builder, Document, Field, Row, Value, bson, hash};

/// A record's key is the hash of the group's `_id`. Its payload is one of these, the `_id`, and a value per accumulator.
const INPUTS: u8 = 0;
const STATES: u8 = 1;

#[inline(always)]
pub fn hash_of(record: Record) -> u64 {
    record.order.first_chunk().map_or(0, |hash| u64::from_le_bytes(*hash))
}

#[inline(always)]
fn write_record(
    (kind, hash, position): (u8, u64, u64),
    id: &Value,
    records: &mut Records,
    write_values: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    records.push(
        position,
        |out| out.extend_from_slice(&hash.to_le_bytes()),
        |out| {
            out.push(kind);
            bson::write_lent(id, out);
            write_values(out)
        },
    )
}

impl Group {
    /// Appends a record of what the accumulators take from `row`.
    #[inline(always)]
    pub(super) fn write_inputs(
        &self,
        row: &Row,
        id: &Value,
        (hash, position): (u64, u64),
        records: &mut Records,
    ) -> Result<()> {
        write_record((INPUTS, hash, position), id, records, |out| {
            for (_, field) in &self.fields {
                bson::write_lent(field.input.lend_at_once(row, &mut Value::Missing)?, out);
            }
            Ok(())
        })
    }
}

pub struct Table<'p> {
    group: &'p Group,
    bindings: Bindings<'p>,
    index: Slots<Slot>,
    /// For each group, its first position and then its `_id`, tagged.
    heads: Vec<u8>,
    columns: Vec<Box<dyn Column + 'p>>,
    scratch: Arena,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    number: u32,
    /// Where its `_id` starts in `heads`.
    id_at: u32,
}

/// The first position and the `_id` of each group.
fn each_head(mut heads: &[u8]) -> impl Iterator<Item = (u64, Value<'_>)> {
    std::iter::from_fn(move || {
        let position;
        (position, heads) = heads.split_first_chunk()?;
        Some((u64::from_le_bytes(*position), bson::take_tagged(&mut heads)))
    })
}

impl<'p> Table<'p> {
    pub fn new(group: &'p Group, bindings: Bindings<'p>) -> Self {
        let columns = group.fields.iter().map(|(_, field)| field.column()).collect();
        Self { group, bindings, index: Slots::default(), heads: Vec::new(), columns, scratch: Arena::new() }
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
        self.index.heap_size() + self.heads.capacity() + states
    }

    /// Forgets every group, and keeps the memory.
    pub fn clear(&mut self) {
        self.index.clear();
        self.heads.clear();
        self.columns.iter_mut().for_each(|column| column.clear());
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, id: &Value) -> Option<usize> {
        let (heads, collation) = (&self.heads, self.group.collation);
        let slot = self.index.find(
            hash,
            #[inline(always)]
            |slot| bson::equals_tagged(&heads[slot.id_at as usize..], id, collation),
        );
        Some(slot?.number as usize)
    }

    #[inline(never)]
    pub fn insert(&mut self, hash: u64, id: &Value, position: u64) -> Result<usize> {
        for (column, (_, field)) in self.columns.iter_mut().zip(&self.group.fields) {
            let parameter = if field.parameter.is_absent() {
                Ok(Value::Missing)
            } else {
                self.scratch.reset();
                field.parameter_for(*id, &self.scratch, self.bindings)
            };
            parameter
                .and_then(|parameter| column.push(parameter))
                .map_err(|error| blame_operator(error, field.name))?;
        }
        self.heads.extend_from_slice(&position.to_le_bytes());
        let id_at = u32::try_from(self.heads.len()).context("too many groups share one partition")?;
        let slot = Slot { number: self.len() as u32, id_at };
        bson::write_lent(id, &mut self.heads);
        self.index.insert(hash, slot);
        Ok(slot.number as usize)
    }

    /// Adds `row` to the group with this number.
    #[inline(always)]
    pub fn add(&mut self, number: usize, row: &Row) -> Result<()> {
        for (column, (_, field)) in self.columns.iter_mut().zip(&self.group.fields) {
            column
                .add(number, field.input.lend_at_once(row, &mut Value::Missing)?)
                .map_err(|error| blame_operator(error, field.name))?;
        }
        Ok(())
    }

    /// Takes in records of inputs or states, which come in input order.
    pub fn fold(&mut self, mut records: &[u8]) -> Result<()> {
        prefetch(records, 16);
        while let Some(first) = Record::first_in(records) {
            let (mut batch, mut count) = ([first; OVERLAP], 0);
            while count < OVERLAP
                && let Some(record) = Record::first_in(records)
            {
                prefetch_at(records, 1024, 1);
                self.index.prefetch(hash_of(record));
                (batch[count], records) = (record, &records[record.bytes.len()..]);
                count += 1;
            }
            // The first slot with the record's hash is nearly always the right one.
            let (mut numbers, mut ids_at) = ([0; OVERLAP], [u32::MAX; OVERLAP]);
            for (at, record) in batch[..count].iter().enumerate() {
                if let Some(slot) = self.index.find(hash_of(*record), |_| true) {
                    prefetch_at(&self.heads, slot.id_at as usize, 1);
                    (numbers[at], ids_at[at]) = (slot.number, slot.id_at);
                }
            }
            self.columns.iter().for_each(|column| column.prefetch(&numbers[..count]));
            for (at, record) in batch[..count].iter().enumerate() {
                self.fold_one(*record, Slot { number: numbers[at], id_at: ids_at[at] })?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn fold_one(&mut self, record: Record, guess: Slot) -> Result<()> {
        let (kind, (id, mut values)) = (record.payload()[0], bson::split_tagged(&record.payload()[1..]));
        let known = self.heads.get(guess.id_at as usize..guess.id_at as usize + id.len());
        let number = match known.is_some_and(|known| same_bytes(known, id)) {
            true => guess.number as usize,
            false => self.find_or_insert(record)?,
        };
        for (column, (_, field)) in self.columns.iter_mut().zip(&self.group.fields) {
            let value = bson::take_tagged(&mut values);
            let folded = if kind == INPUTS { column.add(number, &value) } else { column.merge(number, &value) };
            folded.map_err(|error| blame_operator(error, field.name))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn find_or_insert(&mut self, record: Record) -> Result<usize> {
        let (hash, id) = (hash_of(record), bson::take_tagged(&mut &record.payload()[1..]));
        self.find(hash, &id).map_or_else(|| self.insert(hash, &id, record.position()), Ok)
    }

    /// Has `write` push a record of each group's states. It is given the group's hash and a function that does.
    pub fn save(
        &mut self,
        mut write: impl FnMut(u64, &mut dyn FnMut(&mut Records) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        for (number, (position, id)) in each_head(&self.heads).enumerate() {
            self.scratch.reset();
            let mut write_states = |out: &mut Vec<u8>| {
                let mut columns = self.columns.iter_mut();
                columns.try_for_each(|column| {
                    column.save(number, &self.scratch).map(|state| bson::write_lent(&state, out))
                })
            };
            let hash = hash::of(&id, self.group.collation);
            write(hash, &mut |records| write_record((STATES, hash, position), &id, records, &mut write_states))?;
        }
        Ok(())
    }

    /// Gives each group's result, with an arena for more, and its first position.
    pub fn finish(&mut self, mut take: impl FnMut(Document, &Arena, u64) -> Result<()>) -> Result<()> {
        for (number, (position, id)) in each_head(&self.heads).enumerate() {
            self.scratch.reset();
            let mut fields = Builder::new(self.columns.len() + 1, &self.scratch);
            if let Some(name) = self.group.id_name {
                fields.push(Field { name, value: id });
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
