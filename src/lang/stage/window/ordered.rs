//! Sliding windows that keep their values in order: extremes, the n best, sets and percentiles.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use smallvec::SmallVec;

use super::fold::Fold;
use crate::lang::accumulate::best::{Best, End};
use crate::lang::accumulate::quantile::{Quantiles, rank};
use crate::value::{Arena, Collation, OwnedValue, Value, key};

/// Numbers the values of a window as they enter and as they leave.
#[derive(Clone, Default)]
struct Tickets {
    entered: u64,
    left: u64,
}

impl Tickets {
    fn enter(&mut self) -> u64 {
        self.entered += 1;
        self.entered
    }

    fn leave(&mut self) -> u64 {
        self.left += 1;
        self.left
    }
}

/// `$min` and `$max`. It keeps only the values that nothing later has beaten, so the first is the best.
#[derive(Clone)]
pub struct Contenders {
    best: Best,
    queue: VecDeque<(u64, OwnedValue)>,
    tickets: Tickets,
}

impl Contenders {
    pub fn new(end: End, collation: Collation) -> Self {
        Self { best: Best::values(end, collation), queue: VecDeque::new(), tickets: Tickets::default() }
    }
}

impl Fold for Contenders {
    fn add(&mut self, value: Value) -> Result<()> {
        let ticket = self.tickets.enter();
        if !value.is_nullish() {
            // Of equal values, the earliest counts as the least and the latest as the greatest.
            let is_beaten = |kept: Value| self.best.ascending(kept, value).is_gt() == (self.best.end == End::Low);
            while self.queue.pop_back_if(|(_, kept)| is_beaten(kept.get())).is_some() {}
            self.queue.push_back((ticket, OwnedValue::new(value)));
        }
        Ok(())
    }

    fn remove(&mut self, _: Value) -> Result<()> {
        let ticket = self.tickets.leave();
        self.queue.pop_front_if(|(first, _)| *first == ticket);
        Ok(())
    }

    fn value<'a>(&'a mut self, _: &'a Arena) -> Result<Value<'a>> {
        Ok(self.queue.front().map_or(Value::Null, |(_, value)| value.get()))
    }
}

type Key = SmallVec<[u8; 24]>;

/// Values by key, and by arrival where keys are equal.
#[derive(Clone, Default)]
struct Multiset {
    values: BTreeMap<(Key, u64), OwnedValue>,
    tickets: Tickets,
    collation: Collation,
    scratch: Vec<u8>,
}

impl Multiset {
    fn new(collation: Collation) -> Self {
        Self { collation, ..Self::default() }
    }

    fn key(&mut self, by: Value) -> Key {
        self.scratch.clear();
        key::write(by, self.collation, &mut self.scratch);
        Key::from_slice(&self.scratch)
    }

    fn insert(&mut self, by: Value, value: Value) {
        let place = (self.key(by), self.tickets.enter());
        self.values.insert(place, OwnedValue::new(value));
    }

    fn remove_oldest(&mut self, by: Value) {
        let place = (self.key(by), self.tickets.leave());
        self.values.remove(&place);
    }
}

/// `$minN`, `$top` and their kin.
#[derive(Clone)]
pub struct Ranked {
    best: Best,
    n: usize,
    inputs: Multiset,
}

impl Ranked {
    pub fn new(best: Best, n: usize) -> Self {
        Self { best, n, inputs: Multiset::new(best.collation) }
    }
}

impl Fold for Ranked {
    fn add(&mut self, input: Value) -> Result<()> {
        if !self.best.key(input).is_nullish() {
            self.inputs.insert(self.best.key(input), input);
        }
        Ok(())
    }

    fn remove(&mut self, input: Value) -> Result<()> {
        if !self.best.key(input).is_nullish() {
            self.inputs.remove_oldest(self.best.key(input));
        }
        Ok(())
    }

    fn value<'a>(&'a mut self, arena: &'a Arena) -> Result<Value<'a>> {
        let ascending = self.inputs.values.values().map(OwnedValue::get);
        let chosen = match self.best.end {
            End::Low => arena.alloc_slice_fill_iter(ascending.take(self.n)),
            End::High => arena.alloc_slice_fill_iter(ascending.rev().take(self.n)),
        };
        if self.best.end == End::High {
            chosen.reverse();
        }
        Ok(self.best.present(chosen.iter().copied(), arena))
    }
}

/// `$addToSet`, in sorted order.
#[derive(Clone)]
pub struct Distinct(Multiset);

impl Distinct {
    pub fn new(collation: Collation) -> Self {
        Self(Multiset::new(collation))
    }
}

impl Fold for Distinct {
    fn add(&mut self, value: Value) -> Result<()> {
        if !value.is_missing() {
            self.0.insert(value, value);
        }
        Ok(())
    }

    fn remove(&mut self, value: Value) -> Result<()> {
        if !value.is_missing() {
            self.0.remove_oldest(value);
        }
        Ok(())
    }

    fn value<'a>(&'a mut self, arena: &'a Arena) -> Result<Value<'a>> {
        let values = &self.0.values;
        let members = std::iter::successors(values.first_key_value(), |((key, _), _)| {
            values.range((key.clone(), u64::MAX)..).next()
        });
        Ok(Value::array(members.map(|(_, value)| value.get()), arena))
    }
}

/// `$median` and `$percentile`: sorted numbers, in runs short enough to insert into.
#[derive(Clone)]
pub struct SortedNumbers {
    quantiles: &'static Quantiles,
    /// None is empty.
    runs: Vec<Vec<f64>>,
    count: usize,
}

impl SortedNumbers {
    const LONGEST_RUN: usize = 2048;

    pub fn new(quantiles: &'static Quantiles) -> Self {
        Self { quantiles, runs: Vec::new(), count: 0 }
    }

    /// The run and the place in it at which `x` is or belongs. NaN is the least number.
    fn find(&self, x: f64) -> (usize, usize) {
        let is_before = |other: &f64| *other < x || other.is_nan() && !x.is_nan();
        let run = self.runs[..self.runs.len() - 1].partition_point(|run| run.last().is_some_and(is_before));
        (run, self.runs[run].partition_point(is_before))
    }

    fn get(&self, mut index: usize) -> Option<f64> {
        self.runs.iter().find_map(|run| {
            let found = run.get(index).copied();
            index = index.saturating_sub(run.len());
            found
        })
    }
}

impl Fold for SortedNumbers {
    fn add(&mut self, value: Value) -> Result<()> {
        let Some(x) = value.as_f64() else { return Ok(()) };
        if self.runs.is_empty() {
            self.runs.push(Vec::new());
        }
        let (run, at) = self.find(x);
        self.runs[run].insert(at, x);
        if self.runs[run].len() > Self::LONGEST_RUN {
            let upper = self.runs[run].split_off(Self::LONGEST_RUN / 2);
            self.runs.insert(run + 1, upper);
        }
        self.count += 1;
        Ok(())
    }

    fn remove(&mut self, value: Value) -> Result<()> {
        let Some(x) = value.as_f64() else { return Ok(()) };
        let (run, at) = self.find(x);
        self.runs[run].remove(at);
        if self.runs[run].is_empty() {
            self.runs.remove(run);
        }
        self.count -= 1;
        Ok(())
    }

    fn value<'a>(&'a mut self, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(self.quantiles.present(|fraction| self.get(rank(fraction, self.count)?), arena))
    }
}
