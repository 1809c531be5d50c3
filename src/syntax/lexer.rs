//! The tokens that data and scripts share: space, names, strings, numbers and regular expressions.

use anyhow::{Error, Result, anyhow, ensure};
use bstr::ByteSlice;

use crate::base::error::{At, PastLimit};
use crate::value::{Arena, ArenaVec, MAX_DEPTH, Regex, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// What the shells print.
    Data,
    JavaScript,
    Python,
    /// A script that does not show its language, and so may hold nothing that the two read differently.
    Either,
}

pub struct Lexer<'a> {
    pub text: &'a [u8],
    pub at: usize,
    pub arena: &'a Arena,
    pub dialect: Dialect,
    pub depth: usize,
}

/// An error with its caret at the start of `place`.
#[cold]
pub fn fault(place: &[u8], message: impl Into<String>) -> Error {
    anyhow!(message.into()).context(At(place.as_ptr().addr()))
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

pub fn check_depth(depth: usize, place: &[u8]) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, fault(place, format!("nesting is limited to {MAX_DEPTH} levels")).context(PastLimit));
    Ok(())
}

pub fn check_field_name(name: &[u8]) -> Result<&[u8]> {
    if name.contains(&0) { Err(fault(name, "a field name cannot hold a zero byte")) } else { Ok(name) }
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect, arena: &'a Arena) -> Self {
        Self { text, at: 0, arena, dialect, depth: 0 }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Steps over space, and gives the text after it.
    #[inline]
    pub fn skip_space(&mut self) -> &'a [u8] {
        let is_script = self.dialect != Dialect::Data;
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace());
            let rest = self.rest();
            self.at += match rest {
                [b'\\', b'\r' | b'\n', ..] if is_script => 2,
                // Web pages and chat programs put in no-break and zero-width spaces.
                [0x80..=0xff, ..] if is_script => match bstr::decode_utf8(rest) {
                    (Some(c), length) if c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}') => length,
                    _ => return rest,
                },
                _ => return rest,
            };
        }
    }

    /// Steps over space and comments, and gives the text from the next token on.
    pub fn ahead(&mut self) -> &'a [u8] {
        loop {
            let rest = self.skip_space();
            let line = || rest.find_byteset("\r\n").unwrap_or(rest.len());
            self.at += match rest {
                [b'/', b'/', ..] if self.dialect != Dialect::Python => line(),
                [b'/', b'*', comment @ ..] if let Some(length) = comment.find("*/") => length + 4,
                [b'#', ..] if self.dialect != Dialect::Data => line(),
                _ => return rest,
            };
        }
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.ahead().starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let start = self.at;
        let found = self.name() == word.as_bytes();
        self.at = if found { self.at } else { start };
        found
    }

    #[cold]
    pub fn unexpected(&mut self, wanted: &str) -> Error {
        let rest = self.ahead();
        let message = match rest.chars().next() {
            None => format!("expected {wanted}, but the text ends"),
            Some('“' | '”' | '‘' | '’' | '„' | '«' | '»') => {
                "this is a curly quote, as slides and chat programs make them: retype it as \" or '".to_owned()
            }
            _ if rest.starts_with(b"/*") => "this comment is never closed".to_owned(),
            Some(found) => format!("expected {wanted}, found `{found}`"),
        };
        fault(rest, message)
    }

    /// Steps over an opening bracket. [`Self::next_item`] takes the closing one.
    pub fn open(&mut self) -> Result<()> {
        self.depth += 1;
        check_depth(self.depth, self.rest())?;
        self.at += 1;
        Ok(())
    }

    /// Steps over a comma to another item, or over `close`.
    pub fn next_item(&mut self, close: &str, is_first: bool) -> Result<bool> {
        let has_comma = !is_first && self.eat(",");
        if !(has_comma && self.dialect == Dialect::Data) && self.eat(close) {
            self.depth -= 1;
            return Ok(false);
        }
        if is_first || has_comma { Ok(true) } else { Err(self.unexpected(&format!("`,` or `{close}`"))) }
    }

    /// Letters, digits, `_` and `$`. It is empty if none comes next.
    pub fn name(&mut self) -> &'a [u8] {
        let rest = self.ahead();
        let start = self.at;
        loop {
            self.take_while(is_name_byte);
            match bstr::decode_utf8(self.rest()) {
                (Some(c), length) if c.is_alphanumeric() => self.at += length,
                _ => return &rest[..self.at - start],
            }
        }
    }

    /// Names joined by dots, as in `Binary.createFromBase64`.
    pub fn dotted_name(&mut self) -> &'a [u8] {
        let rest = self.ahead();
        while !self.name().is_empty() && matches!(self.rest(), [b'.', next, ..] if is_name_byte(*next)) {
            self.at += 1;
        }
        &rest[..rest.len() - self.rest().len()]
    }

    /// A string at its opening quote. One without escapes borrows from the text.
    pub fn string(&mut self, is_raw: bool) -> Result<&'a [u8]> {
        let start = self.rest();
        let is_triple = self.dialect != Dialect::Data && start.starts_with(&[start[0]; 3]);
        let quote = &start[..if is_triple { 3 } else { 1 }];
        let is_template = quote == b"`" && self.dialect != Dialect::Data;
        self.at += quote.len();
        let (mut unescaped, mut from) = (ArenaVec::new_in(self.arena), self.at);
        loop {
            self.take_while(|byte| byte != quote[0] && !matches!(byte, b'\\' | b'$' | ..b' '));
            match self.rest() {
                rest if rest.starts_with(quote) => break,
                [b'\\', _, ..] if is_raw => self.at += 2,
                [b'\\', _, ..] => {
                    unescaped.extend_from_slice_copy(&self.text[from..self.at]);
                    if let Some(c) = self.escape()? {
                        unescaped.extend_from_slice_copy(c.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                    from = self.at;
                }
                rest @ [b'$', b'{', ..] if is_template => return Err(fault(rest, "here, join strings with +")),
                [b'\r' | b'\n', ..] if is_triple || is_template => self.at += 1,
                [] | [b'\r' | b'\n', ..] => {
                    let is_curly = ["”", "’"].iter().any(|curly| self.text[from..self.at].contains_str(curly));
                    let hint = if is_curly { ": a curly quote does not end it" } else { "" };
                    return Err(fault(start, format!("this string is never closed{hint}")));
                }
                rest @ [0..0x20, ..] if self.dialect == Dialect::Data => {
                    return Err(fault(rest, "a control character in a string must be escaped"));
                }
                _ => self.at += 1,
            }
        }
        let tail = &self.text[from..self.at];
        self.at += quote.len();
        if unescaped.is_empty() {
            return Ok(tail);
        }
        unescaped.extend_from_slice_copy(tail);
        Ok(unescaped.into_bump_slice())
    }

    fn escape(&mut self) -> Result<Option<char>> {
        let start = self.rest();
        self.at += 2;
        let is_python = self.dialect == Dialect::Python;
        let code = match start[1] {
            byte @ (b'"' | b'\'' | b'\\') => byte.into(),
            byte @ (b'`' | b'/') if !is_python => byte.into(),
            b'a' if is_python => 7,
            b'b' => 8,
            b't' => 9,
            b'n' => 10,
            b'v' => 11,
            b'f' => 12,
            b'r' => 13,
            b'0' if !self.rest().first().is_some_and(u8::is_ascii_digit) => 0,
            b'x' => self.hexadecimal(2)?,
            b'u' if self.rest().starts_with(b"{") => {
                self.at += 1;
                let digits = self.rest().iter().take(6).take_while(|byte| byte.is_ascii_hexdigit()).count();
                let code = self.hexadecimal(digits.max(1))?;
                self.expect("}").map(|()| code)?
            }
            b'u' => self.utf16()?,
            _ if self.dialect == Dialect::Data => return Err(fault(start, "unknown escape in a string")),
            b'\n' => return Ok(None),
            b'N' if is_python => return Err(fault(start, "write the character itself")),
            b'U' if is_python => self.hexadecimal(8)?,
            b'0'..=b'7' => return Err(fault(start, "write this escape as \\xNN, or double the backslash")),
            // Before any other character, JavaScript drops a backslash and Python keeps it.
            _ => {
                self.at -= 1;
                return Ok(is_python.then_some('\\'));
            }
        };
        Ok(Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)))
    }

    fn utf16(&mut self) -> Result<u32> {
        let high = self.hexadecimal(4)?;
        match (high, self.rest()) {
            (0xd800..0xdc00, [b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..]) => {
                self.at += 2;
                Ok(0x10000 + ((high & 0x3ff) << 10 | self.hexadecimal(4)? & 0x3ff))
            }
            _ => Ok(high),
        }
    }

    fn hexadecimal(&mut self, digits: usize) -> Result<u32> {
        (0..digits).try_fold(0, |code, _| {
            let digit = self.rest().first().and_then(|&byte| char::from(byte).to_digit(16));
            let digit = digit.ok_or_else(|| fault(self.rest(), "expected a hexadecimal digit in this escape"))?;
            self.at += 1;
            Ok(code << 4 | digit)
        })
    }

    /// What is meant as a number, with the minus sign that touches it.
    pub fn number_token(&mut self) -> &'a [u8] {
        let start = self.rest();
        self.at += usize::from(start[0] == b'-');
        while let [b'0'..=b'9' | b'.' | b'_', .., b'e' | b'E'] =
            self.take_while(|byte| is_name_byte(byte) || byte == b'.')
            && let [b'+' | b'-', ..] = self.rest()
            && !start.trim_start_with(|c| c == '-').starts_with(b"0x")
        {
            self.at += 1;
        }
        &start[..start.len() - self.rest().len()]
    }

    pub fn number(&mut self) -> Result<Value<'a>> {
        let start = self.number_token();
        let token = start.to_str_lossy();
        let number = if self.dialect == Dialect::Data { json_number(&token) } else { script_number(&token) };
        number.ok_or_else(|| fault(start, format!("{token} is not a valid number")))
    }

    /// A regular expression at its first slash.
    pub fn regex(&mut self) -> Result<Value<'a>> {
        let start = self.rest();
        if start.starts_with(b"/*") {
            return Err(self.unexpected("a value"));
        }
        let pattern = self.pattern()?;
        let flags = self.take_while(|byte| byte.is_ascii_alphabetic());
        self::regex(pattern, flags, self.arena).map_err(|error| fault(start, error.to_string()))
    }

    /// What stands between the slashes of a regular expression.
    pub fn pattern(&mut self) -> Result<&'a [u8]> {
        let (start, mut in_class) = (self.rest(), false);
        loop {
            self.at += 1;
            match self.rest() {
                [] | [b'\r' | b'\n', ..] => return Err(fault(start, "this regular expression is never closed")),
                [b'\\', _, ..] => self.at += 1,
                [bracket @ (b'[' | b']'), ..] => in_class = *bracket == b'[',
                rest @ [b'/', ..] if !in_class => {
                    self.at += 1;
                    return Ok(&start[1..start.len() - rest.len()]);
                }
                _ => {}
            }
        }
    }
}

/// A regular expression without `g`, which only says how JavaScript goes on after a match.
pub fn regex<'a>(pattern: &[u8], flags: &[u8], arena: &'a Arena) -> Result<Value<'a>> {
    anyhow::ensure!(flags.iter().all(|flag| b"gilmsux".contains(flag)), "unknown flag in {:?}", flags.as_bstr());
    let flags = ArenaVec::from_iter_in(flags.iter().copied().filter(|flag| *flag != b'g'), arena);
    Regex::new(pattern, &flags, arena).map(Value::Regex)
}

/// An Int32 or Int64 by size if it is written whole and fits, else a double.
pub fn decimal_number(token: &str) -> Option<Value<'static>> {
    match token.parse() {
        Ok(whole) if token != "-0" => Some(Value::integer(whole)),
        _ => fast_float2::parse(token).ok().map(Value::Double),
    }
}

fn json_number(token: &str) -> Option<Value<'static>> {
    // Robo 3T and the server's text log put .0 after any double that has no fraction, even after an exponent.
    let token = token.strip_suffix(".0").filter(|number| number.contains(['e', 'E'])).unwrap_or(token);
    let is_digit = |at: usize| token.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let first = usize::from(token.starts_with('-'));
    let has_leading_zero = token[first..].starts_with('0') && is_digit(first + 1);
    let is_sound = is_digit(first) && !has_leading_zero && token.find('.').is_none_or(|point| is_digit(point + 1));
    decimal_number(token).filter(|number| is_sound && number.as_f64().is_some_and(f64::is_finite))
}

fn script_number(token: &str) -> Option<Value<'static>> {
    let token = token.replace('_', "").to_ascii_lowercase();
    let token = token.strip_suffix(".0").filter(|number| number.contains('e')).unwrap_or(&token);
    let (sign, digits) = token.strip_prefix('-').map_or((1, token), |digits| (-1, digits));
    let radix = match digits.as_bytes() {
        [b'0', b'x', ..] => 16,
        [b'0', b'o', ..] => 8,
        [b'0', b'b', ..] => 2,
        // JavaScript reads 010 as eight, while 07 and 09 mean what they seem to.
        [b'0', b'0'..=b'9', b'0'..=b'9', ..] => return None,
        [.., b'n' | b'l'] => return token[..token.len() - 1].parse().ok().map(Value::Long),
        _ => return decimal_number(token),
    };
    Some(Value::integer(sign * i64::from_str_radix(&digits[2..], radix).ok()?))
}
