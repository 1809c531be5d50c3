//! `$firstN` and `$lastN`.

use std::collections::VecDeque;

use anyhow::Result;

use super::collect::List;
use super::pick::Slot;
use super::{Accumulator, how_many};
use crate::value::{Arena, Value};

pub struct FirstN;

impl Accumulator for FirstN {
    type State = (usize, List);

    fn start(&self, n: Value) -> Result<Self::State> {
        Ok((how_many(n)?, List::default()))
    }

    fn add(&self, (n, list): &mut Self::State, value: Value) -> Result<()> {
        if list.length() < *n { list.push(value.or_null()) } else { Ok(()) }
    }

    fn save<'a>(&self, state: &'a mut Self::State, arena: &'a Arena) -> Result<Value<'a>> {
        self.finish(state, arena)
    }

    fn finish<'a>(&self, (_, list): &'a mut Self::State, _: &'a Arena) -> Result<Value<'a>> {
        Ok(list.array().into())
    }

    fn heap_size(&self, (_, list): &Self::State) -> usize {
        list.heap_size()
    }
}

pub struct LastN;

pub struct Ring {
    n: usize,
    slots: VecDeque<Slot>,
    size: usize,
}

impl Accumulator for LastN {
    type State = Ring;

    fn start(&self, n: Value) -> Result<Ring> {
        Ok(Ring { n: how_many(n)?, slots: VecDeque::new(), size: 0 })
    }

    fn add(&self, Ring { n, slots, size }: &mut Ring, value: Value) -> Result<()> {
        let mut slot = if slots.len() == *n { slots.pop_front() } else { None }.unwrap_or_default();
        slot.set_counting(value, size);
        slots.push_back(slot);
        Ok(())
    }

    fn save<'a>(&self, ring: &'a mut Ring, arena: &'a Arena) -> Result<Value<'a>> {
        self.finish(ring, arena)
    }

    fn finish<'a>(&self, ring: &'a mut Ring, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::array(ring.slots.iter().map(Slot::get), arena))
    }

    fn heap_size(&self, ring: &Ring) -> usize {
        ring.size + ring.slots.capacity() * size_of::<Slot>()
    }
}
