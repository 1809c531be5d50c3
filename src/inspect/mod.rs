//! Commands for looking around a dump: `ls`, `schema` and `verify`.

mod census;
mod ls;
mod profile;
mod restore;
mod schema;
mod verify;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueHint;

use crate::error::Mark;
use crate::exec::{self, Env, Runtime, Stream};
use crate::expr::Row;
use crate::input::{self, Catalog};
use crate::output::{self, Habit, Output};
use crate::value::{Arena, Document};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a dump's databases and collections, with kind, document count, size and indexes
    Ls(Arguments),
    /// Profile every field path: its types, how often it is there, range, an example
    Schema(Arguments),
    /// Check a backup: every document, checksum and end marker
    Verify(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, dump directories or archives [default: standard input]
    #[arg(value_name = "INPUT", value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,
    #[command(flatten, next_help_heading = "Input")]
    input: input::Options,
    #[command(flatten, next_help_heading = "Output")]
    output: output::Options,
    #[command(flatten, next_help_heading = "Running")]
    exec: exec::Options,
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Ls(arguments) => ls::run(&Inspection::start(arguments)?),
            Self::Schema(arguments) => schema::run(&Inspection::start(arguments)?),
            Self::Verify(mut arguments) => {
                // The first damaged document must not hide the others.
                arguments.exec.skip_invalid = true;
                verify::run(&Inspection::start(arguments)?)
            }
        }
    }
}

/// What the three commands share.
struct Inspection {
    catalog: &'static Catalog,
    env: Env<'static>,
    output: Output,
}

impl Inspection {
    fn start(Arguments { inputs, input, output, exec }: Arguments) -> Result<Self> {
        if inputs.is_empty() && std::io::IsTerminal::is_terminal(&std::io::stdin()) {
            return None.context("there is no input: name a file or a dump, or pipe one in").usage();
        }
        let env = Runtime::start(exec)?;
        let catalog = &*Box::leak(Box::new(Catalog::open(&inputs, input, env)?));
        Ok(Self { catalog, env, output: Output::new(output, Habit::Table, catalog)? })
    }

    fn print(&self, rows: Vec<Document>) -> Result<()> {
        let env = self.env;
        let rows = Stream::once(env, move |emit| {
            let arena = Arena::new();
            rows.into_iter().try_for_each(|row| emit(&Row::new(row, &arena, env.bindings)))
        });
        self.output.write(rows, env).map(drop)
    }
}
