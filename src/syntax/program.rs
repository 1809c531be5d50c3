//! JavaScript made ready for an engine, and the way back from its code and values to places in the text.
//!
//! The engine knows neither the shell's `use`, nor imports, nor stages that stand alone, and it rounds large integers.
//! These become calls of functions whose names start with `__`, which an evaluator defines.

use std::cell::Cell;
use std::ops::Range;

use anyhow::{Error, Result, ensure};
use bstr::ByteSlice;
use hashbrown::HashMap;

use super::driver::{Evaluation, is_query_method};
use super::lexer::{Dialect, Lexer, fault};
use super::library::{unknown_function, unknown_name};
use super::script::{check_assignable, unbraced};
use super::token::{Kind, Token, is_among, tokens};
use crate::base::error::print_nothing;
use crate::value::{Spec, Value};

const MAX_LENGTH: usize = 4 << 20;

/// The words that start a statement which is no expression.
const KEYWORDS: &str = "var let const function async class if else for while do switch try catch finally throw \
    return break continue debugger with import export";

/// Marks an error as being about text that is not JavaScript at all.
#[derive(Debug)]
pub struct Malformed;
print_nothing!(Malformed);

pub struct Program {
    pub code: String,
    pub text: &'static [u8],
    /// The evaluation before anything has run.
    pub evaluation: Evaluation,
    /// Those that the text mentions.
    pub arguments: Vec<(&'static [u8], Spec)>,
    /// The names that it declares or assigns at its top level.
    pub variables: Vec<&'static str>,
    /// The names that it calls a query method on, such as `Order` in `Order.find()`.
    pub receivers: Vec<&'static str>,
    /// Whether it has a number such as `5.0`, which goes through `__double`.
    pub has_whole_doubles: bool,
    /// Pairs of offsets in `code` and in `text`, from each of which the two run alike.
    anchors: Vec<(usize, usize)>,
    /// Where each name and the content of each string stands.
    places: HashMap<&'static [u8], Vec<usize>>,
    last_place: Cell<usize>,
}

type Edit = (Range<usize>, String);

impl Program {
    pub fn new(text: &'static [u8], arguments: &[(String, Spec)], evaluation: Evaluation) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            let message = format!("a script that computes may be {} MiB long", MAX_LENGTH >> 20);
            return Err(fault(text, message));
        }
        ensure!(text.is_utf8() && !text.contains(&0), "the script is not text in UTF-8");
        let (comments, tokens): (Vec<_>, Vec<_>) =
            tokens(text, evaluation.arena).partition(|it| it.kind == Kind::Comment);
        let mut program = Self {
            code: String::new(),
            text,
            evaluation,
            arguments: Vec::new(),
            variables: Vec::new(),
            receivers: Vec::new(),
            has_whole_doubles: false,
            anchors: Vec::new(),
            places: HashMap::new(),
            last_place: Cell::new(0),
        };
        let hashes = comments.iter().filter(|comment| comment.text[0] == b'#');
        let mut edits: Vec<Edit> = hashes.map(|comment| (comment.at..comment.end(), String::new())).collect();
        for statement in statements(&tokens) {
            program.read(statement, &mut edits)?;
        }
        program.variables.iter().try_for_each(|name| check_assignable(name.as_bytes(), arguments))?;
        // Of two values for a name, the later counts.
        let mentioned: HashMap<_, _> =
            arguments.iter().filter(|it| text.contains_str(&it.0)).map(|it| (&it.0, it.1)).collect();
        program.arguments =
            mentioned.into_iter().map(|(name, value)| (program.locate(name.as_bytes()), value)).collect();
        program.arguments.sort_by_key(|(name, _)| *name);
        program.apply(edits);
        Ok(program)
    }

    fn read(&mut self, statement: &[Token], edits: &mut Vec<Edit>) -> Result<()> {
        let (first, last) = (statement[0], statement[statement.len() - 1]);
        let word = |at: usize| statement.get(at).map_or(&b""[..], |token| token.text);
        let mut replace = |end, code| edits.push((first.at..end, code));
        match (first.text, word(1)) {
            (b"import", next) if next != b"(" && last.kind == Kind::String => {
                replace(last.end(), import(statement));
                return Ok(());
            }
            (b"use", [next, ..]) if !b"(=.[".contains(next) => {
                let name = self.text[statement[1].at..last.end()].trim_with(|c| c == '"' || c == '\'');
                replace(last.end(), format!("use({});", Value::String(name)));
                return Ok(());
            }
            (b"export", b"default") if !is_among(word(2), KEYWORDS) => {
                replace(statement[1].end(), "module.exports =".into())
            }
            (b"export", next) => {
                replace(if next == b"default" { statement[1].end() } else { first.end() }, String::new())
            }
            ([b'$', ..], b":") => return Err(unbraced(first.text)),
            _ => {}
        }
        let is_assignment = statement.iter().any(|token| token.text == b"=" && token.inside.is_none());
        // These methods are called for what they change, though they give back stages.
        let is_change = word(1) == b"." && is_among(word(2), "pop shift splice sort reverse assign freeze");
        let is_block = first.text == b"{" && !starts_document(statement);
        let stands_alone =
            !(is_among(first.text, KEYWORDS) || is_assignment || is_change || is_block || word(1) == b":");
        if stands_alone {
            let place = if matches!(first.text, b"{" | b"[") { first.at.to_string() } else { "null".into() };
            edits.push((first.at..first.at, format!("__alone({place}, ")));
        }
        (0..statement.len()).try_for_each(|at| self.read_token(&statement[at..], edits))?;
        if stands_alone {
            let has_end = self.text[last.end()..].trim_ascii_start().starts_with(b";");
            edits.push((last.end()..last.end(), if has_end { ")" } else { ");" }.into()));
        }
        Ok(())
    }

    /// Reads the first of `tokens`.
    fn read_token(&mut self, tokens: &[Token], edits: &mut Vec<Edit>) -> Result<()> {
        let (token, word) = (tokens[0], |at: usize| tokens.get(at).map_or(&b""[..], |token| token.text));
        let mut insert = |at: usize, code: &str| edits.push((at..at, code.to_owned()));
        let mut lexer = Lexer::new(token.text, Dialect::JavaScript, self.evaluation.arena);
        match token.kind {
            Kind::Number if !token.text.ends_with(b"n") && word(1) != b":" => match lexer.number()? {
                Value::Long(n) if n > 1 << 53 => insert(token.end(), "n"),
                Value::Double(x) if x.fract() == 0.0 => {
                    self.has_whole_doubles = true;
                    insert(token.at, "__double(");
                    insert(token.end(), ")");
                }
                _ => {}
            },
            Kind::String => self.places.entry(&token.text[1..token.text.len() - 1]).or_default().push(token.at + 1),
            Kind::Name => {
                self.places.entry(token.text).or_default().push(token.at);
                let (name, is_member) = (token.text.to_str()?, self.text[..token.at].ends_with(b"."));
                match (name, word(1), word(2), word(3)) {
                    (_, b".", method, b"(") if is_query_method(method) => self.receivers.push(name),
                    _ if is_member => {}
                    (_, b"=", ..) if token.inside.is_none() => self.variables.push(name),
                    ("catch", b"(", error, b")") if word(4) == b"{" => {
                        insert(tokens[4].end(), &format!("__caught({});", error.as_bstr()));
                    }
                    ("catch", b"{", ..) => {
                        insert(token.end(), "(__error)");
                        insert(tokens[1].end(), "__caught(__error);");
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn apply(&mut self, mut edits: Vec<Edit>) {
        edits.sort_by_key(|(range, _)| range.start);
        let mut done = 0;
        for (range, code) in edits.into_iter().chain([(self.text.len()..self.text.len(), String::new())]) {
            // A comment inside an import has gone with it.
            let Some(kept) = self.text.get(done..range.start) else { continue };
            self.anchors.push((self.code.len(), done));
            self.code += &kept.to_str_lossy().replace('\u{200b}', "\u{feff}");
            self.code += &code;
            done = range.end;
        }
    }

    /// The offset in the text of one in the code. What was put in stands for the place where it was put.
    fn offset(&self, in_code: usize) -> usize {
        let next = self.anchors.partition_point(|(code, _)| *code <= in_code);
        let (code, text) = self.anchors[next - 1];
        (text + in_code - code).min(self.anchors.get(next).map_or(self.text.len(), |(_, text)| *text))
    }

    /// The text from a line and column of the code on. Both count from 1.
    pub fn place(&self, line: usize, column: usize) -> &'static [u8] {
        let start: usize = self.code.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        &self.text[self.offset(start + column.saturating_sub(1))..]
    }

    /// A function as it was written, from its code.
    pub fn original(&self, function: &str) -> &'static [u8] {
        match self.code.find(function) {
            Some(at) => &self.text[self.offset(at)..self.offset(at + function.len())],
            None => self.evaluation.arena.alloc_slice_copy(function.as_bytes()),
        }
    }

    /// A name or string that borrows from the text if it stands there, so that an error about it gets a caret.
    ///
    /// Values mostly come in the order of the text, so of several places it takes the next.
    pub fn locate(&self, string: &[u8]) -> &'static [u8] {
        let Some(places) = self.places.get(string) else { return self.evaluation.arena.alloc_slice_copy(string) };
        let at = *places.get(places.partition_point(|at| *at <= self.last_place.get())).unwrap_or(&places[0]);
        self.last_place.set(at);
        &self.text[at..at + string.len()]
    }

    /// Whether `word` stands in the text as a name or a whole string.
    pub fn spells(&self, word: &str) -> bool {
        self.places.contains_key(word.as_bytes())
    }

    /// The error for a name that nothing defines.
    pub fn unknown(&self, name: &str, place: &'static [u8]) -> Error {
        self.last_place.set((self.text.len() - place.len()).saturating_sub(1));
        let name = self.locate(name.as_bytes());
        match self.text.get(self.last_place.get() + name.len()) {
            Some(b'(') => unknown_function(name),
            _ => {
                let arguments = self.arguments.iter().filter_map(|(name, _)| name.to_str().ok());
                unknown_name(name, self.variables.iter().copied().chain(arguments).collect())
            }
        }
    }
}

/// Whether the brace that `tokens` start with opens a document rather than a block.
fn starts_document(tokens: &[Token]) -> bool {
    matches!(tokens, [_, key, next, ..] if next.text == b":" || matches!(key.text, b"..." | b"["))
}

/// The statements at the top level, without their semicolons. The body of an `if` may count as one of its own.
fn statements(tokens: &[Token]) -> Vec<&[Token]> {
    let (mut statements, mut start) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.inside.is_none()) {
        let next = tokens.get(at + 1).copied().unwrap_or_default();
        let is_new = at > start && {
            let (first, last) = (tokens[start], tokens[at - 1]);
            let is_after_block = last.text == b"}" && is_among(first.text, "function async class if else for while");
            let is_apart = token.starts_line && last.ends_operand() || is_after_block;
            match token.text {
                b"{" => (is_apart || last.text == b"}") && starts_document(&tokens[at..]),
                b"[" => is_apart && !matches!(next.kind, Kind::String | Kind::Number),
                b"from" if first.text == b"import" => false,
                word => token.kind == Kind::Name && is_apart && !is_among(word, "in instanceof extends"),
            }
        };
        if is_new || token.text == b";" {
            statements.push(&tokens[start..at]);
            start = if is_new { at } else { at + 1 };
        }
    }
    statements.push(&tokens[start..]);
    statements.retain(|statement| !statement.is_empty());
    statements
}

/// An `import` as declarations.
fn import(statement: &[Token]) -> String {
    let module = statement[statement.len() - 1].text.as_bstr();
    let clause = statement.get(1..statement.len() - 2).unwrap_or_default();
    let declare = |binding: &[Token]| {
        let names = binding.iter().skip(if binding[0].text == b"*" { 2 } else { 0 });
        let pattern = bstr::join("", names.map(|token| if token.text == b"as" { b":" } else { token.text }));
        format!("const {} = require({module});", pattern.as_bstr())
    };
    let bindings = clause.split(|token| token.text == b"," && token.inside.is_none());
    bindings.filter(|binding| !binding.is_empty()).map(declare).collect()
}
