//! `--follow`: running a plan on input that keeps growing.
//!
//! ```text
//! tail ─▶ streaming stages ─▶ output
//! tail ─▶ streaming stages ─▶ epochs ─▶ state ─▶ other stages ─▶ edition ─▶ output
//! ```
//!
//! Every edition is what a plain run would give on the input read so far.

mod edition;
mod epochs;
mod state;
mod tail;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::base::error::Mark;
use crate::base::lock;
use crate::exec::{Env, Stream};
use crate::lang::plan::{Plan, Step, run_steps};
use crate::lang::stage::{Distribution, Flow};
use crate::output::file::Arrival;
use crate::session::{Driver, Session};
use edition::Editions;
use epochs::Epochs;
use state::State;

/// Runs a plan until its input or its output ends.
pub struct Follower;

impl Driver for Follower {
    fn drive(&mut self, plan: &mut Plan, session: &Session) -> Result<u64> {
        run(plan, session)
    }

    fn has_end(&self) -> bool {
        false
    }
}

fn run(plan: &mut Plan, session: &Session) -> Result<u64> {
    let (file, output, env) = (growing_file(&session.inputs).usage()?, &session.output, session.env);
    let writes = plan.written().is_some();
    plan.pipeline.steps.iter_mut().for_each(|step| step.stage.repeat());
    plan.prepare(env)?;

    let collection =
        plan.collection.as_ref().context("--follow needs an input, and this pipeline reads none").usage()?;
    let input = match file {
        Some(path) => tail::stream(path, collection, &plan.reading, env)?,
        None => crate::scan::stream(collection, &plan.reading, env),
    };
    let (steps, write) = plan.pipeline.steps.split_at(plan.pipeline.steps.len() - usize::from(writes));
    let (streaming, held) = steps.split_at(steps.iter().take_while(|step| streams(step)).count());
    let input = run_steps(streaming, announce_skips(input, env), env)?;
    if held.is_empty() && !writes && output.can_grow() {
        return output.write(input, Arrival::Followed, env);
    }

    let (mut state, rest) = State::new(held, env);
    let reader = held.iter().chain(write).find(|step| step.reads_source || step.stage.flow() >= Flow::Blocking);
    if !state.is_grouped() && reader.is_some_and(|step| step.reads_source) {
        return Err(anyhow!("with --follow, $$SOURCE must be kept with a $set at the start of the pipeline")).usage();
    }
    let mut editions = Editions::new(output, write.first())?;
    let mut epochs = Epochs::new(input);
    loop {
        let epoch = epochs.next(env, |documents, env| state.add(documents, env))?;
        if epoch.has_news || epoch.is_last {
            editions.publish(run_steps(rest, state.documents(env)?, env)?, epoch.is_last, env)?;
        }
        if epoch.is_last {
            return Ok(editions.count());
        }
    }
}

/// None for a pipe, which waits by itself.
fn growing_file(inputs: &[PathBuf]) -> Result<Option<&Path>> {
    match inputs {
        [] => Ok(None),
        [path] if path == "-" => Ok(None),
        [path] if path.is_dir() => Err(anyhow!("--follow takes a file: name the one in {} that grows", path.display())),
        [path] => Ok(path.is_file().then_some(path)),
        _ => Err(anyhow!("--follow takes one file; `tail -qF -n +1 FILE...` joins several logs into one pipe")),
    }
}

/// Whether later input only adds to its results.
fn streams(step: &Step) -> bool {
    step.stage.flow() <= Flow::Streaming || matches!(step.stage.distribution(), Distribution::Prefix { .. })
}

/// Tells of skipped documents as they pass, since the end of the run may never come.
fn announce_skips<'p>(input: Stream<'p>, env: Env<'p>) -> Stream<'p> {
    let (stats, mut counted, mut named) = (&env.runtime.stats, 0, 0);
    Stream::new(input.0.inspect(move |_| {
        let total = stats.documents_skipped.get();
        if total > std::mem::replace(&mut counted, total) {
            let places = lock(&stats.skipped);
            let new = &places[std::mem::replace(&mut named, places.len())..];
            new.iter().for_each(|place| env.runtime.notice(&format!("skipped {place}")));
            if new.is_empty() {
                env.runtime.notice(&format!("skipped {total} damaged documents so far"));
            }
        }
    }))
}
