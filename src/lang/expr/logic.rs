//! Logic, comparison and choice.

use std::cmp::Ordering;

use anyhow::{Result, bail, ensure};

use super::{Expr, Operator, Relation};
use crate::lang::plan::Compiler;
use crate::value::{Spec, Value, compare, equal, named};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$and",
        "Whether all arguments are true.",
        (r#"{$and: ["$pages", "$sequelTo"]}"#, "false"),
        connective::<false>,
    ),
    Operator::new(
        "$or",
        "Whether any argument is true.",
        (r#"{$or: ["$pages", "$sequelTo"]}"#, "true"),
        connective::<true>,
    ),
    Operator::new(
        "$not",
        "Whether the argument is false, zero, null or missing.",
        (r#"{$not: "$sequelTo"}"#, "true"),
        |c, spec| Ok(Expr::strict(c.exactly(spec)?, |[value], _| Ok(Value::Bool(!value.is_true()))).shallow()),
    ),
    Operator::new(
        "$cmp",
        "Compares two values in BSON order, as -1, 0 or 1.",
        (r#"{$cmp: ["$pages", 300]}"#, "-1"),
        |c, spec| comparison(c, spec, |order| Value::Int(order as i32)),
    ),
    Operator::new("$eq", "Whether two values are equal.", (r#"{$eq: ["$pages", 218.0]}"#, "true"), equality::<true>),
    Operator::new("$ne", "Whether two values differ.", (r#"{$ne: ["$sequelTo", null]}"#, "true"), equality::<false>),
    Operator::new(
        "$gt",
        "Whether the first value is greater than the second.",
        (r#"{$gt: ["$pages", 218]}"#, "false"),
        ordering::<true, true>,
    ),
    Operator::new(
        "$gte",
        "Whether the first value is at least the second.",
        (r#"{$gte: ["$pages", 218]}"#, "true"),
        ordering::<true, false>,
    ),
    Operator::new(
        "$lt",
        "Whether the first value is less than the second.",
        (r#"{$lt: ["$pages", 218]}"#, "false"),
        ordering::<false, true>,
    ),
    Operator::new(
        "$lte",
        "Whether the first value is at most the second.",
        (r#"{$lte: ["$pages", 218]}"#, "true"),
        ordering::<false, false>,
    ),
    Operator::new(
        "$cond",
        "Chooses between two values by a condition.",
        (r#"{$cond: {if: {$gt: ["$pages", 500]}, then: "long", else: "short"}}"#, r#""short""#),
        cond,
    ),
    Operator::new(
        "$switch",
        "Gives the value of the first branch whose case is true.",
        (r#"{$switch: {branches: [{case: {$lt: ["$pages", 300]}, then: "short"}], default: "long"}}"#, r#""short""#),
        switch,
    ),
    Operator::new(
        "$ifNull",
        "Gives the first argument that is neither null nor missing, or else the last.",
        (r#"{$ifNull: ["$sequelTo", "none"]}"#, r#""none""#),
        if_null,
    ),
];

/// `$and` or `$or`: the first argument whose truth is `DECISIVE` settles it.
fn connective<const DECISIVE: bool>(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = c.list(spec)?;
    // As in MongoDB, a constant settles it wherever it stands, and so hides the errors of the other arguments.
    if args.iter().filter_map(Expr::constant).any(|value| value.is_true() == DECISIVE) {
        return Ok(Expr::Constant(Value::Bool(DECISIVE)));
    }
    let connective = Expr::lazy(args, |args, row| {
        for arg in args {
            if arg.eval(row)?.is_true() == DECISIVE {
                return Ok(Value::Bool(DECISIVE));
            }
        }
        Ok(Value::Bool(!DECISIVE))
    });
    Ok(connective.shallow().testing(Some(if DECISIVE { Relation::Any } else { Relation::All })))
}

fn equality<const EQUAL: bool>(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let collation = c.collation;
    let test = infallible(c.exactly(spec)?, move |[a, b]| Value::Bool(equal(*a, *b, collation) == EQUAL));
    Ok(test.testing(EQUAL.then_some(Relation::Equals)))
}

fn ordering<const IS_GREATER: bool, const IS_STRICT: bool>(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let holds = |order: Ordering| if order.is_eq() { !IS_STRICT } else { order.is_gt() == IS_GREATER };
    let test = comparison(c, spec, move |order| Value::Bool(holds(order)))?;
    Ok(test.testing(Some(Relation::Orders { is_greater: IS_GREATER, is_strict: IS_STRICT })))
}

fn comparison(
    c: &mut Compiler,
    spec: Spec,
    answer: impl Fn(Ordering) -> Spec + Copy + Send + Sync + 'static,
) -> Result<Expr> {
    let collation = c.collation;
    Ok(infallible(c.exactly(spec)?, move |[a, b]| answer(compare(*a, *b, collation))))
}

fn infallible(args: [Expr; 2], test: impl Fn([&Value; 2]) -> Spec + Copy + Send + Sync + 'static) -> Expr {
    Expr::strict(args, move |[a, b], _| Ok(test([&a, &b]))).with_kernel(move |args, out| *out = test(args))
}

fn cond(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [test, then, otherwise] = match spec {
        Value::Document(_) => c.named(spec, ["if", "then", "else"])?,
        _ => c.exactly(spec)?,
    };
    Ok(match test.constant() {
        Some(value) if value.is_true() => then,
        Some(_) => otherwise,
        None => Expr::lazy([test, then, otherwise], |args, row| {
            args[if args[0].eval(row)?.is_true() { 1 } else { 2 }].eval(row)
        })
        .with_kernel(|[test, then, otherwise], out| *out = *if test.is_true() { then } else { otherwise }),
    })
}

fn switch(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let [branches, default] = named(spec, ["branches", "default?"])?;
    let branches = branches
        .as_array()
        .filter(|branches| !branches.is_empty())
        .ok_or_else(|| branches.expected("an array of one or more branches"))?;
    let (mut args, mut default) = (Vec::new(), c.optional(default)?);
    // A constant case rules out its own branch or all later ones.
    let mut is_settled = false;
    for branch in branches {
        let [case, then] = named(branch, ["case", "then"])?;
        if is_settled {
            c.check_unreachable(case).and_then(|()| c.check_unreachable(then))?;
            continue;
        }
        let case = c.expr(case)?;
        match case.constant().map(Value::is_true) {
            None => args.extend([case, c.expr(then)?]),
            Some(true) => (default, is_settled) = (c.expr(then)?, true),
            Some(false) => c.check_unreachable(then)?,
        }
    }
    args.push(default);
    Ok(Expr::lazy(args, |args, row| {
        let (branches, default) = args.as_chunks();
        for [case, then] in branches {
            if case.eval(row)?.is_true() {
                return then.eval(row);
            }
        }
        match &default[0] {
            Expr::Absent => bail!("no case is true, and there is no default"),
            default => default.eval(row),
        }
    }))
}

fn if_null(c: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = c.list(spec)?;
    ensure!(args.len() >= 2, "expected at least 2 arguments, found {}", args.len());
    Ok(Expr::lazy(args, |args, row| {
        let mut value = Value::Missing;
        for arg in args {
            value = arg.eval(row)?;
            if !value.is_nullish() {
                break;
            }
        }
        Ok(value)
    })
    .with_kernel(|[first, second], out| *out = *if first.is_nullish() { second } else { first }))
}
