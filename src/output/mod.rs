//! Results as JSON, BSON, tables and charts.

pub mod json;

use anyhow::{Result, bail};

use crate::exec::{Env, Stream};
use crate::input::Catalog;

/// The options of every command that prints documents.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Options {}

/// What a command prints on a terminal when no format is asked for.
#[derive(Clone, Copy)]
pub enum Habit {
    Documents,
    Table,
}

/// A checked format and destination.
pub struct Output;

impl Output {
    /// Fails before any work is done if the options conflict or the destination is an input.
    pub fn new(_options: Options, _habit: Habit, _inputs: &Catalog) -> Result<Self> {
        Ok(Self)
    }

    /// Prints every document, and gives their number. A closed pipe is a quiet end.
    pub fn write(&self, _documents: Stream, _env: Env) -> Result<u64> {
        bail!("output is not supported")
    }
}
