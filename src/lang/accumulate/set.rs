//! `$addToSet`: distinct values in the order first seen.

use anyhow::Result;

use super::collect::{List, items};
use super::{Accumulator, Role};
use crate::base::slots::{OVERLAP, Slots};
use crate::value::{Arena, Collation, MAX_SIZE, Value, bson, equal, hash};

/// Up to this many members, comparing each beats hashing.
const SMALL: usize = 8;

/// A set of this many members that rarely sees one again lets newcomers wait, until there are so many of them.
const LARGE: usize = 256;
const MOST_WAITING: usize = 1 << 17;

#[derive(Default)]
pub struct Set {
    /// The members, then the values that wait to be looked up.
    values: List,
    /// A small set has none.
    index: Option<Box<Index>>,
}

#[derive(Default)]
struct Index {
    /// Where each member starts in the list.
    slots: Slots<u32>,
    /// Where the first value that waits starts, if any does.
    waiting: Option<u32>,
    /// How many values have turned out to be members already.
    repeats: usize,
}

impl Set {
    #[inline]
    fn add(&mut self, value: Value, collation: Collation) -> Result<()> {
        let Self { values, index: Some(index) } = self else { return self.add_to_small(value, collation) };
        let members = index.slots.count();
        // What a task gathers is looked up again when it is merged, so looking it up now pays only if much is dropped.
        let may_wait = members >= LARGE
            && index.repeats < members / 2
            && values.length() < (16 * members).min(members + MOST_WAITING);
        if may_wait && values.end() as usize + bson::size(value) < MAX_SIZE / 2 {
            index.waiting.get_or_insert(values.end());
            return values.push(value);
        } else if index.waiting.is_some() {
            return self.extend([value].into_iter(), collation);
        }
        index.insert(values, &value, hash::of(&value, collation), collation)
    }

    fn add_to_small(&mut self, value: Value, collation: Collation) -> Result<()> {
        if self.values.array().iter().any(|member| equal(member, value, collation)) {
            return Ok(());
        }
        self.values.push(value)?;
        if self.values.length() > SMALL {
            self.index = Some(Box::new(Index { waiting: Some(List::default().end()), ..Index::default() }));
            self.settle(collation)?;
        }
        Ok(())
    }

    /// Looks up the values that wait.
    fn settle(&mut self, collation: Collation) -> Result<()> {
        let Self { values, index: Some(index) } = self else { return Ok(()) };
        let Some(start) = index.waiting.take() else { return Ok(()) };
        let waiting = values.split_off(index.slots.count() as u32, start);
        index.insert_all(values, bson::Elements::resume(&waiting).map(|item| item.field().value), collation)
    }

    #[inline(always)]
    fn extend<'v>(&mut self, mut values: impl Iterator<Item = Value<'v>>, collation: Collation) -> Result<()> {
        while self.index.is_none()
            && let Some(value) = values.next()
        {
            self.add_to_small(value, collation)?;
        }
        self.settle(collation)?;
        self.index.as_mut().map_or(Ok(()), |index| index.insert_all(&mut self.values, values, collation))
    }
}

impl Index {
    #[inline(always)]
    fn insert(&mut self, members: &mut List, value: &Value, hash: u64, collation: Collation) -> Result<()> {
        let is_it = |at| members.items_from(at).next().is_some_and(|it| equal(it.field().value, *value, collation));
        if self.slots.find(hash, is_it).is_some() {
            self.repeats += 1;
            return Ok(());
        }
        self.slots.insert(hash, members.end());
        members.push(*value)
    }

    /// Overlaps the cache misses of many insertions.
    fn insert_all<'v>(
        &mut self,
        members: &mut List,
        mut values: impl Iterator<Item = Value<'v>>,
        collation: Collation,
    ) -> Result<()> {
        let mut batch = [(Value::Missing, 0); OVERLAP];
        loop {
            let mut count = 0;
            while count < OVERLAP
                && let Some(value) = values.next()
            {
                batch[count] = (value, hash::of(&value, collation));
                self.slots.prefetch(batch[count].1);
                count += 1;
            }
            for at in batch[..count].iter().filter_map(|(_, hash)| self.slots.find(*hash, |_| true)) {
                members.prefetch(at);
            }
            for (value, hash) in &batch[..count] {
                self.insert(members, value, *hash, collation)?;
            }
            if count < OVERLAP {
                return Ok(());
            }
        }
    }
}

pub struct AddToSet(pub Collation);

impl Accumulator for AddToSet {
    type State = Set;

    fn role(&self) -> Role {
        Role::Summarises
    }

    fn start(&self, _: Value) -> Result<Set> {
        Ok(Set::default())
    }

    #[inline]
    fn add(&self, set: &mut Set, value: Value) -> Result<()> {
        if value.is_missing() { Ok(()) } else { set.add(value, self.0) }
    }

    #[inline(always)]
    fn prefetch(&self, set: &Set) {
        set.values.prefetch(0);
    }

    fn save<'a>(&self, set: &'a mut Set, _: &'a Arena) -> Result<Value<'a>> {
        Ok(set.values.array().into())
    }

    fn merge(&self, set: &mut Set, saved: Value) -> Result<()> {
        set.extend(items(saved)?.iter(), self.0)
    }

    fn finish<'a>(&self, set: &'a mut Set, arena: &'a Arena) -> Result<Value<'a>> {
        set.settle(self.0)?;
        self.save(set, arena)
    }

    fn heap_size(&self, set: &Set) -> usize {
        set.values.heap_size() + set.index.as_ref().map_or(0, |index| size_of::<Index>() + index.slots.heap_size())
    }
}
