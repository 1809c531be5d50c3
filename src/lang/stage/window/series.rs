//! Operators that treat a partition as a curve: slopes, areas, smoothing, scaling and filling gaps.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::fold::{folding, growing};
use super::frame::{Axis, Frame, number, slide};
use super::function::{Builder, Function, Spot, Walker, function};
use super::moments::SlidingSum;
use super::ordered::Contenders;
use super::partition::{Cursor, Entry, Input};
use crate::lang::accumulate::best::End;
use crate::lang::accumulate::pick::{Extreme, Slot};
use crate::lang::expr::number::{add, divide, multiply, subtract};
use crate::value::{Arena, Collation, Decimal, Spec, Value, compare_numbers, equal, named};

/// A place on the axis, and the value there.
type Point = (Value<'static>, Value<'static>);

/// A number or a date, free of the document that it came from.
fn measure(value: Value, what: &str) -> Result<Value<'static>> {
    match value {
        Value::Date(time) => Ok(Value::Date(time)),
        _ => number(value).ok_or_else(|| value.expected(&format!("{what} to be a number or a date"))),
    }
}

#[derive(Clone)]
struct Curve {
    frame: Frame,
    axis: Axis,
    input: Input,
    /// The milliseconds in the axis's unit.
    unit: Option<Spec>,
}

impl Curve {
    fn new(b: &mut Builder, input: Input, unit: Spec) -> Result<Self> {
        let axis = Axis::new(b, unit)?;
        let millis = axis.unit.map(|known| known.millis().ok_or_else(|| unit.expected("a unit of a week or less")));
        Ok(Self { frame: b.frame()?, axis, input, unit: millis.transpose()?.map(Value::Long) })
    }

    fn point(&self, entry: Entry) -> Result<Point> {
        Ok((self.axis.check(entry.input(self.axis.input))?, measure(entry.input(self.input), "the input")?))
    }
}

pub fn derivative(b: &mut Builder, spec: Spec) -> Result<Function> {
    let [input, unit] = named(spec, ["input", "unit?"])?;
    ensure!(!b.window.is_missing(), "it needs a window");
    let input = b.input(input)?;
    function(Derivative { curve: Curve::new(b, input, unit)?, back: Cursor::default(), front: Cursor::default() })
}

#[derive(Clone)]
struct Derivative {
    curve: Curve,
    back: Cursor,
    front: Cursor,
}

impl Walker for Derivative {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        let window = self.curve.frame.around(place)?;
        if window.is_empty() {
            return Ok(Value::Null);
        }
        let (x0, y0) = self.curve.point(self.back.get(place.rows, window.start)?)?;
        let (x1, y1) = self.curve.point(self.front.get(place.rows, window.end - 1)?)?;
        let (run, rise) = (subtract(x1, x0)?, subtract(y1, y0)?);
        if !run.is_true() {
            return Ok(Value::Null);
        }
        let slope = divide(rise, run)?;
        self.curve.unit.map_or(Ok(slope), |unit| multiply(slope, unit))
    }
}

pub fn integral(b: &mut Builder, spec: Spec) -> Result<Function> {
    let [input, unit] = named(spec, ["input", "unit?"])?;
    let (input, [back, front]) = (b.numeric_input(input)?, Default::default());
    function(Integral { curve: Curve::new(b, input, unit)?, area: SlidingSum::default(), held: 0..0, back, front })
}

#[derive(Clone)]
struct Integral {
    curve: Curve,
    area: SlidingSum,
    /// The trapezoids in `area`, each numbered by the document at its left side.
    held: Range<usize>,
    back: Cursor,
    front: Cursor,
}

impl Walker for Integral {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        let Self { curve, area, held, back, front } = self;
        if place.is_first() {
            (*area, *held) = (SlidingSum::default(), place.index..place.index);
        }
        let window = curve.frame.around(place)?;
        let (entering, leaving) = slide(held, window.start..window.start + window.len().saturating_sub(1));
        for (trapezoids, cursor, times) in [(entering, &mut *front, 1), (leaving, back, -1)] {
            for left in trapezoids {
                let (x0, y0) = curve.point(cursor.get(place.rows, left)?)?;
                let (x1, y1) = curve.point(cursor.get(place.rows, left + 1)?)?;
                area.change(divide(multiply(add(y0, y1)?, subtract(x1, x0)?)?, Value::Double(2.0))?, times);
            }
        }
        if window.is_empty() {
            return Ok(Value::Null);
        }
        let (x, y) = curve.point(front.get(place.rows, window.end - 1)?)?;
        let total = area.total();
        let total = if [x, y, total].into_iter().any(Value::is_nan) { Value::Double(f64::NAN) } else { total };
        curve.unit.map_or(Ok(total), |unit| divide(total, unit))
    }
}

pub fn moving_average(b: &mut Builder, spec: Spec) -> Result<Function> {
    let [input, n, alpha] = named(spec, ["input", "N?", "alpha?"])?;
    b.refuse_window()?;
    b.require_sort()?;
    ensure!(n.is_missing() != alpha.is_missing(), "it needs either N or alpha");
    let alpha = if alpha.is_missing() {
        let n = n.as_i64().filter(|n| *n > 0).ok_or_else(|| n.expected("N to be a whole number, 1 or more"))?;
        Decimal::from_i64(2) / (Decimal::from_i64(n) + Decimal::ONE)
    } else {
        let is_inside = |x: &Decimal| x.compare(Decimal::ZERO).is_gt() && x.compare(Decimal::ONE).is_lt();
        Decimal::from_number(alpha).filter(is_inside).ok_or_else(|| alpha.expected("alpha to be between 0 and 1"))?
    };
    function(MovingAverage {
        input: b.input(input)?,
        alpha,
        rest: Decimal::ONE - alpha,
        average: None,
        is_decimal: false,
    })
}

/// MongoDB works this out in decimals, whatever the input.
#[derive(Clone)]
struct MovingAverage {
    input: Input,
    /// The weights of the new value and of the average so far.
    alpha: Decimal,
    rest: Decimal,
    average: Option<Decimal>,
    is_decimal: bool,
}

impl Walker for MovingAverage {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        if place.is_first() {
            (self.average, self.is_decimal) = (None, false);
        }
        let value = place.entry.input(self.input);
        self.is_decimal |= matches!(value, Value::Decimal(_));
        if let Some(x) = Decimal::from_number(value) {
            self.average = Some(self.average.map_or(x, |average| x * self.alpha + average * self.rest));
        }
        Ok(self
            .average
            .map_or(Value::Null, |x| if self.is_decimal { Value::Decimal(x) } else { Value::Double(x.to_f64()) }))
    }
}

pub fn min_max_scaler(b: &mut Builder, spec: Spec) -> Result<Function> {
    let (input, low, high) = match named(spec, ["input", "min?", "max?"])? {
        [input, Value::Missing, Value::Missing] => (input, Value::Int(0), Value::Int(1)),
        [_, Value::Missing, _] | [_, _, Value::Missing] => bail!("min and max go together"),
        [input, low, high] => (input, b.constant(low)?, b.constant(high)?),
    };
    let is_range = low.is_number() && high.is_number() && compare_numbers(low, high).is_lt();
    ensure!(is_range, "min and max must be numbers in that order, not {low} and {high}");
    let (frame, input, span) = (b.frame()?, b.numeric_input(input)?, subtract(high, low)?);
    ensure!(frame.bounds.includes_current(), "its window must include the current document");
    let extreme = |end, extreme: fn(Collation) -> Extreme| match frame.bounds.slides() {
        true => folding(frame.clone(), input, move || Ok(Contenders::new(end, Collation::BINARY))),
        false => growing(frame.clone(), input, extreme(Collation::BINARY), Value::Missing),
    };
    let (least, greatest) = (extreme(End::Low, Extreme::least), extreme(End::High, Extreme::greatest));
    Ok(Box::new(move || Box::new(Scaler { input, least: least(), greatest: greatest(), low, span })))
}

struct Scaler {
    input: Input,
    least: Box<dyn Walker>,
    greatest: Box<dyn Walker>,
    low: Spec,
    span: Spec,
}

impl Walker for Scaler {
    fn value<'a>(&'a mut self, place: &Spot<'a>, arena: &'a Arena) -> Result<Value<'a>> {
        let (least, greatest) = (self.least.value(place, arena)?, self.greatest.value(place, arena)?);
        if compare_numbers(least, greatest).is_eq() {
            return Ok(self.low);
        }
        let fraction = divide(subtract(place.entry.input(self.input), least)?, subtract(greatest, least)?)?;
        add(multiply(fraction, self.span)?, self.low)
    }
}

pub fn last_observation(b: &mut Builder, spec: Spec) -> Result<Function> {
    b.refuse_window()?;
    function(LastObservation { input: b.input(spec)?, last: Slot::default() })
}

#[derive(Clone)]
struct LastObservation {
    input: Input,
    last: Slot,
}

impl Walker for LastObservation {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        match place.entry.input(self.input) {
            value if !value.is_nullish() => self.last.set(value),
            _ if place.is_first() => self.last.set(Value::Null),
            _ => {}
        }
        Ok(self.last.get())
    }
}

pub fn linear_fill(b: &mut Builder, spec: Spec) -> Result<Function> {
    b.refuse_window()?;
    let (axis, input) = (b.sort_value()?, b.input(spec)?);
    function(LinearFill { axis, input, previous: Value::Missing, known: None, ahead: 0, cursor: Cursor::default() })
}

#[derive(Clone)]
struct LinearFill {
    axis: Input,
    input: Input,
    /// The previous document's place on the axis.
    previous: Spec,
    /// The last point with a value.
    known: Option<Point>,
    /// No document between the current one and this has a value.
    ahead: usize,
    cursor: Cursor,
}

/// The value is null in a gap.
fn sample(entry: Entry, axis: Input, input: Input) -> Result<Point> {
    let y = entry.input(input);
    let y = if y.is_nullish() { Value::Null } else { number(y).ok_or_else(|| y.expected("a number or null"))? };
    Ok((measure(entry.input(axis), "the sortBy field")?, y))
}

impl Walker for LinearFill {
    fn value<'a>(&'a mut self, place: &Spot<'a>, _: &'a Arena) -> Result<Value<'a>> {
        let (x, y) = sample(place.entry, self.axis, self.input)?;
        let previous = std::mem::replace(&mut self.previous, x);
        if place.is_first() {
            self.known = None;
        } else if previous.rank() != x.rank() {
            bail!("the sortBy field holds both numbers and dates");
        } else if equal(previous, x, Collation::BINARY) {
            bail!("the sortBy field is {x} twice in one partition");
        }
        if y.is_number() {
            self.known = Some((x, y));
            return Ok(y);
        }
        let Some((x0, y0)) = self.known else { return Ok(Value::Null) };
        self.ahead = self.ahead.max(place.index + 1);
        while self.ahead < place.partition.end {
            let (x1, y1) = sample(self.cursor.get(place.rows, self.ahead)?, self.axis, self.input)?;
            if y1.is_number() {
                let slope = divide(subtract(y1, y0)?, subtract(x1, x0)?)?;
                return add(multiply(subtract(x, x0)?, slope)?, y0);
            }
            self.ahead += 1;
        }
        Ok(Value::Null)
    }
}
