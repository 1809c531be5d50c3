//! Operators on arrays.

use anyhow::{Result, ensure};

use super::compile::as_value_tests;
use super::reach::try_any;
use super::{Build, Condition, Node, Operand, Operator};
use crate::lang::plan::Compiler;
use crate::value::{Path, Spec, Value};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$all",
        "Matches an array that holds all the listed values, or satisfies all the listed $elemMatch conditions.",
        (r#"{subjects: {$all: ["War", "Wealth"]}}"#, "[2]"),
        Build::Field(all),
    ),
    Operator::new(
        "$elemMatch",
        "Matches an array in which one item meets all the conditions.",
        ("{shelf: {$elemMatch: {$gt: 3, $lt: 6}}}", "[2]"),
        Build::Field(|c, it| item_matching(c, it.path, it.value)),
    ),
    Operator::new("$size", "Matches an array of this length.", ("{subjects: {$size: 0}}", "[3]"), Build::Field(size)),
];

fn all(c: &mut Compiler, it: &Operand) -> Result<Node> {
    let items = it.value.as_array().ok_or_else(|| it.value.expected("an array"))?;
    let first_field = |item: Spec| item.as_document()?.iter().next();
    let item_query = |item| first_field(item).filter(|field| field.name == b"$elemMatch").map(|field| field.value);
    let holds_queries = item_query(items.get(0)).is_some();
    let compile = |item| {
        if holds_queries {
            return item_matching(c, it.path, item_query(item).ok_or_else(|| item.expected("another $elemMatch"))?);
        }
        let operator = first_field(item).and_then(|field| super::OPERATORS.get(field.name));
        let is_test = matches!(operator, Some(Operator { build: Build::Field(_), .. }));
        ensure!(!is_test, item.expected("a value rather than an operator"));
        c.literal(it.path, item)
    };
    let nodes = items.iter().map(compile).collect::<Result<Vec<_>>>()?;
    Ok(if nodes.is_empty() { Node::constant(false) } else { Node::all(nodes) })
}

fn item_matching(c: &mut Compiler, path: &Path, spec: Spec) -> Result<Node> {
    let (node, takes_scalars) = match as_value_tests(spec) {
        Some(tests) => (c.operators(&Path::default(), tests, true)?, true),
        None => (c.query(spec, true)?, false),
    };
    let can_fail = node.is_unsure();
    let condition = Condition::new(path, move |value, row| {
        let Value::Array(items) = value else { return Ok(false) };
        try_any(items, |item| {
            Ok((takes_scalars || matches!(item, Value::Document(_) | Value::Array(_))) && node.holds(item, row)?)
        })
    });
    Ok(condition.on_whole().failing(can_fail).into())
}

fn size(_: &mut Compiler, it: &Operand) -> Result<Node> {
    let size = it.value.as_i32().and_then(|size| usize::try_from(size).ok());
    let size = size.ok_or_else(|| it.value.expected("a whole number from 0 to 2147483647"))?;
    let has_size = move |value: Value| value.as_array().is_some_and(|items| items.len() == size);
    Ok(Condition::plain(it.path, has_size).on_whole().shallow().into())
}
