//! Accumulators that gather their values, each in one flat buffer.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Accumulator;
use super::pick::Slot;
use crate::scan::prefetch;
use crate::value::slots::{OVERLAP, Slots};
use crate::value::{Arena, ArenaVec, Array, Collation, Field, MAX_SIZE, Value, append, bson, equal, key};

#[inline]
fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_SIZE, "the values gathered are larger than the limit of {} MiB", MAX_SIZE >> 20);
    Ok(())
}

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
        self.bytes.push(bson::type_code(value));
        append(itoa::Buffer::new().format(self.length).as_bytes(), &mut self.bytes);
        self.bytes.push(0);
        bson::write_value(value, &mut self.bytes);
        self.bytes.push(0);
        self.length += 1;
        check_size(self.bytes.len())
    }

    /// Where the next item will start.
    fn end(&self) -> u32 {
        self.bytes.len().max(bson::EMPTY.len()) as u32 - 1
    }

    #[inline]
    fn value_at(&self, start: u32) -> Value<'_> {
        // The elements of a document begin four bytes in.
        bson::Elements::new(&self.bytes[start as usize - 4..]).next().map_or(Value::Missing, |item| item.field().value)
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

    fn start(&self, _: Value) -> Result<List> {
        Ok(List::default())
    }

    #[inline]
    fn add(&self, list: &mut List, value: Value) -> Result<()> {
        if value.is_missing() { Ok(()) } else { list.push(value) }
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

/// Distinct values in the order first seen.
#[derive(Default)]
pub struct Set {
    members: List,
    /// Where each member starts in the list. A small set is searched instead, and has none.
    index: Option<Box<Slots<u32>>>,
}

impl Set {
    const SMALL: usize = 8;

    #[inline]
    fn insert(&mut self, value: Value, collation: Collation) -> Result<()> {
        if let Some(index) = &mut self.index {
            return insert_hashed(&mut self.members, index, (value, hash(value, collation)), collation);
        }
        if self.members.array().iter().any(|member| equal(member, value, collation)) {
            return Ok(());
        }
        self.members.push(value)?;
        if self.members.length() > Self::SMALL {
            let mut small = std::mem::replace(self, Self { members: List::default(), index: Some(Box::default()) });
            self.extend(small.members.array(), collation)?;
        }
        Ok(())
    }

    /// Overlaps the cache misses of many insertions.
    fn extend(&mut self, values: Array, collation: Collation) -> Result<()> {
        let (mut values, mut batch) = (values.iter(), SmallVec::<[_; OVERLAP]>::new());
        while self.index.is_none()
            && let Some(value) = values.next()
        {
            self.insert(value, collation)?;
        }
        let Self { members, index: Some(index) } = self else { return Ok(()) };
        loop {
            batch.extend(values.by_ref().take(OVERLAP).map(|value| (value, hash(value, collation))));
            if batch.is_empty() {
                return Ok(());
            }
            batch.iter().for_each(|(_, hash)| index.prefetch(*hash));
            for at in batch.iter().filter_map(|(_, hash)| index.find(*hash, |_| true)) {
                prefetch(&members.bytes[at as usize..], 2);
            }
            batch.drain(..).try_for_each(|hashed| insert_hashed(members, index, hashed, collation))?;
        }
    }
}

#[inline]
fn insert_hashed(
    members: &mut List,
    index: &mut Slots<u32>,
    (value, hash): (Value, u64),
    collation: Collation,
) -> Result<()> {
    if index.find(hash, |at| equal(members.value_at(at), value, collation)).is_some() {
        return Ok(());
    }
    index.insert(hash, members.end());
    members.push(value)
}

#[inline(always)]
fn hash(value: Value, collation: Collation) -> u64 {
    thread_local!(static KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    match value {
        Value::String(text) | Value::Symbol(text) if collation.is_binary() => key::hash(text),
        _ => KEY.with_borrow_mut(|key| {
            key.clear();
            key::write(value, collation, key);
            key::hash(key)
        }),
    }
}

pub struct AddToSet(pub Collation);

impl Accumulator for AddToSet {
    type State = Set;

    fn start(&self, _: Value) -> Result<Set> {
        Ok(Set::default())
    }

    #[inline]
    fn add(&self, set: &mut Set, value: Value) -> Result<()> {
        if value.is_missing() { Ok(()) } else { set.insert(value, self.0) }
    }

    fn save<'a>(&self, set: &'a mut Set, arena: &'a Arena) -> Result<Value<'a>> {
        self.finish(set, arena)
    }

    fn merge(&self, set: &mut Set, saved: Value) -> Result<()> {
        set.extend(items(saved)?, self.0)
    }

    fn finish<'a>(&self, set: &'a mut Set, _: &'a Arena) -> Result<Value<'a>> {
        Ok(set.members.array().into())
    }

    fn heap_size(&self, set: &Set) -> usize {
        set.members.heap_size() + set.index.as_ref().map_or(0, |index| 32 + index.heap_size())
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
