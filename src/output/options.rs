//! The output options.

use std::path::PathBuf;

use super::grid::Separator;

/// The options of every command that prints documents.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Options {
    /// How to print the results [default: json, or what the name of the output file says]
    #[arg(long, value_name = "FORMAT")]
    pub format: Option<Format>,
    /// Indent JSON
    #[arg(long)]
    pub pretty: bool,
    /// Wrap JSON in one array
    #[arg(long)]
    pub array: bool,
    /// Leave out the header of csv, tsv and table
    #[arg(long)]
    pub no_header: bool,
    /// What stands between the values of raw, such as '|' or '\x1f' [default: a tab]
    #[arg(long, value_name = "TEXT", value_parser = Separator::parse)]
    pub separator: Option<Separator>,
    /// Replace FILE, only on success; format and compression follow its name, as in report.csv.gz
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Where $out and $merge write DB/NAME.bson [default: ./dumpq-out]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub out_dir: Option<PathBuf>,
    /// Exit 1, and keep the old output file, when there is no result
    #[arg(long)]
    pub fail_empty: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Format {
    /// Relaxed Extended JSON, a document a line
    #[value(alias = "relaxed", alias = "ndjson", alias = "jsonl")]
    Json,
    /// Extended JSON with every type exact
    Canonical,
    /// JSON with ids, dates and decimals as plain values
    Plain,
    /// What mongorestore reads
    Bson,
    /// Aligned columns
    Table,
    /// Comma-separated values, with nested fields as dotted columns
    Csv,
    /// As csv, with tabs
    Tsv,
    /// Bare values between tabs or --separator, a document a line
    Raw,
    /// Bars or a time line; a picture with -o FILE.svg
    Chart,
}

impl Format {
    pub(super) fn is_json(self) -> bool {
        matches!(self, Self::Json | Self::Canonical | Self::Plain)
    }
}
