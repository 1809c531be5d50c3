//! Finding where a JavaScript function ends. Its text is kept as it is, for the engine to parse.

use anyhow::Result;
use bstr::ByteSlice;

use super::lexer::{Dialect, Lexer, check_depth, fault};

impl<'a> Lexer<'a> {
    /// The text of the `function` or arrow function that comes next, if one does.
    pub fn function(&mut self) -> Result<Option<&'a [u8]>> {
        self.ahead();
        // In this dialect `#` starts no comment.
        let mut code = Lexer { dialect: Dialect::Data, ..*self };
        if code.eat_word("function") {
            code.name();
            code.group("(", ")")?;
            code.group("{", "}")?;
        } else if !code.eat_arrow() {
            return Ok(None);
        } else if code.ahead().starts_with(b"{") {
            code.group("{", "}")?;
        } else {
            code.skip_code(true)?;
        }
        let text = &self.text[self.at..code.at];
        self.at = code.at;
        Ok(Some(text))
    }

    fn eat_arrow(&mut self) -> bool {
        let has_parameters = if self.eat("(") {
            self.take_while(|byte| !matches!(byte, b'(' | b')'));
            self.eat(")")
        } else {
            !self.name().is_empty()
        };
        has_parameters && self.eat("=>")
    }

    fn group(&mut self, open: &str, close: &str) -> Result<()> {
        let start = self.ahead();
        self.expect(open)?;
        self.depth += 1;
        check_depth(self.depth, start)?;
        self.skip_code(false)?;
        self.depth -= 1;
        if self.ahead().is_empty() {
            Err(fault(start, format!("this `{open}` is never closed")))
        } else {
            self.expect(close)
        }
    }

    /// Goes up to a closing bracket, or to the end of one expression.
    fn skip_code(&mut self, is_expression: bool) -> Result<()> {
        // After an operand a slash divides, and elsewhere it starts a regular expression.
        let mut after_operand = false;
        loop {
            let end = self.at;
            let next = self.ahead().first().copied().unwrap_or(b')');
            let is_new_statement =
                after_operand && self.text[end..self.at].contains(&b'\n') && !b".?:+-*/%&|<>=".contains(&next);
            if b")]}".contains(&next) || is_expression && (b",;".contains(&next) || is_new_statement) {
                self.at = end;
                return Ok(());
            }
            after_operand = self.skip_token(after_operand)?;
        }
    }

    /// Whether the token ends an operand.
    fn skip_token(&mut self, after_operand: bool) -> Result<bool> {
        match self.rest() {
            [b'(', ..] => self.group("(", ")")?,
            [b'[', ..] => self.group("[", "]")?,
            [b'{', ..] => self.group("{", "}")?,
            [quote @ (b'"' | b'\'' | b'`'), ..] => self.skip_string(*quote)?,
            [b'/', b'*', ..] => return Err(self.unexpected("code")),
            [b'/', ..] if !after_operand => drop(self.pattern()?),
            [b'+', b'+', ..] | [b'-', b'-', ..] => self.at += 2,
            _ => {
                let word = self.name();
                self.at += usize::from(word.is_empty());
                return Ok(!matches!(word, b"" | b"return" | b"typeof" | b"case" | b"in" | b"of" | b"else" | b"new"));
            }
        }
        Ok(true)
    }

    pub fn skip_string(&mut self, quote: u8) -> Result<()> {
        let start = self.rest();
        self.at += 1;
        while let Some(at) = self.rest().find_byteset([quote, b'\\', b'$', b'\n']) {
            self.at += at + 1;
            match &self.text[self.at - 1..] {
                [b'\\', _, ..] => self.at += 1,
                [b'$', b'{', ..] if quote == b'`' => self.group("{", "}")?,
                [b'\n', ..] if quote != b'`' => break,
                [byte, ..] if *byte == quote => return Ok(()),
                _ => {}
            }
        }
        Err(fault(start, "this string is never closed"))
    }
}
