//! Operators on arrays.

mod access;
mod build;
pub(super) mod growing;
mod invariant;
mod iterate;
mod members;
mod reduce;
mod scratch;
mod sort;

use anyhow::Result;

pub use access::slice;
pub(super) use build::{concatenation, operands};

pub use members::Members;

use super::{Expr, Operator, Relation};
use crate::value::{Array, Value};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$isArray", "Whether a value is an array.", (r#"{$isArray: "$subjects"}"#, "true"), |c, spec| {
        Ok(Expr::strict(c.exactly(spec)?, |[value], _| Ok(Value::Bool(value.as_array().is_some()))).shallow())
    }),
    Operator::new("$size", "The number of items in an array.", (r#"{$size: "$subjects"}"#, "2"), |c, spec| {
        Ok(Expr::strict(c.exactly(spec)?, |[value], _| Ok(Value::integer(array(value)?.len() as i64))).shallow())
    }),
    Operator::new(
        "$arrayElemAt",
        "The item at a place, counted from 0, or from the end if negative.",
        (r#"{$arrayElemAt: ["$subjects", -1]}"#, r#""Wealth""#),
        |c, spec| Ok(access::item_at(c, spec)?.reaching_into(0)),
    ),
    Operator::new(
        "$slice",
        "The first or last N items of an array, or N from a given place.",
        (r#"{$slice: ["$subjects", 1, 5]}"#, r#"["Wealth"]"#),
        |c, spec| Ok(access::build_slice(c, spec)?.reaching_into(0)),
    ),
    Operator::new(
        "$in",
        "Whether an array holds a value.",
        (r#"{$in: ["Wealth", "$subjects"]}"#, "true"),
        |c, spec| Ok(access::is_in(c, spec)?.searching(1).testing(Some(Relation::IsIn))),
    ),
    Operator::new(
        "$indexOfArray",
        "The first place of a value in an array, or -1, optionally between two places.",
        (r#"{$indexOfArray: ["$subjects", "Wealth"]}"#, "1"),
        |c, spec| Ok(access::index_of(c, spec)?.searching(0)),
    ),
    Operator::new(
        "$concatArrays",
        "Joins arrays end to end.",
        (r#"{$concatArrays: ["$shelf", [7]]}"#, "[0, 0, 7]"),
        build::concat,
    ),
    Operator::new(
        "$range",
        "The integers from a start up to an end, which is left out, by an optional step.",
        (r#"{$range: [0, "$pages", 100]}"#, "[0, 100, 200]"),
        build::range,
    ),
    Operator::new(
        "$reverseArray",
        "An array in the opposite order.",
        (r#"{$reverseArray: "$subjects"}"#, r#"["Wealth", "Jazz Age"]"#),
        build::reverse,
    ),
    Operator::new(
        "$sortArray",
        "Sorts an array by its items, or by fields of them.",
        ("{$sortArray: {input: [{n: 1}, {n: 2}], sortBy: {n: -1}}}", "[{n: 2}, {n: 1}]"),
        |c, spec| sort::build(c, spec).map(Expr::deferred),
    ),
    Operator::new(
        "$zip",
        "Gathers the first items of several arrays, then the second, and so on.",
        (r#"{$zip: {inputs: ["$subjects", [1, 2]]}}"#, r#"[["Jazz Age", 1], ["Wealth", 2]]"#),
        |c, spec| build::zip(c, spec).map(Expr::deferred),
    ),
    Operator::new(
        "$map",
        "Computes a value from each item $$this, at place $$IDX.",
        (r#"{$map: {input: "$shelf", in: {$add: ["$$this", "$$IDX"]}}}"#, "[0, 1]"),
        |c, spec| iterate::map(c, spec).map(Expr::deferred),
    ),
    Operator::new(
        "$filter",
        "Keeps the items for which a condition holds, up to an optional limit.",
        (r#"{$filter: {input: "$subjects", as: "s", cond: {$gt: ["$$s", "K"]}}}"#, r#"["Wealth"]"#),
        |c, spec| iterate::filter(c, spec).map(Expr::deferred),
    ),
    Operator::new(
        "$reduce",
        "Combines each item $$this with the $$value so far.",
        (r#"{$reduce: {input: [1, 2, 3], initialValue: 0, in: {$add: ["$$value", "$$this"]}}}"#, "6"),
        |c, spec| reduce::build(c, spec).map(Expr::deferred),
    ),
];

#[inline]
pub(super) fn array(value: Value<'_>) -> Result<Array<'_>> {
    value.as_array().ok_or_else(|| value.expected("an array"))
}

/// Null for a null or missing `value`, and otherwise what `apply` makes of the array.
#[inline]
fn unless_null<'a>(value: Value<'a>, apply: impl FnOnce(Array<'a>) -> Result<Value<'a>>) -> Result<Value<'a>> {
    if value.is_nullish() { Ok(Value::Null) } else { apply(array(value)?) }
}

#[inline]
fn integer(value: Value) -> Result<i32> {
    value.as_i32().ok_or_else(|| value.expected("a whole number that fits 32 bits"))
}

#[inline]
fn at_least(least: i32, value: Value) -> Result<usize> {
    let n = value.as_i32().filter(|n| *n >= least);
    n.map(|n| n as usize).ok_or_else(|| value.expected(&format!("a whole number from {least} to {}", i32::MAX)))
}
