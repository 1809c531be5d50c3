//! Powers, logarithms and trigonometry on decimals, good to all 34 digits.

use std::f64::consts::FRAC_PI_4;
use std::sync::LazyLock;

use dec::Context;

use super::wide::{Narrow, Wide, narrow_context};
use super::{DIGITS, Decimal, digit_count};

/// Ninety digits leave 34 sound after the worst cancellation below.
type Real = Wide<30>;

/// Enough digits to take whole turns off the largest decimal.
type Vast = Wide<2100>;

static PI: LazyLock<Real> = LazyLock::new(pi);
static VAST_PI: LazyLock<Vast> = LazyLock::new(pi);

impl Decimal {
    pub fn sqrt(self) -> Self {
        self.narrowly(|context, x| context.sqrt(x))
    }

    pub fn exp(self) -> Self {
        self.narrowly(|context, x| context.exp(x))
    }

    pub fn ln(self) -> Self {
        self.narrowly(|context, x| context.ln(x))
    }

    pub fn log10(self) -> Self {
        self.narrowly(|context, x| context.log10(x))
    }

    /// With the special cases of C's `pow`, and always 34 digits, as in MongoDB.
    pub fn pow(self, exponent: Self) -> Self {
        let is_one = |x: Self| x.compare(Self::ONE).is_eq();
        let is_fraction = exponent.is_finite() && !(exponent % Self::ONE).is_zero();
        let magnitude = if self.is_negative() && self.is_finite() && !self.is_zero() && is_fraction {
            Self::NAN
        } else if exponent.is_zero() || is_one(self) || is_one(self.abs()) && !exponent.is_nan() {
            Self::ONE
        } else {
            self.abs().rounded(exponent, Context::<Narrow>::pow)
        };
        let is_odd = is_one((exponent % Self::from_i64(2)).abs());
        magnitude.padded(DIGITS).with_sign(self.is_negative() && is_odd && !self.is_zero())
    }

    pub fn sin(self) -> Self {
        self.odd(|_| sine(self.within_a_turn()))
    }

    pub fn cos(self) -> Self {
        cosine(self.within_a_turn()).round().padded(DIGITS)
    }

    pub fn tan(self) -> Self {
        let angle = self.within_a_turn();
        self.odd(|_| sine(angle) / cosine(angle))
    }

    pub fn asin(self) -> Self {
        self.odd(|x| real(2) * arctangent(x / (real(1) + (real(1) - x * x).sqrt())))
    }

    pub fn acos(self) -> Self {
        let x = Real::of(self);
        if x == real(-1) { *PI } else { real(2) * arctangent(((real(1) - x) / (real(1) + x)).sqrt()) }.round()
    }

    pub fn atan(self) -> Self {
        self.odd(|_| angle(self, Self::ONE))
    }

    pub fn atan2(self, x: Self) -> Self {
        angle(self, x).round().with_sign(self.is_negative())
    }

    pub fn sinh(self) -> Self {
        self.odd(|x| {
            let growth = x.exp();
            (growth - real(1) / growth) / real(2)
        })
    }

    pub fn cosh(self) -> Self {
        let growth = Real::of(self).exp();
        ((growth + real(1) / growth) / real(2)).round().padded(DIGITS)
    }

    pub fn tanh(self) -> Self {
        self.odd(|x| real(1) - real(2) / ((x + x).exp() + real(1)))
    }

    pub fn asinh(self) -> Self {
        self.abs().odd(|x| (x + (x * x + real(1)).sqrt()).ln()).with_sign(self.is_negative())
    }

    pub fn acosh(self) -> Self {
        let x = Real::of(self);
        (x + (x * x - real(1)).sqrt()).ln().round()
    }

    pub fn atanh(self) -> Self {
        self.odd(|x| ((real(1) + x) / (real(1) - x)).ln() / real(2))
    }

    fn narrowly(self, function: fn(&mut Context<Narrow>, &mut Narrow)) -> Self {
        let mut x = self.unpack();
        function(&mut narrow_context(), &mut x);
        Self::pack(&x)
    }

    /// Applies a function that near zero is its argument, to more digits than are kept.
    fn odd(self, function: impl FnOnce(Real) -> Real) -> Self {
        if self.is_under(-20) { self.padded(DIGITS) } else { function(Real::of(self)).round() }
    }

    /// Whether the magnitude is under 10^`power`.
    fn is_under(self, power: i32) -> bool {
        self.parts().is_some_and(|(_, digits, exponent)| digits == 0 || digit_count(digits) as i32 + exponent <= power)
    }

    /// The same angle between -π and π.
    fn within_a_turn(self) -> Real {
        if self.is_under(20) || !self.is_finite() {
            Real::of(self) % (*PI + *PI)
        } else {
            (Vast::of(self) % (*VAST_PI + *VAST_PI)).resize()
        }
    }
}

fn real(n: i64) -> Real {
    Real::whole(n)
}

/// By the method of Gauss and Legendre, which doubles the digits at each step.
fn pi<const UNITS: usize>() -> Wide<UNITS> {
    let [one, two, four] = [1, 2, 4].map(Wide::whole);
    let (mut a, mut b, mut t) = (one, (one / two).sqrt(), one / four);
    for step in 0..=(3 * UNITS).ilog2() {
        let mean = (a + b) / two;
        t = t - Wide::whole(1 << step) * (a - mean) * (a - mean);
        (a, b) = (mean, (a * b).sqrt());
    }
    (a + b) * (a + b) / (four * t)
}

/// Sums terms until they no longer count. `next` is given a term and the place of the one after it, from 1.
fn series(first: Real, next: impl Fn(Real, i64) -> Real) -> Real {
    let (mut sum, mut term) = (first, first);
    for place in 1.. {
        term = next(term, place);
        let before = sum;
        sum = before + term;
        // A NaN is neither less nor greater, so it ends the series too.
        if !sum.partial_cmp(&before).is_some_and(|order| order.is_ne()) {
            break;
        }
    }
    sum
}

fn sine(x: Real) -> Real {
    let square = x * x;
    series(x, |term, n| term * square / real(-2 * n * (2 * n + 1)))
}

fn cosine(x: Real) -> Real {
    let square = x * x;
    series(real(1), |term, n| term * square / real(-2 * n * (2 * n - 1)))
}

fn arctangent(tangent: Real) -> Real {
    // Halving the angle three times makes the series converge quickly for any finite tangent.
    let x = (0..3).fold(tangent, |x, _| x / (real(1) + (real(1) + x * x).sqrt()));
    let square = x * x;
    real(8) * series(x, |term, n| term * square * real(1 - 2 * n) / real(2 * n + 1))
}

/// The angle of the point (`x`, `y`), between -π and π.
fn angle(y: Decimal, x: Decimal) -> Real {
    let is_ordinary = |n: Decimal| n.is_finite() && !n.is_zero();
    if x.is_nan() || y.is_nan() || is_ordinary(x) && is_ordinary(y) {
        let half_turns = if x.is_negative() { 1 - 2 * i64::from(y.is_negative()) } else { 0 };
        return arctangent(Real::of(y) / Real::of(x)) + *PI * real(half_turns);
    }
    // A zero or an infinity puts the point on an axis or a diagonal, and doubles know which.
    let outline = |n: Decimal| if is_ordinary(n) { Decimal::ONE.with_sign(n.is_negative()) } else { n }.to_f64();
    *PI * real((outline(y).atan2(outline(x)) / FRAC_PI_4).round() as i64) / real(4)
}
