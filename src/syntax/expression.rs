//! The expressions of a script, which are evaluated as they are read.

use anyhow::Result;
use bstr::ByteSlice;

use super::argument::{self, Argument, Use};
use super::constructor::{self, Call};
use super::driver::Term;
use super::lexer::{Dialect, check_depth, fault};
use super::library;
use super::script::Parser;
use crate::base::error::Mark;
use crate::value::{Document, Spec, Value};

/// Binary operators and how tightly each binds.
const OPERATORS: [(&str, u8); 8] = [("**", 4), ("*", 3), ("//", 3), ("/", 3), ("%", 3), ("+", 2), ("-", 2), ("|", 1)];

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
                _ if matches!(place, [b'/', b'*', ..] | [b'+', b'+', ..] | [b'-', b'-', ..]) => return Ok(left),
                Some(&(operator, power)) if power >= least => {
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
        let (x, y, dialect) = (Argument::unmarked(a), Argument::unmarked(b), self.lexer.dialect);
        let result = match (left, x, operator, right) {
            (_, Value::Date(date), "+" | "-", Term::Duration(length)) => {
                let moved = library::arithmetic(Value::Long(date), operator, Value::Double(length), dialect)?;
                Value::Date(constructor::whole(moved)?)
            }
            (Term::Duration(_), _, "+" | "-", Term::Duration(_))
            | (Term::Duration(_), _, "*" | "/", Term::Value(_))
            | (Term::Value(_), _, "*", Term::Duration(_)) => {
                return constructor::double(library::arithmetic(x, operator, y, dialect)?).map(Term::Duration);
            }
            _ => left
                .value(place)
                .and(right.value(place))
                .and_then(|_| library::operate(x, operator, y, dialect, self.arena))?,
        };
        self.charge(result.as_bytes().map_or(0, <[u8]>::len) + result.as_array().map_or(0, |it| it.len() * 24), place)?;
        Ok(Term::Value(match (a, result) {
            // The author has asked for a field, as in `"$" + field`.
            (Value::String([b'$', ..]), _) => result,
            (_, Value::Array(_)) => library::operate(
                argument::open(a, self.arena)?,
                "+",
                argument::open(b, self.arena)?,
                dialect,
                self.arena,
            )?,
            _ => Argument::of(a).or(Argument::of(b)).map_or(result, |it| it.mark(result, self.arena)),
        }))
    }

    fn operand(&mut self) -> Result<Term> {
        self.lexer.eat_word(if self.lexer.dialect == Dialect::Python { "await" } else { "new" });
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
            [b'+', b'+', ..] | [b'-', b'-', ..] => return Err(self.lexer.unexpected("a value")),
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
            [b'/', b'/', ..] => return Err(fault(start, "this text is Python, where a comment starts with #")),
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
                argument::resolve(key, Use::Setting, self.arena)?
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
        if let Some(value) = self.lexer.logged_value(name) {
            return Ok(Term::Value(value));
        }
        if !self.lexer.ahead().starts_with(b"(") {
            return names.find_map(constant).ok_or_else(|| self.unknown(first));
        }
        let (call, terms) = self.call(name)?;
        let term = names.find_map(|name| self.function(name, &call, &terms).at(call.name).transpose());
        term.unwrap_or_else(|| Err(library::unknown_function(name)))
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
            (b"list" | b"tuple", [items], _) if Argument::unmarked(*items).as_array().is_some() => Term::Value(*items),
            (b"MongoClient" | b"AsyncMongoClient" | b"Mongo", ..) => Term::Client,
            (b"use", ..) => self.use_database(self.evaluation.name_of(call.only()?)?),
            (b"Date.now", [], _) => Term::Value(Value::integer(self.evaluation.now)),
            (b"datetime.now" | b"datetime.utcnow" | b"datetime.today", ..) => {
                Term::Value(Value::Date(self.evaluation.now))
            }
            (b"SON" | b"dict" | b"OrderedDict" | b"Collation", ..) => Term::Value(self.evaluation.dictionary(call)?),
            _ if matches!(constant(name), Some(Term::Printer)) => Term::Printer,
            _ => match (name, self.evaluation.construct(name, call)?) {
                (_, None) => return Ok(None),
                (b"timedelta" | b"timezone", Some(length)) => {
                    Term::Duration(constructor::double(Argument::unmarked(length))?)
                }
                (_, Some(value)) => Term::Value(value),
            },
        }))
    }

    fn member(&mut self, term: Term, key: Spec) -> Result<Term> {
        let Term::Value(value) = term else { return self.evaluation.member(term, self.evaluation.name_of(key)?) };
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
        let Term::Value(value) = term else { return self.evaluation.method(term, call) };
        let argument = Argument::of(value);
        let result = match (argument.map_or(value, |it| it.value), call.name, call.args) {
            (Value::Date(date), b"getTime" | b"valueOf", []) => Value::integer(date),
            (Value::Date(date), b"timestamp", []) => Value::Double(date as f64 / 1e3),
            (Value::Date(date), b"toISOString", []) => {
                Value::string(format!("{:.3}", jiff::Timestamp::from_millisecond(date)?), self.arena)
            }
            (Value::Document(fields), b"items", []) => {
                let pairs =
                    fields.iter().map(|field| Value::array([Value::String(field.name), field.value], self.arena));
                Value::array(pairs, self.arena)
            }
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
