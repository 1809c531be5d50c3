//! The command line: its definition, the way from its arguments to a run, and its exit code.

mod hint;
mod map_reduce;
pub mod ops;
mod options;
mod pipeline;

pub mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Error, Result, anyhow};
use clap::{CommandFactory, Parser};

pub use options::Cli;

use crate::base::error::{Enough, Mark, Usage, message};
use crate::exec::STACK_SIZE;
use crate::exec::diagnostics::{ERROR, NOTE, say};
use crate::spark;
use crate::syntax::Texts;
use options::Command;

pub fn main() -> ExitCode {
    let work = || {
        let mut texts = Texts::default();
        let outcome = match spark::asked_task() {
            Some(number) => spark::run_task(number),
            None => dispatch(Cli::parse(), &mut texts),
        };
        outcome.map_or_else(|error| failure(&error, &texts), |()| ExitCode::SUCCESS)
    };
    match std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => work(),
    }
}

fn dispatch(cli: Cli, texts: &mut Texts) -> Result<()> {
    match cli.command {
        None => {
            if let (Some(file), Some(output)) = (&cli.pipeline.file, &cli.run.session.output.output)
                && file.canonicalize().is_ok_and(|file| output.canonicalize().is_ok_and(|output| output == file))
            {
                return Err(anyhow!("the results would replace the pipeline in {}", file.display())).usage();
            }
            let (statement, inputs) = cli.pipeline.read(texts)?;
            run::run(statement, &inputs, cli.run)
        }
        Some(Command::Inspect(command)) => command.run(),
        Some(Command::MapReduce(job)) => job.run(texts),
        Some(Command::Ops { name }) => print(name.map_or_else(|| Ok(ops::list()), |name| ops::show(&name))?),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "dumpq", &mut script);
            print(script)
        }
    }
}

/// Reports `error`, and gives its exit code.
fn failure(error: &Error, texts: &Texts) -> ExitCode {
    let is_closed_pipe = error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe);
    if is_closed_pipe || error.is::<Enough>() {
        return ExitCode::SUCCESS;
    }
    let is_usage = error.is::<Usage>();
    let excerpt = texts.excerpt(error).filter(|_| is_usage);
    say(ERROR, "error", &[message(error)].into_iter().chain(excerpt).collect::<Vec<_>>().join("\n"));
    if let Some(hint::Try(command)) = error.downcast_ref() {
        say(NOTE, "try", command);
    }
    ExitCode::from(if is_usage { 2 } else { 1 })
}

fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    stdout.write_all(text.as_ref())?;
    Ok(stdout.flush()?)
}
