//! Commands for looking around a dump: `ls`, `schema`, `verify` and `index`.

mod census;
mod index;
mod ls;
mod profile;
mod restore;
mod schema;
mod verify;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use crate::output::Format;
use crate::session::{self, Session};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a dump's databases and collections, with kind, document count, size and indexes
    Ls(Arguments),
    /// Profile every field path: its types, how often it is there, range, an example
    Schema(Arguments),
    /// Check a backup: every document, checksum and end marker
    Verify(Arguments),
    /// Write a small file beside each input, by which queries skip what they do not need
    Index {
        #[command(flatten)]
        options: index::Options,
        #[command(flatten)]
        arguments: Arguments,
    },
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, dump directories or archives [default: standard input]
    #[arg(value_name = "INPUT", value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    options: session::Options,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let open = |Arguments { inputs, options }| {
            let session = Session::open(&inputs, options, Format::Table, true)?;
            session.output.check(session.catalog).map(|()| session)
        };
        match self {
            Self::Ls(arguments) => ls::run(&open(arguments)?),
            Self::Schema(arguments) => schema::run(&mut open(arguments)?),
            Self::Index { options, arguments } => index::run(&open(arguments)?, &options),
            Self::Verify(mut arguments) => {
                // The first damaged document must not hide the others.
                arguments.options.exec.skip_invalid = true;
                verify::run(&open(arguments)?)
            }
        }
    }
}
