//! What stands between the values of a raw line, and keeping it out of the values.

use anyhow::{Result, ensure};
use bstr::ByteVec;

use crate::base::terminal;

#[derive(Clone)]
pub struct Separator {
    text: String,
    /// For each byte, whether something that needs an escape may start with it.
    stops: [bool; 256],
}

impl Default for Separator {
    fn default() -> Self {
        Self::new("\t".to_owned())
    }
}

impl Separator {
    fn new(text: String) -> Self {
        let stops = std::array::from_fn(|byte| b"\t\n\r".contains(&(byte as u8)) || text.as_bytes()[0] == byte as u8);
        Self { text, stops }
    }

    /// Reads escapes such as `\t` and `\x1f`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = Vec::unescape_bytes(text).into_string()?;
        ensure!(!text.is_empty(), "it cannot be empty");
        ensure!(
            !text.starts_with(|first: char| first.is_ascii_alphanumeric()) && !text.contains('\\'),
            "it cannot start with a letter or digit, or hold a backslash, since the escapes in values have those"
        );
        Ok(Self::new(text))
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// Appends `value` with escapes for what would end it or its line.
    pub fn write_unbroken(&self, mut value: &[u8], out: &mut Vec<u8>) {
        let separator = self.as_bytes();
        while let Some(at) = value.iter().position(|&byte| self.stops[usize::from(byte)]) {
            let (clean, rest) = value.split_at(at);
            out.extend_from_slice(clean);
            // A long separator may start in the value and end in the separator after it, as in `a|||b`.
            let is_separator = rest.iter().chain(separator).zip(separator).all(|(found, wanted)| found == wanted);
            let (character, size) = bstr::decode_utf8(rest);
            match character.filter(|character| is_separator || matches!(character, '\t' | '\n' | '\r')) {
                Some(character) => terminal::write_escape(character, out),
                None => out.extend_from_slice(&rest[..size]),
            }
            value = &rest[size..];
        }
        out.extend_from_slice(value);
    }
}
