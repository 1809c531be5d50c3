//! The output options, and what a file's name says about its contents.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::file::Codec;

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
    /// Bare values between tabs, a document a line
    Raw,
    /// Bars or a time line; a picture with -o FILE.svg
    Chart,
}

impl Options {
    /// Of the output file: `csv` and gzip for `report.CSV.gz`.
    pub(super) fn extension_and_codec(&self) -> (String, Option<Codec>) {
        let name = self.output.as_deref().and_then(|path| path.file_name()).unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        let mut extensions = name.split('.').skip(1).collect::<Vec<_>>();
        let codec = extensions.last().and_then(|last| Codec::of_extension(last));
        extensions.pop_if(|_| codec.is_some());
        (extensions.pop().unwrap_or_default().to_owned(), codec)
    }
}

impl Format {
    pub(super) fn of_extension(extension: &str) -> Result<Option<Self>> {
        Ok(Some(match extension {
            "bson" => Self::Bson,
            "csv" => Self::Csv,
            "tsv" => Self::Tsv,
            "svg" => Self::Chart,
            // JSON under one of these names would be found out too late.
            "archive" | "lz4" | "parquet" | "pdf" | "png" | "tar" | "tgz" | "xls" | "xlsx" | "zip" => bail!(
                "dumpq does not write .{extension} files: end the name in .json, .bson, .csv, .tsv or .svg, \
                 or choose a --format"
            ),
            _ => return Ok(None),
        }))
    }
}
