//! Pipeline text, in the forms people paste it, and documents as the shells print them.
//!
//! One grammar covers JSON, the shells' JavaScript and pymongo's Python. A script is evaluated as it is read, into
//! the command that a driver would send, and that command is lowered to stages.

mod argument;
mod command;
mod constructor;
mod data;
mod date;
mod driver;
mod expression;
mod javascript;
mod lexer;
mod library;
mod literal;
mod script;
mod source;

use std::fmt;

use anyhow::{Error, Result, bail};

pub use argument::Place;
pub use command::Statement;
pub use data::document;

use crate::error::At;
use crate::stage::STAGES;
use crate::value::{Arena, Document, Spec, Value};
use driver::Query;
use script::{Parser, Script};
use source::Source;

/// Marks an error as being about text that ended before its document did.
#[derive(Debug)]
pub struct Truncated;

impl fmt::Display for Truncated {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        Ok(())
    }
}

/// The error for a filter that stands where a pipeline belongs.
#[derive(Debug)]
pub struct BareFilter;

impl fmt::Display for BareFilter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("that is a filter, which needs a $match stage around it")
    }
}

/// The one value that `text` spells, such as a collection's metadata.
pub fn value(text: &'static [u8]) -> Result<Spec> {
    Texts::default().value("", text, Place::Data)
}

/// Parses the texts of one command, and keeps them to point into.
pub struct Texts {
    /// What `new Date()` and `$$NOW` give, in milliseconds since 1970.
    pub now: i64,
    arena: &'static Arena,
    arguments: Vec<(String, Spec)>,
    sources: Vec<Source>,
}

impl Default for Texts {
    fn default() -> Self {
        let now = jiff::Timestamp::now().as_millisecond();
        Self { now, arena: Box::leak(Box::default()), arguments: Vec::new(), sources: Vec::new() }
    }
}

impl Texts {
    /// Gives a bare name in later texts a value, which stays data.
    pub fn define(&mut self, name: &str, value: Spec) -> Result<()> {
        let is_word = lexer::Lexer::new(name.as_bytes(), lexer::Dialect::Data, self.arena).name() == name.as_bytes();
        if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) || library::constant(name.as_bytes()).is_some()
        {
            bail!("{name:?} cannot be a name: use letters, digits and _");
        }
        self.arguments.push((name.to_owned(), value));
        Ok(())
    }

    /// `name` is the file or option that `text` came from.
    fn parser(&mut self, name: &str, text: &'static [u8]) -> Parser<'_> {
        Parser::new(self.sources.push_mut(Source::new(name, text)), &self.arguments, self.now, self.arena)
    }

    fn resolve(&self, spec: Spec, place: Place) -> Result<Spec> {
        if self.arguments.is_empty() { Ok(spec) } else { argument::resolve(spec, place, self.arena) }
    }

    /// One value, for use in `place`.
    pub fn value(&mut self, name: &str, text: &'static [u8], place: Place) -> Result<Spec> {
        let value = self.parser(name, text).whole_value()?;
        self.resolve(value, place)
    }

    /// A pipeline in any of its forms.
    pub fn statement(&mut self, name: &str, text: &'static [u8]) -> Result<Statement> {
        let mut query = match self.parser(name, unfenced(text)).script()? {
            Script::Query(query) => query,
            Script::Values(values) => Query { db: None, command: self.command_of(values)?, is_counted: false },
        };
        query.command = self.resolve(query.command.into(), Place::Command)?.as_document().unwrap_or(query.command);
        command::lower(query, self.arena)
    }

    fn command_of(&self, values: Vec<Spec>) -> Result<Document<'static>> {
        let pipeline = match values[..] {
            [] => bail!("the pipeline is empty; [] passes every document on"),
            [stages @ Value::Array(_)] => stages,
            // As a server's log shows it.
            [Value::Document(command)] if !command.get("aggregate").is_missing() => return Ok(command),
            [Value::Document(filter)] if is_filter(filter) => bail!(BareFilter),
            _ => Value::array(values, self.arena),
        };
        Ok(Document::of([("aggregate", Value::Int(1)), ("pipeline", pipeline)], self.arena))
    }

    /// The line of text that `error` is about, with a caret under the place.
    pub fn excerpt(&self, error: &Error) -> Option<String> {
        let at = error.downcast_ref::<At>()?;
        self.sources.iter().find_map(|source| source.excerpt(at))
    }
}

/// `text` without the Markdown fence that may have been copied with it. Its lines keep their numbers.
fn unfenced(text: &[u8]) -> &[u8] {
    let inner = text.strip_prefix(b"```").and_then(|rest| rest.trim_ascii_end().strip_suffix(b"```"));
    inner.and_then(|inner| Some(&inner[memchr::memchr(b'\n', inner)?..])).unwrap_or(text)
}

fn is_filter(document: Document<'static>) -> bool {
    document.iter().next().is_none_or(|first| match first.name {
        b"$and" | b"$or" | b"$nor" | b"$expr" | b"$where" | b"$jsonSchema" => true,
        [b'$' | 0, ..] => false,
        name => STAGES.get(name).is_none(),
    })
}
