//! Results as JSON, BSON, tables and charts.
//!
//! Every format is a sink: documents are spelled in parallel, and reach the [`Destination`] in order.

mod chart;
mod ending;
mod escape;
pub mod file;
mod grid;
pub mod json;
mod options;
mod printer;
mod relay;
pub mod spell;

use std::io::IsTerminal;

use anyhow::{Context, Result, anyhow, ensure};

pub use escape::printable;
pub use options::{Format, Options};

use crate::error::{Enough, Mark};
use crate::exec::{Env, Stream};
use crate::input::Catalog;
use ending::Ending;
use file::{Codec, Destination, OutDir};
use grid::delimited;
use json::Dialect;

/// What a command prints on a terminal when no format is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    Documents,
    Table,
}

/// A checked format and destination.
pub struct Output {
    options: Options,
    format: Format,
    codec: Option<Codec>,
    is_picture: bool,
}

impl Output {
    /// Fails before any work is done if the options conflict or the destination is an input.
    pub fn new(options: Options, habit: Habit, inputs: &Catalog) -> Result<Self> {
        let output = Self::choose(options, habit).usage()?;
        if let Some(path) = &output.options.output {
            Destination::check(path, inputs)?;
        }
        file::survive_size_limit()?;
        let Options { out_dir, output: path, fail_empty, .. } = &output.options;
        OutDir::announce(out_dir.clone(), path.is_some(), *fail_empty);
        Ok(output)
    }

    fn choose(mut options: Options, habit: Habit) -> Result<Self> {
        options.output.take_if(|path| path.as_os_str() == "-");
        let ending = options.output.as_deref().map(Ending::of).unwrap_or_default();
        let on_terminal = options.output.is_none() && std::io::stdout().is_terminal();
        let shapes_json = options.pretty || options.array;
        let format = match options.format.or(ending.format()) {
            Some(format) => format,
            None if habit == Habit::Table && on_terminal && !shapes_json => Format::Table,
            None => Format::Json,
        };
        let admit = |name: &Ending| name.admit(format, options.format.is_some(), ending.codec);
        admit(&ending)?;
        if let Some(file) = options.output.as_deref().and_then(file::replaced_file) {
            admit(&Ending::of(&file)).with_context(|| format!("-o is a link to {}", file.display()))?;
        }
        let has_columns = matches!(format, Format::Csv | Format::Tsv | Format::Table | Format::Raw);
        ensure!(format.is_json() || !shapes_json, "--pretty and --array go with the formats json, canonical and plain");
        ensure!(has_columns || !options.no_header, "--no-header goes with the formats csv, tsv and table");
        ensure!(format == Format::Raw || options.separator.is_none(), "--separator goes with the format raw");
        ensure!(!on_terminal || format != Format::Bson, "BSON would garble the terminal: add -o FILE.bson, or a pipe");
        Ok(Self { options, format, codec: ending.codec, is_picture: ending.is_picture() })
    }

    /// Prints every document, and gives their number. A closed pipe is a quiet end.
    ///
    /// Each call replaces the output file.
    pub fn write(&self, documents: Stream, env: Env) -> Result<u64> {
        if let Some(count) = OutDir::get().take_written() {
            return Ok(count);
        }
        let out = Destination::open(self.options.output.as_deref())?.compressed(self.codec);
        let printed = self.print(documents, &out, env);
        let count = out.documents.get();
        let finish = |()| {
            if count == 0 && self.options.fail_empty {
                return Err(no_result());
            }
            // Only now is the array closed, so that a failed run never looks complete.
            if self.options.array {
                out.write(if count == 0 { b"[]\n" } else { b"\n]\n" })?;
            }
            out.finish()
        };
        match printed.and_then(finish) {
            Err(error) if !error.is::<Enough>() => Err(error),
            _ => Ok(count),
        }
    }

    fn print(&self, documents: Stream, out: &Destination, env: Env) -> Result<()> {
        let Options { pretty, array, no_header, ref separator, .. } = self.options;
        let json = |documents, dialect| {
            let style = json::Style { dialect, indent: pretty.then_some(array.into()), colour: out.has_colour() };
            printer::print_json(documents, style, array, out, env)
        };
        match self.format {
            Format::Json => json(documents, Dialect::Relaxed),
            Format::Canonical => json(documents, Dialect::Canonical),
            Format::Plain => json(documents, Dialect::Plain),
            Format::Bson => printer::print_bson(documents, out, env),
            Format::Csv => delimited::print_sheet(documents, b',', !no_header, out, env),
            Format::Tsv => delimited::print_sheet(documents, b'\t', !no_header, out, env),
            Format::Raw => delimited::print_raw(documents, &separator.clone().unwrap_or_default(), out, env),
            Format::Table => grid::table::print(documents, !no_header, out, env),
            Format::Chart => chart::print(documents, self.is_picture, out, env),
        }
    }
}

/// The error of `--fail-empty`.
fn no_result() -> anyhow::Error {
    anyhow!("there is no result, and --fail-empty was given")
}
