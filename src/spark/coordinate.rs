//! Leading a job: a phase at a time on the cluster, then the rest of the plan on the gathered stream.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::DecimalBytes;

use super::cluster::Cluster;
use super::phase::{self, Exchange, Phase};
use super::portion::{divide, divide_by_index};
use super::route::Route;
use super::task::prepare;
use super::wire::{Command, Order, Report, counters};
use super::{Job, Options};
use crate::base::error::{Usage, blame};
use crate::exec::{Counter, Env, Stats, Stream};
use crate::input::Collection;
use crate::lang::plan::{Plan, run_steps};
use crate::output::file::Arrival;
use crate::scan::Reading;
use crate::session::{Driver, Session};

/// How much input a task reads: enough to hide the start of a process, and of a join's table.
const SPLIT: usize = 256 << 20;

/// Beyond this, shares grow instead, since Spark keeps a piece for every pair of tasks.
const MOST_SHARES: usize = 10_000;

pub struct Coordinator {
    job: Job,
    master: String,
    settings: Vec<String>,
    split: usize,
    tasks: Counter,
    shuffled: Counter,
    gathered: Counter,
}

impl Coordinator {
    /// None without `--spark`.
    pub fn new(
        Options { master, settings, split }: Options,
        job: impl FnOnce() -> Result<Job>,
    ) -> Result<Option<Self>> {
        let Some(master) = master else { return Ok(None) };
        let (tasks, shuffled, gathered) = Default::default();
        Ok(Some(Self { job: job()?, master, settings, split: split.unwrap_or(SPLIT), tasks, shuffled, gathered }))
    }

    /// The bytes that a task takes from a shuffle, and the most that are gathered instead of being shuffled.
    fn share_size(&self) -> usize {
        self.split.div_ceil(4)
    }

    /// Prepares and runs `plan`. Spark stops when the stream ends or is dropped.
    fn run<'p>(&self, plan: &'p mut Plan, env: Env<'static>) -> Result<Stream<'p>> {
        let (phases, stats) = (Phase::cut(&plan.pipeline.steps), &env.runtime.stats);
        // What is wrong with the target of an `$out` is best known before the cluster has worked.
        let own = phases.last().map_or(0, Phase::next_step)..plan.pipeline.steps.len();
        prepare(&mut plan.pipeline, own.clone(), env)?;

        let mut cluster = Cluster::start(&self.master, &self.settings)?;
        let collection = plan.collection.as_ref().context("there is no input to divide")?;
        let mut reports = self.scan(&mut cluster, collection, &plan.reading, phases[0].exchange, env)?;
        let mut number = 0;
        let (sizes, fault) = loop {
            let exchange = phases[number].exchange;
            let failed = reports.iter().position(|report| report.fault.is_some());
            reports.truncate(failed.map_or(usize::MAX, |at| at + 1));
            stats.name_skipped(reports.iter().flat_map(|report| report.skipped.clone()));
            // It has been blamed on its stage already.
            let fault = failed.and_then(|at| reports[at].fault.take()).map(|text| blame(anyhow!(text), ""));
            let sizes: Vec<_> = reports.iter().map(|report| report.size).collect();
            let size = sizes.iter().sum::<u64>() as usize;
            match fault {
                Some(fault) if exchange != Exchange::Gather => return Err(fault),
                _ if exchange == Exchange::Gather || size <= self.share_size() => break (sizes, fault),
                _ => number += 1,
            }
            self.shuffled.add(size);
            let route = Route::new(exchange, &reports, size.div_ceil(self.share_size()).min(MOST_SHARES));
            let (shares, route) = (route.shares(), &serde_json::to_string(&Order::Route(route))?);
            cluster.ask(&Command::Shuffle { sizes: &sizes, route, shares, order: &self.order(number)? })?;
            reports = self.collect(&mut cluster, shares, phases[number].exchange, stats)?;
        };

        self.gathered.add(sizes.iter().sum::<u64>() as usize);
        cluster.ask(&Command::Fetch { sizes: &sizes, batch: self.share_size() })?;
        let rest = phases[number].next_step();
        prepare(&mut plan.pipeline, rest..own.start, env)?;
        let steps = &plan.pipeline.steps;
        let input = phases[number].receive(steps, cluster.into_blocks().chain(fault.map(Err)), env)?;
        run_steps(&steps[rest..], input, env)
    }

    fn order(&self, phase: usize) -> Result<String> {
        Ok(serde_json::to_string(&Order::Run { job: Box::new(self.job.clone()), phase })?)
    }

    /// Runs the first phase, and again without cuts in any file where a guessed boundary proves wrong.
    fn scan(
        &self,
        cluster: &mut Cluster,
        collection: &Collection,
        reading: &Reading,
        exchange: Exchange,
        env: Env,
    ) -> Result<Vec<Report>> {
        let (mut unsplit, stats) = (HashSet::new(), &env.runtime.stats);
        loop {
            // Where damage is skipped, a wrong guess would pass for damage.
            let may_guess = |feed| !env.runtime.options.skip_invalid && !unsplit.contains(&feed);
            let indexed = divide_by_index(collection, reading, self.split, env)?;
            let portions = indexed.map_or_else(|| divide(collection, self.split, may_guess), Ok)?;
            let texts = portions.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
            cluster.ask(&Command::Scan { order: &self.order(0)?, portions: texts })?;
            let reports = self.collect(cluster, portions.len(), exchange, stats)?;
            // Every range up to the first that failed is proven to start at a boundary.
            if reports.iter().find(|report| report.fault.is_some()).is_none_or(|first| first.misguessed.is_none()) {
                return Ok(reports);
            }
            unsplit.extend(reports.iter().filter_map(|report| report.misguessed));
            reports.iter().for_each(|report| count(report.counts.map(u64::wrapping_neg), stats));
        }
    }

    /// The reports of a phase's tasks, in order. They end early at a fault that is sure to end the job.
    fn collect(&self, cluster: &mut Cluster, tasks: usize, exchange: Exchange, stats: &Stats) -> Result<Vec<Report>> {
        self.tasks.add(tasks);
        let (mut reports, mut sound): (Vec<Option<Report>>, _) = ((0..tasks).map(|_| None).collect(), 0);
        while let Some(text) = cluster.answer()? {
            let report: Report = serde_json::from_slice(&text)?;
            // A task that ran twice may report twice.
            if let Some(slot @ None) = reports.get_mut(report.task) {
                count(report.counts, stats);
                *slot = Some(report);
            }
            sound += reports[sound..].iter().take_while(|it| it.as_ref().is_some_and(|it| it.fault.is_none())).count();
            let first_failed = reports.get(sound).and_then(Option::as_ref);
            if exchange != Exchange::Gather && first_failed.is_some_and(|report| report.misguessed.is_none()) {
                reports.truncate(sound + 1);
                break;
            }
        }
        reports.into_iter().collect::<Option<_>>().context("a Spark task ended without a report")
    }
}

impl Driver for Coordinator {
    fn drive(&mut self, plan: &mut Plan, session: &Session) -> Result<u64> {
        ensure!(
            !plan.is_sequential,
            anyhow!("--spark cannot run a script that keeps state in global variables").context(Usage)
        );
        session.deliver(plan, Arrival::Stored, |plan| self.run(plan, session.env))
    }

    fn explain(&self, plan: &Plan) -> Vec<String> {
        let mut lines = vec![String::new(), format!("on Spark, at {}", self.master)];
        lines.extend(phase::explain(&plan.pipeline.steps));
        if Phase::cut(&plan.pipeline.steps).len() > 1 {
            let most = indicatif::BinaryBytes(self.share_size() as u64);
            lines.push(format!("a shuffle of up to {most} is gathered instead, and all that follows runs here"));
        }
        lines
    }

    fn figures(&self) -> Option<(&str, String)> {
        let [shuffled, gathered] = [&self.shuffled, &self.gathered].map(|bytes| DecimalBytes(bytes.get()));
        Some(("spark", format!("{} tasks, shuffled {shuffled}, gathered {gathered}", self.tasks.get())))
    }
}

fn count(counts: [u64; 5], stats: &Stats) {
    counters(stats).into_iter().zip(counts).for_each(|(counter, n)| counter.add(n as usize));
}
