//! A list of compiled stages.

use anyhow::{Result, anyhow, ensure};

use super::{Compiler, Needs, Place};
use crate::error::Mark;
use crate::exec::{Env, Stream, blame};
use crate::expr::Variable;
use crate::input::Collection;
use crate::stage::reshape::{drop_unfetched, gaps};
use crate::stage::sort::Sort;
use crate::stage::{STAGES, Stage};
use crate::value::{Field, Spec};

/// How many stages a pipeline may have. MongoDB takes 1,000.
const MAX_STAGES: usize = 2000;

/// The stages that leave each document as it is.
const SELECTING: &[&str] = &["$match", "$sort", "$skip", "$limit"];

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
    pub reads_source: bool,
    /// It turns documents into BSON, and a later stage may need their gaps.
    pub carries_gaps: bool,
    pub stage: Box<dyn Stage>,
}

impl Compiler {
    /// Compiles an array of stages that runs on `collection`.
    pub fn pipeline(&mut self, stages: Spec, collection: Option<&Collection>) -> Result<Pipeline> {
        let stages: Vec<_> = stages.as_array().ok_or_else(|| stages.expected("an array of stages"))?.iter().collect();
        ensure!(stages.len() <= MAX_STAGES, "a pipeline is limited to {MAX_STAGES} stages");
        let outer = std::mem::take(&mut self.place);
        let within = outer.within.iter().copied().chain(Some(outer.name).filter(|name| !name.is_empty())).collect();
        self.place = Place { within, collection: collection.cloned(), ..Place::default() };
        let steps = self.scoped(|c| {
            let (mut steps, mut reads) = (Vec::new(), Vec::new());
            for (at, spec) in stages.iter().enumerate() {
                (c.place.label, c.place.is_first, c.place.is_last) = (outer.label, at == 0, at + 1 == stages.len());
                c.place.sees_stored = steps.iter().all(|step: &Step| step.is(SELECTING) || step.is(&["$unset"]));
                c.stage(*spec, at + 1, &mut steps)?;
                reads.resize(steps.len(), std::mem::take(&mut c.place.reads));
            }
            if outer.name != "$facet" && collection.is_some_and(|it| it.view_stages().is_empty()) {
                drop_unfetched(&mut steps, reads);
            }
            carry_gaps(&mut steps);
            super::growth::measure(&mut steps);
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
        if !self.place.is_first {
            stages.iter().for_each(|stage| self.place.near.pass(&**stage));
        }
        if !stages.iter().all(|stage| stage.keeps_source()) {
            self.variables.offer_source(false);
        }
        let is_correlated = self.variables.used_since(mark).any(|it| it != Variable::SOURCE) || draws_lots(spec);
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
        let needs = self.steps.iter_mut().rev().fold(after, |after, step| step.stage.needs(after));
        super::rewrite::spare_sorts(&mut self.steps);
        needs
    }

    /// As [`Stage::bind_source`].
    pub fn bind_source(&mut self) {
        self.steps.iter_mut().for_each(|step| step.stage.bind_source());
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

/// Marks each sort between a stage that may leave a gap and one that may fill it.
fn carry_gaps(steps: &mut [Step]) {
    let first = steps.iter().position(|step| !step.is(SELECTING)).unwrap_or(steps.len());
    let last = steps.iter().rposition(Step::fills_gaps).unwrap_or(0);
    for step in steps.iter_mut().take(last).skip(first) {
        step.carries_gaps = step.stage.downcast::<Sort>().is_some();
    }
}

impl Step {
    /// One that the user did not write.
    pub fn implied(label: &'static str, stage: Box<dyn Stage>) -> Self {
        Self { label, written: Vec::new(), is_correlated: false, reads_source: false, carries_gaps: false, stage }
    }

    /// Whether it may put a field in the place that a gap holds.
    pub fn fills_gaps(&self) -> bool {
        self.is(&["$set", "$addFields", "$lookup", "$graphLookup", "$unwind", "$replaceRoot", "$replaceWith"])
    }

    /// Whether it was written as one of `names`.
    pub fn is(&self, names: &[&str]) -> bool {
        self.written.first().is_some_and(|stage| names.iter().any(|name| name.as_bytes() == stage.name))
    }

    pub fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let env = Env { label: self.label, ..env };
        let run = |input| self.stage.run(input, env).map_err(|error| blame(error, self.label));
        if !self.carries_gaps {
            return run(input);
        }
        let input = input.transform(env, |row, emit| emit(&row.with_document(gaps::record(row.document, row.arena))));
        Ok(run(input)?.transform(env, |row, emit| emit(&row.with_document(gaps::restore(row.document, row.arena)))))
    }
}
