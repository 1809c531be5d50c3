//! Sums, means, deviations and covariances that can give values up again.
//!
//! Infinities and NaNs are counted rather than added, since no subtraction would undo them.

use anyhow::Result;

use super::fold::{Fold, folding};
use super::function::{Builder, Function};
use crate::lang::accumulate::deviation::Deviation;
use crate::lang::accumulate::running::{RunningSum, Width};
use crate::lang::expr::number::{divide, multiply, subtract};
use crate::value::decimal::Rounding;
use crate::value::{Arena, Decimal, Spec, Value};

/// An infinity or NaN, as a double.
#[inline]
fn non_finite(value: Value) -> Option<f64> {
    match value {
        Value::Double(x) if !x.is_finite() => Some(x),
        Value::Decimal(x) if !x.is_finite() => Some(x.to_f64()),
        _ => None,
    }
}

#[derive(Clone, Copy, Default)]
pub struct SlidingSum {
    finite: RunningSum,
    count: i64,
    doubles: i64,
    decimals: i64,
    /// How many there are of negative infinity, NaN and positive infinity.
    non_finite: [i64; 3],
}

impl SlidingSum {
    /// Adds a number if `times` is 1, and takes it out if -1.
    #[inline]
    pub fn change(&mut self, value: Value, times: i64) {
        let Some(width) = Width::of(value) else { return };
        self.count += times;
        self.doubles += times * i64::from(width == Width::Double);
        self.decimals += times * i64::from(width == Width::Decimal);
        match (non_finite(value), value) {
            (Some(x), _) => self.non_finite[if x.is_nan() { 1 } else { 2 * usize::from(x > 0.0) }] += times,
            _ if times > 0 => self.finite.add(value),
            (_, Value::Int(n)) => self.finite.add(Value::integer(-i64::from(n))),
            (_, Value::Long(i64::MIN)) => self.finite.add_double(-(i64::MIN as f64)),
            (_, Value::Long(n)) => self.finite.add(Value::Long(-n)),
            (_, Value::Double(x)) => self.finite.add_double(-x),
            (_, Value::Decimal(x)) => self.finite.add(Value::Decimal(x.with_sign(!x.is_negative()))),
            _ => {}
        }
    }

    /// In the narrowest type that suits the numbers still in it.
    #[inline]
    pub fn total(&self) -> Value<'static> {
        let special = match self.non_finite {
            [0, 0, 0] => return self.narrowed(),
            [_, 0, 0] => f64::NEG_INFINITY,
            [0, 0, _] => f64::INFINITY,
            _ => f64::NAN,
        };
        in_width(special, self.decimals > 0)
    }

    #[inline]
    fn narrowed(&self) -> Value<'static> {
        match self.finite.total() {
            Value::Decimal(x) if self.decimals == 0 => {
                let whole = x.to_i64(Rounding::HalfEven).filter(|_| self.doubles == 0);
                whole.map_or_else(|| Value::Double(x.to_f64()), Value::integer)
            }
            Value::Double(x) if self.doubles == 0 => {
                Value::Double(x.round()).as_i64().map_or(Value::Double(x), Value::integer)
            }
            Value::Long(n) => Value::integer(n),
            total => total,
        }
    }

    fn mean(&self) -> Result<Value<'static>> {
        if self.count == 0 { Ok(Value::Null) } else { divide(self.total(), Value::Long(self.count)) }
    }
}

fn in_width(x: f64, is_decimal: bool) -> Value<'static> {
    let decimal = is_decimal.then(|| Decimal::from_number(Value::Double(x))).flatten();
    decimal.map_or(Value::Double(x), Value::Decimal)
}

/// `$sum` and `$avg`. A window that only grows keeps the widest type that it has seen.
enum Total {
    Growing(RunningSum),
    Sliding(SlidingSum),
}

struct Sum<const IS_MEAN: bool>(Total);

pub fn sum<const IS_MEAN: bool>(b: &mut Builder, spec: Spec) -> Result<Function> {
    let frame = b.frame()?;
    let slides = frame.bounds.slides();
    let start =
        move || if slides { Total::Sliding(SlidingSum::default()) } else { Total::Growing(RunningSum::default()) };
    Ok(folding(frame, b.input(spec)?, move || Ok(Sum::<IS_MEAN>(start()))))
}

impl<const IS_MEAN: bool> Fold for Sum<IS_MEAN> {
    #[inline]
    fn add(&mut self, value: Value) -> Result<()> {
        match &mut self.0 {
            Total::Growing(sum) => sum.add(value),
            Total::Sliding(sum) => sum.change(value, 1),
        }
        Ok(())
    }

    #[inline]
    fn remove(&mut self, value: Value) -> Result<()> {
        if let Total::Sliding(sum) = &mut self.0 {
            sum.change(value, -1);
        }
        Ok(())
    }

    #[inline]
    fn value<'a>(&'a mut self, _: &'a Arena) -> Result<Value<'a>> {
        match &self.0 {
            Total::Growing(sum) => Ok(if IS_MEAN { sum.mean() } else { sum.total() }),
            Total::Sliding(sum) if IS_MEAN => sum.mean(),
            Total::Sliding(sum) => Ok(sum.total()),
        }
    }
}

#[derive(Clone)]
pub struct SlidingDeviation {
    kind: Deviation,
    count: f64,
    non_finite: f64,
    sum: RunningSum,
    squares: RunningSum,
}

impl SlidingDeviation {
    pub fn new(kind: Deviation) -> Self {
        Self { kind, count: 0.0, non_finite: 0.0, sum: RunningSum::default(), squares: RunningSum::default() }
    }

    fn change(&mut self, value: Value, times: f64) -> Result<()> {
        let (before, after) = (self.count, self.count + times);
        match value.as_f64() {
            None => {}
            Some(x) if !x.is_finite() => self.non_finite += times,
            Some(_) if after == 0.0 => *self = Self { non_finite: self.non_finite, ..Self::new(self.kind) },
            Some(x) => {
                if before > 0.0 {
                    let distance = before * x - self.sum.double();
                    self.squares.add_double(distance * distance * times / (before * after));
                }
                self.sum.add_double(x * times);
                self.count = after;
            }
        }
        Ok(())
    }
}

impl Fold for SlidingDeviation {
    fn add(&mut self, value: Value) -> Result<()> {
        self.change(value, 1.0)
    }

    fn remove(&mut self, value: Value) -> Result<()> {
        self.change(value, -1.0)
    }

    fn value<'a>(&'a mut self, _: &'a Arena) -> Result<Value<'a>> {
        let Some(divisor) = self.kind.divisor(self.count).filter(|_| self.non_finite == 0.0) else {
            return Ok(Value::Null);
        };
        // Whatever is left in these two cases is rounding error.
        if self.squares.double() < 0.0 || self.count == 1.0 {
            self.squares = RunningSum::default();
            return Ok(Value::Int(0));
        }
        Ok(Value::Double((self.squares.double() / divisor).sqrt()))
    }
}

pub fn covariance(b: &mut Builder, spec: Spec, kind: Deviation) -> Result<Function> {
    Ok(folding(b.frame()?, b.input(spec)?, move || Ok(Covariance::new(kind))))
}

struct Covariance {
    kind: Deviation,
    xs: SlidingSum,
    ys: SlidingSum,
    /// Of the distances from the means.
    products: SlidingSum,
}

impl Covariance {
    fn new(kind: Deviation) -> Self {
        Self { kind, xs: SlidingSum::default(), ys: SlidingSum::default(), products: SlidingSum::default() }
    }

    /// Ignores all but pairs of numbers.
    fn change(&mut self, pair: Value, times: i64) -> Result<()> {
        let mut items = pair.as_array().into_iter().flatten();
        let (Some(x), Some(y), None) = (items.next(), items.next(), items.next()) else { return Ok(()) };
        if !x.is_number() || !y.is_number() {
            return Ok(());
        }
        if let Some(special) = [x, y].into_iter().filter_map(non_finite).reduce(|a, b| a + b) {
            let is_decimal = [x, y].iter().any(|value| matches!(value, Value::Decimal(_)));
            self.products.change(in_width(special, is_decimal), times);
            return Ok(());
        }
        // The mean of x is that without this pair, and the mean of y that with it.
        let (x_before, y_before) = (self.xs.mean()?, self.ys.mean()?);
        self.xs.change(x, times);
        self.ys.change(y, times);
        let (x_mean, y_mean) = if times > 0 { (x_before, self.ys.mean()?) } else { (self.xs.mean()?, y_before) };
        self.products.change(multiply(subtract(x, x_mean)?, subtract(y, y_mean)?)?, times);
        if self.xs.count == 0 {
            *self = Self {
                products: SlidingSum { non_finite: self.products.non_finite, ..SlidingSum::default() },
                ..Self::new(self.kind)
            };
        }
        Ok(())
    }
}

impl Fold for Covariance {
    fn add(&mut self, pair: Value) -> Result<()> {
        self.change(pair, 1)
    }

    fn remove(&mut self, pair: Value) -> Result<()> {
        self.change(pair, -1)
    }

    fn value<'a>(&'a mut self, _: &'a Arena) -> Result<Value<'a>> {
        match self.kind.divisor(self.xs.count as f64) {
            None => Ok(Value::Null),
            Some(_) if self.xs.count == 1 => Ok(Value::Double(0.0)),
            Some(divisor) => divide(self.products.total(), Value::Double(divisor)),
        }
    }
}
