//! The projection of `find`, which adds `$slice`, `$elemMatch` and the positional `.$` to that of `$project`.

use anyhow::{Context, Result, bail, ensure};

use super::Reshape;
use super::parse::{self, Dialect, Leaf};
use super::tree::{Action, set_within};
use crate::base::error::Mark;
use crate::exec::{Env, Stream};
use crate::lang::expr::Expr;
use crate::lang::expr::array::slice;
use crate::lang::plan::Compiler;
use crate::lang::query::Filter;
use crate::lang::stage::{Flow, Stage, Stages, one};
use crate::value::{Arena, Array, Document, Field, Needs, Path, Row, Spec, Value, named};

/// Arrays are cut first, and the rest is an ordinary projection, whose expressions see the uncut document.
struct Find {
    slices: Vec<Slice>,
    positional: Option<Positional>,
    reshape: Reshape,
}

pub fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [filter, projection] = named(spec, ["filter?", "projection"])?;
    let leaves = parse::leaves(projection, Dialect::Find)?;
    if leaves.is_empty() {
        return Ok(Vec::new());
    }
    let picks = |leaf: &Leaf| leaf.operator("$elemMatch").is_some();
    let slices: Vec<_> = leaves.iter().filter_map(Slice::new).collect();
    let mut positional = None;
    for leaf in leaves.iter().filter(|leaf| leaf.is_positional) {
        let check = || {
            ensure!(leaf.flag() == Some(true), leaf.value.expected("1 or true for a positional projection"));
            ensure!(positional.is_none(), "a projection can have only one positional field");
            ensure!(!leaves.iter().any(picks), "a projection cannot have both a positional field and $elemMatch");
            Ok(())
        };
        check().at(leaf.written)?;
        positional = Some(Positional::new(c, &leaf.path, filter)?);
    }
    let ordinary = leaves.iter().filter(|leaf| !picks(leaf) && Slice::new(leaf).is_none());
    let is_inclusion = parse::is_inclusion(ordinary)?.unwrap_or(slices.is_empty() && leaves.iter().any(picks));
    let tree = parse::projection(&leaves, is_inclusion, |leaf| match leaf.operator("$elemMatch") {
        Some(_) => first_matching(c, leaf).map(Action::Compute),
        None if Slice::new(leaf).is_some() => Ok(Action::Keep),
        None => leaf.action(c),
    })?;
    one(Find { slices, positional, reshape: Reshape(tree) })
}

impl Stage for Find {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| {
            let document = self.positional.as_ref().map_or(Ok(row.document), |positional| positional.cut(row))?;
            let document = self.slices.iter().fold(document, |document, it| it.cut(document, &it.path.0, row.arena));
            emit(&row.with_document(self.reshape.0.apply(document, row)?))
        }))
    }

    fn flow(&self) -> Flow {
        Flow::OneToOne
    }

    fn needs(&mut self, after: Needs) -> Needs {
        let mut needs = self.reshape.needs(after);
        if let Some(Positional { path, conditions }) = &self.positional {
            needs.add_under(&path.0, Needs::default());
            conditions.iter().for_each(|(_, filter)| filter.add_needs(&mut needs));
        }
        needs
    }
}

struct Slice {
    path: Path,
    start: i32,
    count: usize,
}

impl Slice {
    /// `{$slice: count}` or `{$slice: [start, count]}`. Any other form is the expression operator.
    fn new(leaf: &Leaf) -> Option<Self> {
        let number = |value: Spec| value.as_f64().map(|number| number as i32);
        let (start, count) = match leaf.operator("$slice")? {
            Value::Array(pair) if pair.len() == 2 => (number(pair.get(0))?, number(pair.get(1)).filter(|n| *n > 0)?),
            count => number(count).map(|count| (count.min(0), count))?,
        };
        Some(Self { path: leaf.path.clone(), start, count: count.unsigned_abs() as usize })
    }

    /// An array on the way is entered, but not an array inside it.
    fn cut<'a>(&self, document: Document<'a>, names: &[&'a [u8]], arena: &'a Arena) -> Document<'a> {
        let [name, rest @ ..] = names else { return document };
        let within = |value: Value<'a>| value.as_document().map_or(value, |inner| self.cut(inner, rest, arena).into());
        let cut = match document.get(name) {
            Value::Array(items) if rest.is_empty() => slice(items, self.start, self.count, arena),
            Value::Array(items) => Value::array(items.iter().map(within), arena),
            value => within(value),
        };
        document.with(name, cut, arena)
    }
}

/// The place of the first item that passes `filter` as the only one of the array at `path`.
fn first_passing<'a>(filter: &Filter, path: &[&'a [u8]], items: Array<'a>, row: &Row<'a>) -> Result<Option<usize>> {
    for (at, item) in items.iter().enumerate() {
        let alone = Value::array([item], row.arena);
        let document = path.iter().rfold(alone, |value, name| Value::document([(*name, value)], row.arena));
        if filter.matches(&row.with_document(document.as_document().unwrap_or(Document::EMPTY)))? {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

/// `{field: {$elemMatch: query}}`.
fn first_matching(c: &mut Compiler, leaf: &Leaf) -> Result<Expr> {
    let &[name] = &leaf.path.0[..] else { bail!("$elemMatch can project only a top-level field, not {}", leaf.path) };
    let filter = c.filter(Value::document([(name, leaf.value)], c.arena))?;
    Ok(Expr::lazy([Expr::Field(leaf.path.clone())], move |args, row| {
        let Value::Array(items) = args[0].eval(row)? else { return Ok(Value::Missing) };
        let found = first_passing(&filter, &[name], items, row)?;
        Ok(found.map_or(Value::Missing, |at| Value::array([items.get(at)], row.arena)))
    }))
}

/// `{"field.$": 1}`, which keeps the item at the place where the filter matched in an array.
struct Positional {
    path: Path,
    /// The parts of the filter that can give a place. Of those that do, the first counts.
    conditions: Vec<(Path, Filter)>,
}

/// The operators that match one item, in the order in which MongoDB tries them. It keeps the last place found.
const PLACING: [&str; 17] = [
    "$elemMatch",
    "$lte",
    "$lt",
    "$eq",
    "$gt",
    "$gte",
    "$regex",
    "$mod",
    "$exists",
    "$in",
    "$bitsAllSet",
    "$bitsAllClear",
    "$bitsAnySet",
    "$bitsAnyClear",
    "$type",
    "$geoWithin",
    "$geoIntersects",
];

/// One operator of a filter: its place in [`PLACING`], its path, and what follows the path.
type Test = (usize, &'static [u8], Spec);

impl Positional {
    fn new(c: &mut Compiler, path: &Path, filter: Spec) -> Result<Self> {
        let mut tests = Vec::new();
        gather_tests(filter, &mut tests, c.arena);
        tests.sort_by_key(|(rank, path, _)| (*rank, *path));
        let compile =
            |(_, path, test): Test| Ok((Path::split(path), c.filter(Value::document([(path, test)], c.arena))?));
        Ok(Self { path: path.clone(), conditions: tests.into_iter().rev().map(compile).collect::<Result<_>>()? })
    }

    fn cut<'a>(&self, row: &Row<'a>) -> Result<Document<'a>> {
        let Some((names, items)) = first_array(&self.path, row.document) else { return Ok(row.document) };
        let mut places = self.conditions.iter().filter_map(|(path, filter)| {
            let (names, items) = first_array(path, row.document)?;
            first_passing(filter, names, items, row).transpose()
        });
        let place =
            places.next().with_context(|| format!("the filter picks no item of an array for {}.$", self.path))??;
        let item = items.get(place);
        ensure!(!item.is_missing(), "the filter picks place {place} of another array, and {} is shorter", self.path);
        Ok(set_within(row.document, names, Value::array([item], row.arena), row.arena))
    }
}

/// The first array on `path`, and the names that lead to it.
fn first_array<'p, 'a>(path: &'p Path, mut document: Document<'a>) -> Option<(&'p [&'static [u8]], Array<'a>)> {
    for (at, name) in path.0.iter().enumerate() {
        match document.get(name) {
            Value::Array(items) => return Some((&path.0[..=at], items)),
            value => document = value.as_document()?,
        }
    }
    None
}

fn gather_tests(filter: Spec, tests: &mut Vec<Test>, arena: &'static Arena) {
    for Field { name, value } in filter.as_document().into_iter().flatten() {
        match (name, value) {
            (b"$and" | b"$or", Value::Array(parts)) if name == b"$and" || parts.len() == 1 => {
                parts.iter().for_each(|part| gather_tests(part, tests, arena));
            }
            ([b'$', ..], _) => {}
            _ => gather_operators(name, value, tests, arena),
        }
    }
}

fn gather_operators(path: &'static [u8], value: Spec, tests: &mut Vec<Test>, arena: &'static Arena) {
    let rank = |name: &[u8]| PLACING.iter().position(|known| known.as_bytes() == name);
    let is_operator = |field: Field<'static>| parse::is_operator(field.name);
    let Some(operators) = value.as_document().filter(|fields| fields.iter().next().is_some_and(is_operator)) else {
        let implied: &[u8] = if matches!(value, Value::Regex(_)) { b"$regex" } else { b"$eq" };
        return tests.extend(rank(implied).map(|rank| (rank, path, value)));
    };
    for Field { name, value } in operators {
        match (name, value) {
            (b"$all", Value::Array(items)) => items.iter().for_each(|item| gather_operators(path, item, tests, arena)),
            (b"$exists", _) if !value.is_true() => {}
            _ => {
                let options = if name == b"$regex" { operators.get("$options") } else { Value::Missing };
                let test = Value::document([(name, value), (b"$options", options)], arena);
                tests.extend(rank(name).map(|rank| (rank, path, test)));
            }
        }
    }
}
