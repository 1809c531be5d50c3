//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use crate::error::{self, Mark, Usage};
use crate::exec::{self, Runtime};
use crate::input::{self, Catalog};
use crate::output::{self, Habit, Output};
use crate::plan::{Compiler, Needs};
use crate::value::{Collation, Value};
use crate::{inspect, syntax};

#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<inspect::Command>,
    pipeline: Option<String>,
    inputs: Vec<PathBuf>,
    #[arg(long = "let")]
    variables: Option<String>,
    #[arg(long)]
    collation: Option<String>,
    #[arg(long)]
    explain: bool,
    #[arg(long, hide = true)]
    no_optimize: bool,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    output: output::Options,
    #[command(flatten)]
    exec: exec::Options,
}

pub fn main() -> ExitCode {
    let thread = std::thread::Builder::new().stack_size(exec::STACK_SIZE).spawn(|| match run(Cli::parse()) {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("dumpq: {}", error::message(&error));
            if error.is::<Usage>() { 2 } else { 1 }
        }
    });
    thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(101).into()
}

fn run(cli: Cli) -> Result<()> {
    if let Some(command) = cli.command {
        return command.run();
    }
    let parse = |text: String| syntax::value(text.leak().as_bytes()).usage();
    let stages = match parse(cli.pipeline.context("no pipeline").usage()?)? {
        stages @ Value::Array(_) => stages,
        stage => Value::array([stage], Box::leak(Box::default())),
    };
    let env = Runtime::start(cli.exec)?;
    let catalog = &*Box::leak(Box::new(Catalog::open(&cli.inputs, cli.input, env)?));
    let get = |value: Value<'static>, name| value.as_document().map_or(Value::Missing, |document| document.get(name));
    let first = stages.as_array().map_or(Value::Missing, |stages| stages.get(0));
    let collection = get(first, "$documents").is_missing().then(|| catalog.main()).transpose()?;
    let own = collection.as_ref().map_or(Value::Missing, |it| get(get(it.metadata(), "options"), "collation"));
    let collation = cli.collation.map_or(Ok(own), parse)?;
    let collation = if collation.is_missing() { Collation::default() } else { Collation::parse(collation).usage()? };
    let mut compiler = Compiler::new(catalog, collation, jiff::Timestamp::now().as_millisecond());
    if let Some(variables) = cli.variables {
        compiler.define_constants(parse(variables)?).usage()?;
    }
    let plan = Box::leak(Box::new(compiler.plan(collection, stages).usage()?));
    if !cli.no_optimize {
        plan.optimize(Needs::whole());
    }
    if cli.explain {
        plan.explain().iter().for_each(|line| println!("{line}"));
        return Ok(());
    }
    let output = Output::new(cli.output, Habit::Documents, catalog)?;
    plan.prepare(env)?;
    output.write(plan.run(env)?, env).map(drop)
}
