//! Stages that choose documents and leave them as they are.

use anyhow::{Result, ensure};

use super::{Changes, Distribution, Flow, Order, Stage, StageEntry, Stages, one};
use crate::exec::{Env, Stream};
use crate::lang::expr::Expr;
use crate::lang::expr::variable::{self, Variables};
use crate::lang::plan::Compiler;
use crate::lang::query::Filter;
use crate::value::{Arena, Document, Needs, Row, Spec, Value};

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$match",
        "Keeps the documents that pass a query.",
        ("{$match: {pages: {$gt: 1000}}}, {$project: {_id: 1}}", "[{_id: 2}, {_id: 3}]"),
        build_match,
    ),
    StageEntry::new(
        "$limit",
        "Keeps the first N documents, and stops reading.",
        ("{$limit: 1}, {$project: {_id: 1}}", "[{_id: 1}]"),
        |_, spec| one(Slice { skip: 0, limit: Some(count(spec, 1)?) }),
    ),
    StageEntry::new(
        "$skip",
        "Drops the first N documents.",
        ("{$skip: 2}, {$project: {_id: 1}}", "[{_id: 3}]"),
        |_, spec| one(Slice { skip: count(spec, 0)?, limit: None }),
    ),
    StageEntry::new(
        "$documents",
        "Starts a pipeline with the given documents instead of an input.",
        ("{$documents: [{n: 1}, {n: {$add: [1, 1]}}]}", "[{n: 1}, {n: 2}]"),
        documents,
    ),
];

fn build_match(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    c.site.is_match = true;
    // A join whose filter is lost on its own variable joins nothing, which the result does not give away.
    if let Some(stray) = stray_variable(spec, &c.variables).filter(|_| !c.site.within.is_empty()) {
        c.doubts.push(format!("{}: {}", c.site.label, variable::explain_as_text(stray)));
    }
    one(Match(c.filter(spec)?))
}

fn stray_variable(query: Spec, variables: &Variables) -> Option<Spec> {
    let fields = query.as_document().into_iter().flatten().filter(|field| field.name != b"$expr");
    let mut parts = query.as_array().into_iter().flatten().chain(fields.map(Spec::from));
    let is_stray = variable::name_in(query).is_some_and(|name| variables.meaning(name.as_bytes()).is_some());
    is_stray.then_some(query).or_else(|| parts.find_map(|part| stray_variable(part, variables)))
}

pub struct Match(pub Filter);

impl Stage for Match {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.filter_map(env, |row| Ok(self.0.matches(row)?.then_some(row.document))))
    }

    fn flow(&self) -> Flow {
        Flow::Streaming
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        self.0.add_needs(&mut after);
        after
    }

    fn changes(&self) -> Changes {
        Changes::Nothing
    }

    fn needs_order(&mut self, after: Order) -> Order {
        after
    }

    fn filter(&self) -> Option<&Filter> {
        Some(&self.0)
    }

    fn absorb(&mut self, next: &dyn Stage) -> bool {
        next.filter().map(|next| self.0 = Filter::all_of([&self.0, next])).is_some()
    }
}

/// `$skip`, then `$limit`.
#[derive(Clone, Copy)]
pub struct Slice {
    skip: u64,
    limit: Option<u64>,
}

impl Slice {
    /// How many documents it takes of its input, unless it takes all.
    pub fn end(self) -> Option<u64> {
        self.limit.map(|limit| self.skip.saturating_add(limit))
    }
}

fn count(spec: Spec, least: u64) -> Result<u64> {
    let count = spec.as_i64().and_then(|n| u64::try_from(n).ok()).filter(|n| *n >= least);
    count.ok_or_else(|| spec.expected(&format!("a whole number, {least} or more")))
}

impl Stage for Slice {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.slice(self.skip, self.limit, env))
    }

    fn flow(&self) -> Flow {
        Flow::Ordered
    }

    fn needs(&mut self, after: Needs) -> Needs {
        after
    }

    fn changes(&self) -> Changes {
        Changes::Nothing
    }

    fn distribution(&self) -> Distribution<'_> {
        Distribution::Prefix { limit: self.end() }
    }

    fn slice(&self) -> Option<Slice> {
        Some(*self)
    }

    fn absorb(&mut self, next: &dyn Stage) -> bool {
        let Some(next) = next.slice() else { return false };
        let left = self.limit.map(|limit| limit.saturating_sub(next.skip));
        *self = Self { skip: self.skip.saturating_add(next.skip), limit: left.into_iter().chain(next.limit).min() };
        true
    }

    fn explain(&self) -> Vec<String> {
        Vec::from_iter(self.end().map(|end| format!("stops its input at document {end}")))
    }
}

pub struct Documents(Expr);

fn documents(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    ensure!(c.site.is_first, "it can only be the first stage");
    ensure!(c.site.collection.is_none(), "it takes the place of an input, so it cannot run on a collection");
    ensure!(!c.site.is_in_facet, "it cannot stand inside a $facet");
    one(Documents(c.expr(spec)?))
}

impl Stage for Documents {
    fn run<'p>(&'p self, _: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(Stream::once(env, move |emit| {
            let (arena, mut scratch) = (Arena::new(), Arena::new());
            let documents = self.0.eval(&Row::new(Document::EMPTY, &arena, env.bindings))?;
            let Value::Array(documents) = documents else { return Err(documents.expected("an array of documents")) };
            documents.iter().try_for_each(|item| {
                scratch.reset();
                emit(&Row::new(item.as_document().ok_or_else(|| item.expected("a document"))?, &scratch, env.bindings))
            })
        }))
    }

    fn keeps_source(&self) -> bool {
        false
    }

    fn flow(&self) -> Flow {
        Flow::Ordered
    }
}
