//! The accumulators by name.

use anyhow::Result;

use super::best::{Best, End, keyed_output};
use super::collect::{Flatten, MergeObjects, Push};
use super::deviation::Deviation;
use super::ends::{FirstN, LastN};
use super::pick::{Extreme, First, Last};
use super::quantile::Quantiles;
use super::set::AddToSet;
use super::sum::Sum;
use super::{Accumulation, Build, counted, unary};
use crate::lang::plan::Compiler;
use crate::lang::table::{Entry, Kind, Table};
use crate::value::{Spec, Value};

pub static ACCUMULATORS: Table<Build> = Table {
    kind: Kind::Accumulator,
    families: &[
        ("Statistics", STATISTICS),
        ("Picking", PICKING),
        ("Collecting", COLLECTING),
        ("JavaScript", crate::lang::script::ACCUMULATORS),
    ],
};

const STATISTICS: &[Entry<Build>] = &[
    Entry::new("$sum", "Adds up the numbers.", (r#"{$sum: "$pages"}"#, "2746"), |c, spec| match spec {
        Value::Int(1) => Ok(Accumulation::count()),
        _ => unary(c, spec, Sum::TOTAL),
    }),
    Entry::new("$avg", "The mean of the numbers.", (r#"{$avg: "$sequelTo"}"#, "1.5"), |c, spec| {
        unary(c, spec, Sum::MEAN)
    }),
    Entry::new("$count", "Counts the documents.", ("{$count: {}}", "3"), |_, spec| {
        super::no_arguments(spec).map(|()| Accumulation::count())
    }),
    Entry::new(
        "$stdDevPop",
        "The standard deviation of the numbers, as a population.",
        (r#"{$stdDevPop: "$sequelTo"}"#, "0.5"),
        |c, spec| unary(c, spec, Deviation::Population),
    ),
    Entry::new(
        "$stdDevSamp",
        "The standard deviation of the numbers, as a sample.",
        (r#"{$stdDevSamp: "$_id"}"#, "1.0"),
        |c, spec| unary(c, spec, Deviation::Sample),
    ),
    Entry::new(
        "$median",
        "The middle number, estimated once there are a thousand or so.",
        (r#"{$median: {input: "$pages", method: "approximate"}}"#, "1088.0"),
        |c, spec| Quantiles::median(c, spec).map(|(input, quantiles)| Accumulation::new(input, quantiles)),
    ),
    Entry::new(
        "$percentile",
        "The numbers at the given fractions of the way up, estimated once there are a thousand or so.",
        (r#"{$percentile: {input: "$pages", p: [0.1, 0.9], method: "approximate"}}"#, "[218.0, 1440.0]"),
        |c, spec| Quantiles::percentile(c, spec).map(|(input, quantiles)| Accumulation::new(input, quantiles)),
    ),
];

const PICKING: &[Entry<Build>] = &[
    Entry::new("$min", "The least value that is not null.", (r#"{$min: "$pages"}"#, "218"), |c, spec| {
        unary(c, spec, Extreme::least(c.collation).with_ties(!c.site.earlier_wins_ties))
    }),
    Entry::new("$max", "The greatest value that is not null.", (r#"{$max: "$pages"}"#, "1440"), |c, spec| {
        unary(c, spec, Extreme::greatest(c.collation).with_ties(!c.site.earlier_wins_ties))
    }),
    Entry::new("$first", "The value in the first document.", (r#"{$first: "$pages"}"#, "218"), |c, spec| {
        unary(c, spec, First)
    }),
    Entry::new("$last", "The value in the last document.", (r#"{$last: "$pages"}"#, "1088"), |c, spec| {
        unary(c, spec, Last)
    }),
    Entry::new(
        "$minN",
        "The n least values that are not null.",
        (r#"{$minN: {input: "$pages", n: 2}}"#, "[218, 1088]"),
        |c, spec| counted(c.named(spec, ["n", "input"])?, Best::values(End::Low, c.collation)),
    ),
    Entry::new(
        "$maxN",
        "The n greatest values that are not null.",
        (r#"{$maxN: {input: "$pages", n: 2}}"#, "[1440, 1088]"),
        |c, spec| counted(c.named(spec, ["n", "input"])?, Best::values(End::High, c.collation)),
    ),
    Entry::new(
        "$firstN",
        "The values in the first n documents.",
        (r#"{$firstN: {input: "$pages", n: 2}}"#, "[218, 1440]"),
        |c, spec| counted(c.named(spec, ["n", "input"])?, FirstN),
    ),
    Entry::new(
        "$lastN",
        "The values in the last n documents.",
        (r#"{$lastN: {input: "$pages", n: 2}}"#, "[1440, 1088]"),
        |c, spec| counted(c.named(spec, ["n", "input"])?, LastN),
    ),
    Entry::new(
        "$top",
        "The output of the document that sorts first.",
        (r#"{$top: {sortBy: {pages: -1}, output: "$title"}}"#, r#""War and Peace""#),
        |c, spec| sorted(c, spec, Best::output(End::Low)),
    ),
    Entry::new(
        "$bottom",
        "The output of the document that sorts last.",
        (r#"{$bottom: {sortBy: {pages: -1}, output: "$_id"}}"#, "1"),
        |c, spec| sorted(c, spec, Best::output(End::High)),
    ),
    Entry::new(
        "$topN",
        "The outputs of the n documents that sort first.",
        (r#"{$topN: {n: 2, sortBy: {pages: -1}, output: "$_id"}}"#, "[2, 3]"),
        |c, spec| sorted(c, spec, Best::outputs(End::Low)),
    ),
    Entry::new(
        "$bottomN",
        "The outputs of the n documents that sort last.",
        (r#"{$bottomN: {n: 2, sortBy: {pages: -1}, output: "$_id"}}"#, "[3, 1]"),
        |c, spec| sorted(c, spec, Best::outputs(End::High)),
    ),
];

const COLLECTING: &[Entry<Build>] = &[
    Entry::new("$push", "An array of the values.", (r#"{$push: "$pages"}"#, "[218, 1440, 1088]"), |c, spec| {
        unary(c, spec, Push)
    }),
    Entry::new(
        "$addToSet",
        "An array of the distinct values, in the order first seen.",
        (r#"{$addToSet: "$language"}"#, r#"["English", "Russian"]"#),
        |c, spec| unary(c, spec, AddToSet(c.collation)),
    ),
    Entry::new(
        "$concatArrays",
        "Joins the arrays.",
        (r#"{$concatArrays: "$shelf"}"#, "[0, 0, 3, 4, 6, 8]"),
        |c, spec| unary(c, spec, Flatten(Push)),
    ),
    Entry::new(
        "$setUnion",
        "The distinct items of the arrays, in the order first seen.",
        (r#"{$setUnion: "$subjects"}"#, r#"["Jazz Age", "Wealth", "War"]"#),
        |c, spec| unary(c, spec, Flatten(AddToSet(c.collation))),
    ),
    Entry::new(
        "$mergeObjects",
        "Merges the documents, with the latest value of each field.",
        (r#"{$mergeObjects: {n: "$pages"}}"#, "{n: 1088}"),
        |c, spec| unary(c, spec, MergeObjects),
    ),
];

fn sorted(c: &mut Compiler, spec: Spec, best: Best) -> Result<Accumulation> {
    counted(keyed_output(c, spec, best)?, best)
}
