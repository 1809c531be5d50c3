//! From a statement to its printed results.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use wildmatch::WildMatch;

use super::empty::Watch;
use super::progress::Progress;
use super::report;
use crate::error::Mark;
use crate::exec::{self, Diligence, Env, Runtime};
use crate::follow;
use crate::input::{self, Catalog, Collection};
use crate::output::file::Arrival;
use crate::output::{self, Habit, Output};
use crate::plan::{Compiler, Needs, Plan};
use crate::spark::{self, Coordinator, Job};
use crate::stage::write::Write as WriteStage;
use crate::syntax::Statement;
use crate::value::{Collation, Spec, Value};

/// The options of every command that runs a statement.
#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten, next_help_heading = "Input")]
    input: input::Options,
    /// Keep reading a file as it grows, and keep the result up to date
    #[arg(long, conflicts_with = "master", help_heading = "Input")]
    follow: bool,
    #[command(flatten, next_help_heading = "Output")]
    pub output: output::Options,
    #[command(flatten, next_help_heading = "Running")]
    exec: exec::Options,
    /// Print the optimised plan and run nothing
    #[arg(long, help_heading = "Running")]
    explain: bool,
    /// Report documents, bytes, time and spills on standard error
    #[arg(long, help_heading = "Running")]
    stats: bool,
    /// Run the stages as written, to test that the planner changes no result
    #[arg(long, hide = true)]
    no_optimize: bool,
    #[command(flatten, next_help_heading = "Spark")]
    spark: spark::Options,
}

/// `now` is the value of `$$NOW`.
pub fn run(statement: Statement, inputs: &[PathBuf], mut options: Options, now: i64) -> Result<()> {
    let started = Instant::now();
    choose(&mut options.input.db, statement.db.as_deref(), "-d").usage()?;
    if !(statement.is_collection_guessed && options.input.collection.is_some()) {
        choose(&mut options.input.collection, statement.collection.as_deref(), "-c").usage()?;
    }
    let job = || Job::new(&statement, inputs, &options.input, &options.exec, now, !options.no_optimize).usage();
    let spark = if statement.reads_input() { Coordinator::new(options.spark, job)? } else { None };
    let env = Runtime::start(options.exec)?;
    let catalog = &*Box::leak(Box::new(Catalog::open(inputs, options.input, env)?));

    if statement.reads_input() && inputs.is_empty() && std::io::stdin().is_terminal() {
        return None.context("there is no input: name a file or a dump after the pipeline, or pipe one in").usage();
    }
    let collection = statement.reads_input().then(|| catalog.main()).transpose()?;
    let size = || collection.as_ref().and_then(Collection::size);

    // Freeing a plan's tables would only delay the exit.
    let plan = Box::leak(Box::new(compile(&statement, catalog, collection.clone(), now).usage()?));
    if !options.no_optimize {
        plan.optimize(Needs::whole());
    }
    if plan.is_sequential && spark.is_some() {
        return Err(anyhow!("--spark cannot run a script that keeps state in global variables")).usage();
    }
    let env = if plan.is_sequential { Env { threads: 1, ..env } } else { env };
    if options.explain || statement.explain {
        let lines = plan.explain().into_iter().chain(spark.iter().flat_map(|spark| spark.explain(plan)));
        return super::print(lines.map(|line| output::printable(&line) + "\n").collect::<String>());
    }

    let to_file = options.output.output.is_some();
    let writes_file = options.output.output.as_ref().is_some_and(|path| path != "-")
        || plan.pipeline.steps.last().is_some_and(|step| step.stage.downcast::<WriteStage>().is_some());
    let audit = &env.runtime.audit;
    // What is followed has no end to wait for.
    audit.set_diligence(if writes_file && !options.follow { Diligence::ToTheEnd } else { Diligence::IfNear });
    let output = Output::new(options.output, Habit::Documents, catalog)?;
    let is_piped = collection.is_some() && follow::is_piped(inputs);
    let watch = (!options.follow && spark.is_none()).then(|| Watch::new(plan, is_piped));
    let written = match (&watch, &spark) {
        (_, Some(spark)) => Progress::during(&env.runtime.stats, size, |progress| {
            let results = spark.run(plan, env)?;
            output.write(if to_file { results } else { progress.make_way(results, env) }, env)
        }),
        (None, _) => follow::run(plan, inputs, &output, env),
        (Some(watch), _) => Progress::during(&env.runtime.stats, size, |progress| {
            if is_piped {
                Arrival::Piped.announce();
            }
            plan.prepare(env)?;
            let results = watch.run(plan, env)?;
            output.write(if to_file { results } else { progress.make_way(results, env) }, env)
        }),
    };
    let written = audit.conclude(written);
    audit.set_diligence(Diligence::None);
    report::skipped(&env.runtime.stats);
    if let (true, Ok(written)) = (options.stats, &written) {
        report::stats(env.runtime, *written, started.elapsed());
        spark.inspect(|spark| _ = writeln!(std::io::stderr(), "  spark: {}", spark.summary()));
    }
    // Last, since a second look at the input must not count in the figures.
    if let Some(watch) = watch.filter(|_| written.is_ok() || output.fails_empty()) {
        watch.report(plan, env);
    }
    written.map(drop)
}

/// Lets the name in a statement stand for an option, unless they disagree.
fn choose(option: &mut Option<String>, named: Option<&str>, flag: &str) -> Result<()> {
    if let Some(named) = named
        && let Some(given) = option.replace(named.to_owned())
    {
        ensure!(WildMatch::new(&given).matches(named), "the statement names {named:?}, but {flag} names {given:?}");
    }
    Ok(())
}

pub(super) fn compile(
    statement: &Statement,
    catalog: &'static Catalog,
    collection: Option<Collection>,
    now: i64,
) -> Result<Plan> {
    let collation = collation(statement.collation, collection.as_ref()).context("the collation")?;
    let mut compiler = Compiler::new(catalog, collation, now);
    for variables in &statement.variables {
        compiler.define_constants(*variables).context("let")?;
    }
    let mut plan = compiler.plan(collection, statement.stages)?;
    compiler.apply_hint(statement.hint, &mut plan).context("the hint")?;
    Ok(plan)
}

/// The one that is asked for, else the collection's.
fn collation(asked: Spec, collection: Option<&Collection>) -> Result<Collation> {
    let is_given = |spec: Spec| !spec.is_missing() && !spec.as_document().is_some_and(|fields| fields.is_empty());
    let parse = |spec| if is_given(spec) { Collation::parse(spec) } else { Ok(Collation::BINARY) };
    let own = collection.map_or(Value::Missing, Collection::collation);
    parse(if is_given(asked) { asked } else { own })
}
