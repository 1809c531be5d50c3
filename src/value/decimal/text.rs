//! Decimals as text.

use std::fmt;

use smallvec::SmallVec;

use super::wide::narrow_context;
use super::{DIGITS, Decimal};

impl Decimal {
    /// None unless it fits exactly, as the Extended JSON specification demands.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_with(text, |status| !status.inexact()).and_then(|(number, fits)| fits.then_some(number))
    }

    /// Rounds to 34 digits, and says whether the number is in range: it neither overflowed nor underflowed.
    #[inline]
    pub fn parse_checked(text: &str) -> Option<(Self, bool)> {
        Self::parse_with(text, |status| !status.overflow() && !status.underflow())
    }

    #[inline]
    fn parse_with(text: &str, fits: fn(dec::Status) -> bool) -> Option<(Self, bool)> {
        Self::parse_plain(text.as_bytes()).map(|number| (number, true)).or_else(|| {
            let mut context = narrow_context();
            let number = context.parse(text).ok()?;
            // decNumber also reads signalling NaNs and payloads.
            let is_plain = !number.is_nan() || text.trim_start_matches(['+', '-']).eq_ignore_ascii_case("nan");
            is_plain.then(|| (Self::pack(&number), fits(context.status())))
        })
    }

    /// A short number without an exponent.
    #[inline]
    fn parse_plain(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if unsigned.len() > DIGITS || !unsigned.first()?.is_ascii_digit() {
            return None;
        }
        let (mut coefficient, mut places) = (0, None);
        for (at, byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => coefficient = coefficient * 10 + u128::from(byte - b'0'),
                b'.' if places.is_none() => places = Some(unsigned.len() - at - 1),
                _ => return None,
            }
        }
        Some(Self::from_parts(unsigned.len() < text.len(), coefficient, -(places.unwrap_or(0) as i32)))
    }

    /// The standard spelling, which keeps trailing zeros. It always fits on the stack.
    pub fn text(self) -> SmallVec<[u8; 64]> {
        let mut text = SmallVec::new();
        let mut write = |pieces: &[&str]| pieces.iter().for_each(|piece| text.extend_from_slice(piece.as_bytes()));
        let sign = if self.is_negative() { "-" } else { "" };
        match self.parts() {
            None if self.is_nan() => write(&["NaN"]),
            None => write(&[sign, "Infinity"]),
            Some((_, coefficient, exponent)) => {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(coefficient);
                match digits.len() as i32 + exponent {
                    _ if exponent == 0 => write(&[sign, digits]),
                    whole @ 1.. if exponent < 0 => {
                        write(&[sign, &digits[..whole as usize], ".", &digits[whole as usize..]]);
                    }
                    whole @ -5..=0 => write(&[sign, &"0.00000"[..(2 - whole) as usize], digits]),
                    whole => {
                        write(&[sign, &digits[..1], if digits.len() > 1 { "." } else { "" }, &digits[1..]]);
                        write(&[if whole > 0 { "E+" } else { "E" }, itoa::Buffer::new().format(whole - 1)]);
                    }
                }
            }
        }
        text
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.text()))
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
