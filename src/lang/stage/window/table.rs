//! The window operators by name.

use anyhow::{Result, ensure};

use super::fold::{Fold, Items, Queue, growing};
use super::function::{Build, Builder, Function};
use super::moments::{self, SlidingDeviation};
use super::ordered::{Contenders, Distinct, Ranked, SortedNumbers};
use super::position::{self, Ties};
use super::series;
use crate::lang::accumulate::best::{Best, End, keyed_output};
use crate::lang::accumulate::collect::{Flatten, MergeObjects, Push};
use crate::lang::accumulate::deviation::Deviation;
use crate::lang::accumulate::pick::Extreme;
use crate::lang::accumulate::quantile::Quantiles;
use crate::lang::accumulate::set::AddToSet;
use crate::lang::accumulate::{Accumulator, how_many};
use crate::lang::expr::Expr;
use crate::lang::table::{Entry, Kind, Table};
use crate::value::{Spec, Value};

pub static OPERATORS: Table<Build> = Table {
    kind: Kind::Window,
    families: &[
        ("Ranks and neighbours", RANKS),
        ("Statistics", STATISTICS),
        ("Picking", PICKING),
        ("Collecting", COLLECTING),
        ("Series", SERIES),
    ],
};

const RANKS: &[Entry<Build>] = &[
    Entry::new(
        "$rank",
        "The place in the partition. Equals share one, and the next places are skipped.",
        ("{$rank: {}}", "[1, 2, 3]"),
        |b, spec| position::rank(b, spec, Ties::Skip),
    ),
    Entry::new(
        "$denseRank",
        "The place in the partition. Equals share one, and none is skipped.",
        ("{$denseRank: {}}", "[1, 2, 3]"),
        |b, spec| position::rank(b, spec, Ties::Share),
    ),
    Entry::new(
        "$documentNumber",
        "Numbers the documents of the partition from 1.",
        ("{$documentNumber: {}}", "[1, 2, 3]"),
        |b, spec| position::rank(b, spec, Ties::Ignore),
    ),
    Entry::new(
        "$shift",
        "The value in the document so many places later, or earlier.",
        (r#"{$shift: {output: "$pages", by: 1, default: 0}}"#, "[1440, 1088, 0]"),
        position::shift,
    ),
];

const STATISTICS: &[Entry<Build>] = &[
    Entry::new(
        "$sum",
        "Adds up the numbers in the window.",
        (r#"{$sum: "$pages", window: {documents: ["unbounded", 0]}}"#, "[218, 1658, 2746]"),
        moments::sum::<false>,
    ),
    Entry::new(
        "$avg",
        "The mean of the numbers in the window.",
        (r#"{$avg: "$pages", window: {documents: [-1, 0]}}"#, "[218.0, 829.0, 1264.0]"),
        moments::sum::<true>,
    ),
    Entry::new(
        "$count",
        "Counts the documents in the window.",
        ("{$count: {}, window: {range: [-1, 0]}}", "[1, 2, 2]"),
        position::count,
    ),
    Entry::new(
        "$stdDevPop",
        "The standard deviation of the numbers in the window, as a population.",
        (r#"{$stdDevPop: "$sequelTo", window: {documents: ["unbounded", 0]}}"#, "[null, 0.0, 0.5]"),
        |b, spec| deviation(b, spec, Deviation::Population),
    ),
    Entry::new(
        "$stdDevSamp",
        "The standard deviation of the numbers in the window, as a sample.",
        (r#"{$stdDevSamp: "$_id"}"#, "[1.0, 1.0, 1.0]"),
        |b, spec| deviation(b, spec, Deviation::Sample),
    ),
    Entry::new(
        "$covariancePop",
        "The covariance of the pairs of numbers in the window, as a population.",
        (r#"{$covariancePop: ["$_id", "$pages"], window: {documents: [-1, 0]}}"#, "[0.0, 305.5, -88.0]"),
        |b, spec| moments::covariance(b, spec, Deviation::Population),
    ),
    Entry::new(
        "$covarianceSamp",
        "The covariance of the pairs of numbers in the window, as a sample.",
        (r#"{$covarianceSamp: ["$_id", "$pages"], window: {documents: [-1, 0]}}"#, "[null, 611.0, -176.0]"),
        |b, spec| moments::covariance(b, spec, Deviation::Sample),
    ),
    Entry::new(
        "$median",
        "The middle number in the window.",
        (
            r#"{$median: {input: "$pages", method: "approximate"}, window: {documents: [-1, 0]}}"#,
            "[218.0, 218.0, 1088.0]",
        ),
        |b, spec| Quantiles::median(b.c, spec).and_then(|asked| quantiles(b, asked)),
    ),
    Entry::new(
        "$percentile",
        "The numbers at the given fractions of the way up the window.",
        (
            r#"{$percentile: {input: "$pages", p: [0.9], method: "approximate"}, window: {documents: [-1, 0]}}"#,
            "[[218.0], [1440.0], [1440.0]]",
        ),
        |b, spec| Quantiles::percentile(b.c, spec).and_then(|asked| quantiles(b, asked)),
    ),
];

const PICKING: &[Entry<Build>] = &[
    Entry::new(
        "$min",
        "The least value in the window that is not null.",
        (r#"{$min: "$pages", window: {documents: [-1, 0]}}"#, "[218, 218, 1088]"),
        |b, spec| plain(b, spec, Extreme::least(b.c.collation), Contenders::new(End::Low, b.c.collation)),
    ),
    Entry::new(
        "$max",
        "The greatest value in the window that is not null.",
        (r#"{$max: "$pages", window: {documents: [-1, 0]}}"#, "[218, 1440, 1440]"),
        |b, spec| plain(b, spec, Extreme::greatest(b.c.collation), Contenders::new(End::High, b.c.collation)),
    ),
    Entry::new(
        "$first",
        "The value in the first document of the window.",
        (r#"{$first: "$pages", window: {documents: [-1, 0]}}"#, "[218, 218, 1440]"),
        |b, spec| position::one(b, spec, End::Low),
    ),
    Entry::new(
        "$last",
        "The value in the last document of the window.",
        (r#"{$last: "$pages"}"#, "[1088, 1088, 1088]"),
        |b, spec| position::one(b, spec, End::High),
    ),
    Entry::new(
        "$minN",
        "The n least values in the window that are not null.",
        (
            r#"{$minN: {input: "$pages", n: 2}, window: {documents: ["unbounded", 0]}}"#,
            "[[218], [218, 1440], [218, 1088]]",
        ),
        |b, spec| best_values(b, spec, End::Low),
    ),
    Entry::new(
        "$maxN",
        "The n greatest values in the window that are not null.",
        (
            r#"{$maxN: {input: "$pages", n: 2}, window: {documents: ["unbounded", 0]}}"#,
            "[[218], [1440, 218], [1440, 1088]]",
        ),
        |b, spec| best_values(b, spec, End::High),
    ),
    Entry::new(
        "$firstN",
        "The values in the first n documents of the window.",
        (
            r#"{$firstN: {input: "$pages", n: 2}, window: {documents: ["unbounded", 0]}}"#,
            "[[218], [218, 1440], [218, 1440]]",
        ),
        |b, spec| position::several(b, spec, End::Low),
    ),
    Entry::new(
        "$lastN",
        "The values in the last n documents of the window.",
        (
            r#"{$lastN: {input: "$pages", n: 2}, window: {documents: ["unbounded", 0]}}"#,
            "[[218], [218, 1440], [1440, 1088]]",
        ),
        |b, spec| position::several(b, spec, End::High),
    ),
    Entry::new(
        "$top",
        "The output of the document in the window that sorts first.",
        (r#"{$top: {sortBy: {pages: -1}, output: "$_id"}, window: {documents: [-1, 0]}}"#, "[1, 2, 2]"),
        |b, spec| best_outputs(b, spec, Best::output(End::Low)),
    ),
    Entry::new(
        "$bottom",
        "The output of the document in the window that sorts last.",
        (r#"{$bottom: {sortBy: {pages: -1}, output: "$_id"}, window: {documents: [-1, 0]}}"#, "[1, 1, 3]"),
        |b, spec| best_outputs(b, spec, Best::output(End::High)),
    ),
    Entry::new(
        "$topN",
        "The outputs of the n documents in the window that sort first.",
        (
            r#"{$topN: {n: 2, sortBy: {pages: -1}, output: "$_id"}, window: {documents: ["unbounded", 0]}}"#,
            "[[1], [2, 1], [2, 3]]",
        ),
        |b, spec| best_outputs(b, spec, Best::outputs(End::Low)),
    ),
    Entry::new(
        "$bottomN",
        "The outputs of the n documents in the window that sort last.",
        (
            r#"{$bottomN: {n: 2, sortBy: {pages: -1}, output: "$_id"}, window: {documents: ["unbounded", 0]}}"#,
            "[[1], [2, 1], [3, 1]]",
        ),
        |b, spec| best_outputs(b, spec, Best::outputs(End::High)),
    ),
];

const COLLECTING: &[Entry<Build>] = &[
    Entry::new(
        "$push",
        "An array of the values in the window.",
        (r#"{$push: "$_id", window: {documents: [-1, 0]}}"#, "[[1], [1, 2], [2, 3]]"),
        |b, spec| plain(b, spec, Push, Queue::default()),
    ),
    Entry::new(
        "$addToSet",
        "An array of the distinct values in the window.",
        (r#"{$addToSet: {$gt: ["$pages", 1000]}, window: {documents: [-1, 0]}}"#, "[[false], [false, true], [true]]"),
        |b, spec| plain(b, spec, AddToSet(b.c.collation), Distinct::new(b.c.collation)),
    ),
    Entry::new(
        "$concatArrays",
        "Joins the arrays in the window.",
        (r#"{$concatArrays: "$shelf", window: {documents: [-1, 0]}}"#, "[[0, 0], [0, 0, 3, 4], [3, 4, 6, 8]]"),
        |b, spec| plain(b, spec, Flatten(Push), Items(Queue::default())),
    ),
    Entry::new(
        "$setUnion",
        "The distinct items of the arrays in the window.",
        (r#"{$setUnion: "$shelf", window: {documents: [-1, 0]}}"#, "[[0], [0, 3, 4], [3, 4, 6, 8]]"),
        |b, spec| plain(b, spec, Flatten(AddToSet(b.c.collation)), Items(Distinct::new(b.c.collation))),
    ),
    Entry::new(
        "$mergeObjects",
        "Merges the documents in a window that starts with the partition.",
        (r#"{$mergeObjects: {n: "$sequelTo"}, window: {documents: ["unbounded", 0]}}"#, "[{}, {n: 1}, {n: 2}]"),
        merge_objects,
    ),
];

const SERIES: &[Entry<Build>] = &[
    Entry::new(
        "$derivative",
        "The slope from the first to the last document of the window.",
        (r#"{$derivative: {input: "$pages"}, window: {documents: [-1, 0]}}"#, "[null, 1222.0, -352.0]"),
        series::derivative,
    ),
    Entry::new(
        "$integral",
        "The area under the values in the window, by trapezoids.",
        (r#"{$integral: {input: "$pages"}}"#, "[2093.0, 2093.0, 2093.0]"),
        series::integral,
    ),
    Entry::new(
        "$expMovingAvg",
        "A moving average in which older values count ever less.",
        (r#"{$expMovingAvg: {input: "$pages", alpha: 0.5}}"#, "[218.0, 829.0, 958.5]"),
        series::moving_average,
    ),
    Entry::new(
        "$minMaxScaler",
        "Scales the numbers so that the window runs from min to max, or from 0 to 1.",
        (r#"{$minMaxScaler: {input: "$_id"}}"#, "[0.0, 0.5, 1.0]"),
        series::min_max_scaler,
    ),
    Entry::new(
        "$locf",
        "The last value so far that is not null.",
        (r#"{$locf: {$first: "$subjects"}}"#, r#"["Jazz Age", "War", "War"]"#),
        series::last_observation,
    ),
    Entry::new(
        "$linearFill",
        "Fills nulls from the straight line between their neighbours.",
        (r#"{$linearFill: {$cond: [{$eq: ["$_id", 2]}, null, "$pages"]}}"#, "[218, 653.0, 1088]"),
        series::linear_fill,
    ),
];

/// An operator of one argument.
fn plain(
    b: &mut Builder,
    spec: Spec,
    growing: impl Accumulator,
    sliding: impl Fold + Clone + Sync,
) -> Result<Function> {
    let input = b.c.expr(spec)?;
    b.summary(input, (growing, Value::Missing), sliding)
}

fn deviation(b: &mut Builder, spec: Spec, kind: Deviation) -> Result<Function> {
    plain(b, spec, kind, SlidingDeviation::new(kind))
}

fn quantiles(b: &mut Builder, (input, quantiles): (Expr, Quantiles)) -> Result<Function> {
    b.summary(input, (quantiles.clone(), Value::Missing), SortedNumbers::new(b.c.arena.alloc(quantiles)))
}

fn best_values(b: &mut Builder, spec: Spec, end: End) -> Result<Function> {
    let args = b.c.named(spec, ["n", "input"])?;
    n_best(b, args, Best::values(end, b.c.collation))
}

fn best_outputs(b: &mut Builder, spec: Spec, best: Best) -> Result<Function> {
    let args = keyed_output(b.c, spec, best)?;
    n_best(b, args, best)
}

fn n_best(b: &mut Builder, [n, input]: [Expr; 2], best: Best) -> Result<Function> {
    let n = n.constant().ok_or_else(|| anyhow::anyhow!("in a window, n must be a constant"))?;
    b.summary(input, (best, n), Ranked::new(best, how_many(n)?))
}

fn merge_objects(b: &mut Builder, spec: Spec) -> Result<Function> {
    let frame = b.frame()?;
    ensure!(!frame.bounds.slides(), r#"its window must start at "unbounded""#);
    Ok(growing(frame, b.input(spec)?, MergeObjects, Value::Missing))
}
