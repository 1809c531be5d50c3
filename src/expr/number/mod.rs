//! Operators on numbers.

mod basic;
mod promote;

use anyhow::Result;

pub use basic::{add, divide, multiply, subtract};

use super::{Expr, Operator};
use crate::plan::Compiler;
use crate::value::{Spec, Value};

pub const ARITHMETIC: &[Operator] = &[
    Operator::new("$add", "Adds numbers, or milliseconds to a date.", ("{$add: ['$pages', 2]}", "220"), |c, spec| {
        Ok(basic::fold(c.list(spec)?, 0, add))
    }),
    Operator::new(
        "$subtract",
        "Subtracts numbers, dates, or milliseconds from a date.",
        ("{$subtract: ['$pages', 18]}", "200"),
        |c, spec| binary(c, spec, subtract),
    ),
    Operator::new("$multiply", "Multiplies numbers.", ("{$multiply: ['$pages', 2]}", "436"), |c, spec| {
        Ok(basic::fold(c.list(spec)?, 1, multiply))
    }),
    Operator::new("$divide", "Divides one number by another.", ("{$divide: ['$pages', 4]}", "54.5"), |c, spec| {
        binary(c, spec, divide)
    }),
    Operator::new(
        "$mod",
        "The remainder of a division, with the sign of the dividend.",
        ("{$mod: ['$pages', 16]}", "10"),
        |c, spec| binary(c, spec, basic::remainder),
    ),
];
pub const TRIGONOMETRY: &[Operator] = &[];
pub const OTHERS: &[Operator] = &[];

fn binary(
    compiler: &mut Compiler,
    spec: Spec,
    operation: impl Fn(Value, Value) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, move |[a, b], _| operation(a, b)))
}
