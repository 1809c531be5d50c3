//! Text that cannot steer a terminal.

use bstr::{ByteSlice, ByteVec};

/// Appends `text` with an escape for each character that could steer a terminal, unless `keep` lets it through.
pub fn write_visible(text: &[u8], keep: impl Fn(char) -> bool, out: &mut Vec<u8>) {
    for character in text.chars() {
        // Besides the controls: line separators, and the marks that reverse the direction of what follows.
        let is_mark = matches!(u32::from(character), 0x61c | 0x200e | 0x200f | 0x2028..=0x202e | 0x2066..=0x2069);
        match (character.is_control() || is_mark) && !keep(character) {
            true => write_escape(character, out),
            false => out.push_char(character),
        }
    }
}

/// One line that cannot steer a terminal.
pub fn visible(text: &[u8]) -> String {
    let mut out = Vec::with_capacity(text.len());
    write_visible(text, |_| false, &mut out);
    out.into_string_lossy()
}

/// As [`visible`], for a message of several lines.
pub fn printable(text: &str) -> String {
    text.split('\n').map(|line| visible(line.as_bytes())).collect::<Vec<_>>().join("\n")
}

pub fn write_escape(character: char, out: &mut Vec<u8>) {
    let letter = match character {
        '"' | '\\' => character as u8,
        '\n' => b'n',
        '\r' => b'r',
        '\t' => b't',
        '\x08' => b'b',
        '\x0c' => b'f',
        _ => {
            let write = |unit: &u16| out.push_str(format!("\\u{unit:04x}"));
            return character.encode_utf16(&mut [0; 2]).iter().for_each(write);
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}
