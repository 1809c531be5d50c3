//! Which language a text is in. That is settled once, from all of it, before any is evaluated.

use std::cmp::Ordering;
use std::fmt;

use anyhow::{Error, Result};
use bstr::ByteSlice;
use hashbrown::HashSet;

use super::lexer::{Dialect, Lexer, fault, is_name_byte};
use super::listing::Listing;
use super::token::{Kind, Token, is_among, tokens};
use crate::base::error::At;
use crate::value::{Arena, Spec};

/// The error for text that the languages read differently, in a text that could be either.
#[derive(Debug)]
pub struct Ambiguous(pub &'static str);

impl fmt::Display for Ambiguous {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let advice = "to settle it, start with the line `// JavaScript` or `import pymongo`";
        write!(f, "this text could be JavaScript or Python, and {}; {advice}", self.0)
    }
}

impl std::error::Error for Ambiguous {}

/// How much a token says about the language.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Nothing,
    /// People carry these over from one language to the other.
    Idiom,
    Grammar,
}

const JAVASCRIPT_WORDS: &str = "true false null undefined ISODate NumberLong NumberInt NumberDecimal Math Date console \
    printjson getCollection getSiblingDB runCommand findOne countDocuments toArray forEach";
const PYTHON_WORDS: &str = "True False None datetime timedelta pymongo SON find_one count_documents get_collection";

struct Clues<'s> {
    lexer: Lexer<'static>,
    arguments: &'s [(String, Spec)],
    variables: HashSet<&'static [u8]>,
    javascript: Weight,
    python: Weight,
    /// The first place that the languages read differently.
    fork: Option<(&'static [u8], Ambiguous)>,
}

pub fn settle(source: &Listing, arguments: &[(String, Spec)], arena: &'static Arena) -> Result<Dialect> {
    let ending = source.name.rsplit_once('.').map_or("", |(_, ending)| ending).as_bytes();
    let idiom = |endings| if is_among(ending, endings) { Weight::Idiom } else { Weight::Nothing };
    let mut clues = Clues {
        lexer: Lexer::new(source.text, Dialect::Python, arena),
        arguments,
        variables: HashSet::new(),
        javascript: idiom("js mjs cjs mongodb json"),
        python: idiom("py"),
        fork: None,
    };
    let mut last = Token::default();
    for token in tokens(source.text, arena) {
        clues.note(last, token);
        last = if token.kind == Kind::Comment { last } else { token };
    }
    match (clues.javascript.cmp(&clues.python), clues.fork) {
        (Ordering::Greater, _) => Ok(Dialect::JavaScript),
        (Ordering::Less, _) => Ok(Dialect::Python),
        (Ordering::Equal, None) => Ok(Dialect::Either),
        (Ordering::Equal, Some((place, fork))) => Err(Error::new(fork).context(At(place.as_ptr().addr()))),
    }
}

impl Clues<'_> {
    fn javascript(&mut self, weight: Weight) {
        self.javascript = self.javascript.max(weight);
    }

    fn python(&mut self, weight: Weight) {
        self.python = self.python.max(weight);
    }

    fn fork(&mut self, place: &'static [u8], difference: &'static str) {
        self.fork.get_or_insert((place, Ambiguous(difference)));
    }

    fn has_value(&self, name: &[u8]) -> bool {
        self.variables.contains(name) || self.arguments.iter().any(|(argument, _)| argument.as_bytes() == name)
    }

    fn note(&mut self, last: Token, token: Token) {
        let rest = &self.lexer.text[token.end()..];
        match (token.kind, token.text) {
            (Kind::Name, _) => self.note_name(last, token, rest.trim_start_with(|c| c == ' ' || c == '\t')),
            (Kind::Comment, [b'#', ..]) => self.python(Weight::Idiom),
            (Kind::Comment, b"// JavaScript") => self.javascript(Weight::Grammar),
            (Kind::Comment, [b'/', b'/', divisor @ ..]) if last.ends_operand() && last.text != b"}" => {
                if last.kind != Kind::String && self.is_operand(divisor) {
                    self.fork(token.text, "// starts a comment in one and divides in the other");
                } else if token.starts_line {
                    self.javascript(Weight::Idiom);
                }
            }
            (Kind::Comment | Kind::Regex, _) | (Kind::String, [b'`', ..]) => self.javascript(Weight::Idiom),
            (Kind::String, _) if last.end() == token.at && matches!(last.text, b"r" | b"R") => {
                self.python(Weight::Idiom);
            }
            (Kind::String, mut text) => {
                while let Some(at) = text.find_byte(b'\\') {
                    if !b"\"'\\/btnvfrxu\n01234567".contains(&text[at + 1]) {
                        self.fork(&text[at..], "only Python keeps this backslash, while both keep one of two");
                    }
                    text = &text[at + 2..];
                }
            }
            (_, b"=>" | b"===" | b"!==") => self.javascript(Weight::Grammar),
            (_, b":") if token.inside.is_none() && rest.starts_with(b"\n") => self.python(Weight::Idiom),
            _ => {}
        }
    }

    /// `rest` is what follows the name on its line, and the lines after it.
    fn note_name(&mut self, last: Token, token: Token, rest: &'static [u8]) {
        let is_before_name = rest.first().is_some_and(|&byte| is_name_byte(byte));
        let is_statement = token.inside.is_none() && (token.starts_line || last.text == b";");
        match (token.text, rest) {
            (name, [b':', ..]) if token.inside == Some(b'{') && matches!(last.text, b"{" | b",") => {
                if self.has_value(name) {
                    self.fork(name, "this key is a name in one and a variable in the other");
                }
                if !self.variables.contains(name) {
                    self.javascript(if name[0] == b'$' { Weight::Grammar } else { Weight::Idiom });
                }
            }
            (_, [b'=', b'=' | b'>', ..]) => {}
            (_, [b'=', ..]) if token.inside == Some(b'(') && matches!(last.text, b"(" | b",") => {
                self.python(Weight::Idiom);
            }
            (name, [b'=', ..]) if token.inside.is_none() => drop(self.variables.insert(name)),
            (b"var" | b"let" | b"const" | b"new" | b"function", _) if is_before_name => {
                self.javascript(Weight::Grammar);
            }
            (b"const" | b"let", [b'{', ..]) | (b"function", [b'(', ..]) => self.javascript(Weight::Grammar),
            (b"import" | b"from", _) if is_statement => match (Lexer { at: token.at, ..self.lexer }).eat_import() {
                true => self.python(Weight::Grammar),
                false if token.text == b"import" => self.javascript(Weight::Grammar),
                false => {}
            },
            (b"def" | b"for" | b"with", _) if is_statement && is_before_name && !rest.starts_with(b"await") => {
                self.python(Weight::Grammar);
            }
            (b"use", _) if is_statement => self.javascript(Weight::Idiom),
            (name, _) if is_among(name, JAVASCRIPT_WORDS) => self.javascript(Weight::Idiom),
            (name, _) if is_among(name, PYTHON_WORDS) => self.python(Weight::Idiom),
            _ => {}
        }
    }

    /// Whether the text after `//` could be a divisor rather than a remark.
    fn is_operand(&self, text: &'static [u8]) -> bool {
        let mut last = Token::default();
        for token in tokens(text, self.lexer.arena) {
            let fits = match (token.kind, token.text) {
                (Kind::Comment, _) | (_, b"," | b")" | b"]" | b"}" | b";" | b"if") => break,
                (Kind::Name, name) if !self.has_value(name) && last.text != b"." => {
                    matches!(text[token.end()..], [b'(' | b'[', ..] | [b'.', b'A'..=b'z', ..])
                }
                (Kind::Number, number) => Lexer::new(number, Dialect::Python, self.lexer.arena).number().is_ok(),
                // As in `n //= 2`.
                (_, b"=") => token.at == 0,
                (Kind::Sign, sign) => is_among(sign, "+ - * / % ( [ ."),
                _ => true,
            };
            if !fits || token.kind != Kind::Sign && last.ends_operand() {
                return false;
            }
            last = token;
        }
        last.ends_operand() || last.text == b"("
    }
}

impl Lexer<'_> {
    /// Steps over one of Python's imports, if one comes next.
    pub fn eat_import(&mut self) -> bool {
        let mut import = Lexer { dialect: Dialect::Python, ..*self };
        if import.eat_word("from") {
            while import.eat(".") {}
            import.dotted_name();
        }
        if !import.eat_word("import") {
            return false;
        }
        let is_bracketed = import.eat("(");
        let end = loop {
            if !import.eat("*") && import.dotted_name().is_empty() {
                break is_bracketed.then_some(import.at);
            }
            let mut end = import.at;
            if import.eat_word("as") {
                import.name();
                end = import.at;
            }
            if !import.eat(",") {
                break Some(end);
            }
        };
        let end = if is_bracketed { import.eat(")").then_some(import.at) } else { end };
        let ends_line = |end: &usize| {
            let rest = self.text[*end..].trim_start_with(|c| c == ' ' || c == '\t');
            matches!(rest, [] | [b'\r' | b'\n' | b';' | b'#', ..])
        };
        end.filter(ends_line).map(|end| self.at = end).is_some()
    }
}

/// Runs of tokens, joined by spaces, that give away the code of another driver. `""` stands for any string.
const OTHER_LANGUAGES: &[(&str, &[&str])] = &[
    ("C#", &["new BsonDocument {", "new BsonArray", "Builders <", "GetCollection <", ". Aggregate <", "using MongoDB"]),
    ("Java", &["new Document (", "Arrays . asList", "List . of", "Aggregates .", "Filters .", "com . mongodb"]),
    ("Java", &["new BasicDBObject", "Criteria . where", "MongoCollection <", "Document . parse"]),
    ("C#", &["new BsonDocument (", "BsonDocument . Parse", ". Aggregate ( )", ". ToList ( )"]),
    ("Go", &["bson . D {", "bson . M {", "bson . A {", "mongo . Pipeline"]),
    ("PHP", &["< ? php", "[ \"\" =>", "array ( \"\" =>", "-> aggregate", "-> find"]),
    ("Ruby", &["{ \"\" =>"]),
    ("Rust", &["doc ! {"]),
];

/// A better error than a parser's, if `text` is in a language that is not read.
pub fn foreign(text: &'static [u8], arena: &'static Arena) -> Option<Error> {
    let code: Vec<_> = tokens(text, arena).filter(|token| token.kind != Kind::Comment).take(10_000).collect();
    let starts_with = |run: &[Token], sign: &str| {
        let mut words = run.iter().map(|token| if token.kind == Kind::String { b"\"\"" } else { token.text });
        sign.split(' ').all(|word| words.next() == Some(word.as_bytes()))
    };
    OTHER_LANGUAGES.iter().find_map(|(language, signs)| {
        let at = (0..code.len()).find(|&at| signs.iter().any(|sign| starts_with(&code[at..], sign)))?;
        let advice = "give the query as JSON, JavaScript or Python, as Compass or the server's log shows it";
        Some(fault(code[at].text, format!("this is {language} code, which dumpq does not read: {advice}")))
    })
}
