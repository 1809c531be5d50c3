//! Accumulators that gather their values, each in one flat buffer.

use anyhow::Result;
use hashbrown::HashMap;

use super::pick::Slot;
use super::{Accumulator, Role};
use crate::base::vector::prefetch_at;
use crate::value::{Arena, ArenaVec, Array, Field, Value, bson, check_size};

/// A growing BSON array.
#[derive(Clone, Default)]
pub struct List {
    bytes: Vec<u8>,
    length: u32,
}

impl List {
    #[inline]
    pub fn push(&mut self, value: Value) -> Result<()> {
        if self.bytes.pop().is_none() {
            self.bytes.reserve(32);
            self.bytes.extend_from_slice(&[0; 4]);
        }
        bson::write_item(self.length as usize, &value, &mut self.bytes);
        self.bytes.push(0);
        self.length += 1;
        check_size(self.bytes.len())
    }

    /// Where the next item will start.
    pub(super) fn end(&self) -> u32 {
        self.bytes.len().max(bson::EMPTY.len()) as u32 - 1
    }

    /// The items from the one at `start` on.
    #[inline(always)]
    pub(super) fn items_from(&self, start: u32) -> bson::Elements<'_> {
        bson::Elements::resume(&self.bytes[start as usize..])
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, start: u32) {
        prefetch_at(&self.bytes, start as usize, 2);
    }

    /// Cuts off the items after the first `length`, which end at `end`, and gives their elements.
    pub(super) fn split_off(&mut self, length: u32, end: u32) -> Vec<u8> {
        let rest = self.bytes.split_off(end as usize);
        self.bytes.push(0);
        self.length = length;
        rest
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.length = 0;
    }

    pub fn length(&self) -> usize {
        self.length as usize
    }

    pub fn heap_size(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn array(&mut self) -> Array<'_> {
        let size = self.bytes.len() as u32;
        let Some(header) = self.bytes.first_chunk_mut() else { return Array::EMPTY };
        *header = size.to_le_bytes();
        Array::raw(&self.bytes)
    }
}

pub struct Push;

impl Accumulator for Push {
    type State = List;

    fn role(&self) -> Role {
        Role::KeepsAll
    }

    fn start(&self, _: Value) -> Result<List> {
        Ok(List::default())
    }

    #[inline]
    fn add(&self, list: &mut List, value: Value) -> Result<()> {
        if value.is_missing() { Ok(()) } else { list.push(value) }
    }

    #[inline(always)]
    fn prefetch(&self, list: &List) {
        list.prefetch(list.end());
    }

    fn save<'a>(&self, list: &'a mut List, arena: &'a Arena) -> Result<Value<'a>> {
        self.finish(list, arena)
    }

    fn finish<'a>(&self, list: &'a mut List, _: &'a Arena) -> Result<Value<'a>> {
        Ok(list.array().into())
    }

    fn heap_size(&self, list: &List) -> usize {
        list.heap_size()
    }
}

/// The items that `$concatArrays` and `$setUnion` take from one value.
#[inline]
pub fn items(value: Value) -> Result<Array> {
    match value {
        Value::Missing => Ok(Array::EMPTY),
        _ => value.as_array().ok_or_else(|| value.expected("an array")),
    }
}

/// Gathers the items of arrays as the inner accumulator gathers values.
pub struct Flatten<A>(pub A);

impl<A: Accumulator> Accumulator for Flatten<A> {
    type State = A::State;

    fn start(&self, parameter: Value) -> Result<A::State> {
        self.0.start(parameter)
    }

    fn add(&self, state: &mut A::State, value: Value) -> Result<()> {
        items(value)?.iter().try_for_each(|item| self.0.add(state, item))
    }

    fn save<'a>(&self, state: &'a mut A::State, arena: &'a Arena) -> Result<Value<'a>> {
        self.0.save(state, arena)
    }

    fn merge(&self, state: &mut A::State, saved: Value) -> Result<()> {
        self.0.merge(state, saved)
    }

    fn finish<'a>(&self, state: &'a mut A::State, arena: &'a Arena) -> Result<Value<'a>> {
        self.0.finish(state, arena)
    }

    fn heap_size(&self, state: &A::State) -> usize {
        self.0.heap_size(state)
    }
}

#[derive(Default)]
pub struct Merged {
    /// By name: the field's place, and its latest value.
    fields: HashMap<Vec<u8>, (usize, Slot)>,
    size: usize,
}

pub struct MergeObjects;

impl Accumulator for MergeObjects {
    type State = Merged;

    fn start(&self, _: Value) -> Result<Merged> {
        Ok(Merged::default())
    }

    fn add(&self, Merged { fields, size }: &mut Merged, value: Value) -> Result<()> {
        if value.is_nullish() {
            return Ok(());
        }
        for Field { name, value } in value.as_document().ok_or_else(|| value.expected("a document"))? {
            let next = fields.len();
            let (_, slot) = fields.entry_ref(name).or_insert_with(|| {
                *size += name.len();
                (next, Slot::default())
            });
            slot.set_counting(value, size);
        }
        check_size(*size)
    }

    fn save<'a>(&self, merged: &'a mut Merged, arena: &'a Arena) -> Result<Value<'a>> {
        self.finish(merged, arena)
    }

    fn merge(&self, merged: &mut Merged, saved: Value) -> Result<()> {
        self.add(merged, saved)
    }

    fn finish<'a>(&self, merged: &'a mut Merged, arena: &'a Arena) -> Result<Value<'a>> {
        let blank = Field { name: &[], value: Value::Null };
        let mut fields = ArenaVec::from_iter_in(std::iter::repeat_n(blank, merged.fields.len()), arena);
        merged.fields.iter().for_each(|(name, (at, slot))| fields[*at] = Field { name, value: slot.get() });
        Ok(fields.into())
    }

    fn heap_size(&self, merged: &Merged) -> usize {
        merged.size + merged.fields.allocation_size()
    }
}
