//! From the arguments that spell a pipeline to a [`Statement`].

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use super::hint;
use crate::base::error::Mark;
use crate::syntax::{Statement, Texts, Use};
use crate::value::{MAX_SIZE, Value};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Stages, or a statement such as db.books.find(…), in JSON, shell or Python syntax
    pipeline: Option<OsString>,
    /// Files, dump directories or archives [default: standard input]
    #[arg(value_name = "INPUT", value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,
    /// Read the pipeline from FILE
    #[arg(short, long, value_hint = ValueHint::FilePath, help_heading = "Pipeline")]
    pub file: Option<PathBuf>,
    /// Let the bare NAME in the pipeline stand for TEXT, which stays data
    #[arg(long, value_name = "NAME=TEXT", value_parser = assignment, help_heading = "Pipeline")]
    arg: Vec<(String, String)>,
    /// As --arg, for a number, date, array or any other value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Pipeline")]
    argjson: Vec<(String, String)>,
    /// Variables that the pipeline reads as $$NAME, as in '{least: 100}'
    #[arg(long = "let", value_name = "DOC", help_heading = "Pipeline")]
    variables: Option<String>,
    /// How strings compare, as in '{locale: "fr", strength: 1}' [default: the collection's]
    #[arg(long, value_name = "DOC", help_heading = "Pipeline")]
    collation: Option<String>,
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected a name, then =, then the value")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Options {
    /// What to run, and on which inputs.
    pub fn read(self, texts: &mut Texts) -> Result<(Statement, Vec<PathBuf>)> {
        self.parse(texts).usage()
    }

    fn parse(mut self, texts: &mut Texts) -> Result<(Statement, Vec<PathBuf>)> {
        texts.evaluator = Some(crate::lang::script::build);
        // All are parsed before any is defined, so that one value cannot name another.
        let mut arguments: Vec<_> =
            self.arg.into_iter().map(|(name, text)| (name, Value::from(&*text.leak()))).collect();
        for (name, text) in self.argjson {
            let value = texts.value(&format!("--argjson {name}"), text.leak().as_bytes(), Use::Data)?;
            arguments.push((name, value));
        }
        arguments.into_iter().try_for_each(|(name, value)| texts.define(&name, value))?;

        let is_piped = self.file.as_ref().is_some_and(|path| path == "-");
        let mut statement = if let Some(path) = self.file {
            self.inputs.splice(..0, self.pipeline.map(PathBuf::from));
            let name = path.display().to_string();
            texts.statement(&name, read_text(&path).with_context(|| format!("cannot read the pipeline in {name}"))?)?
        } else {
            let text = self.pipeline.context("no pipeline is given; '[]' passes every document on")?;
            let parsed = texts.statement("", text.as_encoded_bytes().to_vec().leak());
            parsed.map_err(|error| hint::misplaced(error, &text, &self.inputs))?
        };
        let needs_pipe =
            statement.reads_input() && (self.inputs.is_empty() || self.inputs.iter().any(|path| path == "-"));
        ensure!(!(is_piped && needs_pipe), "standard input cannot hold both the pipeline and the documents");
        if let Some(text) = self.variables {
            statement.variables.push(texts.value("--let", text.leak().as_bytes(), Use::Expressions)?);
        }
        if let Some(text) = self.collation {
            statement.collation = texts.value("--collation", text.leak().as_bytes(), Use::Setting)?;
        }
        Ok((statement, self.inputs))
    }
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark, with its line ends as `\n`.
fn read_text(path: &Path) -> Result<&'static [u8]> {
    let (mut bytes, limit) = (Vec::new(), MAX_SIZE / 4);
    let file: Box<dyn Read> = if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it is over {} MiB; is it the input?", limit >> 20);
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed && !text.contains('\0'), "it is not text in UTF-8, or in UTF-16 with a byte order mark");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").leak().as_bytes())
}
