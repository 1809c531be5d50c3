//! Powers, logarithms and trigonometry: functions whose result is a double, or a decimal for a decimal.

use std::cmp::Ordering;

use anyhow::{Result, ensure};

use super::promote::{Pair, null_or_refuse};
use crate::value::{Decimal, Value, compare_numbers};

pub const RADIANS_PER_DEGREE: Decimal = Decimal::from_parts(false, 1745329251994329576923690768488613, -35);
pub const DEGREES_PER_RADIAN: Decimal = Decimal::from_parts(false, 5729577951308232087679815481410517, -32);

// The standard library's versions are formulas that lose digits and overflow early.
// SAFETY: these are the C library's pure functions, defined for every double.
unsafe extern "C" {
    pub safe fn asinh(x: f64) -> f64;
    pub safe fn acosh(x: f64) -> f64;
    pub safe fn atanh(x: f64) -> f64;
}

/// The numbers on which a function is defined. NaN passes, to give NaN.
#[derive(Clone, Copy)]
pub enum Domain {
    All,
    Finite,
    NotNegative,
    Positive,
    Unit,
    FromOne,
}

impl Domain {
    #[inline(always)]
    fn check(self, number: Value) -> Result<()> {
        let side = |bound: f64| match number {
            Value::Decimal(x) => (!x.is_nan()).then(|| x.compare_to_double(bound)),
            _ => number.as_f64()?.partial_cmp(&bound),
        };
        let is = |bound, test: fn(Ordering) -> bool| side(bound).is_none_or(test);
        let (holds, what) = match self {
            Self::All => return Ok(()),
            Self::Finite => {
                (is(f64::INFINITY, Ordering::is_lt) && is(-f64::INFINITY, Ordering::is_gt), "a finite number")
            }
            Self::NotNegative => (is(0.0, Ordering::is_ge), "a number that is not negative"),
            Self::Positive => (is(0.0, Ordering::is_gt), "a positive number"),
            Self::Unit => (is(-1.0, Ordering::is_ge) && is(1.0, Ordering::is_le), "a number from -1 to 1"),
            Self::FromOne => (is(1.0, Ordering::is_ge), "a number of at least 1"),
        };
        if holds { Ok(()) } else { Err(number.expected(what)) }
    }

    #[inline(always)]
    pub fn apply(
        self,
        number: Value,
        double: impl Fn(f64) -> f64,
        decimal: impl Fn(Decimal) -> Decimal,
    ) -> Result<Value<'static>> {
        self.check(number)?;
        match (self, number) {
            // MongoDB's logarithms give a double for a decimal NaN.
            (Self::Positive, Value::Decimal(x)) if x.is_nan() => Ok(Value::Double(f64::NAN)),
            (_, Value::Decimal(x)) => Ok(Value::Decimal(decimal(x))),
            _ => match number.as_f64() {
                Some(x) => Ok(Value::Double(double(x))),
                None => null_or_refuse(&[number], "a number"),
            },
        }
    }
}

pub fn log(number: Value, base: Value) -> Result<Value<'static>> {
    let Some(pair) = Pair::of(number, base) else { return null_or_refuse(&[number, base], "a number") };
    Domain::Positive.check(number)?;
    Domain::Positive.check(base)?;
    ensure!(compare_numbers(base, Value::Int(1)).is_ne(), "there are no logarithms in base 1");
    if number.is_nan() || base.is_nan() {
        return Ok(Value::Double(f64::NAN));
    }
    Ok(pair.real(|x, base| x.ln() / base.ln(), |x, base| x.ln() / base.ln()))
}

/// Whole numbers give a whole number if there is one that fits.
pub fn pow(base: Value, exponent: Value) -> Result<Value<'static>> {
    let Some(pair) = Pair::of(base, exponent) else { return null_or_refuse(&[base, exponent], "a number") };
    let is_pole = !base.is_true() && !exponent.is_nan() && compare_numbers(exponent, Value::Int(0)).is_lt();
    ensure!(!is_pole, "cannot raise zero to the negative power {exponent}");
    let whole = |base: i64, exponent: i64| match base {
        0 => Some((exponent == 0).into()),
        -1 | 1 => Some(if exponent % 2 == 0 { 1 } else { base }),
        _ => base.checked_pow(exponent.try_into().ok()?),
    };
    Ok(pair.widening(whole, f64::powf, Decimal::pow))
}

pub fn atan2(y: Value, x: Value) -> Result<Value<'static>> {
    match Pair::of(y, x) {
        Some(pair) => Ok(pair.real(f64::atan2, Decimal::atan2)),
        // The first argument is judged before the second is looked at.
        None => null_or_refuse(&[if y.is_number() { x } else { y }], "a number"),
    }
}
