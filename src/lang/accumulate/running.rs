//! A sum taken in input order, which rounds step by step as MongoDB's does.

use crate::value::{Decimal, Value};

/// The number types, narrowest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    #[default]
    Int,
    Long,
    Double,
    Decimal,
}

impl Width {
    pub const ALL: [Self; 4] = [Self::Int, Self::Long, Self::Double, Self::Decimal];

    #[inline]
    pub fn of(value: Value) -> Option<Self> {
        match value {
            Value::Int(_) => Some(Self::Int),
            Value::Long(_) => Some(Self::Long),
            Value::Double(_) => Some(Self::Double),
            Value::Decimal(_) => Some(Self::Decimal),
            _ => None,
        }
    }
}

/// Decimals are added apart from the other numbers, whose sum is held in two doubles.
#[derive(Clone, Copy)]
pub struct RunningSum {
    pub high: f64,
    pub low: f64,
    /// The uncompensated sum, which still has the right infinity when the other has turned to NaN.
    pub plain: f64,
    pub decimal: Decimal,
    pub width: Width,
    pub count: i64,
}

impl Default for RunningSum {
    fn default() -> Self {
        Self { high: 0.0, low: 0.0, plain: 0.0, decimal: Decimal::ZERO, width: Width::Int, count: 0 }
    }
}

impl RunningSum {
    /// Ignores what is not a number.
    #[inline]
    pub fn add(&mut self, value: Value) {
        let Some(width) = Width::of(value) else { return };
        self.width = self.width.max(width);
        self.count += 1;
        match value {
            Value::Int(n) => self.add_double(n.into()),
            Value::Long(n) => halves(n).into_iter().for_each(|half| self.add_double(half)),
            Value::Double(x) => self.add_double(x),
            Value::Decimal(x) => self.decimal = self.decimal + x,
            _ => {}
        }
    }

    #[inline]
    pub fn add_double(&mut self, x: f64) {
        self.plain += x;
        let corrected = x + self.low;
        let (high, error) = two_sum(self.high, corrected);
        (self.high, self.low) = (high, self.low - (corrected - x) + error);
    }

    /// The sum of all but the decimals.
    #[inline]
    pub fn double(&self) -> f64 {
        if self.high.is_nan() { self.plain } else { self.high }
    }

    /// In the widest type added, or a wider one if that cannot hold it.
    #[inline]
    pub fn total(&self) -> Value<'static> {
        match self.width {
            Width::Int => self.whole().map(Value::integer),
            Width::Long => self.whole().map(Value::Long),
            Width::Double => None,
            Width::Decimal => Some(Value::Decimal(self.as_decimal())),
        }
        .unwrap_or_else(|| Value::Double(self.double()))
    }

    #[inline]
    pub fn mean(&self) -> Value<'static> {
        match self.width {
            _ if self.count == 0 => Value::Null,
            Width::Decimal => Value::Decimal(self.as_decimal() / Decimal::from_i64(self.count)),
            _ => Value::Double(self.double() / self.count as f64),
        }
    }

    #[inline]
    fn whole(&self) -> Option<i64> {
        if self.low == 0.0 && self.high.abs() < i64::MAX as f64 {
            return Some(self.high as i64);
        }
        (self.high as i128).saturating_add(self.low as i128).try_into().ok()
    }

    fn as_decimal(&self) -> Decimal {
        let all_digits = |x| Decimal::for_comparison(Value::Double(x)).unwrap_or(Decimal::NAN);
        let low = if self.high.is_finite() { self.low } else { 0.0 };
        self.decimal + (all_digits(self.double()) + all_digits(low))
    }
}

/// The rounded sum, and exactly what the rounding lost.
#[inline(always)]
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// Two doubles whose sum is exactly `n`, the smaller first.
#[inline(always)]
pub fn halves(n: i64) -> [f64; 2] {
    let low = n % (1 << 32);
    [low as f64, (n - low) as f64]
}
