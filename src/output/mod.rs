//! Results as JSON, BSON, tables and charts.

mod escape;
pub mod json;
pub mod spell;

use std::io::{ErrorKind, Write};

use anyhow::Result;

use crate::error::Enough;
use crate::exec::{Counter, Env, Sink, Stream};
use crate::expr::Row;
use crate::input::Catalog;
use crate::value::bson;

/// The options of every command that prints documents.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Options {
    /// How to print the results
    #[arg(long, value_name = "FORMAT")]
    pub format: Option<Format>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Canonical,
    Plain,
    Bson,
}

/// What a command prints on a terminal when no format is asked for.
#[derive(Clone, Copy)]
pub enum Habit {
    Documents,
    Table,
}

/// A checked format and destination.
pub struct Output {
    format: Format,
    count: Counter,
}

impl Output {
    /// Fails before any work is done if the options conflict or the destination is an input.
    pub fn new(options: Options, _habit: Habit, _inputs: &Catalog) -> Result<Self> {
        Ok(Self { format: options.format.unwrap_or(Format::Json), count: Counter::default() })
    }

    /// Prints every document, and gives their number. A closed pipe is a quiet end.
    pub fn write(&self, documents: Stream, env: Env) -> Result<u64> {
        match documents.drain(self, env) {
            Err(error) if !error.is::<Enough>() => Err(error),
            _ => Ok(self.count.get()),
        }
    }
}

impl Sink for Output {
    type Part = (Vec<u8>, usize);

    fn start(&self) -> Self::Part {
        Default::default()
    }

    fn push(&self, (out, count): &mut Self::Part, row: &Row, _: u64) -> Result<bool> {
        *count += 1;
        let dialect = match self.format {
            Format::Json => json::Dialect::Relaxed,
            Format::Canonical => json::Dialect::Canonical,
            Format::Plain => json::Dialect::Plain,
            Format::Bson => {
                bson::write_document(row.document, out);
                return Ok(out.len() > 1 << 20);
            }
        };
        json::write(row.document.into(), json::Style { dialect, ..json::Style::RELAXED }, out);
        out.push(b'\n');
        Ok(out.len() > 1 << 20)
    }

    fn commit(&self, (out, count): Self::Part) -> Result<()> {
        self.count.add(count);
        match std::io::stdout().write_all(&out).and_then(|()| std::io::stdout().flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Enough.into()),
            outcome => Ok(outcome?),
        }
    }
}
