//! From a parsed pipeline to a plan: compiling stages, rewriting them, and working out what to read.

mod compiler;
mod explain;
mod growth;
mod hint;

mod pipeline;
mod preview;
mod rewrite;
pub mod server_only;
mod view;

use anyhow::Result;

pub use compiler::{Compiler, Site};

pub use pipeline::{Pipeline, Step, run_steps};

use crate::base::error::blame;
use crate::exec::{Env, Stream};
use crate::input::Collection;
use crate::lang::query::Filter;
use crate::lang::stage::{Distribution, Flow};
use crate::scan::{Reading, Top};
use crate::value::{Needs, Spec};

/// A pipeline together with its input: the whole command, or the other side of a join.
///
/// Its life: [`Compiler::plan`], then [`Self::optimize`] and [`Self::prepare`] once, then any number of runs.
#[derive(Default)]
pub struct Plan {
    pub collection: Option<Collection>,
    pub reading: Reading,
    /// The leading `$match`, if the scanner applies it, and its label.
    pub early_filter: Option<(Filter, &'static str)>,
    pub pipeline: Pipeline,
    /// As [`Compiler::is_sequential`].
    pub is_sequential: bool,
    /// As [`Compiler::doubts`].
    pub doubts: Vec<String>,
}

impl Compiler {
    /// Compiles `stages` behind whatever makes `collection`'s documents of what is stored: buckets, views.
    pub fn plan(&mut self, collection: Option<Collection>, stages: Spec) -> Result<Plan> {
        let mut plan = Plan { collection: collection.clone(), reading: Reading::everything(), ..Plan::default() };
        let steps = &mut plan.pipeline.steps;
        if let Some(collection) = &collection {
            steps.extend(
                collection.unpacker().map(|stage| Step::implied("unpacking time-series buckets", Box::new(stage))),
            );
            let view = view::stages(collection, self.collation, self.arena)?;
            steps.extend(self.pipeline(view, Some(collection))?.steps);
        }
        let written = self.behind(&mut plan, |c| c.pipeline(stages, collection.as_ref()))?;
        plan.pipeline.steps.extend(written.steps);

        if plan.reading.binds_source {
            plan.bind_source();
        }
        Ok(plan)
    }

    /// Compiles what reads the documents of `plan`, so that `$$SOURCE` is theirs.
    pub fn behind<T>(&mut self, plan: &mut Plan, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mark = self.variables.mark();
        let compiled = self.scoped(|c| {
            c.variables.offer_source(plan.has_source());
            compile(c)
        });
        if self.variables.take_source_uses(mark) {
            plan.bind_source();
        }
        compiled
    }
}

impl Plan {
    /// Whether each of its documents can have a `$$SOURCE`.
    pub fn has_source(&self) -> bool {
        self.collection.is_some() && self.pipeline.steps.iter().all(|step| step.stage.keeps_source())
    }

    /// As [`crate::lang::stage::Stage::written`].
    pub fn written(&self) -> Option<u64> {
        self.pipeline.steps.last()?.stage.written()
    }

    pub fn bind_source(&mut self) {
        self.reading.binds_source = true;
        self.pipeline.bind_source();
    }

    /// `after` is what is read of the results. Without this call, the stages run as written on whole documents.
    pub fn optimize(&mut self, after: Needs) {
        self.reading.needs = self.pipeline.needs(after);
        let steps = &mut self.pipeline.steps;
        let (reading, mut deciding) = (&mut self.reading, Needs::default());
        if let Some(filter) = steps.first().and_then(|first| first.stage.filter()).cloned() {
            let label = steps.remove(0).label;
            filter.add_needs(&mut deciding);
            self.early_filter = Some((filter.clone(), label));
            let sieved = filter.clone();
            reading.sieves.push(Box::new(move || sieved.sieve()));
            reading.filter = Some(Box::new(move |row| filter.matches(row).map_err(|error| blame(error, label))));
        }
        if let Some(Distribution::Sorted { key, limit: Some(limit @ 1..=Top::MOST_BY_INDEX) }) =
            steps.first().map(|first| first.stage.distribution())
        {
            let top = || Top { key: key.clone(), limit: limit as usize };
            reading.first = self.early_filter.as_ref().is_none_or(|(filter, _)| !filter.is_unsure()).then(top);
            let mut with_key = deciding.clone();
            key.add_needs(&mut with_key);
            // The sort turns documents away too, so doing it earlier pays only by what is not decoded.
            if limit <= Top::MOST && !with_key.covers(&reading.needs) {
                (reading.top, deciding) = (Some(top()), with_key);
            }
        }
        reading.deciding = (reading.filter.is_some() || reading.top.is_some()).then_some(deciding);
        let consumer = steps.iter().map(|step| step.stage.flow()).find(|flow| *flow > Flow::Streaming);
        self.reading.large_tasks = consumer == Some(Flow::Condensing);
    }

    pub fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.pipeline.prepare(env)
    }

    pub fn run<'p>(&'p self, env: Env<'p>) -> Result<Stream<'p>> {
        let input = match &self.collection {
            Some(collection) => crate::scan::stream(collection, &self.reading, env),
            None => Stream::empty(),
        };
        self.pipeline.run(input, env)
    }
}
