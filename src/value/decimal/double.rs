//! Between decimals and doubles, correctly rounded.

use std::cmp::Ordering;

use super::{DIGITS, Decimal, Parts, Rounding, TEN_TO, compare_parts, digit_count};

/// The powers of ten that a double holds exactly.
pub const EXACT_POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];

impl Decimal {
    /// `x` rounded to at most `digits` digits.
    pub(super) fn from_f64(x: f64, digits: usize) -> Self {
        if !x.is_finite() {
            return if x.is_nan() { Self::NAN } else { Self::INFINITY.with_sign(x < 0.0) };
        }
        let (negative, coefficient, exponent) = expand(x);
        let excess = digit_count(coefficient).saturating_sub(digits);
        let rounded = Rounding::HalfEven.drop_digits(negative, coefficient, excess);
        let carried = rounded == TEN_TO[digits];
        let coefficient = if carried { TEN_TO[digits - 1] } else { rounded };
        Self::from_parts(negative, coefficient, exponent + excess as i32 + i32::from(carried))
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        let magnitude = match self.parts() {
            // With both operands exact, the one operation rounds correctly.
            Some((_, coefficient @ ..0x20_0000_0000_0000, exponent @ -22..=22)) => {
                let (whole, scale) = (coefficient as i64 as f64, EXACT_POWERS[exponent.unsigned_abs() as usize]);
                if exponent < 0 { whole / scale } else { whole * scale }
            }
            _ => fast_float2::parse(self.abs().text()).unwrap_or(f64::NAN),
        };
        if self.is_negative() && !self.is_nan() { -magnitude } else { magnitude }
    }

    /// Exact: the double 0.1 has 55 digits, and equals no decimal. NaN is the least, and equal to itself.
    pub fn compare_to_double(self, x: f64) -> Ordering {
        match self.parts() {
            Some(parts) if x.is_finite() => compare_parts(parts, expand(x)),
            _ => self.compare(Self::from_f64(x, DIGITS)),
        }
    }
}

/// The digits of a finite double. Past the 35th, a single 1 stands for any rest, which is enough to round or compare.
fn expand(x: f64) -> Parts {
    if x == 0.0 {
        return (x.is_sign_negative(), 0, 0);
    }
    let (coefficient, exponent, has_rest) = expand_moderate(x).unwrap_or_else(|| expand_extreme(x));
    if has_rest { (x < 0.0, coefficient * 10 + 1, exponent - 1) } else { (x < 0.0, coefficient, exponent) }
}

/// For a double whose whole part and fraction each fit 128 bits with room to spare.
fn expand_moderate(x: f64) -> Option<(u128, i32, bool)> {
    let mantissa = x.to_bits() & ((1 << 52) - 1) | 1 << 52;
    let odd = u128::from(mantissa >> mantissa.trailing_zeros());
    let power = (x.to_bits() >> 52 & 0x7ff) as i32 - 1075 + mantissa.trailing_zeros() as i32;
    let fraction_bits = match power {
        0..=63 => return Some((odd << power, 0, false)),
        -120..0 => power.unsigned_abs() as usize,
        _ => return None,
    };
    let mask = (1 << fraction_bits) - 1;
    let (mut coefficient, mut fraction, mut places) = (odd >> fraction_bits, odd & mask, 0);
    while fraction != 0 && coefficient < TEN_TO[DIGITS] {
        // A fraction of n bits has n decimal places.
        let wanted = (DIGITS + 1 - digit_count(coefficient)).min(fraction_bits - places);
        let step = wanted.min((128 - fraction_bits) * 3 / 10);
        fraction *= TEN_TO[step];
        coefficient = coefficient * TEN_TO[step] + (fraction >> fraction_bits);
        fraction &= mask;
        places += step;
    }
    Some((coefficient, -(places as i32), fraction != 0))
}

#[cold]
fn expand_extreme(x: f64) -> (u128, i32, bool) {
    // No double has more digits than this.
    let text = format!("{:.767e}", x.abs());
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let count = if (0..DIGITS as i32).contains(&exponent) { exponent + 1 } else { DIGITS as i32 + 1 };
    let mut digits = digits.bytes().filter(u8::is_ascii_digit).map(|digit| u128::from(digit - b'0'));
    let coefficient = digits.by_ref().take(count as usize).fold(0, |sum, digit| sum * 10 + digit);
    (coefficient, exponent + 1 - count, digits.any(|digit| digit != 0))
}
