//! Results as JSON, BSON, tables and charts.
//!
//! Every format is a sink: documents are spelled in parallel, and reach the [`Destination`] in order.

mod chart;
mod ending;

pub mod file;
mod grid;

mod options;
mod printer;
mod relay;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub use options::{Format, Options};

use crate::base::error::Enough;
use crate::exec::{Env, Stream};
use crate::input::{Catalog, Compression};
use crate::value::json::{self, Dialect};
use ending::Ending;
use file::{Arrival, Destination};
use grid::delimited;

/// What the output options mean to `$out` and `$merge`.
#[derive(Clone, Default)]
pub struct OutDir {
    pub path: PathBuf,
    /// Whether `-o` was given as well.
    pub has_rival: bool,
    fail_empty: bool,
}

impl OutDir {
    /// Applies `--fail-empty` to the result, or to what reached the stage that writes it.
    pub fn check_empty(&self, is_empty: bool) -> Result<()> {
        ensure!(!is_empty || !self.fail_empty, "there is no result, and --fail-empty was given");
        Ok(())
    }
}

/// A checked format and destination.
pub struct Output {
    options: Options,
    format: Format,
    codec: Option<Compression>,
    is_picture: bool,
}

impl Output {
    /// Fails before any work is done if the destination is an input, or cannot be written.
    pub fn check(&self, inputs: &Catalog) -> Result<()> {
        self.options.output.iter().try_for_each(|path| Destination::check(path, inputs))
    }

    pub fn is_file(&self) -> bool {
        self.options.output.is_some()
    }

    pub fn out_dir(&self) -> OutDir {
        let path = self.options.out_dir.clone().unwrap_or_else(|| "dumpq-out".into());
        OutDir { path, has_rival: self.is_file(), fail_empty: self.options.fail_empty }
    }

    /// `for_people` is the format on a terminal when none is asked for.
    pub fn new(mut options: Options, for_people: Format) -> Result<Self> {
        file::survive_size_limit()?;
        options.output.take_if(|path| path.as_os_str() == "-");
        let ending = options.output.as_deref().map(Ending::of).unwrap_or_default();
        let on_terminal = options.output.is_none() && std::io::stdout().is_terminal();
        let shapes_json = options.pretty || options.array;
        let format = match options.format.or(ending.format()) {
            Some(format) => format,
            None if on_terminal && !shapes_json => for_people,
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
    pub fn write(&self, documents: Stream, arrival: Arrival, env: Env) -> Result<u64> {
        let out = Destination::open(self.options.output.as_deref())?.with(self.codec, arrival);
        let printed = self.print(documents, &out, env);
        let count = out.documents.get();
        let finish = |()| {
            self.out_dir().check_empty(count == 0)?;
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
