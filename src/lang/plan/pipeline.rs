//! A list of compiled stages.

use anyhow::{Result, anyhow, ensure};

use super::{Compiler, Site};
use crate::base::error::{Mark, blame};
use crate::exec::{Env, Stream};
use crate::input::Collection;
use crate::lang::stage::{Changes, STAGES, Stage};
use crate::value::{Field, Needs, Spec, Variable};

/// How many stages a pipeline may have. MongoDB takes 1,000.
const MAX_STAGES: usize = 2000;

/// Its life: [`Compiler::pipeline`], then [`Self::needs`] and [`Self::prepare`] once, then any number of runs.
#[derive(Default)]
pub struct Pipeline {
    pub steps: Vec<Step>,
}

pub struct Step {
    /// As in `stage 2 ($group)`.
    pub label: &'static str,
    /// The stages, as written, whose work this one does.
    pub written: Vec<Field<'static>>,
    /// It may give another result for the same input: it reads an outer variable, or is volatile.
    pub is_correlated: bool,
    pub reads_source: bool,

    pub stage: Box<dyn Stage>,
}

impl Compiler {
    /// Compiles an array of stages that runs on `collection`.
    pub fn pipeline(&mut self, stages: Spec, collection: Option<&Collection>) -> Result<Pipeline> {
        let stages: Vec<_> = stages.as_array().ok_or_else(|| stages.expected("an array of stages"))?.iter().collect();
        ensure!(stages.len() <= MAX_STAGES, "a pipeline is limited to {MAX_STAGES} stages");
        let mut outer = std::mem::take(&mut self.site);
        let within = outer.within.iter().copied().chain(Some(outer.name).filter(|name| !name.is_empty())).collect();
        self.site = Site { within, is_in_facet: outer.is_in_facet, collection: collection.cloned(), ..Site::default() };
        let steps = self.scoped(|c| {
            let mut steps = Vec::<Step>::new();
            for (at, spec) in stages.iter().enumerate() {
                (c.site.label, c.site.is_first, c.site.is_last) = (outer.label, at == 0, at + 1 == stages.len());
                c.site.sees_stored = steps.iter().all(|step| step.stage.changes() <= Changes::DropsFields);
                (c.site.earlier_wins_ties, c.site.is_volatile, c.site.is_match) = (false, false, false);
                c.stage(*spec, at + 1, &mut steps)?;
                outer.is_volatile |= c.site.is_volatile;
            }
            super::growth::measure(&mut steps);
            Ok(steps)
        });
        self.site = outer;
        steps.map(|steps| Pipeline { steps })
    }

    fn stage(&mut self, spec: Spec, number: usize, steps: &mut Vec<Step>) -> Result<()> {
        let outer = if self.site.label.is_empty() { String::new() } else { format!(" in {}", self.site.label) };
        let numbered = |error| blame(error, format!("stage {number}{outer}").leak());
        let field = only_field(spec).map_err(numbered)?;
        let entry = STAGES.find(field.name).map_err(numbered)?;
        let label = &*format!("stage {number} ({}){outer}", entry.about.name).leak();
        (self.site.label, self.site.name) = (label, entry.about.name);
        let mark = self.variables.mark();
        let stages = (entry.build)(self, field.value).map_err(|error| blame(error, label)).at(field.name)?;
        if !self.site.is_first {
            stages.iter().for_each(|stage| self.site.near.pass(&**stage));
        }
        if !stages.iter().all(|stage| stage.keeps_source()) {
            self.variables.offer_source(false);
        }
        let is_correlated = self.variables.used_since(mark).any(|it| it != Variable::SOURCE) || self.site.is_volatile;
        let reads_source = self.variables.used_source_since(mark);
        steps.extend(stages.into_iter().map(|stage| Step {
            written: vec![field],
            is_correlated,
            reads_source,
            ..Step::implied(label, stage)
        }));
        Ok(())
    }
}

fn only_field(spec: Spec) -> Result<Field<'static>> {
    let mut fields = spec.as_document().into_iter().flatten();
    match (fields.next(), fields.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(extra)) => Err(anyhow!("each stage needs its own pair of braces")).at(extra.name),
        _ => Err(spec.expected("a stage, such as {$match: {…}}")),
    }
}

impl Pipeline {
    /// Rewrites the stages, and gives what they read of the input if `after` is read of the output.
    pub fn needs(&mut self, after: Needs) -> Needs {
        super::rewrite::apply(&mut self.steps, after)
    }

    /// As [`Stage::bind_source`].
    pub fn bind_source(&mut self) {
        self.steps.iter_mut().for_each(|step| step.stage.bind_source());
    }

    pub fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.steps.iter_mut().try_for_each(|step| step.prepare(env))
    }

    pub fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        run_steps(&self.steps, input, env)
    }
}

pub fn run_steps<'p>(steps: &'p [Step], input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
    steps.iter().try_fold(input, |input, step| step.run(input, env))
}

impl Step {
    /// One that the user did not write.
    pub fn implied(label: &'static str, stage: Box<dyn Stage>) -> Self {
        Self { label, written: Vec::new(), is_correlated: false, reads_source: false, stage }
    }

    pub fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.stage.prepare(Env { label: self.label, ..env }).map_err(|error| blame(error, self.label))
    }

    pub fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        self.stage.run(input, Env { label: self.label, ..env }).map_err(|error| blame(error, self.label))
    }
}
