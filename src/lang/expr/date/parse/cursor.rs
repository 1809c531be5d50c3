//! The numbers and words that dates are written with.

use crate::value::calendar::{MONTHS, find_name};

const ROMAN_MONTHS: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

/// The text that is still unread. After a method fails, its place is of no use.
#[derive(Clone, Copy)]
pub struct Cursor<'t>(pub &'t [u8]);

impl<'t> Cursor<'t> {
    /// Steps over `text` if it comes next.
    #[inline]
    pub fn eat(&mut self, text: &[u8]) -> bool {
        self.0.strip_prefix(text).map(|rest| self.0 = rest).is_some()
    }

    /// Up to `most` bytes that pass `test`.
    #[inline]
    pub fn take(&mut self, most: usize, test: impl Fn(&u8) -> bool) -> &'t [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take(most).take_while(|byte| test(byte)).count());
        taken
    }

    pub fn word(&mut self) -> &'t [u8] {
        self.take(usize::MAX, u8::is_ascii_alphabetic)
    }

    /// From `least` to `most` digits, as many as keep the number within `largest`.
    #[inline]
    pub fn number(&mut self, least: usize, most: usize, largest: i32) -> Option<i32> {
        let (mut number, mut length) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(length)
            && length < most
            && number * 10 + i32::from(digit - b'0') <= largest
        {
            (number, length) = (number * 10 + i32::from(digit - b'0'), length + 1);
        }
        self.0 = &self.0[length..];
        (length >= least).then_some(number)
    }

    /// 1 for `+` and -1 for `-`.
    pub fn sign(&mut self) -> Option<i32> {
        if self.eat(b"+") { Some(1) } else { self.eat(b"-").then_some(-1) }
    }

    /// Up to `most` digits after a decimal point, in microseconds.
    #[inline]
    pub fn fraction(&mut self, most: usize) -> Option<i32> {
        let digits = self.take(most, u8::is_ascii_digit);
        let worth = digits.iter().zip([100_000, 10_000, 1000, 100, 10, 1]);
        (!digits.is_empty()).then(|| worth.map(|(digit, micros)| i32::from(digit - b'0') * micros).sum())
    }
}

/// The month, from 1, that `word` names in English.
pub fn month_name(word: &[u8]) -> Option<i32> {
    let word = if word.eq_ignore_ascii_case(b"sept") { &word[..3] } else { word };
    find_name(&MONTHS, word).map(|at| at as i32 + 1)
}

pub fn month_numeral(word: &[u8]) -> Option<i32> {
    ROMAN_MONTHS.iter().position(|numeral| word.eq_ignore_ascii_case(numeral.as_bytes())).map(|at| at as i32 + 1)
}
