//! A plain script: variables and bare stages, or variables and one query.
//!
//! What it does not know is an error, on which JavaScript is left to the engine.

use anyhow::{Error, Result};
use bstr::ByteSlice;
use hashbrown::HashMap;

use super::argument::Argument;
use super::driver::{Api, Collection, Evaluation, Query, Term};
use super::lexer::{Dialect, Lexer, check_depth, fault};
use super::library;
use super::listing::Listing;
use crate::base::error::PastLimit;
use crate::value::{Arena, MAX_SIZE, Spec};

/// How much a script's values may add to its text when they are written out.
const MAX_EXPANSION: usize = MAX_SIZE / 4;

pub struct Parser<'s> {
    pub lexer: Lexer<'static>,
    pub arena: &'static Arena,
    pub source: &'s mut Listing,
    pub evaluation: Evaluation,
    /// The deepest that the values read so far nest, with variables written out.
    pub deepest: usize,
    /// How much longer the text would be with variables written out.
    expansion: usize,
    arguments: &'s [(String, Spec)],
    variables: HashMap<&'static [u8], Variable>,
}

#[derive(Clone, Copy)]
struct Variable {
    term: Term,
    depth: usize,
    size: usize,
}

/// What a script asks for.
pub enum Script {
    Query(Query),
    /// The values that stand alone in it.
    Values(Vec<Spec>),
    /// The values of its variables, if none stands alone.
    Variables(Vec<Spec>),
}

pub fn check_expansion(size: usize, place: &[u8]) -> Result<()> {
    match size > MAX_EXPANSION {
        true => Err(fault(place, format!("the script's variables expand to more than {} MiB", MAX_EXPANSION >> 20))
            .context(PastLimit)),
        false => Ok(()),
    }
}

pub fn stray(place: &[u8]) -> Error {
    fault(place, "this value is no part of the query")
}

pub fn unbraced(stage: &[u8]) -> Error {
    fault(stage, format!("a stage needs braces around it: {{{}: …}}", stage.as_bstr()))
}

pub fn check_assignable(name: &[u8], arguments: &[(String, Spec)]) -> Result<()> {
    match arguments.iter().any(|(argument, _)| argument.as_bytes() == name) {
        true => Err(fault(name, format!("{} has a value from the command line too", name.as_bstr()))),
        false => Ok(()),
    }
}

impl<'s> Parser<'s> {
    pub fn new(source: &'s mut Listing, arguments: &'s [(String, Spec)], evaluation: Evaluation) -> Self {
        let (lexer, arena) = (Lexer::new(source.text, evaluation.dialect, evaluation.arena), evaluation.arena);
        Self { lexer, arena, source, evaluation, deepest: 0, expansion: 0, arguments, variables: HashMap::new() }
    }

    pub fn whole_value(mut self) -> Result<Spec> {
        let value = self.value()?;
        if self.lexer.ahead().is_empty() { Ok(value) } else { Err(self.lexer.unexpected("the end")) }
    }

    pub fn script(mut self) -> Result<Script> {
        let (mut values, mut first_place) = (Vec::new(), None);
        while let start @ [_, ..] = self.lexer.ahead() {
            if self.lexer.eat(";") || self.directive()? {
                continue;
            }
            if self.lexer.dialect != Dialect::Python {
                _ = ["var", "let", "const"].iter().any(|keyword| self.lexer.eat_word(keyword));
            }
            if let Some(name) = self.assigned_name() {
                self.assign(name)?;
            } else if let term @ (Term::Value(_) | Term::Duration(_) | Term::Collection(..)) = self.expression(0)? {
                values.push(term.value(start)?);
                first_place.get_or_insert(start);
            }
            let is_over = self.lexer.eat(",") || matches!(self.lexer.ahead(), [] | [b';' | b'{', ..]);
            if !is_over && !self.is_on_new_line() {
                return Err(self.lexer.unexpected("`,`, `;` or the end"));
            }
        }
        match (self.evaluation.query, first_place) {
            (Some(_), Some(place)) => Err(stray(place)),
            (Some(query), None) => Ok(Script::Query(query)),
            (None, Some(_)) => Ok(Script::Values(values)),
            (None, None) => Ok(Script::Variables(self.variables.values().flat_map(|it| it.term.value(b"")).collect())),
        }
    }

    /// Reads a statement that is no expression, if one comes next.
    fn directive(&mut self) -> Result<bool> {
        if self.lexer.dialect != Dialect::JavaScript && self.lexer.eat_import() {
            return Ok(true);
        }
        let start = self.lexer.at;
        let (word, rest) = (self.lexer.name(), self.lexer.ahead());
        match word {
            b"use" if !matches!(rest, [b'(' | b'=' | b'.' | b'[', ..]) => {
                let name = self.lexer.take_while(|byte| byte != b';' && !byte.is_ascii_whitespace());
                self.use_database(name.trim_with(|c| c == '"' || c == '\''));
            }
            // Python's loop over the results, whose body can then only print them.
            b"for" if !rest.starts_with(b"(") => {
                let name = self.required_name()?;
                let is_loop = self.lexer.eat_word("in") && matches!(self.assign(name)?, Term::Results);
                if !is_loop || !self.lexer.eat(":") {
                    return Err(fault(word, "a loop can only print the results of the query"));
                }
            }
            b"for" | b"while" | b"if" | b"def" | b"try" | b"with" | b"function" => {
                return Err(fault(
                    word,
                    format!("Python may hold only variables and one query, not `{}`", word.as_bstr()),
                ));
            }
            [b'$', ..] if rest.starts_with(b":") => return Err(unbraced(word)),
            _ => {
                self.lexer.at = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads `NAME =`, if that comes next.
    pub fn assigned_name(&mut self) -> Option<&'static [u8]> {
        let start = self.lexer.at;
        let name = self.lexer.name();
        let is_assigned = !name.is_empty() && !self.lexer.eat("=>") && self.lexer.eat("=");
        self.lexer.at = if is_assigned { self.lexer.at } else { start };
        is_assigned.then_some(name)
    }

    fn assign(&mut self, name: &'static [u8]) -> Result<Term> {
        check_assignable(name, self.arguments)?;
        let before = self.lexer.at + self.expansion;
        self.deepest = 0;
        let term = self.expression(0)?;
        self.variables
            .insert(name, Variable { term, depth: self.deepest, size: self.lexer.at + self.expansion - before });
        Ok(term)
    }

    pub fn use_database(&mut self, name: &'static [u8]) -> Term {
        let term = Term::Database(Some(name));
        self.variables.insert(b"db", Variable { term, depth: 0, size: 0 });
        term
    }

    pub fn variable(&mut self, name: &'static [u8]) -> Result<Option<Term>> {
        if let Some(&Variable { term, depth, size }) = self.variables.get(name) {
            self.deepest = self.deepest.max(self.lexer.depth + depth);
            check_depth(self.deepest, name)?;
            return self.charge(size, name).map(|()| Some(term));
        }
        let argument = self.arguments.iter().rfind(|(argument, _)| argument.as_bytes() == name);
        Ok(match (argument, name) {
            (Some(&(_, value)), _) => Some(Term::Value(Argument { name, value }.mark(value, self.arena))),
            (None, b"db") => Some(Term::Database(None)),
            (None, b"client") => Some(Term::Client),
            (None, b"collection" | b"coll") if self.lexer.rest().starts_with(b".") => {
                Some(Term::Collection(Collection { db: None, name: b"", api: Api::Unknown }))
            }
            (None, _) => None,
        })
    }

    /// Variables can double a value on every line, so what they add is counted.
    pub fn charge(&mut self, size: usize, place: &[u8]) -> Result<()> {
        self.expansion += size;
        check_expansion(self.expansion, place)
    }

    /// Whether a line has ended since the last token.
    pub fn is_on_new_line(&mut self) -> bool {
        self.lexer.ahead();
        let before = &self.lexer.text[..self.lexer.at];
        before[before.trim_ascii_end().len()..].contains(&b'\n') || before.ends_with(b"*/")
    }

    #[cold]
    pub fn unknown(&self, name: &[u8]) -> Error {
        let variables = self.variables.keys().filter_map(|name| str::from_utf8(name).ok());
        library::unknown_name(name, variables.chain(self.arguments.iter().map(|(name, _)| name.as_str())).collect())
    }
}
