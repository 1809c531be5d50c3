//! Comparisons with constants. Unlike those of expressions, they hold only within one type.

use std::cmp::Ordering;

use anyhow::{Result, ensure};

use super::compile::as_operators;
use super::sieve::Promise;
use super::{Build, Condition, Node, Operand, Operator, element};
use crate::base::bytes::same_bytes;
use crate::lang::expr::array::Members;
use crate::lang::plan::Compiler;
use crate::value::{Collation, Path, Spec, Value, compare};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$eq",
        "Matches a value, or an array that holds it; null also matches a missing field.",
        (r#"{subjects: {$eq: "Wealth"}}"#, "[1, 2]"),
        Build::Field(|c, it| equal_to(it.path, it.value, c.collation)),
    ),
    Operator::new(
        "$ne",
        "Matches what $eq does not.",
        (r#"{language: {$ne: "English"}}"#, "[2]"),
        Build::Field(|c, it| Ok(equal_to(it.path, no_pattern(it.value)?, c.collation)?.negated())),
    ),
    Operator::new(
        "$gt",
        "Matches greater values of the same type.",
        ("{pages: {$gt: 1088}}", "[2]"),
        Build::Field(|c, it| ordered(it.path, no_pattern(it.value)?, c.collation, Ordering::is_gt)),
    ),
    Operator::new(
        "$gte",
        "Matches greater or equal values of the same type.",
        ("{pages: {$gte: 1088}}", "[2, 3]"),
        Build::Field(|c, it| ordered(it.path, no_pattern(it.value)?, c.collation, Ordering::is_ge)),
    ),
    Operator::new(
        "$lt",
        "Matches lesser values of the same type.",
        ("{pages: {$lt: 1088}}", "[1]"),
        Build::Field(|c, it| ordered(it.path, no_pattern(it.value)?, c.collation, Ordering::is_lt)),
    ),
    Operator::new(
        "$lte",
        "Matches lesser or equal values of the same type.",
        ("{pages: {$lte: 1088}}", "[1, 3]"),
        Build::Field(|c, it| ordered(it.path, no_pattern(it.value)?, c.collation, Ordering::is_le)),
    ),
    Operator::new(
        "$in",
        "Matches any of the listed values or regular expressions.",
        (r#"{title: {$in: ["War and Peace", /^Atlas/]}}"#, "[2, 3]"),
        Build::Field(one_of),
    ),
    Operator::new(
        "$nin",
        "Matches what $in does not.",
        ("{sequelTo: {$nin: [1, 2]}}", "[1]"),
        Build::Field(|c, it| Ok(one_of(c, it)?.negated())),
    ),
];

fn no_pattern(value: Spec) -> Result<Spec> {
    ensure!(
        !matches!(value, Value::Regex(_)),
        "it cannot take a regular expression; use $regex, or $not to negate one"
    );
    Ok(value)
}

fn check_defined(value: Spec) -> Result<()> {
    ensure!(!matches!(value, Value::Undefined), "a query cannot compare with undefined; use {{$type: \"undefined\"}}");
    Ok(())
}

pub(super) fn equal_to(path: &Path, constant: Spec, collation: Collation) -> Result<Node> {
    match constant {
        Value::String(wanted) if collation.is_binary() => {
            let is_wanted = move |value: Value| matches!(value, Value::String(text) | Value::Symbol(text) if same_bytes(text, wanted));
            Ok(Condition::plain(path, is_wanted).comparing(vec![constant]).promising(Promise::Equals(collation)).into())
        }
        _ => ordered(path, constant, collation, Ordering::is_eq),
    }
}

/// `accepts` is given how the document's value compares with `constant`.
fn ordered(
    path: &Path,
    constant: Spec,
    collation: Collation,
    accepts: impl Fn(Ordering) -> bool + Send + Sync + 'static,
) -> Result<Node> {
    check_defined(constant)?;
    let rank = constant.rank();
    let promise = match [Ordering::Less, Ordering::Greater].into_iter().find(|side| accepts(*side)) {
        Some(side) => Promise::Beyond(side, accepts(Ordering::Equal), collation),
        None => Promise::Equals(collation),
    };
    let condition = match constant {
        // Every type is comparable with the two ends of the order.
        Value::MinKey | Value::MaxKey => Condition::plain(path, move |value| accepts(value.rank().cmp(&rank))),
        Value::Null => Condition::plain(path, move |value| value.or_null().rank() == rank && accepts(Ordering::Equal)),
        _ if constant.is_nan() => Condition::plain(path, move |value| value.is_nan() && accepts(Ordering::Equal)),
        _ => Condition::plain(path, move |value| {
            value.rank() == rank && !value.is_nan() && accepts(compare(value, constant, collation))
        }),
    };
    Ok(condition.comparing(vec![constant]).promising(promise).into())
}

fn one_of(c: &mut Compiler, it: &Operand) -> Result<Node> {
    let (mut constants, mut choices) = (Vec::new(), Vec::new());
    for item in it.value.as_array().ok_or_else(|| it.value.expected("an array"))? {
        check_defined(item)?;
        match item {
            _ if as_operators(item).is_some() => return Err(item.expected("a value rather than an operator")),
            Value::Regex(regex) => choices.push(element::pattern(it.path, regex)?),
            _ => constants.push(item),
        }
    }
    if !constants.is_empty() {
        let set = Members::new(c.arena.alloc_slice_copy(&constants), c.collation, c.arena);
        let condition = Condition::plain(it.path, move |value| set.contains(value.or_null()));
        choices.insert(0, condition.comparing(constants).promising(Promise::Equals(c.collation)).into());
    }
    Ok(Node::any(choices))
}
