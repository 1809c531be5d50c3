//! Decimal digits of small numbers, eight at a time and with no branch on how many there are.

/// The least number that has more than eight digits.
pub const TOO_LARGE: u64 = 100_000_000;

/// Added to [`eight`], it gives text.
pub const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);

/// The eight digits of `n`, each in a byte and the first in the lowest.
#[inline(always)]
pub fn eight(n: u32) -> u64 {
    // Each step divides all the lanes of a word at once, and splits each in two.
    let fours = u64::from(n / 10_000) | u64::from(n % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

/// The text of `n`, padded with zero bytes, and its length.
#[inline(always)]
pub fn text(n: u32) -> ([u8; 8], usize) {
    let digits = eight(n);
    let leading_zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    (((digits | ZEROS) >> (8 * leading_zeros)).to_le_bytes(), 8 - leading_zeros)
}
