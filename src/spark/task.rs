//! What an executor runs: an order and blocks on standard input, blocks and a report on standard output.
//!
//! A fault in the data is a result, which the report carries. A fault of the machine fails the process, so that Spark
//! tries again elsewhere.

use std::io::{self, Read, Write, stdin, stdout};
use std::ops::Range;
use std::sync::mpsc::sync_channel;

use anyhow::{Context, Error, Result};

use super::exchange::{Blocks, Outbox};
use super::job::Job;
use super::phase::{Exchange, Phase};
use super::portion::Portion;
use super::wire::{END, Order, REPORT, Report, counters, read_frame, write_frame};
use crate::base::error::message;
use crate::base::lock;
use crate::exec::{Counter, Diligence, Env};
use crate::lang::plan::{Pipeline, Plan, run_steps};

const UNSEEN: &str = "it does not see the input, which must be at the same path on every executor";

/// The number in `dumpq --spark-task NUMBER`. It is kept from clap, whose completions offer even hidden commands.
pub fn asked_task() -> Option<usize> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == "--spark-task").and(arguments.next())?.to_str()?.parse().ok()
}

/// Runs task number `task` of its phase.
pub fn run_task(task: usize) -> Result<()> {
    let (_, order) = read_frame(&mut stdin()).context("this command is for Spark to run")?;
    match serde_json::from_slice(&order)? {
        Order::Route(route) => route.split(incoming()?, |share, block| send(share as i32, block)),
        Order::Run { job, phase } => send(REPORT, &serde_json::to_vec(&run_phase(&job, phase, task)?)?),
    }
}

fn send(tag: i32, body: &[u8]) -> Result<()> {
    let mut out = stdout().lock();
    write_frame(&mut out, tag, body)?;
    Ok(out.flush()?)
}

/// The blocks on standard input. It stays open after the last, and closes when nobody waits for this task any more.
fn incoming() -> Result<impl Blocks> {
    let (sender, blocks) = sync_channel(1);
    let listen = move || {
        while let Ok((tag, block)) = read_frame(&mut stdin()) {
            if tag == END {
                drop(sender);
                let _ = stdin().read(&mut [0]);
                break;
            }
            let _ = sender.send(Ok(block));
        }
        // Blocks that were cut short must not pass for all, so this comes while their sender is alive.
        std::process::exit(1)
    };
    std::thread::Builder::new().spawn(listen).context("cannot start a thread")?;
    Ok(blocks.into_iter())
}

fn run_phase(job: &Job, number: usize, task: usize) -> Result<Report> {
    let mut blocks = incoming()?;
    let portion = blocks.by_ref().take(usize::from(number == 0)).next().transpose()?;
    let portion: Option<Portion> = portion.map(|text| serde_json::from_slice(&text)).transpose()?;
    let (plan, env) = job.plan().context(UNSEEN)?;
    portion.iter().try_for_each(Portion::check).context(UNSEEN)?;
    fastrand::seed(xxhash_rust::xxh64::xxh64(&[number, task].map(usize::to_le_bytes).concat(), job.seed));
    // A task cannot tell whether its results end in a file, and nobody would see its warning.
    env.runtime.audit.set_diligence(Diligence::ToTheEnd);

    let phases = Phase::cut(&plan.pipeline.steps);
    let (phase, stats) = (&phases[number], &env.runtime.stats);
    let counts = || (counters(stats).map(Counter::get), lock(&stats.skipped).len());
    // The coordinator has counted what opening the input met. The other side of a join counts for one task.
    let opened = counts();
    let prepared = prepare(&mut plan.pipeline, phase.steps.clone(), env);
    let (before, named_before) = if task == 0 { opened } else { counts() };

    let mut outbox = Outbox::new(|block| send(0, block));
    let outcome = prepared.and_then(|()| {
        let Plan { collection, reading, pipeline: Pipeline { steps }, .. } = &*plan;
        let input = match (&portion, collection) {
            (Some(portion), Some(collection)) => portion.stream(collection, reading, env)?,
            _ if phase.exchange == Exchange::FirstSeen => {
                return phases[number - 1].send_groups(steps, blocks, &mut outbox, env);
            }
            _ => phases[number - 1].receive(steps, blocks, env)?,
        };
        phase.send(steps, run_steps(&steps[phase.steps.clone()], input, env)?, task, &mut outbox, env)
    });
    let fault = match env.runtime.audit.conclude(outcome) {
        Err(error) if is_the_machines(&error) => return Err(error),
        outcome => outcome.err().map(|error| message(&error)),
    };
    outbox.flush()?;
    let after = counts().0;
    Ok(Report {
        task,
        size: outbox.size,
        samples: outbox.sampler.into_samples(),
        counts: std::array::from_fn(|at| after[at] - before[at]),
        skipped: lock(&stats.skipped).split_off(named_before),
        misguessed: portion.filter(|_| fault.is_some()).and_then(|portion| portion.misguessed()),
        fault,
    })
}

fn is_the_machines(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.raw_os_error().is_some())
}

/// Prepares some steps alone, since each process runs only some.
pub fn prepare(pipeline: &mut Pipeline, steps: Range<usize>, env: Env<'static>) -> Result<()> {
    let mut part = Pipeline { steps: pipeline.steps.drain(steps.clone()).collect() };
    let outcome = part.prepare(env);
    pipeline.steps.splice(steps.start..steps.start, part.steps);
    outcome
}
