//! Two numbers brought to their common type: the later one of int, long, double and decimal.

use anyhow::Result;

use crate::value::{Decimal, Value};

pub enum Pair {
    /// Both were ints, and are widened so that the basic operations cannot overflow.
    Ints(i64, i64),
    Longs(i64, i64),
    Doubles(f64, f64),
    Decimals(Decimal, Decimal),
}

impl Pair {
    #[inline(always)]
    pub fn of(a: Value, b: Value) -> Option<Self> {
        use Value::{Double, Int, Long};
        Some(match (a, b) {
            (Int(a), Int(b)) => Self::Ints(a.into(), b.into()),
            (Int(a), Long(b)) => Self::Longs(a.into(), b),
            (Long(a), Int(b)) => Self::Longs(a, b.into()),
            (Long(a), Long(b)) => Self::Longs(a, b),
            (Double(a), Double(b)) => Self::Doubles(a, b),
            (Double(a), Int(b)) => Self::Doubles(a, b.into()),
            (Double(a), Long(b)) => Self::Doubles(a, b as f64),
            (Int(a), Double(b)) => Self::Doubles(a.into(), b),
            (Long(a), Double(b)) => Self::Doubles(a as f64, b),
            _ => return Self::of_decimals(a, b),
        })
    }

    #[inline(never)]
    fn of_decimals(a: Value, b: Value) -> Option<Self> {
        Some(Self::Decimals(Decimal::from_number(a)?, Decimal::from_number(b)?))
    }

    /// Applies an operation in which ints overflow into longs, and longs into doubles.
    #[inline(always)]
    pub fn widening(
        self,
        whole: impl Fn(i64, i64) -> Option<i64>,
        double: impl Fn(f64, f64) -> f64,
        decimal: impl Fn(Decimal, Decimal) -> Decimal,
    ) -> Value<'static> {
        let overflowed = |a, b| Value::Double(double(a as f64, b as f64));
        match self {
            Self::Ints(a, b) => whole(a, b).map_or_else(|| overflowed(a, b), Value::integer),
            Self::Longs(a, b) => whole(a, b).map_or_else(|| overflowed(a, b), Value::Long),
            Self::Doubles(a, b) => Value::Double(double(a, b)),
            Self::Decimals(a, b) => Value::Decimal(decimal(a, b)),
        }
    }

    /// Applies an operation whose result is a double even for whole numbers.
    #[inline(always)]
    pub fn real(
        self,
        double: impl Fn(f64, f64) -> f64,
        decimal: impl Fn(Decimal, Decimal) -> Decimal,
    ) -> Value<'static> {
        self.widening(|_, _| None, double, decimal)
    }
}

/// The result for operands that are not all numbers: null if one is null or missing, else an error.
pub fn null_or_refuse(operands: &[Value], expected: &str) -> Result<Value<'static>> {
    match operands.iter().find(|operand| !operand.is_number()) {
        Some(wrong) if !operands.iter().any(|operand| operand.is_nullish()) => Err(wrong.expected(expected)),
        _ => Ok(Value::Null),
    }
}

/// `x` without its fraction, if that fits.
#[inline]
pub fn truncate(x: f64) -> Option<i64> {
    (x >= i64::MIN as f64 && x < i64::MAX as f64).then_some(x as i64)
}

/// Applies `operation` if the operands are of the commonest types, with a copy of it for each pair of those.
#[inline(always)]
pub fn plainly([a, b]: [&Value; 2], out: &mut Value, operation: impl Fn(Value, Value) -> Result<Value<'static>>) {
    use Value::{Double, Int, Long};
    match (a, b) {
        (Double(a), Double(b)) => *out = operation(Double(*a), Double(*b)).unwrap_or_default(),
        (Double(a), Int(b)) => *out = operation(Double(*a), Int(*b)).unwrap_or_default(),
        (Int(a), Double(b)) => *out = operation(Int(*a), Double(*b)).unwrap_or_default(),
        (Int(a), Int(b)) => *out = operation(Int(*a), Int(*b)).unwrap_or_default(),
        (Long(a), Int(b)) => *out = operation(Long(*a), Int(*b)).unwrap_or_default(),
        _ => {}
    }
}
