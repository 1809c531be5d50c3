//! Hints for a `$match` that passed nothing, lest a slip in it be taken for a gap in the data.
//!
//! A filter that the scanner applies is looked into afterwards, by reading the input again. A later one has its input
//! surveyed on the way. Either is left alone from the first document that passes.

mod head;
mod question;
mod survey;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use indicatif::HumanCount;

use crate::exec::diagnostics::{HINT, say};
use crate::exec::{Env, Stream};
use crate::lang::plan::Plan;
use crate::scan::{self, Reading};
use crate::value::Needs;
use head::Head;
use survey::Survey;

/// What is seen of the filters of one run.
pub struct Watch {
    early_passed: AtomicBool,
    /// For each step, if it is a `$match`.
    steps: Vec<Option<(Survey, AtomicBool)>>,
    /// None if the input can be read again.
    head: Option<Head>,
}

impl Watch {
    pub fn new(plan: &Plan, is_piped: bool) -> Self {
        let filters = plan.pipeline.steps.iter().map(|step| step.stage.filter());
        let steps = filters.map(|filter| Some((Survey::of(filter?), false.into()))).collect();
        let head = (is_piped && plan.early_filter.is_some()).then(Head::default);
        Self { early_passed: plan.early_filter.is_none().into(), steps, head }
    }

    /// As [`Plan::run`].
    pub fn run<'p>(&'p self, plan: &'p Plan, env: Env<'p>) -> Result<Stream<'p>> {
        let input = match (&plan.collection, &self.head) {
            (Some(collection), Some(head)) => scan::stream_feeds(head.tap(collection.feeds()), &plan.reading, env),
            (Some(collection), None) => scan::stream(collection, &plan.reading, env),
            (None, _) => Stream::empty(),
        };
        let mut steps = plan.pipeline.steps.iter().zip(&self.steps);
        steps.try_fold(input.noting(&self.early_passed), |input, (step, watched)| {
            let Some((survey, passed)) = watched else { return step.run(input, env) };
            let input = input.peeking(
                || !passed.load(Relaxed) && survey.is_open(),
                |documents| documents.iter().for_each(|document| survey.see(*document)),
            );
            Ok(step.run(input, env)?.noting(passed))
        })
    }

    /// Gives the hints, after a run that read all it wanted to.
    pub fn report(&self, plan: &Plan, env: Env) {
        let mut hints = self.early_hints(plan, env).unwrap_or_default();
        for (step, watched) in plan.pipeline.steps.iter().zip(&self.steps) {
            if let Some((survey, _)) = watched.as_ref().filter(|(_, passed)| !passed.load(Relaxed)) {
                hints.extend(survey.hints(step.label, "the documents that reach it"));
            }
        }
        hints.iter().chain(&plan.doubts).for_each(|hint| say(HINT, "hint", hint));
    }

    fn early_hints(&self, plan: &Plan, env: Env) -> Option<Vec<String>> {
        let (filter, label) = plan.early_filter.as_ref().filter(|_| !self.early_passed.load(Relaxed))?;
        let (survey, collection) = (Survey::of(filter), plan.collection.as_ref()?);
        let (whole, total) = (Reading::everything(), env.runtime.stats.documents_read.get());
        let among = if let Some(head) = &self.head {
            // The copy may well end inside a document.
            let _ = survey.read(scan::stream_feeds(head.feed().map(Ok).into_iter(), &whole, env), u64::MAX);
            match survey.documents() {
                seen if seen < total => format!("the first {} documents of the pipe", HumanCount(seen)),
                _ => "the input".to_owned(),
            }
        } else {
            // Whole documents offer near names, and the rest of the input is read for the filter's fields alone.
            if !survey.read(scan::stream(collection, &whole, env), survey::NAMED_DOCUMENTS).ok()? && survey.is_open() {
                let mut needs = Needs::default();
                survey.add_needs(&mut needs);
                survey.drain(scan::stream(collection, &Reading { needs, ..Reading::everything() }, env), env).ok()?;
            }
            "the input".to_owned()
        };
        Some(survey.hints(label, &among))
    }
}
