//! Decimal128, held as BSON stores it.
//!
//! What is exact in 128-bit integers is done there, which covers sums of money. decNumber does the rest.

mod arithmetic;
mod double;
mod functions;
mod text;
mod wide;

use std::cmp::Ordering;

pub use arithmetic::Rounding;
pub use double::EXACT_POWERS;

use super::Value;

const DIGITS: usize = 34;
const EXPONENT_BIAS: i32 = 6176;
const EXPONENTS: std::ops::RangeInclusive<i32> = -EXPONENT_BIAS..=6111;

/// Every power of ten that fits.
const TEN_TO: [u128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// The low and high halves of the binary integer encoding.
#[derive(Clone, Copy)]
pub struct Decimal([u64; 2]);

impl Decimal {
    pub const ZERO: Self = Self::from_parts(false, 0, 0);
    pub const NAN: Self = Self([0, 0x7c << 56]);
    pub const ONE: Self = Self::from_parts(false, 1, 0);
    pub const INFINITY: Self = Self([0, 0x78 << 56]);

    #[inline]
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        let bits = u128::from_le_bytes(bytes);
        Self([bits as u64, (bits >> 64) as u64])
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; 16] {
        self.bits().to_le_bytes()
    }

    #[inline]
    fn bits(self) -> u128 {
        u128::from(self.0[1]) << 64 | u128::from(self.0[0])
    }

    /// The coefficient has at most 34 digits, and the exponent is in range.
    #[inline]
    pub const fn from_parts(negative: bool, coefficient: u128, exponent: i32) -> Self {
        let bits = (negative as u128) << 127 | ((exponent + EXPONENT_BIAS) as u128) << 113 | coefficient;
        Self::from_bytes(bits.to_le_bytes())
    }

    /// The sign, coefficient and exponent of a finite number.
    #[inline]
    pub fn parts(self) -> Option<(bool, u128, i32)> {
        let bits = self.bits();
        let (coefficient, exponent) = match bits >> 123 & 0xf {
            0xf => return None,
            0xc.. => (0, bits >> 111),
            _ => (bits & ((1 << 113) - 1), bits >> 113),
        };
        let coefficient = if coefficient < TEN_TO[DIGITS] { coefficient } else { 0 };
        Some((self.is_negative(), coefficient, (exponent & 0x3fff) as i32 - EXPONENT_BIAS))
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.0[1] >> 63 == 1
    }

    #[inline]
    pub fn is_nan(self) -> bool {
        self.0[1] >> 58 & 0x1f == 0x1f
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        matches!(self.parts(), Some((_, 0, _)))
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self.parts().is_some()
    }

    #[inline]
    pub fn with_sign(self, negative: bool) -> Self {
        Self([self.0[0], self.0[1] & u64::MAX >> 1 | u64::from(negative) << 63])
    }

    #[inline]
    pub fn abs(self) -> Self {
        self.with_sign(false)
    }

    /// The number, if it needs no rounding.
    #[inline]
    fn exact(negative: bool, coefficient: u128, exponent: i32) -> Option<Self> {
        let fits = coefficient < TEN_TO[DIGITS] && EXPONENTS.contains(&exponent);
        fits.then(|| Self::from_parts(negative, coefficient, exponent))
    }

    #[inline]
    pub fn from_i64(n: i64) -> Self {
        Self::from_parts(n < 0, n.unsigned_abs().into(), 0)
    }

    /// Any number, as arithmetic promotes it: a double gets exactly 15 digits, so 0.1 is 0.100000000000000.
    #[inline]
    pub fn from_number(number: Value) -> Option<Self> {
        match number {
            Value::Double(x) => Some(Self::from_f64(x, 15).padded(15)),
            _ => Self::for_comparison(number),
        }
    }

    /// Any number, with a double rounded to 34 digits.
    #[inline]
    pub fn for_comparison(number: Value) -> Option<Self> {
        match number {
            Value::Decimal(x) => Some(x),
            Value::Double(x) => Some(Self::from_f64(x, DIGITS)),
            Value::Int(n) => Some(Self::from_i64(n.into())),
            Value::Long(n) => Some(Self::from_i64(n)),
            _ => None,
        }
    }

    /// The same number, with zeros added up to `digits` digits.
    fn padded(self, digits: usize) -> Self {
        let Some((negative, coefficient @ 1.., exponent)) = self.parts() else { return self };
        let zeros = digits.saturating_sub(digit_count(coefficient)).min((exponent + EXPONENT_BIAS) as usize);
        Self::from_parts(negative, coefficient * TEN_TO[zeros], exponent - zeros as i32)
    }

    /// The whole number that `rounding` gives, if it fits.
    pub fn to_i64(self, rounding: Rounding) -> Option<i64> {
        let (negative, coefficient, _) = self.quantize(0, rounding)?.parts()?;
        signed(negative, coefficient).try_into().ok()
    }

    pub fn to_exact_i64(self) -> Option<i64> {
        self.to_i64(Rounding::TowardZero).filter(|&whole| self.compare(Self::from_i64(whole)).is_eq())
    }

    /// NaN is the least, and equal to itself.
    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        let class = |x: Self| match x.parts() {
            Some(_) => 0,
            None if x.is_nan() => -2,
            None => signed(x.is_negative(), 1),
        };
        match (self.parts(), other.parts()) {
            (Some(a), Some(b)) => compare_parts(a, b),
            _ => class(self).cmp(&class(other)),
        }
    }
}

/// A sign, a coefficient and an exponent.
type Parts = (bool, u128, i32);

#[inline]
fn compare_parts(a: Parts, b: Parts) -> Ordering {
    // A coefficient that overflows when it is aligned is the larger of the two.
    let aligned = |(negative, coefficient, exponent): Parts| {
        signed(negative, shifted(coefficient, exponent - a.2.min(b.2)).unwrap_or(u128::MAX >> 1))
    };
    aligned(a).cmp(&aligned(b))
}

/// `coefficient` followed by `zeros` zeros, if that leaves room for a sign and a carry.
#[inline]
fn shifted(coefficient: u128, zeros: i32) -> Option<u128> {
    if zeros == 0 || coefficient == 0 {
        return Some(coefficient);
    }
    coefficient.checked_mul(*TEN_TO.get(zeros as usize)?).filter(|&product| product < 1 << 126)
}

#[inline]
fn signed(negative: bool, magnitude: u128) -> i128 {
    if negative { -(magnitude as i128) } else { magnitude as i128 }
}

/// Zero has none.
#[inline]
fn digit_count(n: u128) -> usize {
    // 1233 / 4096 is just under log10(2).
    let estimate = ((128 - n.leading_zeros() as usize) * 1233) >> 12;
    estimate + usize::from(n >= TEN_TO[estimate])
}
