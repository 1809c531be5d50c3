//! A text as a flat run of tokens, for the passes that look it over without evaluating it.

use bstr::ByteSlice;

use super::lexer::{Dialect, Lexer};
use crate::value::Arena;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    Name,
    Number,
    /// With its quotes.
    String,
    Regex,
    /// In the spelling of either language.
    Comment,
    #[default]
    Sign,
}

#[derive(Clone, Copy, Default)]
pub struct Token {
    pub kind: Kind,
    pub text: &'static [u8],
    pub at: usize,
    /// The opening bracket of the innermost pair around it. A pair is not around its own brackets.
    pub inside: Option<u8>,
    /// Whether no code comes before it on its line.
    pub starts_line: bool,
}

const LONG_SIGNS: [&str; 12] = ["===", "!==", "...", "==", "!=", "<=", ">=", "=>", "->", ":=", "++", "--"];

pub fn is_among(word: &[u8], words: &str) -> bool {
    words.split(' ').any(|known| known.as_bytes() == word)
}

impl Token {
    pub fn end(self) -> usize {
        self.at + self.text.len()
    }

    /// After an operand a slash divides, and elsewhere it starts a regular expression.
    pub fn ends_operand(self) -> bool {
        match self.kind {
            Kind::Sign => matches!(self.text, b")" | b"]" | b"}" | b"++" | b"--"),
            Kind::Name => !is_among(self.text, "return typeof case in of instanceof else new await var let const"),
            _ => true,
        }
    }
}

/// They stop short at a string, pattern or comment that is never closed, which is for a parser to report.
pub fn tokens(text: &'static [u8], arena: &'static Arena) -> impl Iterator<Item = Token> {
    let mut lexer = Lexer::new(text, Dialect::Either, arena);
    let (mut brackets, mut last, mut starts_line, mut has_class) = (Vec::new(), Token::default(), true, false);
    std::iter::from_fn(move || {
        let start = lexer.at;
        let rest = lexer.skip_space();
        starts_line |= text[start..lexer.at].contains(&b'\n');
        let at = lexer.at;
        let mut take = |length: usize, kind| {
            lexer.at += length;
            kind
        };
        let kind = match rest {
            [] => return None,
            // A class has private names.
            [b'#', next, ..] if has_class && next.is_ascii_alphabetic() => take(1, Kind::Sign),
            [b'#', ..] | [b'/', b'/', ..] => take(rest.find_byteset("\r\n").unwrap_or(rest.len()), Kind::Comment),
            [b'/', b'*', comment @ ..] => take(comment.find("*/")? + 4, Kind::Comment),
            [b'/', ..] if !last.ends_operand() => lexer.pattern().ok().map(|_| Kind::Regex)?,
            [b'`', ..] => lexer.skip_string(b'`').ok().map(|()| Kind::String)?,
            [b'"' | b'\'', ..] => lexer.string(true).ok().map(|_| Kind::String)?,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                lexer.number_token();
                Kind::Number
            }
            _ if !lexer.name().is_empty() => Kind::Name,
            _ => {
                lexer.at += LONG_SIGNS.iter().find(|sign| rest.starts_with(sign.as_bytes())).map_or(1, |it| it.len());
                Kind::Sign
            }
        };
        let text = &text[at..lexer.at];
        if let b")" | b"]" | b"}" = text {
            brackets.pop();
        }
        let token = Token { kind, text, at, inside: brackets.last().copied(), starts_line };
        if let b"(" | b"[" | b"{" = text {
            brackets.push(text[0]);
        }
        if kind != Kind::Comment {
            (last, starts_line, has_class) = (token, false, has_class || text == b"class");
        }
        Some(token)
    })
}
