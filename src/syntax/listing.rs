//! A text that was parsed, and carets under it.
//!
//! Names and strings borrow from the text, so an address gives an offset. The few that cannot are noted.

use std::ops::Range;

use bstr::ByteSlice;
use unicode_width::UnicodeWidthChar;

use super::lexer::is_name_byte;
use crate::base::error::At;

/// How many columns of a long line are shown on each side of the caret.
const MARGIN: usize = 36;

pub struct Listing {
    /// The file or option that it came from, or nothing for the pipeline argument.
    pub name: String,
    pub text: &'static [u8],
    /// The addresses of strings that had escapes, with their offsets.
    copies: Vec<(Range<usize>, usize)>,
}

fn addresses(text: &[u8]) -> Range<usize> {
    text.as_ptr().addr()..text.as_ptr().addr() + text.len()
}

impl Listing {
    pub fn new(name: &str, text: &'static [u8]) -> Self {
        Self { name: name.to_owned(), text, copies: Vec::new() }
    }

    /// Notes that `string` was written at the start of `place`.
    pub fn note(&mut self, string: &[u8], place: &[u8]) {
        if !addresses(self.text).contains(&string.as_ptr().addr()) {
            self.copies.push((addresses(string), self.text.len() - place.len()));
        }
    }

    fn offset(&self, At(address): &At) -> Option<usize> {
        let copy = self.copies.iter().find(|(addresses, _)| addresses.contains(address)).map(|(_, offset)| *offset);
        copy.or(address.checked_sub(self.text.as_ptr().addr()).filter(|offset| *offset <= self.text.len()))
    }

    /// The line that holds `at`, with carets under it.
    pub fn excerpt(&self, at: &At) -> Option<String> {
        let (before, after) = self.text.split_at(self.offset(at)?.min(self.text.trim_ascii_end().len()));
        let number = before.find_iter("\n").count() + 1;
        let before = &before[before.rfind_byte(b'\n').map_or(0, |end| end + 1)..];
        let after = after.lines().next().unwrap_or_default();
        let word = after.iter().take(MARGIN).take_while(|&&byte| is_name_byte(byte) || byte == b'.').count();

        // Either side may use the room that the other leaves.
        let spare = MARGIN - fit(after.chars(), MARGIN).1.min(MARGIN);
        let (left, indent) = fit(before.chars().rev(), MARGIN + spare);
        let (right, _) = fit(after.chars(), (2 * MARGIN).saturating_sub(indent));
        let line: String = left.into_iter().rev().chain(right).collect();

        let is_one_line = !self.text.trim_ascii_end().contains(&b'\n');
        let label = if is_one_line { String::new() } else { number.to_string() };
        let place = match self.name.as_str() {
            "" => String::new(),
            name if name.starts_with('-') => format!(" in {name}\n"),
            name => format!(" in {name}:{number}:{}\n", before.chars().count() + 1),
        };
        let (blank, carets) = (" ".repeat(label.len()), "^".repeat(word.max(1)));
        Some(format!("{place} {label} | {line}\n {blank} | {:indent$}{carets}", ""))
    }
}

/// The characters that fit in `columns`, then `…` if there are more, and their width.
fn fit(characters: impl Iterator<Item = char>, columns: usize) -> (Vec<char>, usize) {
    let (mut shown, mut width) = (Vec::new(), 0);
    for c in characters.map(|c| if c.is_control() { ' ' } else { c }) {
        if width >= columns {
            shown.push('…');
            return (shown, width + 1);
        }
        width += c.width().unwrap_or(0);
        shown.push(c);
    }
    (shown, width)
}
