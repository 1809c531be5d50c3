//! A map-reduce's reduce function, as an accumulator.
//!
//! MongoDB calls it once per key, with the latest value first. So do we for a key with few values. Many values are
//! reduced in batches, within each task and again at the merge.

use anyhow::{Result, ensure};

use super::Counts;
use super::engine::Function;
use crate::accumulate::Accumulator;
use crate::value::{Arena, Collation, MAX_SIZE, OwnedValue, Value, bson, equal};

/// How many values wait before they are reduced.
const BATCH: usize = 1024;
/// On how many of them the function is tried first.
const TRIAL: usize = 8;

pub struct Reducer(pub Function);

pub struct State {
    key: OwnedValue,
    /// Tagged, in input order.
    values: Vec<u8>,
    count: usize,
    /// The bytes at which a batch is next worth reducing. It doubles, in case results grow with their input.
    due_size: usize,
}

/// What [`bson::write_tagged`] wrote, value by value.
pub fn tagged(mut bytes: &[u8]) -> impl Iterator<Item = Value<'_>> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| bson::take_tagged(&mut bytes)))
}

impl State {
    fn latest_first<'a>(&'a self, arena: &'a Arena) -> &'a [Value<'a>] {
        let values = arena.alloc_slice_fill_copy(self.count, Value::Missing);
        values.iter_mut().rev().zip(tagged(&self.values)).for_each(|(place, value)| *place = value);
        values
    }
}

impl Reducer {
    fn call<'a>(&self, key: Value, values: &[Value], arena: &'a Arena) -> Result<Value<'a>> {
        Counts::here().reduce.add(1);
        self.0.with(|engine, reduce| {
            let result = reduce.call([engine.import(key), engine.import_all(values.iter().copied(), None)])?;
            engine.export_result(&result, arena)
        })
    }

    /// Whether a result can stand in for the values that gave it. MongoDB asks for that, but so rarely relies on it
    /// that a function such as `values.length` works there.
    fn takes_own_results(&self, key: Value, values: &[Value], arena: &Arena) -> Result<bool> {
        let (most, rest) = values.split_at(values.len() - 2);
        let in_steps = [self.call(key, most, arena)?, rest[0], rest[1]];
        Ok(equal(self.call(key, &in_steps, arena)?, self.call(key, values, arena)?, Collation::BINARY))
    }

    #[cold]
    fn condense(&self, state: &mut State) -> Result<()> {
        let arena = Arena::new();
        let (key, values) = (state.key.get(), state.latest_first(&arena));
        if self.takes_own_results(key, &values[..TRIAL], &arena).unwrap_or(false) {
            let result = self.call(key, values, &arena)?;
            state.values.clear();
            bson::write_tagged(result, &mut state.values);
            (state.count, state.due_size) = (1, 2 * state.values.len());
        } else {
            state.due_size = usize::MAX;
        }
        Ok(())
    }
}

impl Accumulator for Reducer {
    type State = State;

    fn start(&self, key: Value) -> Result<State> {
        Ok(State { key: OwnedValue::new(key), values: Vec::new(), count: 0, due_size: 0 })
    }

    fn add(&self, state: &mut State, value: Value) -> Result<()> {
        bson::write_tagged(value, &mut state.values);
        state.count += 1;
        let size = state.values.len();
        if size >= state.due_size && (state.count >= BATCH || state.count >= TRIAL && size > MAX_SIZE / 16) {
            self.condense(state)?;
        }
        ensure!(
            state.values.len() <= MAX_SIZE,
            "the values of {} are over the limit of {} MiB: reduce must shrink them, and take its own results as values",
            state.key.get().describe(),
            MAX_SIZE >> 20
        );
        Ok(())
    }

    fn save<'a>(&self, state: &'a mut State, _: &'a Arena) -> Result<Value<'a>> {
        // A key that has been through a batch has no single call left to keep, and this spares the merge work.
        if state.due_size != 0 && state.due_size != usize::MAX && state.count >= TRIAL {
            self.condense(state)?;
        }
        Ok(Value::String(&state.values))
    }

    fn merge(&self, state: &mut State, saved: Value) -> Result<()> {
        tagged(saved.as_bytes().unwrap_or_default()).try_for_each(|value| self.add(state, value))
    }

    fn finish<'a>(&self, state: &'a mut State, arena: &'a Arena) -> Result<Value<'a>> {
        self.call(state.key.get(), state.latest_first(arena), arena)
    }

    fn heap_size(&self, state: &State) -> usize {
        state.key.heap_size() + state.values.capacity()
    }
}
