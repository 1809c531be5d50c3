//! The basic operations of IEEE 754 on decimals, and rounding to a place.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use dec::Context;

use super::wide::{Narrow, narrow_context};
use super::{DIGITS, Decimal, TEN_TO, shifted, signed};

#[derive(Clone, Copy)]
pub enum Rounding {
    HalfEven,
    TowardZero,
    Floor,
    Ceiling,
}

impl Rounding {
    #[inline]
    pub fn whole(self, x: f64) -> f64 {
        match self {
            Self::HalfEven => x.round_ties_even(),
            Self::TowardZero => x.trunc(),
            Self::Floor => x.floor(),
            Self::Ceiling => x.ceil(),
        }
    }

    /// `coefficient` without its last `digits` digits.
    pub(super) fn drop_digits(self, negative: bool, coefficient: u128, digits: usize) -> u128 {
        // The last power is already far above every coefficient.
        let unit = TEN_TO[digits.min(TEN_TO.len() - 1)];
        let kept = coefficient / unit;
        let rest = coefficient - kept * unit;
        let away = match self {
            Self::HalfEven => 2 * rest + (kept & 1) > unit,
            Self::TowardZero => false,
            Self::Floor => negative,
            Self::Ceiling => !negative,
        };
        kept + u128::from(away && rest != 0)
    }
}

impl Decimal {
    /// Rounds or pads a finite number to end at the place 10^`exponent`, if 34 digits are enough for that.
    pub fn quantize(self, exponent: i32, rounding: Rounding) -> Option<Self> {
        let (negative, coefficient, old) = self.parts()?;
        let coefficient = match old - exponent {
            zeros @ 0.. => shifted(coefficient, zeros)?,
            excess => rounding.drop_digits(negative, coefficient, excess.unsigned_abs() as usize),
        };
        Self::exact(negative, coefficient, exponent)
    }

    /// As [`Self::quantize`], but padded only as far as 34 digits allow. Infinity and NaN stay as they are.
    pub fn round_at(self, exponent: i32, rounding: Rounding) -> Self {
        self.quantize(exponent, rounding).unwrap_or_else(|| self.padded(DIGITS))
    }

    #[inline]
    fn exact_sum(self, other: Self) -> Option<Self> {
        let (a, b) = (self.parts()?, other.parts()?);
        let exponent = a.2.min(b.2);
        let sum = signed(a.0, shifted(a.1, a.2 - exponent)?) + signed(b.0, shifted(b.1, b.2 - exponent)?);
        Self::exact(sum < 0 || a.0 && b.0, sum.unsigned_abs(), exponent)
    }

    #[inline]
    fn exact_product(self, other: Self) -> Option<Self> {
        let (a, b) = (self.parts()?, other.parts()?);
        Self::exact(a.0 != b.0, a.1.checked_mul(b.1)?, a.2 + b.2)
    }

    #[inline(never)]
    pub(super) fn rounded(self, other: Self, operation: fn(&mut Context<Narrow>, &mut Narrow, &Narrow)) -> Self {
        let mut result = self.unpack();
        operation(&mut narrow_context(), &mut result, &other.unpack());
        Self::pack(&result)
    }
}

impl Neg for Decimal {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.with_sign(!self.is_negative())
    }
}

impl Add for Decimal {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.exact_sum(other).unwrap_or_else(|| self.rounded(other, Context::<Narrow>::add))
    }
}

impl Sub for Decimal {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.exact_sum(-other).unwrap_or_else(|| self.rounded(other, Context::<Narrow>::sub))
    }
}

impl Mul for Decimal {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        self.exact_product(other).unwrap_or_else(|| self.rounded(other, Context::<Narrow>::mul))
    }
}

impl Div for Decimal {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.rounded(other, Context::<Narrow>::div)
    }
}

/// Exact however large the quotient, where decNumber gives up at 34 digits.
impl Rem for Decimal {
    type Output = Self;

    fn rem(self, other: Self) -> Self {
        let (Some((negative, mut rest, exponent)), Some((_, divisor @ 1.., divisor_exponent))) =
            (self.parts(), other.parts())
        else {
            return self.rounded(other, Context::<Narrow>::rem);
        };
        let least = exponent.min(divisor_exponent);
        let Some(divisor) = shifted(divisor, divisor_exponent - least) else { return self };
        rest %= divisor;
        // Four more digits always fit.
        for zeros in (1..=(exponent - least) as usize).rev().step_by(4) {
            rest = rest * TEN_TO[zeros.min(4)] % divisor;
        }
        Self::from_parts(negative, rest, least)
    }
}
