//! Accumulators that gather their values, each in one flat buffer.

use std::hash::BuildHasher;

use anyhow::{Result, ensure};
use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashTable};

use super::Accumulator;
use super::pick::Slot;
use crate::value::{Arena, ArenaVec, Array, Collation, Field, MAX_SIZE, Value, bson, key, same_bytes};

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
        self.bytes.extend_from_slice(itoa::Buffer::new().format(self.length).as_bytes());
        self.bytes.push(0);
        bson::write_value(value, &mut self.bytes);
        self.bytes.push(0);
        self.length += 1;
        check_size(self.bytes.len())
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
    /// For each member: the length of its key, the key, and the tagged value.
    members: Vec<u8>,
    /// Where each member starts. A small set is searched instead, and has none.
    index: Option<Box<HashTable<u32>>>,
}

impl Set {
    const SMALL: usize = 128;

    #[inline]
    fn insert(&mut self, value: Value, collation: Collation) -> Result<()> {
        let Self { members, index } = self;
        let start = members.len();
        members.reserve(32);
        members.extend_from_slice(&[0; 4]);
        key::write(value, collation, members);
        let length = (members.len() - start - 4) as u32;
        members[start..start + 4].copy_from_slice(&length.to_le_bytes());

        let key = &members[start + 4..];
        let is_known = match index {
            Some(index) => index.find(hash(key), |at| same_bytes(key_at(members, *at), key)).is_some(),
            None => walk(&members[..start]).any(|(at, _)| same_bytes(key_at(members, at), key)),
        };
        if is_known {
            members.truncate(start);
            return Ok(());
        }
        bson::write_tagged(value, members);
        let hash_at = |at: &u32| hash(key_at(members, *at));
        let note = |index: &mut HashTable<u32>, at| _ = index.insert_unique(hash_at(&at), at, hash_at);
        match index {
            Some(index) => note(index, start as u32),
            None if members.len() > Self::SMALL => {
                walk(members).for_each(|(at, _)| note(index.get_or_insert_default(), at))
            }
            None => {}
        }
        // Keys take about as much room as values.
        check_size(members.len() / 2)
    }
}

#[inline]
fn hash(key: &[u8]) -> u64 {
    FixedState::default().hash_one(key)
}

#[inline]
fn key_at(members: &[u8], at: u32) -> &[u8] {
    let member = &members[at as usize..];
    &member[4..4 + bson::length(member).unwrap_or_default()]
}

/// Each member's offset and value.
#[inline]
fn walk(members: &[u8]) -> impl Iterator<Item = (u32, Value<'_>)> {
    let mut rest = members;
    std::iter::from_fn(move || {
        let at = (members.len() - rest.len()) as u32;
        rest = &rest[4 + bson::length(rest)?..];
        Some((at, bson::take_tagged(&mut rest)))
    })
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

    fn finish<'a>(&self, set: &'a mut Set, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::array(walk(&set.members).map(|(_, value)| value), arena))
    }

    fn heap_size(&self, set: &Set) -> usize {
        set.members.capacity() + set.index.as_ref().map_or(0, |index| 32 + index.allocation_size())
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
