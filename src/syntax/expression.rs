//! The expressions of a script, which are evaluated as they are read.

use anyhow::Result;
use bstr::ByteSlice;

use super::argument::{self, Argument, Place};
use super::constructor::{self, Call};
use super::lexer::{check_depth, fault};
use super::library;
use super::script::Parser;
use crate::error::{Mark, suggestion};
use crate::value::{Document, Spec, Value};

/// What an expression gives.
#[derive(Clone, Copy)]
pub enum Term {
    Value(Spec),
    /// A `timedelta`, or a zone's offset, in milliseconds.
    Duration(f64),
    Client,
    Database(Option<&'static [u8]>),
    Collection(Option<&'static [u8]>, &'static [u8]),
    /// The results of the script's one query.
    Results,
    /// `printjson` and its kin, which do what dumpq does anyway.
    Printer,
}

/// Binary operators and how tightly each binds.
const OPERATORS: [(&str, u8); 7] = [("**", 4), ("*", 3), ("/", 3), ("%", 3), ("+", 2), ("-", 2), ("|", 1)];

impl Term {
    pub fn value(self, place: &[u8]) -> Result<Spec> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Duration(_) => Err(fault(place, "a timedelta can only be added to or taken from a date")),
            Self::Results => Err(fault(place, "the results of a query cannot be used as a value; use $lookup")),
            Self::Collection(..) => Err(fault(place, "a collection needs a query, such as .find()")),
            _ => Err(fault(place, "expected a value")),
        }
    }
}

impl Parser<'_> {
    pub fn value(&mut self) -> Result<Spec> {
        let start = self.lexer.ahead();
        self.expression(0)?.value(start)
    }

    /// An expression whose operators bind at least as tightly as `least`.
    pub fn expression(&mut self, least: u8) -> Result<Term> {
        let mut left = self.operand()?;
        loop {
            let place = self.lexer.ahead();
            match OPERATORS.iter().find(|(operator, _)| place.starts_with(operator.as_bytes())) {
                Some(&(operator, power)) if power >= least && !place.starts_with(b"/*") => {
                    self.lexer.at += operator.len();
                    let right = self.nested(power + u8::from(operator != "**"))?;
                    left = self.operate(left, operator, right, place).at(place)?;
                }
                _ => return Ok(left),
            }
        }
    }

    fn nested(&mut self, least: u8) -> Result<Term> {
        self.lexer.depth += 1;
        check_depth(self.lexer.depth, self.lexer.rest())?;
        let term = self.expression(least);
        self.lexer.depth -= 1;
        term
    }

    fn operate(&mut self, left: Term, operator: &str, right: Term, place: &[u8]) -> Result<Term> {
        let operand = |term| match term {
            Term::Duration(length) => Ok(Value::Double(length)),
            other => other.value(place),
        };
        let (a, b) = (operand(left)?, operand(right)?);
        let (x, y) = (Argument::of(a).map_or(a, |it| it.value), Argument::of(b).map_or(b, |it| it.value));
        let result = match (left, x, operator, right) {
            (_, Value::Date(date), "+" | "-", Term::Duration(length)) => {
                let moved = library::arithmetic(Value::Long(date), operator, Value::Double(length))?;
                Value::Date(constructor::whole(moved)?)
            }
            (Term::Duration(_), _, "+" | "-", Term::Duration(_))
            | (Term::Duration(_), _, "*" | "/", Term::Value(_))
            | (Term::Value(_), _, "*", Term::Duration(_)) => {
                return constructor::double(library::arithmetic(x, operator, y)?).map(Term::Duration);
            }
            _ => {
                left.value(place).and(right.value(place)).and_then(|_| library::operate(x, operator, y, self.arena))?
            }
        };
        self.charge(result.as_bytes().map_or(0, <[u8]>::len) + result.as_array().map_or(0, |it| it.len() * 24), place)?;
        Ok(Term::Value(match (a, result) {
            // The author has chosen how the text starts, as in `"$" + field`.
            (Value::String([_, ..]), _) => result,
            (_, Value::Array(_)) => {
                library::operate(argument::open(a, self.arena)?, "+", argument::open(b, self.arena)?, self.arena)?
            }
            _ => Argument::of(a).or(Argument::of(b)).map_or(result, |it| it.mark(result, self.arena)),
        }))
    }

    fn operand(&mut self) -> Result<Term> {
        while self.lexer.eat_word("await") || self.lexer.eat_word("new") {}
        if let Some(code) = self.lexer.function()? {
            return Ok(Term::Value(Value::Code(code)));
        }
        let start = self.lexer.ahead();
        let mut term = match start {
            [b'-', b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] | [b'0'..=b'9', ..] => {
                let number = self.lexer.number()?;
                if start[0] == b'-' && self.lexer.ahead().starts_with(b"**") {
                    return Err(fault(start, "put brackets around the base, or around the power"));
                }
                Term::Value(number)
            }
            [sign @ (b'-' | b'+'), ..] => {
                self.lexer.at += 1;
                let factor = Term::Value(Value::Int(if *sign == b'-' { -1 } else { 1 }));
                match self.nested(4)? {
                    Term::Value(Value::Date(date)) if *sign == b'+' => Term::Value(Value::integer(date)),
                    operand => self.operate(factor, "*", operand, start).at(start)?,
                }
            }
            [b'{', ..] => Term::Value(self.document()?),
            [b'[', ..] => Term::Value(self.array()?),
            [b'(', ..] => self.parenthesized()?,
            [b'/', ..] => Term::Value(self.lexer.regex()?),
            _ => match self.string()? {
                Some(string) => Term::Value(string),
                None => self.named()?,
            },
        };
        loop {
            let place = self.lexer.ahead();
            let key = if self.lexer.eat(".") {
                let name = self.required_name()?;
                if self.lexer.ahead().starts_with(b"(") {
                    let call = self.call(name)?.0;
                    term = self.method(term, &call).at(name)?;
                    continue;
                }
                Value::String(name)
            } else if !self.is_on_new_line() && self.lexer.eat("[") {
                let key = self.nested(0)?.value(place)?;
                self.lexer.expect("]")?;
                argument::resolve(key, Place::Setting, self.arena)?
            } else {
                return Ok(term);
            };
            term = self.member(term, key).at(place)?;
        }
    }

    /// A bracketed expression, or a Python tuple.
    fn parenthesized(&mut self) -> Result<Term> {
        let start = self.lexer.rest();
        self.lexer.open()?;
        let first = self.expression(0)?;
        if !self.lexer.ahead().starts_with(b",") {
            return self.lexer.next_item(")", false).map(|_| first);
        }
        let mut items = vec![first.value(start)?];
        while self.lexer.next_item(")", false)? {
            items.push(self.value()?);
        }
        self.deepest = self.deepest.max(self.lexer.depth + 1);
        Ok(Term::Value(Value::array(items, self.arena)))
    }

    pub fn required_name(&mut self) -> Result<&'static [u8]> {
        Some(self.lexer.name()).filter(|name| !name.is_empty()).ok_or_else(|| self.lexer.unexpected("a name"))
    }

    fn named(&mut self) -> Result<Term> {
        let start = self.lexer.at;
        let first = self.lexer.name();
        if let Some(term) = self.variable(first)? {
            return Ok(term);
        }
        self.lexer.at = start;
        let name = self.lexer.dotted_name();
        // Any module may come before a known name, as in `bson.objectid.ObjectId`.
        let mut names = [name].into_iter().chain(name.find_iter(".").map(|dot| &name[dot + 1..]));
        if name.is_empty() {
            return Err(self.lexer.unexpected("a value"));
        }
        if !self.lexer.ahead().starts_with(b"(") {
            return names.find_map(constant).ok_or_else(|| self.unknown(first));
        }
        let (call, terms) = self.call(name)?;
        names.find_map(|name| self.function(name, &call, &terms).at(call.name).transpose()).unwrap_or_else(|| {
            let known = [constructor::TYPES, library::FUNCTIONS].into_iter().flatten().flat_map(|row| row.0).copied();
            Err(fault(name, format!("unknown function {}{}", name.as_bstr(), suggestion(name, known))))
        })
    }

    /// The arguments of a call, and apart from them those that are no values.
    fn call(&mut self, name: &'static [u8]) -> Result<(Call<'static>, Vec<Term>)> {
        let (mut args, mut keywords, mut others, mut is_first) = (Vec::new(), Vec::new(), Vec::new(), true);
        self.lexer.open()?;
        while self.lexer.next_item(")", std::mem::take(&mut is_first))? {
            let (keyword, place) = (self.assigned_name(), self.lexer.ahead());
            let value = match (self.expression(0)?, name) {
                (Term::Duration(length), _) => Value::Double(length),
                (Term::Printer, b"forEach") => continue,
                (term @ Term::Results, _) if name == b"list" || matches!(constant(name), Some(Term::Printer)) => {
                    others.push(term);
                    continue;
                }
                (term, _) => term.value(place)?,
            };
            match keyword {
                Some(keyword) => keywords.push((keyword, value)),
                None => args.push(value),
            }
        }
        let (args, keywords) = (self.arena.alloc_slice_copy(&args), Document::of(keywords, self.arena));
        Ok((Call { name, args, keywords, arena: self.arena }, others))
    }

    fn function(&mut self, name: &[u8], call: &Call<'static>, others: &[Term]) -> Result<Option<Term>> {
        Ok(Some(match (name, call.args, others) {
            (_, [], [results]) => *results,
            (b"MongoClient" | b"AsyncMongoClient" | b"MongoClient.connect" | b"Mongo", ..) => Term::Client,
            (b"use", ..) => self.use_database(self.name_of(call.only()?)?),
            (b"Date.now", [], _) => Term::Value(Value::integer(self.now)),
            (b"Date" | b"ISODate", [], _) | (b"datetime.now" | b"datetime.utcnow" | b"datetime.today", ..) => {
                Term::Value(Value::Date(self.now))
            }
            (b"SON" | b"dict" | b"OrderedDict" | b"Collation", ..) => Term::Value(self.dictionary(call)?),
            _ if matches!(constant(name), Some(Term::Printer)) => Term::Printer,
            _ => {
                let build = constructor::find(constructor::TYPES, name);
                let Some(build) = build.or_else(|| constructor::find(library::FUNCTIONS, name)) else {
                    return Ok(None);
                };
                let all = Value::array(call.args.iter().copied().chain([call.keywords.into()]), self.arena);
                let plain =
                    argument::resolve(all, Place::Data, self.arena)?.as_array().map(|it| it.to_slice(self.arena));
                let Some([args @ .., Value::Document(keywords)]) = plain else { return Ok(None) };
                match (name, Call { args, keywords: *keywords, ..*call }.run(build)?) {
                    (b"timedelta" | b"timezone", length) => Term::Duration(constructor::double(length)?),
                    // The author has asked for a pattern.
                    (_, regex @ Value::Regex(_)) => Term::Value(regex),
                    (_, value) => Term::Value(Argument::within(all).map_or(value, |it| it.mark(value, self.arena))),
                }
            }
        }))
    }

    fn member(&mut self, term: Term, key: Spec) -> Result<Term> {
        let Term::Value(value) = term else { return self.namespace(term, self.name_of(key)?) };
        let argument = Argument::of(value);
        let member = match (argument.map_or(value, |it| it.value), key) {
            (Value::Document(document), Value::String(name)) => document.get(name),
            (Value::Array(array), Value::Int(at @ 0..)) => array.get(at as usize),
            _ => Value::Missing,
        };
        anyhow::ensure!(!member.is_missing(), "this value has no member {key}");
        Ok(Term::Value(argument.map_or(member, |it| it.mark(member, self.arena))))
    }

    fn method(&mut self, term: Term, call: &Call<'static>) -> Result<Term> {
        let Term::Value(value) = term else { return self.driver_method(term, call) };
        let argument = Argument::of(value);
        let result = match (argument.map_or(value, |it| it.value), call.name, call.args) {
            (Value::Date(date), b"getTime" | b"valueOf", []) => Value::integer(date),
            (Value::Date(date), b"timestamp", []) => Value::Double(date as f64 / 1e3),
            (Value::Date(date), b"toISOString", []) => {
                Value::string(format!("{:.3}", jiff::Timestamp::from_millisecond(date)?), self.arena)
            }
            (Value::Code(code), b"toString", []) => Value::String(code),
            (Value::Array(_), b"concat", [more]) => return self.operate(term, "+", Term::Value(*more), call.name),
            _ => anyhow::bail!("the method {}() is not supported on values", call.name.as_bstr()),
        };
        Ok(Term::Value(argument.map_or(result, |it| it.mark(result, self.arena))))
    }
}

fn constant(name: &[u8]) -> Option<Term> {
    match name {
        b"timezone.utc" | b"pytz.utc" | b"UTC" => Some(Term::Duration(0.0)),
        b"print" | b"printjson" | b"printjsononeline" | b"pprint" | b"console.log" => Some(Term::Printer),
        _ => library::constant(name).map(Term::Value),
    }
}
