//! A map-reduce's reduce function, as an accumulator that makes the calls that mongod would.
//!
//! A key's values are folded in input order on one thread, so the calls do not depend on threads or memory. mongod
//! cuts them into runs at the size where it spills, and each run into calls that fit in a document.

use anyhow::{Context, Result};

use super::counts::Counts;
use super::engine::Function;
use crate::lang::accumulate::Accumulator;
use crate::value::{Arena, Value, bson, check_size};

/// The [`weight`] past which mongod spills a group: its 100 MiB, less what an empty group takes.
pub const RUN_WEIGHT: usize = (100 << 20) - 184;
/// The most that the arguments of one call take.
const CALL_SIZE: usize = 16 << 20;
/// The least weight that is worth reducing early.
const EARLY_WEIGHT: usize = 16 << 10;

pub struct Reducer {
    pub function: Function,
    pub counts: &'static Counts,
    /// Each task reduces what it has, on the user's word that this changes nothing.
    pub is_early: bool,
}

/// Its values are tagged, and in input order.
#[derive(Default)]
pub struct State {
    /// As last emitted, which under a collation need not be as first emitted.
    key: Vec<u8>,
    run: Vec<u8>,
    /// Of what has been added to the run.
    weight: usize,
    /// The result of each earlier run.
    results: Vec<u8>,
}

/// What [`bson::write_tagged`] wrote, value by value.
pub fn tagged(mut bytes: &[u8]) -> impl Iterator<Item = Value<'_>> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| bson::take_tagged(&mut bytes)))
}

/// The key whose tagged bytes these are. Undefined counts as null.
pub fn read_key(mut bytes: &[u8]) -> Value<'_> {
    Some(bson::take_tagged(&mut bytes)).filter(|key| !key.is_nullish()).unwrap_or(Value::Null)
}

/// The memory that mongod 8.3 reckons a value to take, measured by where it cuts runs.
pub fn weight(value: Value) -> usize {
    let outside = |length| if length > 12 { 24 + length } else { 0 };
    16 + match value {
        Value::String(text) | Value::Symbol(text) | Value::Code(text) => outside(text.len()),
        Value::Binary(binary) => outside(binary.data().len()),
        Value::Regex(_) => outside(bson::size(value) - 1),
        Value::Decimal(_) => 32,
        Value::Document(_) => 104 + bson::size(value),
        Value::Array(items) => 40 + items.iter().map(weight).sum::<usize>(),
        _ => 0,
    }
}

impl Reducer {
    /// Each call gets the result of the call before, and then as many values as fit, from the latest back.
    fn reduce<'a>(&self, key: &[u8], values: &[u8], arena: &'a Arena) -> Result<Value<'a>> {
        let key = read_key(key);
        let next = |start: &u32| start + bson::split_tagged(&values[*start as usize..]).0.len() as u32;
        let starts = std::iter::successors(Some(0), |start| Some(next(start)).filter(|end| *end < values.len() as u32));
        let starts = Vec::from_iter(starts);
        let mut rest = starts.iter().rev().map(|start| bson::take_tagged(&mut &values[*start as usize..])).peekable();
        let mut earlier = None;
        loop {
            let (mut count, mut size) = (0usize, 4 + weight(key));
            // Values so large that mongod gives up go in twos.
            let mut fits = |value: &Value| {
                let fits = count < 2 || size + weight(*value) <= CALL_SIZE;
                size += 3 + count.checked_ilog10().unwrap_or(0) as usize + bson::size(*value);
                count += 1;
                fits
            };
            let first = earlier.filter(&mut fits);
            let batch = first.into_iter().chain(std::iter::from_fn(|| rest.next_if(&mut fits)));
            self.counts.here().reduce.add(1);
            let result = self.function.with(|engine, reduce| {
                engine.export_result(&reduce.call([engine.import(key), engine.import_all(batch, None)])?, arena)
            })?;
            if rest.peek().is_none() {
                return Ok(result);
            }
            earlier = Some(result);
        }
    }

    /// Adds values of this weight to the run, or to a new one if that is full.
    fn append(&self, state: &mut State, key: &[u8], values: &[u8], added: usize) -> Result<()> {
        let is_full = match self.is_early {
            // The threshold grows with the results, in case they are as large as their input.
            true => state.weight > EARLY_WEIGHT.max(state.run.len() / 2),
            false => state.weight > 0 && state.weight + weight(read_key(key)) > RUN_WEIGHT,
        };
        if is_full {
            self.end_run(state)?;
        }
        key.clone_into(&mut state.key);
        state.run.extend_from_slice(values);
        state.weight += added;
        Ok(())
    }

    #[cold]
    fn end_run(&self, state: &mut State) -> Result<()> {
        let arena = Arena::new();
        let result = self.reduce(&state.key, &state.run, &arena)?;
        state.run.clear();
        state.weight = 0;
        let results = if self.is_early { &mut state.run } else { &mut state.results };
        bson::write_tagged(result, results);
        check_size(results.len())
            .with_context(|| format!("reduce must shrink the values of {}", read_key(&state.key).describe()))
    }
}

impl Accumulator for Reducer {
    type State = State;

    fn merges_exactly(&self) -> bool {
        self.is_early
    }

    fn start(&self, _: Value) -> Result<State> {
        Ok(State::default())
    }

    /// `pair` holds the bytes of a tagged key and value.
    fn add(&self, state: &mut State, pair: Value) -> Result<()> {
        let (key, value) = bson::split_tagged(pair.as_bytes().unwrap_or_default());
        self.append(state, key, value, weight(bson::take_tagged(&mut &*value)))
    }

    fn save<'a>(&self, state: &'a mut State, arena: &'a Arena) -> Result<Value<'a>> {
        if self.is_early && tagged(&state.run).nth(1).is_some() {
            self.end_run(state)?;
        }
        Ok(Value::array([&state.key, &state.run, &state.results].map(|bytes| Value::String(bytes)), arena))
    }

    fn merge(&self, state: &mut State, saved: Value) -> Result<()> {
        let part = |at| saved.as_array().and_then(|parts| parts.get(at).as_bytes()).unwrap_or_default();
        state.results.extend_from_slice(part(2));
        self.append(state, part(0), part(1), tagged(part(1)).map(weight).sum())
    }

    fn finish<'a>(&self, state: &'a mut State, arena: &'a Arena) -> Result<Value<'a>> {
        let last = self.reduce(&state.key, &state.run, arena)?;
        if state.results.is_empty() {
            return Ok(last);
        }
        let mut results = state.results.clone();
        bson::write_tagged(last, &mut results);
        self.reduce(&state.key, &results, arena)
    }

    fn heap_size(&self, state: &State) -> usize {
        state.key.capacity() + state.run.capacity() + state.results.capacity()
    }
}
