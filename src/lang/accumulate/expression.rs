//! Accumulators as expressions, over the items of an array or over a list of arguments.

use anyhow::Result;

use super::best::{Best, End};
use super::deviation::{Deviation, Moments};
use super::how_many;
use super::pick::{Extreme, Pick};
use super::quantile::{Quantiles, rank};
use super::running::RunningSum;
use crate::lang::expr::{Expr, Operator};
use crate::lang::plan::Compiler;
use crate::value::{Arena, ArenaVec, Array, Row, Spec, Value, View, named};

/// The accumulators that are also expression operators.
pub const EXPRESSIONS: &[Operator] = &[
    Operator::new(
        "$sum",
        "Adds up the numbers in an array, or among its arguments.",
        (r#"{$sum: ["$pages", 2]}"#, "220"),
        |c, spec| sum(c, spec, RunningSum::total),
    ),
    Operator::new(
        "$avg",
        "The mean of the numbers in an array, or among its arguments.",
        (r#"{$avg: ["$pages", 2]}"#, "110.0"),
        |c, spec| sum(c, spec, RunningSum::mean),
    ),
    Operator::new(
        "$min",
        "The least item or argument that is not null.",
        (r#"{$min: "$subjects"}"#, r#""Jazz Age""#),
        |c, spec| extreme(c, spec, Extreme::least(c.collation)),
    ),
    Operator::new(
        "$max",
        "The greatest item or argument that is not null.",
        (r#"{$max: ["$pages", 100]}"#, "218"),
        |c, spec| extreme(c, spec, Extreme::greatest(c.collation)),
    ),
    Operator::new(
        "$stdDevPop",
        "The standard deviation of numbers, as a population.",
        ("{$stdDevPop: [1, 2]}", "0.5"),
        |c, spec| deviation(c, spec, Deviation::Population),
    ),
    Operator::new(
        "$stdDevSamp",
        "The standard deviation of numbers, as a sample.",
        ("{$stdDevSamp: [1, 2, 3]}", "1.0"),
        |c, spec| deviation(c, spec, Deviation::Sample),
    ),
    Operator::new(
        "$median",
        "The middle number of an array, or the lower of the two there.",
        (r#"{$median: {input: [4, 1, 3, 2], method: "approximate"}}"#, "2.0"),
        |c, spec| Quantiles::median(c, spec).map(quantiles),
    ),
    Operator::new(
        "$percentile",
        "The numbers at the given fractions of the way up an array.",
        (r#"{$percentile: {input: [4, 1, 3, 2], p: [0.25, 0.9], method: "approximate"}}"#, "[1.0, 4.0]"),
        |c, spec| Quantiles::percentile(c, spec).map(quantiles),
    ),
    Operator::new("$first", "The first item of an array.", (r#"{$first: "$subjects"}"#, r#""Jazz Age""#), |c, spec| {
        one_item(c, spec, |items| items.get(0))
    }),
    Operator::new("$last", "The last item of an array.", (r#"{$last: "$subjects"}"#, r#""Wealth""#), |c, spec| {
        one_item(c, spec, last)
    }),
    Operator::new(
        "$firstN",
        "The first n items of an array.",
        ("{$firstN: {input: [3, 1, 2], n: 2}}", "[3, 1]"),
        |c, spec| Ok(some_items(c, spec, first_n)?.reaching_into(1)),
    ),
    Operator::new(
        "$lastN",
        "The last n items of an array.",
        ("{$lastN: {input: [3, 1, 2], n: 2}}", "[1, 2]"),
        |c, spec| Ok(some_items(c, spec, last_n)?.reaching_into(1)),
    ),
    Operator::new(
        "$minN",
        "The n least items of an array that are not null.",
        ("{$minN: {input: [3, 1, 2], n: 2}}", "[1, 2]"),
        |c, spec| best(c, spec, End::Low),
    ),
    Operator::new(
        "$maxN",
        "The n greatest items of an array that are not null.",
        ("{$maxN: {input: [3, 1, 2], n: 2}}", "[3, 2]"),
        |c, spec| best(c, spec, End::High),
    ),
    Operator::new(
        "$top",
        "The item of an array that sorts first.",
        ("{$top: {input: [3, 1, 2], sortBy: 1}}", "1"),
        |c, spec| sorted_item(c, spec, |items| items.get(0)),
    ),
    Operator::new(
        "$bottom",
        "The item of an array that sorts last.",
        ("{$bottom: {input: [3, 1, 2], sortBy: 1}}", "3"),
        |c, spec| sorted_item(c, spec, last),
    ),
    Operator::new(
        "$topN",
        "The n items of an array that sort first.",
        ("{$topN: {input: [3, 1, 2], sortBy: 1, n: 2}}", "[1, 2]"),
        |c, spec| sorted_items(c, spec, first_n),
    ),
    Operator::new(
        "$bottomN",
        "The n items of an array that sort last.",
        ("{$bottomN: {input: [3, 1, 2], sortBy: 1, n: 2}}", "[2, 3]"),
        |c, spec| sorted_items(c, spec, last_n),
    ),
];

/// Visits the arguments, or the items of the only one if it is an array.
#[inline(always)]
fn each_operand<'a>(args: &[Expr], row: &Row<'a>, mut visit: impl FnMut(Value<'a>)) -> Result<()> {
    for arg in args {
        match arg.eval(row)? {
            Value::Array(items) if args.len() == 1 => items.iter().for_each(&mut visit),
            value => visit(value),
        }
    }
    Ok(())
}

fn sum(c: &mut Compiler, spec: Spec, result: fn(&RunningSum) -> Value<'static>) -> Result<Expr> {
    Ok(Expr::lazy(c.list(spec)?, move |args, row| {
        let mut sum = RunningSum::default();
        each_operand(args, row, |value| sum.add(value))?;
        Ok(result(&sum))
    }))
}

fn extreme(c: &mut Compiler, spec: Spec, extreme: Extreme) -> Result<Expr> {
    Ok(Expr::lazy(c.list(spec)?, move |args, row| {
        let mut kept = Value::Missing;
        each_operand(args, row, |value| kept = extreme.replacement(kept, value).unwrap_or(kept))?;
        Ok(kept.or_null())
    }))
}

fn deviation(c: &mut Compiler, spec: Spec, kind: Deviation) -> Result<Expr> {
    Ok(Expr::lazy(c.list(spec)?, move |args, row| {
        let mut moments = Moments::default();
        each_operand(args, row, |value| moments.add(value))?;
        Ok(moments.deviation(kind))
    }))
}

fn quantiles((input, quantiles): (Expr, Quantiles)) -> Expr {
    Expr::lazy([input], move |args, row| {
        let mut numbers = ArenaVec::new_in(row.arena);
        each_operand(args, row, |value| numbers.extend(value.as_f64().filter(|x| !x.is_nan())))?;
        let find =
            |fraction| rank(fraction, numbers.len()).map(|at| *numbers.select_nth_unstable_by(at, f64::total_cmp).1);
        Ok(quantiles.present(find, row.arena))
    })
}

fn one_item(c: &mut Compiler, spec: Spec, pick: fn(Array) -> Value) -> Result<Expr> {
    Ok(Expr::strict(c.exactly(spec)?, move |[input], _| match input {
        Value::Array(items) => Ok(pick(items)),
        _ if input.is_nullish() => Ok(Value::Null),
        _ => Err(input.expected("an array")),
    }))
}

fn last(items: Array) -> Value {
    match items.view() {
        View::Built(items) => items.last().copied(),
        View::Raw(_) => items.iter().last(),
    }
    .unwrap_or_default()
}

fn first_n<'a>(items: Array<'a>, n: usize, arena: &'a Arena) -> Value<'a> {
    Value::array(items.iter().take(n), arena)
}

fn last_n<'a>(items: Array<'a>, n: usize, arena: &'a Arena) -> Value<'a> {
    let items = items.to_slice(arena);
    Array::new(&items[items.len().saturating_sub(n)..]).into()
}

fn some_items(
    c: &mut Compiler,
    spec: Spec,
    pick: impl for<'a> Fn(Array<'a>, usize, &'a Arena) -> Value<'a> + Send + Sync + 'static,
) -> Result<Expr> {
    Ok(Expr::strict(c.named(spec, ["n", "input"])?, move |[n, input], arena| {
        let n = how_many(n)?;
        Ok(pick(input.as_array().ok_or_else(|| input.expected("an array"))?, n, arena))
    }))
}

fn best(c: &mut Compiler, spec: Spec, end: End) -> Result<Expr> {
    let best = Best::values(end, c.collation);
    some_items(c, spec, move |items, n, arena| {
        let mut items = ArenaVec::from_iter_in(items.iter().filter(|item| !item.is_nullish()), arena);
        if items.len() > n {
            // An item that only ties with the nth best gets in if it comes before n others as good.
            let bar = *arena.alloc_slice_copy(&items).select_nth_unstable_by(n - 1, |a, b| best.best_first(*a, *b)).1;
            let mut as_good = 0;
            items.retain(|item| {
                let order = best.best_first(*item, bar);
                as_good += usize::from(order.is_le());
                order.is_lt() || order.is_eq() && as_good <= n
            });
        }
        items.sort_by(|a, b| best.ascending(*a, *b));
        let skipped = if end == End::High { items.len().saturating_sub(n) } else { 0 };
        best.present(items.iter().copied().skip(skipped).take(n), arena)
    })
}

fn sort_array(c: &mut Compiler, input: Spec, sort_by: Spec) -> Result<Expr> {
    let arguments = Value::document([("input", input), ("sortBy", sort_by)], c.arena);
    (crate::lang::expr::OPERATORS.find(b"$sortArray")?.build)(c, arguments)
}

fn sorted_item(c: &mut Compiler, spec: Spec, pick: fn(Array) -> Value) -> Result<Expr> {
    let [input, sort_by] = named(spec, ["input", "sortBy"])?;
    Ok(Expr::strict([sort_array(c, input, sort_by)?], move |[sorted], _| {
        Ok(sorted.as_array().map_or(Value::Null, pick).or_null())
    }))
}

fn sorted_items(
    c: &mut Compiler,
    spec: Spec,
    pick: for<'a> fn(Array<'a>, usize, &'a Arena) -> Value<'a>,
) -> Result<Expr> {
    let [n, input, sort_by] = named(spec, ["n", "input", "sortBy"])?;
    Ok(Expr::strict([c.expr(n)?, sort_array(c, input, sort_by)?], move |[n, sorted], arena| {
        if n.is_nullish() {
            return Ok(Value::Null);
        }
        let count = n.as_i64().and_then(|n| usize::try_from(n).ok());
        let count = count.ok_or_else(|| n.expected("n to be a whole number, 0 or more"))?;
        Ok(sorted.as_array().map_or(Value::Null, |items| pick(items, count, arena)))
    }))
}
