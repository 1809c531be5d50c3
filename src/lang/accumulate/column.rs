//! An accumulator's states for many groups, behind one dynamic call.

use anyhow::{Error, Result};

use super::Accumulator;
use crate::value::{Arena, Value, bson};

/// The states of one accumulator for many groups, side by side and numbered from zero.
pub trait Column: Send {
    /// Starts the next group.
    fn push(&mut self, parameter: Value) -> Result<()>;
    /// Adds each value to its group, unless there is no such group. An error comes with its place.
    fn add_all(&mut self, groups: &[u32], values: &[&Value]) -> Result<(), (usize, Error)>;

    /// The same for the tagged value at the front of each of `tails`, which is a saved state where that says so.
    fn fold_all(&mut self, groups: &[u32], tails: &mut [(bool, &[u8])]) -> Result<(), (usize, Error)>;
    fn save<'a>(&'a mut self, group: usize, arena: &'a Arena) -> Result<Value<'a>>;
    fn finish<'a>(&'a mut self, group: usize, arena: &'a Arena) -> Result<Value<'a>>;
    /// Asks for the states of some groups ahead of their use.
    fn prefetch(&self, groups: &[u32]);
    /// Forgets every group.
    fn clear(&mut self);
    /// The bytes held.
    fn size(&self) -> usize;
}

pub(super) trait AnyAccumulator: Send + Sync {
    fn merges_exactly(&self) -> bool;
    fn column(&self) -> Box<dyn Column + '_>;
}

impl<A: Accumulator> AnyAccumulator for A {
    fn merges_exactly(&self) -> bool {
        Accumulator::merges_exactly(self)
    }

    fn column(&self) -> Box<dyn Column + '_> {
        Box::new(States { accumulator: self, states: Vec::new(), heap_size: 0 })
    }
}

struct States<'p, A: Accumulator> {
    accumulator: &'p A,
    states: Vec<A::State>,
    heap_size: isize,
}

impl<A: Accumulator> States<'_, A> {
    #[inline(always)]
    fn prefetch_heaps(&self, groups: &[u32]) {
        groups.iter().filter_map(|group| self.states.get(*group as usize)).for_each(|it| self.accumulator.prefetch(it));
    }

    #[inline(always)]
    fn add(&mut self, group: usize, value: &Value) -> Result<()> {
        let is_done = self.states.get_mut(group).is_none_or(|state| self.accumulator.add_plainly(state, value));
        if is_done { Ok(()) } else { self.add_counting(group, value) }
    }

    #[inline(never)]
    fn merge(&mut self, group: usize, saved: &Value) -> Result<()> {
        self.update(group, |accumulator, state| accumulator.merge(state, *saved))
    }

    #[inline(never)]
    fn add_counting(&mut self, group: usize, value: &Value) -> Result<()> {
        self.update(group, |accumulator, state| accumulator.add(state, *value))
    }

    #[inline(always)]
    fn update(&mut self, group: usize, change: impl FnOnce(&A, &mut A::State) -> Result<()>) -> Result<()> {
        let state = &mut self.states[group];
        let before = self.accumulator.heap_size(state);
        change(self.accumulator, state)?;
        self.heap_size += self.accumulator.heap_size(state) as isize - before as isize;
        Ok(())
    }
}

impl<A: Accumulator> Column for States<'_, A> {
    fn push(&mut self, parameter: Value) -> Result<()> {
        let state = self.accumulator.start(parameter)?;
        self.heap_size += self.accumulator.heap_size(&state) as isize;
        self.states.push(state);
        Ok(())
    }

    fn add_all(&mut self, groups: &[u32], values: &[&Value]) -> Result<(), (usize, Error)> {
        self.prefetch_heaps(groups);
        for (at, (group, value)) in groups.iter().zip(values).enumerate() {
            self.add(*group as usize, value).map_err(|error| (at, error))?;
        }
        Ok(())
    }

    fn fold_all(&mut self, groups: &[u32], tails: &mut [(bool, &[u8])]) -> Result<(), (usize, Error)> {
        self.prefetch_heaps(groups);
        for (at, (group, (is_saved, tail))) in groups.iter().zip(tails).enumerate() {
            let (group, value) = (*group as usize, bson::take_tagged(tail));
            if *is_saved { self.merge(group, &value) } else { self.add(group, &value) }.map_err(|error| (at, error))?;
        }
        Ok(())
    }

    fn save<'a>(&'a mut self, group: usize, arena: &'a Arena) -> Result<Value<'a>> {
        self.accumulator.save(&mut self.states[group], arena)
    }

    fn finish<'a>(&'a mut self, group: usize, arena: &'a Arena) -> Result<Value<'a>> {
        self.accumulator.finish(&mut self.states[group], arena)
    }

    fn prefetch(&self, groups: &[u32]) {
        // A state that does not divide a line may lie across two.
        let lines = if size_of::<A::State>().is_power_of_two() { 1 } else { 2 };
        groups.iter().for_each(|group| crate::base::vector::prefetch_at(&self.states, *group as usize, lines));
    }

    fn clear(&mut self) {
        self.states.clear();
        self.heap_size = 0;
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<A::State>() + self.heap_size.max(0) as usize
    }
}
