//! Operators that combine queries, or decide on a document without naming a field.

use anyhow::Result;

use super::{Build, Node, Operand, Operator, element};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Spec, Value};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$and",
        "Matches if every query does.",
        (r#"{$and: [{language: "English"}, {pages: {$gt: 1000}}]}"#, "[3]"),
        Build::Clause(|c, it| queries(c, it).map(Node::all)),
    ),
    Operator::new(
        "$or",
        "Matches if any query does.",
        (r#"{$or: [{language: "Russian"}, {pages: 218}]}"#, "[1, 2]"),
        Build::Clause(|c, it| queries(c, it).map(Node::any)),
    ),
    Operator::new(
        "$nor",
        "Matches if no query does.",
        (r#"{$nor: [{language: "Russian"}, {pages: 218}]}"#, "[3]"),
        Build::Clause(|c, it| Ok(Node::any(queries(c, it)?).negated())),
    ),
    Operator::new(
        "$not",
        "Matches what the operators or the regular expression under a field do not.",
        ("{sequelTo: {$not: {$gt: 1}}}", "[1, 2]"),
        Build::Field(not),
    ),
    Operator::new(
        "$expr",
        "Matches if an aggregation expression is true.",
        (r#"{$expr: {$gt: ["$pages", {$multiply: ["$_id", 500]}]}}"#, "[2]"),
        Build::Root(expression),
    ),
    Operator::new(
        "$sampleRate",
        "Matches at random, with a probability from 0 to 1.",
        ("{$sampleRate: 1}", "[1, 2, 3]"),
        Build::Root(sample_rate),
    ),
    Operator::new(
        "$comment",
        "Has no effect.",
        (r#"{pages: 218, $comment: "the short one"}"#, "[1]"),
        Build::Clause(|_, _| Ok(Node::constant(true))),
    ),
    Operator::new(
        "$alwaysTrue",
        "Matches every document.",
        ("{$alwaysTrue: 1}", "[1, 2, 3]"),
        Build::Clause(|_, it| always(it.value, true)),
    ),
    Operator::new(
        "$alwaysFalse",
        "Matches no document.",
        ("{$alwaysFalse: 1}", "[]"),
        Build::Clause(|_, it| always(it.value, false)),
    ),
];

fn queries(c: &mut Compiler, it: &Operand) -> Result<Vec<Node>> {
    let queries = it.value.as_array().filter(|queries| !queries.is_empty());
    let queries = queries.ok_or_else(|| it.value.expected("an array of one or more queries"))?;
    queries.iter().map(|query| c.query(query, it.nested)).collect()
}

fn not(c: &mut Compiler, it: &Operand) -> Result<Node> {
    let node = match it.value {
        Value::Regex(regex) => element::pattern(it.path, regex),
        Value::Document(operators) if !operators.is_empty() => c.operators(it.path, operators, it.nested),
        other => Err(other.expected("a document of operators or a regular expression")),
    };
    node.map(Node::negated)
}

fn expression(c: &mut Compiler, spec: Spec) -> Result<Node> {
    let expr = c.expr(spec)?;
    Ok(expr.constant().map_or(Node::Expr(expr), |value| Node::constant(value.is_true())))
}

fn sample_rate(_: &mut Compiler, spec: Spec) -> Result<Node> {
    let rate = spec.as_f64().filter(|rate| (0.0..=1.0).contains(rate));
    let rate = rate.ok_or_else(|| spec.expected("a number from 0 to 1"))?;
    Ok(Node::Expr(Expr::lazy([], move |_, _| Ok(Value::Bool(fastrand::f64() < rate))).volatile()))
}

fn always(spec: Spec, truth: bool) -> Result<Node> {
    if spec.as_i64() == Some(1) { Ok(Node::constant(truth)) } else { Err(spec.expected("1")) }
}
