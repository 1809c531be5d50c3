//! Map-reduce, as a plan of ordinary stages: filter, sort, limit, map, group, finalize and write.

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::counts::Counts;
use super::engine::Function;
use super::reducer::{Reducer, read_key};
use super::source;
use crate::exec::{Env, Stream};
use crate::lang::accumulate::Accumulation;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::lang::stage::group::Group;
use crate::lang::stage::{self, Flow, Stage, StageEntry, Stages};
use crate::value::{Document, Field, Needs, Path, Spec, Value, bson, named};

pub const STAGES: &[StageEntry] = &[StageEntry::new(
    "mapReduce",
    "Groups what a JavaScript function emits by key, and reduces each group with another.",
    (
        r#"{mapReduce: {map: "emit(this.language, 1)", reduce: "Array.sum(arguments[1])"}}"#,
        r#"[{_id: "English", value: 2.0}, {_id: "Russian", value: 1.0}]"#,
    ),
    build,
)];

fn build(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [map, reduce, finalize, query, sort, limit, scope, out, early] =
        named(spec, ["map", "reduce", "finalize?", "query?", "sort?", "limit?", "scope?", "out?", "reduceEarly?"])?;
    if !scope.is_missing() {
        ensure!(c.scope.is_empty(), "only one map-reduce in a pipeline can have a scope");
        c.scope = scope.as_document().ok_or_else(|| scope.expected("a document as scope"))?;
    }
    for helper in c.scope.iter().map(Spec::from) {
        c.is_sequential |= matches!(helper, Value::Code(code) if source::may_keep_state(&code.to_str_lossy(), c.scope));
    }
    let (mut stages, counts) = (Stages::new(), &*Box::leak(Box::<Counts>::default()));
    for (option, name, spec) in [("query", "find filter", query), ("sort", "$sort", sort), ("limit", "$limit", limit)] {
        if !spec.is_missing() {
            stages.extend(built_in(c, name, spec).context(option)?);
        }
    }
    stages.push(Box::new(Map(Function::new(c, "map", map)?, counts)));

    let field = |name: &'static [u8]| Expr::Field(Path(vec![name]));
    let reducer = Reducer { function: Function::new(c, "reduce", reduce)?, counts, is_early: early.is_true() };
    let reduction = Accumulation::new(field(b"pair"), reducer);
    stages.push(Box::new(Group::new(field(b"key"), vec![(b"value", reduction)], c.collation)));

    let function = (!finalize.is_missing()).then(|| Function::new(c, "finalize", finalize)).transpose()?;
    stages.push(Box::new(Finalize(function, counts)));
    stages.extend(output(c, out, reduce, finalize).context("out")?);

    Ok(stages)
}

fn built_in(c: &mut Compiler, name: &str, spec: Spec) -> Result<Stages> {
    (stage::STAGES.find(name.as_bytes())?.build)(c, spec)
}

fn output(c: &mut Compiler, out: Spec, reduce: Spec, finalize: Spec) -> Result<Stages> {
    let options = match out {
        Value::Missing => return Ok(Stages::new()),
        Value::String(_) => return built_in(c, "$out", out),
        Value::Document(_) => named(out, ["inline?", "replace?", "merge?", "reduce?", "db?", "nonAtomic?", "sharded?"]),
        _ => Err(out.expected("the name of a collection, or a document such as {merge: NAME}")),
    };
    let [inline, replace, merge, reduced, db, ..] = options?;
    let arena = c.arena;
    let document = |fields: &[(&'static str, Spec)]| Value::document(fields.iter().copied(), arena);
    let target = |name| if db.is_missing() { name } else { document(&[("db", db), ("coll", name)]) };
    let merging = |name, matched| document(&[("into", target(name)), ("whenMatched", matched)]);
    let set_value = |body, value| {
        let args = Value::array(["$_id".into(), value], arena);
        let call = document(&[(
            "$function",
            document(&[("body", document(&[("$literal", body)])), ("args", args), ("lang", "js".into())]),
        )]);
        document(&[("$project", document(&[("value", call)]))])
    };
    match [inline, replace, merge, reduced].map(|mode| !mode.is_missing()) {
        [true, false, false, false] if inline.is_true() && db.is_missing() => Ok(Stages::new()),
        [false, true, false, false] => built_in(c, "$out", target(replace)),
        [false, false, true, false] => built_in(c, "$merge", merging(merge, "replace".into())),
        [false, false, false, true] => {
            let again = set_value(reduce, Value::array(["$value".into(), "$$new.value".into()], arena));
            let finalized = (!finalize.is_missing()).then(|| set_value(finalize, "$value".into()));
            built_in(c, "$merge", merging(reduced, Value::array([again].into_iter().chain(finalized), arena)))
        }
        _ => bail!("expected {{inline: 1}}, or one of replace, merge and reduce with the name of a collection"),
    }
}

/// Gives `{key, pair}` for each pair that the function emits. `pair` holds the bytes of its key and value, tagged.
struct Map(Function, &'static Counts);

impl Stage for Map {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| {
            let mut pairs: &[u8] = self
                .0
                .with(|engine, map| engine.emitting(|| map.call_on(engine.import(row.document.into())?), row.arena))?;
            let counts = self.1.here();
            counts.input.add(1);
            while !pairs.is_empty() {
                counts.emit.add(1);
                let (key, rest) = bson::split_tagged(pairs);
                let pair;
                (pair, pairs) = pairs.split_at(key.len() + bson::split_tagged(rest).0.len());
                let key = read_key(key);
                let fields = [Field { name: b"key", value: key }, Field { name: b"pair", value: Value::String(pair) }];
                emit(&row.with_document(Document::new(row.arena.alloc(fields))))?;
            }
            Ok(())
        }))
    }

    fn flow(&self) -> Flow {
        Flow::Streaming
    }

    fn needs(&mut self, _: Needs) -> Needs {
        source::needs_of_this(self.0.text)
    }

    fn explain(&self) -> Vec<String> {
        vec!["calls map on each document".to_owned()]
    }
}

/// Gives `{_id, value}` for each group.
struct Finalize(Option<Function>, &'static Counts);

impl Stage for Finalize {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        Ok(input.transform(env, |row, emit| {
            let (key, value) = (row.document.get("_id"), row.document.get("value"));
            let value = self.0.map_or(Ok(value), |finalize| finalize.call([key, value], row.arena))?;
            self.1.here().output.add(1);
            emit(&row.with_document(Document::of([("_id", key), ("value", value)], row.arena)))
        }))
    }

    fn flow(&self) -> Flow {
        Flow::OneToOne
    }

    fn counts(&self) -> Option<String> {
        Some(self.1.totals())
    }

    fn explain(&self) -> Vec<String> {
        vec![if self.0.is_some() { "calls finalize on each key" } else { "gives a document per key" }.to_owned()]
    }
}
