//! Stages that group documents by ranges. Each works out a document's bucket, and leaves the rest to a `$group`.

mod auto;
mod granularity;

use anyhow::{Result, anyhow, ensure};

use super::group::Group;
use super::sort::Sort;
use super::{StageEntry, Stages};
use crate::lang::accumulate::Accumulation;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::key::exact_double;
use crate::value::{Document, Spec, Value, compare, named};

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$bucket",
        "Groups documents by the range in which a value falls.",
        (r#"{$bucket: {groupBy: "$pages", boundaries: [0, 500, 2000]}}"#, "[{_id: 0, count: 1}, {_id: 500, count: 2}]"),
        bucket,
    ),
    StageEntry::new(
        "$bucketAuto",
        "Groups documents into ranges that hold about as many each.",
        (
            r#"{$bucketAuto: {groupBy: "$pages", buckets: 2}}"#,
            "[{_id: {min: 218, max: 1440}, count: 2}, {_id: {min: 1440, max: 1440}, count: 1}]",
        ),
        auto::build,
    ),
];

fn bucket(c: &mut Compiler, spec: Spec) -> Result<Stages> {
    let [group_by, given, default, output] = named(spec, ["groupBy", "boundaries", "default?", "output?"])?;
    let collation = c.collation;
    let boundaries = constant(c, given)?.as_array().filter(|_| given.as_array().is_some());
    let boundaries = boundaries.map_or(&[][..], |boundaries| boundaries.to_slice(c.arena));
    ensure!(boundaries.len() >= 2, given.expected("an array of two or more boundaries"));
    for &[lower, upper] in boundaries.array_windows() {
        ensure!(lower.rank() == upper.rank(), "the boundaries {lower} and {upper} are of different types");
        ensure!(compare(lower, upper, collation).is_lt(), "the boundaries must ascend, but {upper} follows {lower}");
    }
    let doubles = boundaries.iter().map(|boundary| exact_double(boundary).filter(|x| !x.is_nan()));
    let doubles = doubles.collect::<Option<Vec<_>>>().map(|doubles| &*doubles.leak());
    let lower_bound = move |value: Value| {
        let passed = match (doubles, exact_double(&value)) {
            (Some(doubles), Some(x)) => doubles.partition_point(|boundary| *boundary <= x),
            _ => boundaries.partition_point(|boundary| compare(*boundary, value, collation).is_le()),
        };
        (1..boundaries.len()).contains(&passed).then(|| boundaries[passed - 1])
    };
    let default = Some(constant(c, default)?).filter(|default| !default.is_missing());
    if let Some(default) = default {
        ensure!(lower_bound(default).is_none(), "the default {default} lies within the boundaries");
    }
    let id = Expr::strict([grouping_value(c, group_by)?], move |[value], _| {
        lower_bound(value)
            .or(default)
            .ok_or_else(|| anyhow!("no bucket holds {}, and there is no default", value.describe()))
    });
    let fields = outputs(c, output)?;
    group_and_sort(
        c,
        id.with_kernel(move |[value], out| *out = lower_bound(*value).or(default).unwrap_or_default()),
        fields,
    )
}

fn constant(c: &mut Compiler, spec: Spec) -> Result<Spec> {
    c.optional(spec)?.constant().ok_or_else(|| spec.expected("a constant"))
}

fn grouping_value(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let text = spec.as_bytes().or_else(|| Some(spec.as_document()?.iter().next()?.name));
    ensure!(
        text.is_some_and(|text| text.starts_with(b"$")),
        spec.expected("groupBy to be a field path or an operator")
    );
    c.expr(spec)
}

type Outputs = Vec<(&'static [u8], Accumulation)>;

/// A missing `output` counts the documents.
fn outputs(c: &mut Compiler, output: Spec) -> Result<Outputs> {
    let one_field = |name: &'static str, value| Document::of([(name, value)], c.arena);
    let output = match output {
        Value::Missing => one_field("count", one_field("$sum", Value::Int(1)).into()),
        _ => output.as_document().ok_or_else(|| output.expected("a document of outputs"))?,
    };
    ensure!(output.get("_id").is_missing(), "an output cannot be named _id, which holds the bucket");
    c.accumulated_fields(output.iter())
}

fn group_and_sort(c: &mut Compiler, id: Expr, fields: Outputs) -> Result<Stages> {
    let by_id = c.sort_key(Value::document([("_id", Value::Int(1))], c.arena))?;
    Ok(vec![Box::new(Group::new(id, fields, c.collation)), Box::new(Sort::new(by_id))])
}
