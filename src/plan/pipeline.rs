//! A list of compiled stages.

use anyhow::{Result, anyhow, ensure};

use super::{Compiler, Needs, Place};
use crate::error::Mark;
use crate::exec::{Env, Stream, blame};
use crate::expr::variable::Meaning;
use crate::input::Collection;
use crate::stage::{Flow, STAGES, Stage};
use crate::value::{Field, Spec};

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
    /// It may give another result for the same input: it reads an outer variable, or draws lots.
    pub is_correlated: bool,
    pub stage: Box<dyn Stage>,
}

impl Compiler {
    /// Compiles an array of stages that runs on `collection`.
    pub fn pipeline(&mut self, stages: Spec, collection: Option<&Collection>) -> Result<Pipeline> {
        let stages: Vec<_> = stages.as_array().ok_or_else(|| stages.expected("an array of stages"))?.iter().collect();
        ensure!(stages.len() <= MAX_STAGES, "a pipeline is limited to {MAX_STAGES} stages");
        let outer = self.place.clone();
        let within: Vec<_> = outer.within.iter().copied().chain(Some(outer.name).filter(|n| !n.is_empty())).collect();
        let steps = self.scoped(|c| {
            let mut steps = Vec::new();
            for (at, spec) in stages.iter().enumerate() {
                let (is_first, is_last) = (at == 0, at + 1 == stages.len());
                let (within, collection) = (within.clone(), collection.cloned());
                let selects =
                    |field: &Field| matches!(field.name, b"$match" | b"$sort" | b"$skip" | b"$limit" | b"$unset");
                let sees_stored = steps.iter().flat_map(|step: &Step| &step.written).all(selects);
                c.place = Place { within, is_first, is_last, sees_stored, collection, ..outer };
                c.stage(*spec, at + 1, &mut steps)?;
            }
            Ok(steps)
        });
        self.place = outer;
        steps.map(|steps| Pipeline { steps })
    }

    fn stage(&mut self, spec: Spec, number: usize, steps: &mut Vec<Step>) -> Result<()> {
        let outer = if self.place.label.is_empty() { String::new() } else { format!(" in {}", self.place.label) };
        let numbered = |error| blame(error, format!("stage {number}{outer}").leak());
        let field = only_field(spec).map_err(numbered)?;
        let entry = STAGES.find(field.name).map_err(numbered)?;
        let label = &*format!("stage {number} ({}){outer}", entry.about.name).leak();
        (self.place.label, self.place.name) = (label, entry.about.name);
        let mark = self.variables.mark();
        let stages = (entry.build)(self, field.value).map_err(|error| blame(error, label)).at(field.name)?;
        if stages.iter().any(|stage| stage.flow() >= Flow::Blocking) {
            let reason = "is gone once documents are sorted or grouped: keep it with an earlier $set";
            self.variables.define(b"SOURCE", Meaning::Unavailable(reason));
        }
        let is_correlated = self.variables.used_since(mark).next().is_some() || draws_lots(spec);
        steps.extend(stages.into_iter().map(|stage| Step { label, written: vec![field], is_correlated, stage }));
        Ok(())
    }
}

fn draws_lots(spec: Spec) -> bool {
    let is_random =
        |name: &[u8]| matches!(name, b"$rand" | b"$sample" | b"$sampleRate" | b"$createUUID" | b"$createObjectId");
    spec.as_array().into_iter().flatten().any(draws_lots)
        || spec.as_document().into_iter().flatten().any(|field| is_random(field.name) || draws_lots(field.value))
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
        super::rewrite::apply(&mut self.steps);
        self.steps.iter_mut().rev().fold(after, |after, step| step.stage.needs(after))
    }

    pub fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.steps.iter_mut().try_for_each(|Step { label, stage, .. }| {
            stage.prepare(Env { label, ..env }).map_err(|error| blame(error, label))
        })
    }

    pub fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        self.steps.iter().try_fold(input, |input, step| step.run(input, env))
    }
}

impl Step {
    pub fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        self.stage.run(input, Env { label: self.label, ..env }).map_err(|error| blame(error, self.label))
    }
}
