//! From a statement to its printed results.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

use crate::base::error::Mark;
use crate::base::terminal::printable;
use crate::follow::Follower;
use crate::output::Format;
use crate::session::{self, Driver, Local, Session};
use crate::spark::{self, Coordinator, Job};
use crate::syntax::Statement;

/// The options of every command that runs a statement.
#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    pub session: session::Options,
    /// Keep reading a file as it grows, and keep the result up to date
    #[arg(long, conflicts_with = "master", help_heading = "Input")]
    follow: bool,

    /// Print the optimised plan and run nothing
    #[arg(long, help_heading = "Running")]
    explain: bool,
    /// Report documents, bytes, time and spills on standard error
    #[arg(long, help_heading = "Running")]
    stats: bool,

    #[command(flatten, next_help_heading = "Spark")]
    spark: spark::Options,
}

pub fn run(statement: Statement, inputs: &[PathBuf], mut options: Options) -> Result<()> {
    let input = &mut options.session.input;
    choose(&mut input.db, statement.db.as_deref(), "-d").usage()?;
    if !(statement.is_collection_guessed && input.collection.is_some()) {
        choose(&mut input.collection, statement.collection.as_deref(), "-c").usage()?;
    }
    let job = || Job::new(&statement, inputs, &options.session).usage();
    let spark = if statement.reads_input() { Coordinator::new(options.spark, job)? } else { None };
    let mut driver: Box<dyn Driver> = match spark {
        Some(spark) => Box::new(spark),
        _ if options.follow => Box::new(Follower),
        _ => Box::<Local>::default(),
    };
    let mut session = Session::open(inputs, options.session, Format::Json, statement.reads_input())?;
    let plan = session.plan(&statement)?;
    if options.explain || statement.explain {
        let mut lines = plan.explain();
        let after_input = usize::from(plan.collection.is_some());
        lines.splice(after_input..after_input, plan.explain_indexes(session.env));
        let lines = lines.into_iter().chain(driver.explain(plan));
        return super::print(lines.map(|line| printable(&line) + "\n").collect::<String>());
    }
    session.run(plan, &mut *driver, options.stats)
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
