//! Pipeline text, in the forms people paste it, and documents as the shells print them.
//!
//! The language is settled first. A plain script is then evaluated as it is read, and any other JavaScript by an
//! [`Evaluator`]. Either builds the command that a driver would send, and that command is lowered to stages.

mod argument;
mod command;
mod constructor;
mod data;
mod date;
mod driver;
mod expression;
mod fields;
mod javascript;
mod language;
mod lexer;
mod library;
mod listing;
mod literal;
mod log;
mod mongoose;
mod program;
mod script;
mod token;

use std::fmt;

use anyhow::{Error, Result, bail};

pub use argument::Use;
pub use command::Statement;
pub use data::document;

use crate::base::error::{At, PastLimit, print_nothing};
use crate::value::{Arena, Document, Spec, Value};
use driver::{Api, Evaluation, Query};
use language::Ambiguous;
use lexer::Dialect;
use listing::Listing;
use program::{Malformed, Program};
use script::{Parser, Script};

/// What an [`Evaluator`] works with.
pub mod evaluation {
    pub use super::argument::{Argument, resolve};
    pub use super::constructor::Call;
    pub use super::driver::{Api, Collection, Evaluation, Term, is_cursor_method, is_query_method};
    pub use super::lexer::{check_depth, check_field_name, fault, regex};
    pub use super::library::function_names;
    pub use super::mongoose::collection_of;
    pub use super::program::{Malformed, Program};
    pub use super::script::{Script, check_expansion, stray};
}

/// Runs JavaScript that is more than a plain script.
pub type Evaluator = fn(&'static Program) -> Result<Script>;

/// Marks an error as being about text that ended before its document did.
#[derive(Debug)]
pub struct Truncated;
print_nothing!(Truncated);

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
    Texts::default().value("", text, Use::Data)
}

/// Parses the texts of one command, and keeps them to point into.
pub struct Texts {
    /// What `new Date()` and `$$NOW` give, in milliseconds since 1970.
    pub now: i64,
    /// Without one, only plain scripts are read.
    pub evaluator: Option<Evaluator>,
    arena: &'static Arena,
    arguments: Vec<(String, Spec)>,
    sources: Vec<Listing>,
}

impl Default for Texts {
    fn default() -> Self {
        let now = jiff::Timestamp::now().as_millisecond();
        Self { now, evaluator: None, arena: Box::leak(Box::default()), arguments: Vec::new(), sources: Vec::new() }
    }
}

impl Texts {
    /// Gives a bare name in later texts a value, which stays data.
    pub fn define(&mut self, name: &str, value: Spec) -> Result<()> {
        let is_word = lexer::Lexer::new(name.as_bytes(), Dialect::Data, self.arena).name() == name.as_bytes();
        if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) || library::constant(name.as_bytes()).is_some()
        {
            bail!("{name:?} cannot be a name: use letters, digits and _");
        }
        self.arguments.push((name.to_owned(), value));
        Ok(())
    }

    /// Keeps `text`, which came from the file or option `name`, and starts an evaluation in its language.
    fn open(&mut self, name: &str, text: &'static [u8]) -> Result<Evaluation> {
        let dialect = language::settle(self.sources.push_mut(Listing::new(name, text)), &self.arguments, self.arena)?;
        Ok(Evaluation {
            arena: self.arena,
            now: self.now,
            dialect,
            has_arguments: !self.arguments.is_empty(),
            query: None,
        })
    }

    /// A parser for the text that was opened last.
    fn parser(&mut self, evaluation: Evaluation) -> Parser<'_> {
        let last = self.sources.len() - 1;
        Parser::new(&mut self.sources[last], &self.arguments, evaluation)
    }

    fn resolve(&self, spec: Spec, place: Use) -> Result<Spec> {
        if self.arguments.is_empty() { Ok(spec) } else { argument::resolve(spec, place, self.arena) }
    }

    /// One value, for use in `place`.
    pub fn value(&mut self, name: &str, text: &'static [u8], place: Use) -> Result<Spec> {
        let evaluation = self.open(name, text)?;
        let value = self.parser(evaluation).whole_value()?;
        self.resolve(value, place)
    }

    /// A pipeline in any of its forms.
    pub fn statement(&mut self, name: &str, text: &'static [u8]) -> Result<Statement> {
        let (text, arena) = (unfenced(text), self.arena);
        let command = match self.script(name, text).map_err(|error| language::foreign(text, arena).unwrap_or(error))? {
            Script::Query(query) => return self.lower(query),
            Script::Values(values) => self.command_of(values)?,
            Script::Variables(values) => self.command_of(pipeline_among(values)?.into_iter().collect())?,
        };
        self.lower(Query { db: None, command, is_counted: false, api: Api::Shell })
    }

    fn script(&mut self, name: &str, text: &'static [u8]) -> Result<Script> {
        let code = log::command_text(text, self.arena);
        let evaluation = self.open(name, code.as_ref().map_or(text, |code| code));
        let (code, evaluation) = (code?, evaluation?);
        let error = match self.parser(evaluation).script() {
            Ok(script) => return Ok(script),
            Err(error) => error,
        };
        let is_javascript =
            evaluation.dialect != Dialect::Python && !error.is::<Ambiguous>() && !error.is::<PastLimit>();
        let Some(evaluate) = self.evaluator.filter(|_| is_javascript) else { return Err(error) };
        let outcome = Program::new(code, &self.arguments, evaluation).and_then(|it| evaluate(Box::leak(Box::new(it))));
        // The parser has the clearer words for a slip, if it got that far.
        let place = |error: &Error| error.downcast_ref().map(|At(address)| *address);
        outcome.map_err(|other| if other.is::<Malformed>() && place(&other) <= place(&error) { error } else { other })
    }

    fn lower(&self, mut query: Query) -> Result<Statement> {
        query.command = self.resolve(query.command.into(), Use::Command)?.as_document().unwrap_or(query.command);
        command::lower(query, self.now, self.arena)
    }

    fn command_of(&self, values: Vec<Spec>) -> Result<Document<'static>> {
        let pipeline = match values[..] {
            [] => bail!("the pipeline is empty: the text has no stages and runs no query; [] passes every document on"),
            [stages @ Value::Array(_)] => stages,
            [Value::Document(document)] if let Some(command) = log::command(document)? => return Ok(command),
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

/// Of the values of a script's variables, the array of stages that holds the stages of all others.
fn pipeline_among(values: Vec<Spec>) -> Result<Option<Spec>> {
    let stages = |value: &Spec| value.as_array().into_iter().flatten();
    let is_stage = |item: Spec| item.as_document().is_some_and(|stage| !is_filter(stage));
    let mut pipelines: Vec<_> = values.into_iter().filter(|value| value.as_array().is_some()).collect();
    if pipelines.len() > 1 {
        pipelines.retain(|array| stages(array).any(is_stage));
    }
    let texts = pipelines.iter().map(|pipeline| (*pipeline, pipeline.to_string()));
    let Some((longest, text)) = texts.max_by_key(|(_, text)| text.len()) else { return Ok(None) };
    match pipelines.iter().flat_map(stages).all(|stage| text.contains(&stage.to_string())) {
        true => Ok(Some(longest)),
        false => bail!("the script has several pipelines; end it with the name of the one to run"),
    }
}

fn is_filter(document: Document<'static>) -> bool {
    document.iter().next().is_none_or(|first| match first.name {
        b"$and" | b"$or" | b"$nor" | b"$expr" | b"$where" | b"$jsonSchema" => true,
        name => !matches!(name, [b'$' | 0, ..] | b"mapReduce"),
    })
}
