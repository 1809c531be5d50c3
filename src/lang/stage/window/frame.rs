//! The `window` of an operator: which neighbours each document sees.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::function::{Builder, Spot};
use super::partition::{Cursor, Input};
use crate::lang::expr::date::{Unit, add_utc};
use crate::lang::expr::number;
use crate::value::{Collation, Spec, Value, compare, compare_numbers, named};

#[derive(Clone, Copy)]
enum Edge {
    Unbounded,
    /// So many documents from the current one.
    Documents(isize),
    /// So far from the current document's place on the axis.
    Distance(Spec, Axis),
}

impl Edge {
    fn offset(self) -> Option<Spec> {
        match self {
            Self::Unbounded => None,
            Self::Documents(count) => Some(Value::Long(count as i64)),
            Self::Distance(distance, _) => Some(distance),
        }
    }
}

/// The one field of `sortBy`: dates if there is a unit, and otherwise numbers.
#[derive(Clone, Copy)]
pub struct Axis {
    pub input: Input,
    pub unit: Option<Unit>,
}

impl Axis {
    /// `unit` may be missing.
    pub fn new(b: &mut Builder, unit: Spec) -> Result<Self> {
        let unit = if unit.is_missing() { None } else { Some(Unit::parse(unit)?) };
        Ok(Self { input: b.sort_value()?, unit })
    }

    #[inline]
    pub fn check(self, value: Value) -> Result<Value<'static>> {
        match (value, self.unit) {
            (Value::Date(time), Some(_)) => Ok(Value::Date(time)),
            (_, Some(_)) => Err(value.expected("the sortBy field to be a date, since there is a unit")),
            (_, None) => {
                number(value).ok_or_else(|| value.expected("the sortBy field to be a number, since there is no unit"))
            }
        }
    }
}

/// A number, free of the document that it came from.
#[inline]
pub fn number(value: Value) -> Option<Value<'static>> {
    match value {
        Value::Int(n) => Some(Value::Int(n)),
        Value::Long(n) => Some(Value::Long(n)),
        Value::Double(x) => Some(Value::Double(x)),
        Value::Decimal(x) => Some(Value::Decimal(x)),
        _ => None,
    }
}

/// `distance` further along: a number of units from a date, or a plain sum.
#[inline]
pub fn advance(from: Value, distance: Value, unit: Option<Unit>) -> Result<Value<'static>> {
    match (from, distance.as_i64(), unit) {
        (Value::Date(time), Some(count), Some(unit)) => add_utc(time, unit, count).map(Value::Date),
        _ => number::add(from, distance),
    }
}

#[derive(Clone, Copy)]
pub struct Bounds {
    lower: Edge,
    upper: Edge,
    /// A range has one even if neither edge needs it.
    axis: Option<Axis>,
}

impl Bounds {
    const WHOLE: Self = Self { lower: Edge::Unbounded, upper: Edge::Unbounded, axis: None };

    /// The one document at this offset.
    pub fn only(offset: isize) -> Self {
        Self { lower: Edge::Documents(offset), upper: Edge::Documents(offset), axis: None }
    }

    pub fn parse(b: &mut Builder) -> Result<Self> {
        if b.window.is_missing() {
            return Ok(Self::WHOLE);
        }
        let (pair, axis) = match named(b.window, ["documents?", "range?", "unit?"])? {
            [Value::Missing, Value::Missing, Value::Missing] => return Ok(Self::WHOLE),
            [documents, Value::Missing, Value::Missing] => (documents, None),
            [_, Value::Missing, _] => bail!("only a range window has a unit"),
            [Value::Missing, range, unit] => {
                ensure!(matches!(b.sort_by, [(_, false)]), "a range window needs a sortBy of one ascending field");
                (range, Some(Axis::new(b, unit)?))
            }
            _ => bail!("a window is of documents or of a range, not both"),
        };
        let Some(&[lower, upper]) = pair.as_array().map(|pair| pair.to_slice(b.c.arena)) else {
            return Err(pair.expected("a window's lower and upper bound"));
        };
        let bounds = Self { lower: parse_edge(b, lower, axis)?, upper: parse_edge(b, upper, axis)?, axis };
        if let (Some(low), Some(high)) = (bounds.lower.offset(), bounds.upper.offset()) {
            ensure!(
                compare_numbers(low, high).is_le(),
                "the window's lower bound {lower} is above its upper bound {upper}"
            );
        }
        ensure!(bounds.is_whole() || !b.sort_by.is_empty(), "a bounded window needs a sortBy");
        Ok(bounds)
    }

    pub fn is_whole(self) -> bool {
        matches!((self.lower, self.upper), (Edge::Unbounded, Edge::Unbounded))
    }

    /// Whether documents ever leave the window.
    pub fn slides(self) -> bool {
        !matches!(self.lower, Edge::Unbounded)
    }

    pub fn includes_current(self) -> bool {
        let side = |edge: Edge| edge.offset().map(|offset| compare_numbers(offset, Value::Int(0)));
        side(self.lower).is_none_or(|side| side.is_le()) && side(self.upper).is_none_or(|side| side.is_ge())
    }
}

fn parse_edge(b: &mut Builder, spec: Spec, axis: Option<Axis>) -> Result<Edge> {
    let offset = match spec {
        Value::String(b"unbounded") => return Ok(Edge::Unbounded),
        // Even in a range, this is the document itself and not its equals.
        Value::String(b"current") => return Ok(Edge::Documents(0)),
        Value::String(_) => spec,
        _ => b.constant(spec)?,
    };
    let refusal = |kind| offset.expected(&format!(r#"a bound: "unbounded", "current" or a {kind}"#));
    match axis {
        Some(axis @ Axis { unit: None, .. }) => {
            number(offset).map(|n| Edge::Distance(n, axis)).ok_or_else(|| refusal("number"))
        }
        _ => {
            let count = offset.as_i32().ok_or_else(|| refusal("whole number of 32 bits"))?;
            Ok(axis.map_or(Edge::Documents(count as isize), |axis| Edge::Distance(Value::Int(count), axis)))
        }
    }
}

/// Finds the window of each document in turn. Neither end ever moves back.
#[derive(Clone)]
pub struct Frame {
    pub bounds: Bounds,
    start: Follower,
    end: Follower,
}

impl Frame {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, start: Follower::default(), end: Follower::default() }
    }

    #[inline]
    pub fn around(&mut self, place: &Spot) -> Result<Range<usize>> {
        let Bounds { lower, upper, axis } = self.bounds;
        let here = axis.map_or(Ok(Value::Missing), |axis| axis.check(place.entry.input(axis.input)))?;
        let start = self.start.find(lower, false, here, place)?;
        Ok(start..self.end.find(upper, true, here, place)?.max(start))
    }
}

#[derive(Clone, Default)]
struct Follower {
    index: usize,
    cursor: Cursor,
}

impl Follower {
    /// The first document that is not before the edge, or that is past it if `is_end`.
    #[inline]
    fn find(&mut self, edge: Edge, is_end: bool, here: Value, place: &Spot) -> Result<usize> {
        let Range { start, end } = place.partition;
        Ok(match edge {
            Edge::Unbounded if is_end => end,
            Edge::Unbounded => start,
            Edge::Documents(count) => place.index.saturating_add_signed(count + isize::from(is_end)).clamp(start, end),
            Edge::Distance(distance, axis) => {
                let limit = advance(here, distance, axis.unit)?;
                self.index = self.index.max(start);
                while self.index < end {
                    let order =
                        compare(self.cursor.get(place.rows, self.index)?.input(axis.input), limit, Collation::BINARY);
                    if order.is_gt() || order.is_eq() && !is_end {
                        break;
                    }
                    self.index += 1;
                }
                self.index
            }
        })
    }
}

/// Moves `held` on to `window`, and gives what enters and what leaves.
#[inline]
pub fn slide(held: &mut Range<usize>, window: Range<usize>) -> (Range<usize>, Range<usize>) {
    let old = std::mem::replace(held, window);
    (old.end.max(held.start)..held.end, old.start..old.end.min(held.start))
}
