//! `$lookup`.
//!
//! The part of its pipeline that no outer document affects runs once, into an [`Index`]. The rest runs per
//! document, on what the index finds.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use smallvec::SmallVec;

use super::index::{Found, Index, Keys};
use super::probe::Probe;
use super::{MOST_JOINED, field_path, makes_documents, other_side};
use crate::exec::{Emit, Env, Stream, Task};
use crate::lang::expr::Expr;
use crate::lang::plan::{Compiler, Pipeline, Plan, Step};
use crate::lang::query::Filter;
use crate::lang::stage::reshape::Unwind;
use crate::lang::stage::select::Match;
use crate::lang::stage::{Flow, Stage, Stages, one};
use crate::scan::Prefetcher;
use crate::value::{
    Arena, ArenaVec, Collation, Document, Meter, Needs, Path, Row, Spec, Value, Variable, bson, named, with_scratch,
};

struct Lookup {
    once: Plan,
    index: Option<Arc<Index>>,
    probe: Probe,
    /// The other parts of the `$match` from which the probe was taken.
    filter: Filter,
    each: Pipeline,
    variables: Vec<(Variable, Expr)>,
    target: Path,
    /// A following `$unwind` of the target, so that no array is built.
    unwind: Option<Unwind>,
    collation: Collation,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [from, local, foreign, variables, stages, target] =
        named(spec, ["from?", "localField?", "foreignField?", "let?", "pipeline?", "as"])?;
    let [local, foreign, variables, stages] =
        [local, foreign, variables, stages].map(|it| if it.is_nullish() { Value::Missing } else { it });
    let [local, foreign] = [local, foreign].map(|it| if matches!(it, Value::String([])) { Value::Missing } else { it });
    let target = field_path(target)?;
    let probe = match (local, foreign) {
        (Value::Missing, Value::Missing) if !stages.is_missing() => Probe::Everything,
        (Value::Missing, _) | (_, Value::Missing) => bail!("it needs both localField and foreignField, or a pipeline"),
        _ => Probe::Fields { local: field_path(local)?, foreign: field_path(foreign)? },
    };
    ensure!(variables.is_missing() || !stages.is_missing(), "variables in let are of use only to a pipeline");
    let variables = match variables {
        Value::Missing => Document::EMPTY,
        _ => variables.as_document().ok_or_else(|| variables.expected("a document of variables for let"))?,
    };
    let values = variables.iter().map(|field| c.expr(field.value)).collect::<Result<Vec<_>>>()?;
    // As in MongoDB, the documents take the collection's place.
    let from = if from.as_str().is_some() && makes_documents(stages) { Value::Missing } else { from };
    let collection = other_side(c, from, stages)?;
    let none = Value::array([], c.arena);
    let mut once = c.plan(collection.clone(), none)?;
    let (variables, mut each): (_, Pipeline) = c.behind(&mut once, |c| {
        let variables = variables.iter().map(|field| c.variables.declare(field.name)).collect::<Result<Vec<_>>>()?;
        let each = c.pipeline(if stages.is_missing() { none } else { stages }, collection.as_ref())?;
        anyhow::Ok((variables.into_iter().zip(values).collect(), each))
    })?;
    if once.reading.binds_source {
        each.bind_source();
    }
    let (filter, collation) = (Filter::default(), c.collation);
    let mut lookup = Lookup { once, index: None, probe, filter, each, variables, target, unwind: None, collation };
    match lookup.probe {
        Probe::Everything => lookup.hoist(),
        // The fields are matched against what `$documents` gives.
        _ if collection.is_none() => {
            ensure!(!lookup.each.steps[0].is_correlated, "with localField, $documents cannot use variables");
            lookup.once.pipeline.steps.push(lookup.each.steps.remove(0));
        }
        _ => {}
    }
    one(lookup)
}

impl Lookup {
    /// Moves the work that is the same for every outer document to the plan that runs once, and finds a probe.
    fn hoist(&mut self) {
        let (once, each) = (&mut self.once.pipeline.steps, &mut self.each.steps);
        once.extend(each.drain(..each.iter().take_while(|step| !step.is_correlated).count()));
        let mut parts = Vec::new();
        while let Some(filter) = each.first().and_then(|step| step.stage.filter()) {
            let is_fixed =
                |part: &Filter| part.paths().is_some() && !part.uses(&|expr| expr.reads_variables() || expr.can_fail());
            let (fixed, varying): (Vec<_>, Vec<_>) = filter.parts().partition(is_fixed);
            parts.extend(varying);
            once.push(Step { stage: Box::new(Match(Filter::all_of(&fixed))), ..each.remove(0) });
        }
        if let Some(at) = parts.iter().position(Probe::can_answer) {
            self.probe = Probe::Comparison(parts.remove(at));
        }
        self.filter = Filter::all_of(&parts);
    }

    /// Gives `take` the documents that `row` joins. Those of a pipeline last only for the call.
    #[inline]
    fn join<'a>(
        &'a self,
        row: &Row<'a>,
        env: Env,
        mut take: impl FnMut(Document, Option<Document<'a>>) -> Result<()>,
    ) -> Result<()> {
        let Some(index) = &self.index else { bail!("the other side of the join was not prepared") };
        let mut row = *row;
        for (variable, value) in &self.variables {
            row = row.bind(*variable, value.eval(&row)?);
        }
        let passes = |found| {
            let row = index.row_of(found, &row);
            match &self.probe {
                Probe::Comparison(comparison) => Ok(self.filter.matches(&row)? && comparison.matches(&row)?),
                _ => self.filter.matches(&row),
            }
        };
        let mut found = SmallVec::<[_; 4]>::new();
        let mut keys = Keys::new();
        self.probe.local_keys(&row, &mut keys)?;
        index.find((&mut keys, matches!(self.probe, Probe::Comparison(_))), row.arena, |one @ (_, document)| {
            match (passes(one)?, self.each.steps.is_empty()) {
                (true, true) => take(document, Some(document))?,
                (true, false) => found.push(one),
                (false, _) => {}
            }
            Ok(())
        })?;
        if self.each.steps.is_empty() {
            return Ok(());
        }
        // The outer document's `$$SOURCE` must not show through once a stage has lost that of the others.
        let hidden = self.once.reading.binds_source.then(|| row.bind(Variable::SOURCE, Value::Missing));
        let env = env.nested(hidden.unwrap_or(row).bindings);
        let source = |(position, _): &Found| index.source_at(*position).map(|(start, _)| start);
        let tasks = found.chunk_by(|a, b| source(a) == source(b)).map(|run| {
            let bindings = index.row_of(run[0], &row).bindings;
            Task::new(Env { bindings, ..env }, move |emit| {
                with_scratch(|scratch| {
                    run.iter().try_for_each(|(_, document)| {
                        scratch.reset();
                        emit(&Row::new(*document, scratch, bindings))
                    })
                })
            })
        });
        let input = Stream::new(SmallVec::<[_; 1]>::from_iter(tasks).into_iter());
        self.each.run(input, env)?.for_each(&mut |result| take(result.document, None))
    }

    fn gather<'a>(&'a self, row: &Row<'a>, env: Env, emit: Emit) -> Result<()> {
        let (mut items, mut gathered, mut buffer) =
            (ArenaVec::new_in(row.arena), Meter::up_to(MOST_JOINED), Vec::new());
        self.join(row, env, |document, lasting| {
            let copy = || {
                buffer.clear();
                buffer.reserve(256);
                bson::write_document(document, &mut buffer);
                Document::raw(row.arena.alloc_slice_copy(&buffer))
            };
            items.push(gathered.count(lasting.unwrap_or_else(copy))?);
            Ok(())
        })?;
        emit(&row.with_document(self.target.set(row.document, items.into(), row.arena)))
    }

    fn emit_each(&self, unwind: &Unwind, row: &Row, env: Env, emit: Emit) -> Result<()> {
        let mut count = 0;
        let mut emit_with = |value: Value, at: Value, arena: &Arena| {
            let document = self.target.set(row.document, value, arena);
            let document = unwind.index.as_ref().map_or(document, |index| index.set(document, at, arena));
            emit(&Row::new(document, arena, row.bindings))
        };
        self.join(row, env, |document, _| {
            count += 1;
            match count {
                // Most joins find few documents, for which a fresh arena is not worth its cost.
                ..8 => emit_with(document.into(), Value::Long(count - 1), row.arena),
                _ => with_scratch(|scratch| emit_with(document.into(), Value::Long(count - 1), scratch)),
            }
        })?;
        if count == 0 && unwind.preserve_empty { emit_with(Value::Missing, Value::Null, row.arena) } else { Ok(()) }
    }
}

impl Stage for Lookup {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, move |row, emit| match &self.unwind {
            Some(unwind) => self.emit_each(unwind, row, env, emit),
            None => self.gather(row, env, emit),
        }))
    }

    fn flow(&self) -> Flow {
        if self.unwind.is_some() { Flow::Streaming } else { Flow::OneToOne }
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        let mut foreign = self.each.needs(after.under(&self.target.0).cloned().unwrap_or_default());
        self.filter.add_needs(&mut foreign);
        self.probe.add_foreign_needs(&mut foreign);
        self.once.optimize(foreign);
        after.overwrite(&self.target.0);
        self.variables.iter().for_each(|(_, value)| value.add_needs(&mut after));
        if let Probe::Fields { local, .. } = &self.probe {
            after.add_indexed(&local.0);
        }
        after
    }

    /// Setting the target turns whatever is on its way into a document.
    fn preserves(&self, path: &Path) -> bool {
        path.0.first().is_some_and(|first| *first != self.target.0[0])
            && self.unwind.as_ref().is_none_or(|it| it.preserves(path))
    }

    fn absorb(&mut self, next: &dyn Stage) -> bool {
        let unwind = next.unwind().filter(|unwind| unwind.path == self.target && self.unwind.is_none());
        unwind.map(|unwind| self.unwind = Some(unwind.clone())).is_some()
    }

    fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.once.prepare(env)?;
        self.each.prepare(env)?;
        let index =
            Index::build(self.once.run(env)?, env, self.collation, |row, keys| self.probe.foreign_keys(row, keys));
        self.index = Some(Arc::new(index?));
        Ok(())
    }

    fn prefetcher(&self) -> Option<Prefetcher> {
        let (Probe::Fields { local, .. }, Some(index)) = (&self.probe, self.index.clone()) else { return None };
        let local = local.clone();
        Some(Box::new(move |documents| index.prefetch(documents.iter().filter_map(|it| local.lend(*it)))))
    }

    fn explain(&self) -> Vec<String> {
        let how = match &self.probe {
            Probe::Everything => "keeps the other side, and goes through all of it for each document".to_owned(),
            Probe::Fields { foreign, .. } => format!("hashes the other side once, by {foreign}"),
            Probe::Comparison(filter) => format!("hashes the other side once, for {}", filter.explain()),
        };
        let indented = |lines: Vec<String>| lines.into_iter().map(|line| format!("    {line}"));
        let each = (!self.each.steps.is_empty()).then(|| "then, for each document:".to_owned());
        [how]
            .into_iter()
            .chain(indented(self.once.explain()))
            .chain(each)
            .chain(indented(self.each.explain()))
            .collect()
    }
}
