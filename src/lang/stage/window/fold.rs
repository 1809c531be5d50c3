//! Operators that summarise a window, by taking in each value as it enters and giving it up as it leaves.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Result, bail};

use super::frame::{Frame, slide};
use super::function::{Builder, Function, Spot, Walker};
use super::partition::{Cursor, Input};
use crate::lang::accumulate::Accumulator;
use crate::lang::accumulate::collect::items;
use crate::lang::accumulate::pick::Slot;
use crate::lang::expr::Expr;
use crate::value::{Arena, OwnedValue, Spec, Value};

/// The summary of a window. Values leave in the order in which they entered.
pub trait Fold: Send + 'static {
    fn add(&mut self, value: Value) -> Result<()>;
    fn remove(&mut self, value: Value) -> Result<()>;
    fn value<'a>(&'a mut self, arena: &'a Arena) -> Result<Value<'a>>;
}

/// The function that runs a fold from `start` over each partition.
pub fn folding<F: Fold>(
    frame: Frame,
    input: Input,
    start: impl Fn() -> Result<F> + Clone + Send + Sync + 'static,
) -> Function {
    Box::new(move || {
        let (frame, start, [front, back]) = (frame.clone(), start.clone(), Default::default());
        Box::new(Folding { frame, input, start, fold: None, held: 0..0, front, back, settled: Slot::default() })
    })
}

impl Builder<'_> {
    /// A window that only grows uses the accumulator of `$group`, and one that slides uses copies of `fold`.
    pub fn summary(
        &mut self,
        input: Expr,
        (accumulator, parameter): (impl Accumulator, Spec),
        fold: impl Fold + Clone + Sync,
    ) -> Result<Function> {
        let (frame, input) = (self.frame()?, self.layout.add(input));
        Ok(match frame.bounds.slides() {
            true => folding(frame, input, move || Ok(fold.clone())),
            false => growing(frame, input, accumulator, parameter),
        })
    }
}

pub fn growing<A: Accumulator>(frame: Frame, input: Input, accumulator: A, parameter: Spec) -> Function {
    let accumulator = &*Box::leak(Box::new(accumulator));
    folding(frame, input, move || Ok(Growing { accumulator, state: accumulator.start(parameter)? }))
}

struct Folding<F, S> {
    frame: Frame,
    input: Input,
    start: S,
    fold: Option<F>,
    /// The documents in the fold, and a cursor at each end of them.
    held: Range<usize>,
    front: Cursor,
    back: Cursor,
    /// The value of a window that is the whole partition.
    settled: Slot,
}

impl<F: Fold, S: Fn() -> Result<F> + Send> Walker for Folding<F, S> {
    fn value<'a>(&'a mut self, place: &Spot<'a>, arena: &'a Arena) -> Result<Value<'a>> {
        if place.is_first() {
            (self.fold, self.held) = (Some((self.start)()?), place.index..place.index);
        }
        let fold = self.fold.as_mut().expect("a walk begins at the start of a partition");
        let (entering, leaving) = slide(&mut self.held, self.frame.around(place)?);
        for index in entering {
            fold.add(self.front.get(place.rows, index)?.input(self.input))?;
        }
        for index in leaving {
            fold.remove(self.back.get(place.rows, index)?.input(self.input))?;
        }
        if !self.frame.bounds.is_whole() {
            return fold.value(arena);
        }
        if place.is_first() {
            self.settled.set(fold.value(arena)?);
        }
        Ok(self.settled.get())
    }
}

struct Growing<A: Accumulator> {
    accumulator: &'static A,
    state: A::State,
}

impl<A: Accumulator> Fold for Growing<A> {
    #[inline]
    fn add(&mut self, value: Value) -> Result<()> {
        self.accumulator.add(&mut self.state, value)
    }

    fn remove(&mut self, _: Value) -> Result<()> {
        bail!("it cannot give a value up, so its window must start at \"unbounded\"")
    }

    fn value<'a>(&'a mut self, arena: &'a Arena) -> Result<Value<'a>> {
        self.accumulator.finish(&mut self.state, arena)
    }
}

/// `$push`.
#[derive(Clone, Default)]
pub struct Queue(VecDeque<OwnedValue>);

impl Fold for Queue {
    fn add(&mut self, value: Value) -> Result<()> {
        self.0.extend((!value.is_missing()).then(|| OwnedValue::new(value)));
        Ok(())
    }

    fn remove(&mut self, value: Value) -> Result<()> {
        self.0.pop_front_if(|_| !value.is_missing());
        Ok(())
    }

    fn value<'a>(&'a mut self, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::array(self.0.iter().map(OwnedValue::get), arena))
    }
}

/// Folds the items of arrays.
#[derive(Clone)]
pub struct Items<F>(pub F);

impl<F: Fold> Fold for Items<F> {
    fn add(&mut self, value: Value) -> Result<()> {
        items(value)?.iter().try_for_each(|item| self.0.add(item))
    }

    fn remove(&mut self, value: Value) -> Result<()> {
        items(value)?.iter().try_for_each(|item| self.0.remove(item))
    }

    fn value<'a>(&'a mut self, arena: &'a Arena) -> Result<Value<'a>> {
        self.0.value(arena)
    }
}
