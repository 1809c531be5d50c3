//! `$lookup`.
//!
//! The part of its pipeline that no outer document affects runs once, into an [`Index`]. The rest runs per
//! document, on what a [`Search`] finds there.

use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use smallvec::SmallVec;

use super::branch::Branch;
use super::few::Few;
use super::index::{Index, Key};
use super::joined::{Joined, Target};
use super::probe::{Fields, Probe};
use super::search::Search;
use super::{field_path, makes_documents, other_side};
use crate::base::error::blame;
use crate::base::lock;
use crate::exec::{Env, Sorter, Stream, Task};
use crate::lang::expr::Expr;
use crate::lang::plan::{Compiler, Pipeline, Plan, Step};
use crate::lang::query::Filter;
use crate::lang::stage::select::Match;
use crate::lang::stage::{Distribution, Flow, Stage, Stages, one};
use crate::scan;
use crate::value::{
    Batch, Builder, Document, Needs, Pass, Path, Row, SortKey, Spec, Value, Variable, bson, named, with_scratch,
};

struct Lookup {
    once: Plan,
    index: Option<Index>,
    probe: Probe,
    /// The values for which alone the other side is read.
    few: Option<Few>,
    /// The `$match` that led the pipeline.
    filter: Filter,
    /// The `$sort` that followed it, and its label. The other side is sorted once instead.
    order: Option<(SortKey, &'static str)>,
    each: Pipeline,
    variables: Vec<(Variable, Expr)>,
    /// The last variable that is declared outside the pipeline.
    outer: Variable,
    target: Target,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [from, local, foreign, variables, stages, target] =
        named(spec, ["from?", "localField?", "foreignField?", "let?", "pipeline?", "as"])?;
    let [local, foreign, variables, stages] =
        [local, foreign, variables, stages].map(|it| if it.is_nullish() { Value::Missing } else { it });
    let [local, foreign] = [local, foreign].map(|it| if matches!(it, Value::String([])) { Value::Missing } else { it });
    let target = Target { path: field_path(target)?, unwind: None };
    let fields = match (local, foreign) {
        (Value::Missing, Value::Missing) if !stages.is_missing() => None,
        (Value::Missing, _) | (_, Value::Missing) => bail!("it needs both localField and foreignField, or a pipeline"),
        _ => Some(Fields { local: field_path(local)?, foreign: field_path(foreign)? }),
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
    let (variables, outer, mut each): (_, _, Pipeline) = c.behind(&mut once, |c| {
        let variables = variables.iter().map(|field| c.variables.declare(field.name)).collect::<Result<Vec<_>>>()?;
        let outer = c.variables.latest();
        let each = c.pipeline(if stages.is_missing() { none } else { stages }, collection.as_ref())?;
        anyhow::Ok((variables.into_iter().zip(values).collect(), outer, each))
    })?;
    if once.reading.binds_source {
        each.bind_source();
    }
    let fixed = match fields {
        None => each.steps.iter().take_while(|step| !step.is_correlated).count(),
        // The fields are matched against what `$documents` gives.
        Some(_) if collection.is_none() => {
            ensure!(!each.steps[0].is_correlated, "with localField, $documents cannot use variables");
            1
        }
        Some(_) => 0,
    };
    once.pipeline.steps.extend(each.steps.drain(..fixed));
    let (probe, filter) = (Probe { fields, branches: Vec::new(), collation: c.collation }, Filter::default());
    one(Lookup { once, index: None, probe, few: None, filter, order: None, each, variables, outer, target })
}

impl Lookup {
    /// Takes the filter and the sort that lead the pipeline out of it, and does once what it can of their work.
    fn hoist(&mut self) {
        let (once, each) = (&mut self.once.pipeline.steps, &mut self.each.steps);
        while let Some(filter) = each.first().and_then(|step| step.stage.filter()) {
            let is_fixed =
                |part: &Filter| part.paths().is_some() && !part.uses(&|expr| expr.reads_variables() || expr.can_fail());
            let (fixed, varying): (Vec<_>, Vec<_>) = filter.parts().partition(is_fixed);
            self.filter = Filter::all_of([&self.filter].into_iter().chain(&varying));
            once.push(Step { stage: Box::new(Match(Filter::all_of(&fixed))), ..each.remove(0) });
        }
        self.probe.branches = Branch::all(&self.filter, self.outer, self.probe.collation);
        if let Some(Distribution::Sorted { key, .. }) = each.first().map(|step| step.stage.distribution())
            && !self.once.reading.binds_source
        {
            self.order = Some((key.clone(), each.remove(0).label));
        }
    }

    /// The other side, in the order in which a search is to give it.
    fn foreign<'p>(&'p self, env: Env<'p>) -> Result<Stream<'p>> {
        let input = self.once.run(env)?;
        let Some((key, _)) = &self.order else { return Ok(input) };
        let sorted = Sorter::sort(input, env, |row, position, records| {
            // A document that cannot be sorted is an error only if it is joined. It goes first, for `sift` to find.
            let write_key = |out: &mut Vec<u8>| {
                let start = out.len();
                out.push(1);
                if key.write(row.document, out).is_err() {
                    out.truncate(start);
                    out.push(0);
                }
            };
            records.push(position, write_key, |out| bson::write_document(row.document, out))
        });
        Ok(sorted?.into_documents(env))
    }

    /// Whether a document that a search found is joined. `is_first` holds until one is.
    #[inline(always)]
    fn sift(&self, row: &Row, is_first: &mut bool) -> Result<bool> {
        let passes = self.filter.matches(row)?;
        if let Some((key, label)) = &self.order
            && passes
            && std::mem::take(is_first)
        {
            key.write(row.document, &mut Vec::new()).map_err(|error| blame(error, label))?;
        }
        Ok(passes)
    }

    /// Finds the keys of all the documents first, so that their look-ups wait for memory side by side.
    fn join_batch(&self, index: &Index, batch: &mut Batch, env: Env, pass: Pass) {
        let mut searches = Builder::new(batch.len(), batch.shared.arena);
        batch.each(|_, row| {
            let mut row = *row;
            for (variable, value) in &self.variables {
                row = row.bind(*variable, value.eval(&row)?);
            }
            let keys = self.probe.local_keys(&row);
            keys.first().into_iter().for_each(|key| index.prefetch_stretch(key));
            searches.push((row.bindings, keys));
            Ok(())
        });
        searches.items().iter().filter_map(|(_, keys)| keys.first()).for_each(|key| index.prefetch_records(key));
        let mut joined = Joined::new(&self.target, batch, pass);
        let is_plain = self.each.steps.is_empty() && self.order.is_none() && self.filter.nodes().next().is_none();
        let outcome = searches.items().iter().try_for_each(|&(bindings, keys)| {
            match is_plain {
                true => Search::new(index, keys).all(
                    #[inline(always)]
                    |found| joined.add(found.document, found.lasting),
                ),
                false => self.join(index, keys, &Row { bindings, ..batch.shared }, env, &mut joined),
            }?;
            joined.advance()
        });
        if let Err((at, error)) = joined.finish(outcome) {
            batch.fail(at, error);
        }
    }

    /// Adds what the pipeline makes of the documents that `keys` find. `row` has the variables bound.
    #[inline(never)]
    fn join<'a>(&self, index: &'a Index, keys: &[Key], row: &Row, env: Env, joined: &mut Joined<'a, '_>) -> Result<()> {
        let (search, row) = (Search::new(index, keys), *row);
        if self.each.steps.is_empty() {
            let mut is_first = true;
            return with_scratch(|arena| {
                search.all(|found| {
                    arena.reset();
                    let passes = self.sift(&index.row_of(found, &Row { arena, ..row }), &mut is_first)?;
                    if passes { joined.add(found.document, found.lasting) } else { Ok(()) }
                })
            });
        }
        // The outer document's `$$SOURCE` must not show through once a stage has lost that of the others.
        let hidden = self.once.reading.binds_source.then(|| row.bind(Variable::SOURCE, Value::Missing));
        let env = env.nested(hidden.unwrap_or(row).bindings);
        // A task for each `$$SOURCE`. They run one after another, and each takes the search on from the last.
        let mut runs = SmallVec::<[_; 1]>::new();
        let mut add_run = |position| {
            if runs.last().is_none_or(|(_, last)| position > *last) {
                let (source, last) = index.source_at(position);
                runs.push((source.map_or(row, |source| row.bind(Variable::SOURCE, source)).bindings, last));
            }
            Ok(())
        };
        match index.source_at(0) {
            (_, u64::MAX) => add_run(0)?,
            _ => Search::new(index, keys).all(|found| add_run(found.position))?,
        }
        let search = &Mutex::new(search);
        let tasks = runs.into_iter().map(|(bindings, last)| {
            Task::new(Env { bindings, ..env }, move |emit| {
                let mut is_first = true;
                with_scratch(|arena| {
                    lock(search).up_to(last, |found| {
                        arena.reset();
                        let row = Row::new(found.document, arena, bindings);
                        if self.sift(&row, &mut is_first)? { emit(&row) } else { Ok(()) }
                    })
                })
            })
        });
        self.each.run(Stream::new(tasks), env)?.for_each(&mut |result| joined.add(result.document, None))
    }
}

impl Stage for Lookup {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let Some(index) = &self.index else { bail!("the other side of the join was not prepared") };
        let input = self.few.iter().fold(input, |input, few| few.guard(input, env));
        Ok(input.transform_batches(env, move |batch, pass| self.join_batch(index, batch, env, pass)))
    }

    fn flow(&self) -> Flow {
        if self.target.unwind.is_some() { Flow::Streaming } else { Flow::OneToOne }
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        let mut foreign = self.each.needs(after.under(&self.target.path.0).cloned().unwrap_or_default());
        self.hoist();
        self.probe.fields.iter().for_each(|fields| foreign.add_indexed(&fields.foreign.0));
        self.once.optimize(foreign);
        after.overwrite(&self.target.path.0);
        self.variables.iter().for_each(|(_, value)| value.add_needs(&mut after));
        self.probe.fields.iter().for_each(|fields| after.add_indexed(&fields.local.0));
        after
    }

    /// Setting the target turns whatever is on its way into a document.
    fn preserves(&self, path: &Path) -> bool {
        path.0.first().is_some_and(|first| *first != self.target.path.0[0])
            && self.target.unwind.as_ref().is_none_or(|it| it.preserves(path))
    }

    fn absorb(&mut self, next: &dyn Stage) -> bool {
        let unwind = next.unwind().filter(|unwind| unwind.path == self.target.path && self.target.unwind.is_none());
        unwind.map(|unwind| self.target.unwind = Some(unwind.clone())).is_some()
    }

    fn spared_by_preview(&self, env: Env) -> Option<u64> {
        let Plan { collection, early_filter, pipeline, .. } = &self.once;
        let is_stored =
            pipeline.steps.is_empty() && early_filter.as_ref().is_none_or(|(filter, _)| !filter.is_unsure());
        scan::indexed_size(collection.as_ref().filter(|_| is_stored && self.probe.fields.is_some())?, env)
    }

    fn preview(&mut self, input: Stream) {
        let Probe { fields: Some(fields), collation, .. } = &self.probe else { return };
        self.few = Few::gather(input, fields);
        if let Some(few) = self.few.clone() {
            let (foreign, collation) = (fields.foreign.clone(), *collation);
            self.once.reading.sieves.push(Box::new(move || few.sieve(&foreign, collation)));
        }
    }

    fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.once.prepare(env)?;
        self.each.prepare(env)?;
        let index =
            Index::build(self.foreign(env)?, env, self.probe.collation, |row, keys| self.probe.foreign_keys(row, keys));
        self.index = Some(index?);
        Ok(())
    }

    fn explain(&self) -> Vec<String> {
        let order = self.order.as_ref().map(|(_, label)| format!("sorts it once, for {label}"));
        let indented = |lines: Vec<String>| lines.into_iter().map(|line| format!("    {line}"));
        let each = (!self.each.steps.is_empty()).then(|| "then, for each document:".to_owned());
        [self.probe.explain()]
            .into_iter()
            .chain(indented(self.once.explain()))
            .chain(indented(Vec::from_iter(order)))
            .chain(each)
            .chain(indented(self.each.explain()))
            .collect()
    }
}
