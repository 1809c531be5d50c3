//! Accumulators that gather their values, each in one flat buffer.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use hashbrown::hash_table::Entry;
use hashbrown::{HashMap, HashTable};

use super::Accumulator;
use super::pick::Slot;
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
    /// A small set is searched instead, and has none.
    index: Option<Box<HashTable<Member>>>,
}

/// Where a member starts in the list, and enough of its hash that growing and missing never visit it there.
#[derive(Clone, Copy)]
struct Member {
    at: u32,
    hash: u32,
}

impl Set {
    const SMALL: usize = 8;

    #[inline(always)]
    fn insert(&mut self, value: Value, collation: Collation) -> Result<()> {
        let Self { members, index } = self;
        let Some(index) = index else { return self.insert_in_small(value, collation) };
        let hash = hash(value, collation);
        let is_same = |member: &Member| member.hash == hash && equal(members.value_at(member.at), value, collation);
        match index.entry(spread(hash), is_same, |member| spread(member.hash)) {
            Entry::Occupied(_) => Ok(()),
            Entry::Vacant(place) => {
                place.insert(Member { at: members.end(), hash });
                members.push(value)
            }
        }
    }

    fn insert_in_small(&mut self, value: Value, collation: Collation) -> Result<()> {
        if self.members.array().iter().any(|member| equal(member, value, collation)) {
            return Ok(());
        }
        self.members.push(value)?;
        if self.members.length() > Self::SMALL {
            let mut small = std::mem::replace(self, Self { members: List::default(), index: Some(Box::default()) });
            small.members.array().iter().try_for_each(|member| self.insert_again(member, collation))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn insert_again(&mut self, value: Value, collation: Collation) -> Result<()> {
        self.insert(value, collation)
    }
}

#[inline(always)]
fn hash(value: Value, collation: Collation) -> u32 {
    thread_local!(static KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    match value {
        Value::String(text) | Value::Symbol(text) if collation.is_binary() => key::hash(text) as u32,
        _ => KEY.with_borrow_mut(|key| {
            key.clear();
            key::write(value, collation, key);
            key::hash(key) as u32
        }),
    }
}

/// The table takes bits from both ends of a hash.
#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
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

    fn finish<'a>(&self, set: &'a mut Set, _: &'a Arena) -> Result<Value<'a>> {
        Ok(set.members.array().into())
    }

    fn heap_size(&self, set: &Set) -> usize {
        set.members.heap_size() + set.index.as_ref().map_or(0, |index| 32 + index.allocation_size())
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
