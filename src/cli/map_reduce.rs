//! `dumpq map-reduce`: the statement that `db.NAME.mapReduce(…)` gives, from options.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::run;
use crate::base::error::Mark;
use crate::syntax::{Statement, Texts, Use};
use crate::value::{Arena, Spec, Value};

const EXAMPLES: &str = "Examples:
  dumpq map-reduce orders.bson --map 'function () { emit(this.status, 1) }' \\
      --reduce 'function (status, counts) { return Array.sum(counts) }'
  dumpq -f job.js dump/        runs a script that calls db.NAME.mapReduce(…)";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[group(skip)]
pub struct Options {
    /// Files, dump directories or archives [default: standard input]
    #[arg(value_name = "INPUT", value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,
    /// The function that calls emit(key, value) for the document in `this`
    #[arg(long, value_name = "JS")]
    map: String,
    /// The function of a key and an array of its values that gives one value
    #[arg(long, value_name = "JS")]
    reduce: String,
    /// The function of a key and its reduced value that gives the result
    #[arg(long, value_name = "JS")]
    finalize: Option<String>,
    /// Map only the documents that pass this filter
    #[arg(long, value_name = "DOC")]
    query: Option<String>,
    /// Sort the documents first, as in '{date: -1}'
    #[arg(long, value_name = "DOC")]
    sort: Option<String>,
    /// Map only the first N documents
    #[arg(long, value_name = "N")]
    limit: Option<i64>,
    /// Global variables for the functions, as in '{least: 100}'
    #[arg(long, value_name = "DOC")]
    scope: Option<String>,
    /// Write a collection under --out-dir: NAME, '{merge: "NAME"}' or '{reduce: "NAME"}' [default: print the results]
    #[arg(long, value_name = "NAME|DOC")]
    out: Option<String>,
    /// How strings compare, as in '{locale: "fr", strength: 1}' [default: the collection's]
    #[arg(long, value_name = "DOC")]
    collation: Option<String>,
    /// Reduce parts of a key's values in each task, which saves memory if reduce gives the same in any grouping
    #[arg(long)]
    reduce_early: bool,
    #[command(flatten)]
    run: run::Options,
}

impl Options {
    pub fn run(self, texts: &mut Texts) -> Result<()> {
        let statement = self.statement(texts).usage()?;
        run::run(statement, &self.inputs, self.run)
    }

    fn statement(&self, texts: &mut Texts) -> Result<Statement> {
        let arena = &*Box::leak(Box::<Arena>::default());
        let plain = |text: &String| Value::string(text, arena);
        let mut parse = |name, text: &Option<String>, place| -> Result<Spec> {
            text.as_ref().map_or(Ok(Value::Missing), |text| texts.value(name, arena.alloc_str(text).as_bytes(), place))
        };
        let out = match &self.out {
            Some(name) if !name.trim_start().starts_with('{') => plain(name),
            document => parse("--out", document, Use::Setting)?,
        };
        let job = [
            ("map", plain(&self.map)),
            ("reduce", plain(&self.reduce)),
            ("finalize", self.finalize.as_ref().map_or(Value::Missing, plain)),
            ("query", parse("--query", &self.query, Use::Query)?),
            ("sort", parse("--sort", &self.sort, Use::Setting)?),
            ("limit", self.limit.map_or(Value::Missing, Value::integer)),
            ("scope", parse("--scope", &self.scope, Use::Data)?),
            ("out", out),
            ("reduceEarly", Value::Bool(self.reduce_early)),
        ];
        let stage = Value::document([("mapReduce", Value::document(job, arena))], arena);
        let collation = parse("--collation", &self.collation, Use::Setting)?;
        Ok(Statement { stages: Value::array([stage], arena), collation, now: texts.now, ..Statement::default() })
    }
}
