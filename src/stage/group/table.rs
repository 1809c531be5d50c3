//! Groups and their states, numbered in the order in which they were first seen.

use anyhow::{Context, Result};

use smallvec::SmallVec;

use super::Group;
use crate::accumulate::Column;
use crate::exec::{Record, Records};
use crate::expr::{Bindings, blame};
use crate::scan::prefetch;
use crate::value::key::hash;
use crate::value::slots::{OVERLAP, Slots};
use crate::value::{Arena, ArenaVec, Document, Field, Value, append, bson, same_bytes};

/// The payload of a record is one of these, the group's `_id`, and a value per accumulator.
pub const INPUTS: u8 = 0;
const STATES: u8 = 1;

pub struct Table<'p> {
    group: &'p Group,
    bindings: Bindings<'p>,
    index: Slots<Slot>,
    /// A record per group, of its key, first position and `_id`.
    heads: Records,
    columns: Vec<Box<dyn Column + 'p>>,
    scratch: Arena,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    number: u32,
    /// Where its key starts in `heads`.
    key_at: u32,
}

impl<'p> Table<'p> {
    pub fn new(group: &'p Group, bindings: Bindings<'p>) -> Self {
        let columns = group.fields.iter().map(|(_, field)| field.column()).collect();
        Self { group, bindings, index: Slots::default(), heads: Records::default(), columns, scratch: Arena::new() }
    }

    /// For a table that will hold `count` groups, and be asked for many others.
    pub fn sparse(self, count: usize) -> Self {
        Self { index: Slots::sparse(count), ..self }
    }

    pub fn len(&self) -> usize {
        self.index.count()
    }

    /// The bytes held.
    pub fn size(&self) -> usize {
        let states: usize = self.columns.iter().map(|column| column.size()).sum();
        self.index.heap_size() + self.heads.bytes.capacity() + states
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, key: &[u8]) -> Option<usize> {
        // No key is a prefix of another, so the length of the one found need not be known.
        let has_key = |slot: Slot| {
            self.heads
                .bytes
                .get(slot.key_at as usize..slot.key_at as usize + key.len())
                .is_some_and(|found| same_bytes(found, key))
        };
        Some(self.index.find(hash, has_key)?.number as usize)
    }

    #[inline(never)]
    pub fn insert(&mut self, hash: u64, key: &[u8], id: Value, position: u64) -> Result<usize> {
        self.scratch.reset();
        for (column, (_, field)) in self.columns.iter_mut().zip(&self.group.fields) {
            let parameter = if field.parameter.is_absent() {
                Ok(Value::Missing)
            } else {
                field.parameter_for(id, &self.scratch, self.bindings)
            };
            parameter.and_then(|parameter| column.push(parameter)).map_err(|error| blame(error, field.name))?;
        }
        let key_at =
            u32::try_from(self.heads.bytes.len() + Records::HEADER).context("too many groups share one partition")?;
        let slot = Slot { number: self.len() as u32, key_at };
        self.heads.push(position, |out| append(key, out), |out| bson::write_tagged(id, out))?;
        self.index.insert(hash, slot);
        Ok(slot.number as usize)
    }

    #[inline(always)]
    pub fn columns(&mut self) -> &mut [Box<dyn Column + 'p>] {
        &mut self.columns
    }

    /// Takes in records of inputs or states, which come in input order.
    pub fn fold(&mut self, records: &[u8]) -> Result<()> {
        let (mut rest, mut batch) = (records, SmallVec::<[_; OVERLAP]>::new());
        prefetch(records, 16);
        while !rest.is_empty() {
            batch.clear();
            for record in Record::all_in(rest).take(OVERLAP) {
                let hash = hash(record.key());
                self.index.prefetch(hash);
                batch.push((record, hash));
                rest = &rest[record.bytes.len()..];
            }
            prefetch(rest, 20);
            // A table that the cache can hold is there after the first few batches.
            if self.len() > 128 {
                for slot in batch.iter().filter_map(|(_, hash)| self.index.find(*hash, |_| true)) {
                    prefetch(&self.heads.bytes[slot.key_at as usize..], 1);
                    self.columns.iter().for_each(|column| column.prefetch(slot.number as usize));
                }
            }
            batch.iter().try_for_each(|(record, hash)| self.fold_one(*record, *hash))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn fold_one(&mut self, record: Record, hash: u64) -> Result<()> {
        let (key, kind, mut payload) = (record.key(), record.payload()[0], &record.payload()[1..]);
        let id = bson::take_tagged(&mut payload);
        let number = self.find(hash, key).map_or_else(|| self.insert(hash, key, id, record.position()), Ok)?;
        for (column, (_, field)) in self.columns.iter_mut().zip(&self.group.fields) {
            let value = bson::take_tagged(&mut payload);
            let folded = if kind == INPUTS { column.add(number, &value) } else { column.merge(number, &value) };
            folded.map_err(|error| blame(error, field.name))?;
        }
        Ok(())
    }

    /// Has `write` push a record of each group's states. It is given the key's hash and a function that does.
    pub fn save(
        &mut self,
        mut write: impl FnMut(u64, &mut dyn FnMut(&mut Records) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        for (number, head) in self.heads.iter().enumerate() {
            self.scratch.reset();
            let mut write_states = |out: &mut Vec<u8>| {
                out.push(STATES);
                out.extend_from_slice(head.payload());
                let mut columns = self.columns.iter_mut();
                columns.try_for_each(|column| {
                    column.save(number, &self.scratch).map(|state| bson::write_tagged(state, out))
                })
            };
            write(hash(head.key()), &mut |records| {
                records.push(head.position(), |out| out.extend_from_slice(head.key()), &mut write_states)
            })?;
        }
        Ok(())
    }

    /// Gives each group's result, with an arena for more, and its first position.
    pub fn finish(&mut self, mut take: impl FnMut(Document, &Arena, u64) -> Result<()>) -> Result<()> {
        for (number, head) in self.heads.iter().enumerate() {
            self.scratch.reset();
            let mut fields = ArenaVec::with_capacity_in(self.columns.len() + 1, &self.scratch);
            if self.group.shows_id {
                fields.push(Field { name: b"_id", value: bson::take_tagged(&mut head.payload()) });
            }
            for (column, (name, field)) in self.columns.iter_mut().zip(&self.group.fields) {
                let value = column.finish(number, &self.scratch).map_err(|error| blame(error, field.name))?;
                fields.push(Field { name, value: value.or_null() });
            }
            take(Document::new(&fields), &self.scratch, head.position())?;
        }
        Ok(())
    }
}
