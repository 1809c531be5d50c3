//! `$graphLookup`: a breadth-first search in an [`Index`].

use anyhow::{Result, bail};
use hashbrown::HashSet;

use super::index::{Index, Key};
use super::probe::{Values, each_value};
use super::search::Search;
use super::{MOST_JOINED, field_path, other_side};
use crate::exec::{Emit, Env, Stream};
use crate::lang::expr::Expr;
use crate::lang::plan::{Compiler, Plan};
use crate::lang::query::{Filter, reach};
use crate::lang::stage::{Flow, Stage, Stages, one};
use crate::value::{ArenaVec, Collation, Meter, Needs, Path, Row, Spec, Value, compare, key, named};

struct GraphLookup {
    other: Plan,
    index: Option<Index>,
    start: Expr,
    from: Path,
    to: Path,
    target: Path,
    max_depth: i64,
    depth_field: Option<Path>,
    filter: Filter,
    collation: Collation,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let names = [
        "from",
        "startWith",
        "connectFromField",
        "connectToField",
        "as",
        "maxDepth?",
        "depthField?",
        "restrictSearchWithMatch?",
    ];
    let [collection, start, from, to, target, max_depth, depth_field, filter] = named(spec, names)?;
    let max_depth = match max_depth {
        Value::Missing => i64::MAX,
        _ => max_depth.as_i64().filter(|n| *n >= 0).ok_or_else(|| max_depth.expected("a depth of 0 or more"))?,
    };
    let collection = other_side(c, collection, Value::Missing)?;
    let mut other = c.plan(collection, Value::array([], c.arena))?;
    let filter =
        c.behind(&mut other, |c| if filter.is_missing() { Ok(Filter::default()) } else { c.filter(filter) })?;
    one(GraphLookup {
        other,
        index: None,
        start: c.expr(start)?,
        from: field_path(from)?,
        to: field_path(to)?,
        target: field_path(target)?,
        max_depth,
        depth_field: (!depth_field.is_missing()).then(|| field_path(depth_field)).transpose()?,
        filter,
        collation: c.collation,
    })
}

impl GraphLookup {
    fn search(&self, row: &Row, emit: Emit) -> Result<()> {
        let Some(index) = &self.index else { bail!("the other side of the join was not prepared") };
        let (mut frontier, mut next) = (Values::new(), Values::new());
        each_value(self.start.eval(row)?, &[], &mut |value| frontier.push(value));
        let (mut searched, mut visited) = (HashSet::new(), HashSet::new());
        let (mut items, mut gathered) = (ArenaVec::new_in(row.arena), Meter::up_to(MOST_JOINED));
        for depth in 0..=self.max_depth {
            // In the order of their keys, which decides the order of the results.
            frontier.sort_unstable_by(|a, b| compare(*a, *b, self.collation));
            for value in frontier.iter().filter(|value| searched.insert(key::to_vec(**value, self.collation))) {
                Search::new(index, &[Key::new(*value, self.collation)]).all(|found| {
                    if visited.insert(found.position) && self.filter.matches(&index.row_of(found, row))? {
                        let document = found.keep(row.arena);
                        each_value(document.into(), &self.from.0, &mut |value| next.push(value));
                        let with_depth = |field: &Path| field.set(document, Value::Long(depth), row.arena).into();
                        items.push(self.depth_field.as_ref().map_or(gathered.count(document)?, with_depth));
                    }
                    Ok(())
                })?;
            }
            if next.is_empty() {
                break;
            }
            frontier = std::mem::take(&mut next);
        }
        emit(&row.with_document(self.target.set(row.document, items.into(), row.arena)))
    }
}

impl Stage for GraphLookup {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| self.search(row, emit)))
    }

    fn flow(&self) -> Flow {
        Flow::OneToOne
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        let mut foreign = after.under(&self.target.0).cloned().unwrap_or_default();
        foreign.add_indexed(&self.from.0);
        foreign.add_indexed(&self.to.0);
        self.filter.add_needs(&mut foreign);
        self.other.optimize(foreign);
        after.overwrite(&self.target.0);
        self.start.add_needs(&mut after);
        after
    }

    fn preserves(&self, path: &Path) -> bool {
        path.0.first().is_some_and(|first| *first != self.target.0[0])
    }

    fn prepare(&mut self, env: Env<'static>) -> Result<()> {
        self.other.prepare(env)?;
        // Unlike in `$lookup`, null does not find a missing field.
        let index = Index::build(self.other.run(env)?, env, self.collation, |row, keys| {
            reach::each(&self.to, row.document, |value| {
                keys.extend((!value.is_missing()).then(|| Key::new(value, self.collation)))
            });
        });
        self.index = Some(index?);
        Ok(())
    }

    fn explain(&self) -> Vec<String> {
        let other = self.other.explain().into_iter().map(|line| format!("    {line}"));
        [format!("hashes the other side once, by {}", self.to)].into_iter().chain(other).collect()
    }
}
