//! Operators that go by where documents stand: ranks, counts, shifts and the ends of a window.

use anyhow::Result;

use super::frame::{Bounds, Frame};
use super::function::{Builder, Function, Spot, Walker, function};
use super::partition::{Cursor, Input};
use crate::base::bytes::{append, same_bytes};
use crate::lang::accumulate::best::End;
use crate::lang::accumulate::collect::List;
use crate::lang::accumulate::{how_many, no_arguments};
use crate::value::{Arena, Spec, Value, named};

/// What documents that sort alike are given.
#[derive(Clone, Copy, PartialEq)]
pub enum Ties {
    /// One rank, and the next ranks are skipped.
    Skip,
    /// One rank, and none is skipped.
    Share,
    Ignore,
}

pub fn rank(b: &mut Builder, spec: Spec, ties: Ties) -> Result<Function> {
    no_arguments(spec)?;
    b.refuse_window()?;
    b.only_sort_field()?;
    function(Rank { ties, rank: 0, key: Vec::new() })
}

#[derive(Clone)]
struct Rank {
    ties: Ties,
    rank: usize,
    key: Vec<u8>,
}

impl Walker for Rank {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        let number = place.index - place.partition.start + 1;
        if self.ties == Ties::Ignore {
            self.rank = number;
        } else if place.is_first() || !same_bytes(place.entry.key(), &self.key) {
            self.rank = if self.ties == Ties::Share && !place.is_first() { self.rank + 1 } else { number };
            self.key.clear();
            append(place.entry.key(), &mut self.key);
        }
        Ok(Value::integer(self.rank as i64))
    }
}

pub fn count(b: &mut Builder, spec: Spec) -> Result<Function> {
    no_arguments(spec)?;
    function(Count(b.frame()?))
}

#[derive(Clone)]
struct Count(Frame);

impl Walker for Count {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::integer(self.0.around(place)?.len() as i64))
    }
}

/// `$first` and `$last`.
pub fn one(b: &mut Builder, spec: Spec, end: End) -> Result<Function> {
    function(One { frame: b.frame()?, input: b.input(spec)?, end, default: Value::Null, cursor: Cursor::default() })
}

pub fn shift(b: &mut Builder, spec: Spec) -> Result<Function> {
    let [output, by, default] = named(spec, ["output", "by", "default?"])?;
    b.refuse_window()?;
    b.require_sort()?;
    let by = by.as_i32().ok_or_else(|| by.expected("by to be a whole number of 32 bits"))?;
    let (frame, default) = (Frame::new(Bounds::only(by as isize)), b.constant(default.or_null())?);
    function(One { frame, input: b.input(output)?, end: End::Low, default, cursor: Cursor::default() })
}

#[derive(Clone)]
struct One {
    frame: Frame,
    input: Input,
    end: End,
    /// For an empty window or a missing value.
    default: Spec,
    cursor: Cursor,
}

impl Walker for One {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        let mut window = self.frame.around(place)?;
        let Some(index) = (if self.end == End::Low { window.next() } else { window.next_back() }) else {
            return Ok(self.default);
        };
        let value = self.cursor.get(place.rows, index)?.input(self.input);
        Ok(if value.is_missing() { self.default } else { value })
    }
}

/// `$firstN` and `$lastN`.
pub fn several(b: &mut Builder, spec: Spec, end: End) -> Result<Function> {
    let [n, input] = named(spec, ["n", "input"])?;
    let (n, list, cursor) = (how_many(b.constant(n)?)?, List::default(), Cursor::default());
    function(Several { frame: b.frame()?, input: b.input(input)?, end, n, list, cursor })
}

#[derive(Clone)]
struct Several {
    frame: Frame,
    input: Input,
    end: End,
    n: usize,
    list: List,
    cursor: Cursor,
}

impl Walker for Several {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        let window = self.frame.around(place)?;
        let skipped = if self.end == End::High { window.len().saturating_sub(self.n) } else { 0 };
        self.list.clear();
        for index in window.skip(skipped).take(self.n) {
            self.list.push(self.cursor.get(place.rows, index)?.input(self.input).or_null())?;
        }
        Ok(self.list.array().into())
    }
}
