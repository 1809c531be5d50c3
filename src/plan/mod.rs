//! From a parsed pipeline to a plan: compiling stages, rewriting them, and working out what to read.

mod compiler;
mod explain;
mod growth;
mod needs;
mod pipeline;
mod rewrite;
pub mod server_only;
mod view;

use anyhow::Result;

pub use compiler::{Compiler, Place};
pub use needs::Needs;
pub use pipeline::{Pipeline, Step};

use crate::exec::{Env, Stream};
use crate::expr::Variable;
use crate::expr::variable::Meaning;
use crate::input::Collection;
use crate::scan::{Reading, Sieve};
use crate::stage::Flow;
use crate::value::Spec;

/// A pipeline together with its input: the whole command, or the other side of a join.
///
/// Its life: [`Compiler::plan`], then [`Self::optimize`] and [`Self::prepare`] once, then any number of runs.
pub struct Plan {
    pub collection: Option<Collection>,
    pub reading: Reading,
    pub pipeline: Pipeline,
}

impl Compiler {
    /// Compiles `stages` behind whatever makes `collection`'s documents of what is stored: buckets, views.
    pub fn plan(&mut self, collection: Option<Collection>, stages: Spec) -> Result<Plan> {
        let mut pipeline = Pipeline::default();
        self.scoped(|c| {
            let mark = c.variables.mark();
            c.variables.define(b"SOURCE", Meaning::Bound(Variable::SOURCE));
            if let Some(collection) = &collection {
                let unpack = |stage| Step::implied("unpacking time-series buckets", stage);
                pipeline.steps.extend(collection.unpacker().map(unpack));
                let view = view::stages(collection, c.collation, c.arena)?;
                pipeline.steps.extend(c.pipeline(view, Some(collection))?.steps);
            }
            pipeline.steps.extend(c.pipeline(stages, collection.as_ref())?.steps);
            let binds_source = c.variables.used_since(mark).any(|variable| variable == Variable::SOURCE);
            Ok(Plan { collection, reading: Reading { binds_source, ..Reading::everything() }, pipeline })
        })
    }
}

impl Plan {
    /// `after` is what is read of the results. Without this call, the stages run as written on whole documents.
    pub fn optimize(&mut self, after: Needs) {
        self.reading.needs = self.pipeline.needs(after);
        let steps = &mut self.pipeline.steps;
        if let Some((filter, label)) = rewrite::take_leading_filter(steps) {
            let mut needs = Needs::default();
            filter.add_needs(&mut needs);
            self.reading.sieve = Some(Sieve { filter, needs, label });
        }
        let consumer = steps.iter().map(|step| step.stage.flow()).find(|flow| *flow > Flow::Streaming);
        self.reading.large_tasks = consumer == Some(Flow::Condensing);
    }

    pub fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.pipeline.prepare(env)?;
        self.reading.scout = self.pipeline.steps.first().and_then(|first| first.stage.scout());
        Ok(())
    }

    pub fn run<'p>(&'p self, env: Env<'p>) -> Result<Stream<'p>> {
        let input = match &self.collection {
            Some(collection) => crate::scan::stream(collection, &self.reading, env),
            None => Stream::empty(),
        };
        self.pipeline.run(input, env)
    }
}
