//! Decimal128, held as BSON stores it and computed by decNumber.

use std::cmp::Ordering;
use std::{fmt, ops};

use dec::{Context, Decimal128};

use super::Value;

const EXPONENT_BIAS: i32 = 6176;

/// The low and high halves of the binary integer encoding.
#[derive(Clone, Copy)]
pub struct Decimal([u64; 2]);

impl Decimal {
    pub const ZERO: Self = Self::from_parts(false, 0, 0);
    pub const NAN: Self = Self([0, 0x7c << 56]);

    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        let bits = u128::from_le_bytes(bytes);
        Self([bits as u64, (bits >> 64) as u64])
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.bits().to_le_bytes()
    }

    fn bits(self) -> u128 {
        u128::from(self.0[1]) << 64 | u128::from(self.0[0])
    }

    /// The coefficient has at most 34 digits, and the exponent is in range.
    pub const fn from_parts(negative: bool, coefficient: u128, exponent: i32) -> Self {
        let bits = (negative as u128) << 127 | ((exponent + EXPONENT_BIAS) as u128) << 113 | coefficient;
        Self::from_bytes(bits.to_le_bytes())
    }

    /// The sign, coefficient and exponent of a finite number.
    pub fn parts(self) -> Option<(bool, u128, i32)> {
        let bits = self.bits();
        let (coefficient, exponent) = match bits >> 123 & 0xf {
            0xf => return None,
            0xc.. => (0, bits >> 111),
            _ => (bits & ((1 << 113) - 1), bits >> 113),
        };
        let coefficient = if coefficient < 10u128.pow(34) { coefficient } else { 0 };
        Some((self.is_negative(), coefficient, (exponent & 0x3fff) as i32 - EXPONENT_BIAS))
    }

    pub fn is_negative(self) -> bool {
        self.0[1] >> 63 == 1
    }

    pub fn is_nan(self) -> bool {
        self.0[1] >> 58 & 0x1f == 0x1f
    }

    pub fn is_zero(self) -> bool {
        matches!(self.parts(), Some((_, 0, _)))
    }

    /// Rounds to 34 digits.
    pub fn parse(text: &str) -> Option<Self> {
        Context::<Decimal128>::default().parse(text).ok().map(Self::from_dec)
    }

    pub fn from_i64(n: i64) -> Self {
        Self::from_parts(n < 0, n.unsigned_abs().into(), 0)
    }

    /// Any number, with a double rounded to 34 digits.
    pub fn for_comparison(number: Value) -> Option<Self> {
        match number {
            Value::Decimal(x) => Some(x),
            Value::Double(x) => Self::parse(&format!("{x:.33e}")),
            _ => number.as_i64().map(Self::from_i64),
        }
    }

    pub fn to_f64(self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    pub fn to_exact_i64(self) -> Option<i64> {
        let (negative, coefficient, exponent) = self.parts()?;
        if coefficient == 0 {
            return Some(0);
        }
        let scale = 10i128.checked_pow(exponent.unsigned_abs())?;
        let signed = if negative { -(coefficient as i128) } else { coefficient as i128 };
        let whole =
            if exponent < 0 { (signed % scale == 0).then_some(signed / scale) } else { signed.checked_mul(scale) };
        whole?.try_into().ok()
    }

    /// NaN is the least, and equal to itself.
    pub fn compare(self, other: Self) -> Ordering {
        self.to_dec().partial_cmp(&other.to_dec()).unwrap_or_else(|| other.is_nan().cmp(&self.is_nan()))
    }

    fn to_dec(self) -> Decimal128 {
        self.to_string().parse().unwrap_or(Decimal128::NAN)
    }

    fn from_dec(x: Decimal128) -> Self {
        match x {
            _ if x.is_nan() => Self::NAN,
            _ if x.is_infinite() => Self([0, u64::from(x.is_signed()) << 63 | 0x78 << 56]),
            _ => Self::from_parts(x.is_signed(), x.coefficient().unsigned_abs(), x.exponent()),
        }
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl ops::$operator for Decimal {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::from_dec(ops::$operator::$method(self.to_dec(), other.to_dec()))
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        ::bson::Decimal128::from_bytes(self.to_bytes()).fmt(f)
    }
}
