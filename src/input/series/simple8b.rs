//! Simple-8b: 64-bit words that each pack up to 60 numbers, or repeat the last one.
//!
//! The lowest four bits of a word select the width of its slots. Selectors 7 and 8 have four bits to spare, which
//! may select other widths, in whose slots the lowest bits count trailing zeros. A slot of all ones is a gap.

use anyhow::{Result, bail};

/// The width of a slot, by selector.
const WIDTHS: [u32; 15] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 60];
/// The widths that selector 7 adds. Selector 8 adds those from the third on, then those from the fourth on.
const MORE_WIDTHS: [u32; 9] = [6, 7, 8, 9, 11, 14, 18, 28, 56];
const REPEAT: usize = 15;
const REPEAT_UNIT: u32 = 120;

pub struct Numbers<'a> {
    words: &'a [[u8; 8]],
    /// The slots left in the current word, lowest first.
    slots: u64,
    left: u32,
    /// Zero in a word that repeats.
    width: u32,
    /// How many bits of a slot count trailing zeros, and how many zeros each count stands for.
    zeros: (u32, u32),
    last: Option<u128>,
}

impl<'a> Numbers<'a> {
    pub fn new() -> Self {
        Self { words: &[], slots: 0, left: 0, width: 0, zeros: (0, 0), last: Some(0) }
    }

    /// Goes on with more words, once those before are spent.
    pub fn refill(&mut self, words: &'a [[u8; 8]]) {
        self.words = words;
    }

    pub fn is_spent(&self) -> bool {
        self.left == 0 && self.words.is_empty()
    }

    /// The next number, or none for a gap. It must not be spent.
    #[inline]
    pub fn next(&mut self) -> Result<Option<u128>> {
        if self.left == 0 {
            self.load()?;
        }
        self.left -= 1;
        if self.width > 0 {
            let (ones, (bits, unit)) = ((1 << self.width) - 1, self.zeros);
            let slot = self.slots & ones;
            self.slots >>= self.width;
            self.last = (slot != ones).then(|| u128::from(slot >> bits) << ((slot as u32 & ((1 << bits) - 1)) * unit));
        }
        Ok(self.last)
    }

    fn load(&mut self) -> Result<()> {
        let word = u64::from_le_bytes(self.words[0]);
        self.words = &self.words[1..];
        let (selector, extension) = (word as usize & 15, word as usize >> 4 & 15);
        (self.width, self.zeros) = match (selector, extension) {
            (REPEAT, _) => (0, (0, 0)),
            (7, 1..=9) => (MORE_WIDTHS[extension - 1], (4, 1)),
            (8, 1..=7) => (MORE_WIDTHS[extension + 1], (4, 4)),
            (8, 8..=13) => (MORE_WIDTHS[extension - 5], (5, 4)),
            (0, _) | (7 | 8, 1..) => bail!("a word of packed numbers has an unknown selector"),
            _ => (WIDTHS[selector], (0, 0)),
        };
        let header = if matches!(selector, 7 | 8) { 8 } else { 4 };
        self.slots = word >> header;
        self.left = (64u32 - header).checked_div(self.width).unwrap_or((extension as u32 + 1) * REPEAT_UNIT);
        Ok(())
    }
}
