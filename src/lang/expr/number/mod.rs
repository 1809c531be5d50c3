//! Operators on numbers: their tables, and the shapes that their arguments take.

mod basic;
mod bits;
mod hash;
mod promote;
mod real;
mod round;
mod similarity;

use std::ops::{BitAnd, BitOr, BitXor};

use anyhow::Result;

pub use basic::{add, divide, multiply, subtract};
pub use promote::truncate;
use real::Domain;
use similarity::Measure;

use super::convert::upper_hex;
use super::{Expr, Operator};
use crate::lang::plan::Compiler;
use crate::value::decimal::Rounding;
use crate::value::{Arena, Binary, Decimal, Row, Spec, Value};

#[expect(clippy::redundant_closure, reason = "a function that is passed by name is not inlined")]
pub const ARITHMETIC: &[Operator] = &[
    Operator::new(
        "$add",
        "Adds numbers, or milliseconds to a date.",
        (r#"{$add: ["$pages", 2]}"#, "220"),
        |c, spec| {
            Ok(fold(
                c.list(spec)?,
                0,
                #[inline(always)]
                |a, b| add(a, b),
            ))
        },
    ),
    Operator::new(
        "$subtract",
        "Subtracts numbers, dates, or milliseconds from a date.",
        (r#"{$subtract: ["$pages", 18]}"#, "200"),
        |c, spec| {
            binary(
                c,
                spec,
                #[inline(always)]
                |a, b| subtract(a, b),
            )
        },
    ),
    Operator::new("$multiply", "Multiplies numbers.", (r#"{$multiply: ["$pages", 2]}"#, "436"), |c, spec| {
        Ok(fold(
            c.list(spec)?,
            1,
            #[inline(always)]
            |a, b| multiply(a, b),
        ))
    }),
    Operator::new("$divide", "Divides one number by another.", (r#"{$divide: ["$pages", 4]}"#, "54.5"), |c, spec| {
        binary(
            c,
            spec,
            #[inline(always)]
            |a, b| divide(a, b),
        )
    }),
    Operator::new(
        "$mod",
        "The remainder of a division, with the sign of the dividend.",
        (r#"{$mod: ["$pages", 16]}"#, "10"),
        |c, spec| binary(c, spec, basic::remainder),
    ),
    Operator::new("$abs", "A number without its sign.", ("{$abs: -3}", "3"), |c, spec| unary(c, spec, round::abs)),
    Operator::new("$ceil", "The nearest whole number at or above a number.", ("{$ceil: 2.1}", "3.0"), |c, spec| {
        unary(c, spec, |x| round::to_whole(x, Rounding::Ceiling))
    }),
    Operator::new("$floor", "The nearest whole number at or below a number.", ("{$floor: -2.1}", "-3.0"), |c, spec| {
        unary(c, spec, |x| round::to_whole(x, Rounding::Floor))
    }),
    Operator::new(
        "$round",
        "Rounds to some decimal places, by default none, with halves going to the even digit.",
        (r#"{$round: ["$pages", -1]}"#, "220"),
        |c, spec| places(c, spec, Rounding::HalfEven),
    ),
    Operator::new(
        "$trunc",
        "Cuts a number off after some decimal places, by default none.",
        ("{$trunc: [3.14159, 3]}", "3.141"),
        |c, spec| places(c, spec, Rounding::TowardZero),
    ),
    Operator::new("$pow", "Raises a number to a power.", ("{$pow: [2, 10]}", "1024"), |c, spec| {
        binary(c, spec, real::pow)
    }),
    Operator::new("$sqrt", "The square root.", ("{$sqrt: 6.25}", "2.5"), |c, spec| {
        real(c, spec, Domain::NotNegative, f64::sqrt, Decimal::sqrt)
    }),
    Operator::new("$exp", "Raises e to a power.", ("{$exp: 0}", "1.0"), |c, spec| {
        real(c, spec, Domain::All, f64::exp, Decimal::exp)
    }),
    Operator::new("$ln", "The natural logarithm.", ("{$ln: 1}", "0.0"), |c, spec| {
        real(c, spec, Domain::Positive, f64::ln, Decimal::ln)
    }),
    Operator::new("$log10", "The logarithm in base 10.", ("{$log10: 1000}", "3.0"), |c, spec| {
        real(c, spec, Domain::Positive, f64::log10, Decimal::log10)
    }),
    Operator::new("$log", "The logarithm of a number in a given base.", ("{$log: [4, 2]}", "2.0"), |c, spec| {
        binary(c, spec, real::log)
    }),
    Operator::new("$sigmoid", "The logistic function, 1 / (1 + e^-x).", ("{$sigmoid: 0}", "0.5"), |c, spec| {
        // Unlike the others, it does not take its argument in an array.
        Ok(Expr::strict([c.expr(spec)?], |[x], _| {
            Domain::All.apply(x, |x| 1.0 / (1.0 + (-x).exp()), |x| Decimal::ONE / (Decimal::ONE + (-x).exp()))
        }))
    }),
];

pub const TRIGONOMETRY: &[Operator] = &[
    Operator::new("$sin", "The sine of an angle in radians.", ("{$sin: {$degreesToRadians: 90}}", "1.0"), |c, spec| {
        real(c, spec, Domain::Finite, f64::sin, Decimal::sin)
    }),
    Operator::new("$cos", "The cosine of an angle in radians.", ("{$cos: 0}", "1.0"), |c, spec| {
        real(c, spec, Domain::Finite, f64::cos, Decimal::cos)
    }),
    Operator::new("$tan", "The tangent of an angle in radians.", ("{$tan: 0}", "0.0"), |c, spec| {
        real(c, spec, Domain::Finite, f64::tan, Decimal::tan)
    }),
    Operator::new(
        "$asin",
        "The angle in radians that has a given sine.",
        ("{$asin: 1}", "1.5707963267948966"),
        |c, spec| real(c, spec, Domain::Unit, f64::asin, Decimal::asin),
    ),
    Operator::new(
        "$acos",
        "The angle in radians that has a given cosine.",
        ("{$acos: -1}", "3.141592653589793"),
        |c, spec| real(c, spec, Domain::Unit, f64::acos, Decimal::acos),
    ),
    Operator::new(
        "$atan",
        "The angle in radians that has a given tangent.",
        ("{$atan: 1}", "0.7853981633974483"),
        |c, spec| real(c, spec, Domain::All, f64::atan, Decimal::atan),
    ),
    Operator::new(
        "$atan2",
        "The angle in radians of a point, given as y and then x.",
        ("{$atan2: [0, -1]}", "3.141592653589793"),
        |c, spec| binary(c, spec, real::atan2),
    ),
    Operator::new("$sinh", "The hyperbolic sine.", ("{$sinh: 0}", "0.0"), |c, spec| {
        real(c, spec, Domain::All, f64::sinh, Decimal::sinh)
    }),
    Operator::new("$cosh", "The hyperbolic cosine.", ("{$cosh: 0}", "1.0"), |c, spec| {
        real(c, spec, Domain::All, f64::cosh, Decimal::cosh)
    }),
    Operator::new("$tanh", "The hyperbolic tangent.", (r#"{$tanh: "$pages"}"#, "1.0"), |c, spec| {
        real(c, spec, Domain::All, f64::tanh, Decimal::tanh)
    }),
    Operator::new("$asinh", "The inverse hyperbolic sine.", ("{$asinh: 0}", "0.0"), |c, spec| {
        real(c, spec, Domain::All, |x| real::asinh(x), Decimal::asinh)
    }),
    Operator::new("$acosh", "The inverse hyperbolic cosine.", ("{$acosh: 1}", "0.0"), |c, spec| {
        real(c, spec, Domain::FromOne, |x| real::acosh(x), Decimal::acosh)
    }),
    Operator::new("$atanh", "The inverse hyperbolic tangent.", ("{$atanh: 0}", "0.0"), |c, spec| {
        real(c, spec, Domain::Unit, |x| real::atanh(x), Decimal::atanh)
    }),
    Operator::new(
        "$degreesToRadians",
        "Converts degrees to radians.",
        ("{$degreesToRadians: 180}", "3.141592653589793"),
        |c, spec| real(c, spec, Domain::All, f64::to_radians, |x| x * real::RADIANS_PER_DEGREE),
    ),
    Operator::new(
        "$radiansToDegrees",
        "Converts radians to degrees.",
        ("{$radiansToDegrees: {$acos: 0}}", "90.0"),
        |c, spec| real(c, spec, Domain::All, f64::to_degrees, |x| x * real::DEGREES_PER_RADIAN),
    ),
];

pub const OTHERS: &[Operator] = &[
    Operator::new(
        "$bitAnd",
        "The bits that are set in all of some ints or longs.",
        ("{$bitAnd: [12, 10]}", "8"),
        |c, spec| Ok(fold(c.list(spec)?, -1, |a, b| bits::combine(a, b, i64::bitand))),
    ),
    Operator::new(
        "$bitOr",
        "The bits that are set in any of some ints or longs.",
        ("{$bitOr: [12, 10]}", "14"),
        |c, spec| Ok(fold(c.list(spec)?, 0, |a, b| bits::combine(a, b, i64::bitor))),
    ),
    Operator::new(
        "$bitXor",
        "The bits that are set in an odd number of some ints or longs.",
        ("{$bitXor: [12, 10]}", "6"),
        |c, spec| Ok(fold(c.list(spec)?, 0, |a, b| bits::combine(a, b, i64::bitxor))),
    ),
    Operator::new("$bitNot", "Flips every bit of an int or a long.", ("{$bitNot: 12}", "-13"), |c, spec| {
        unary(c, spec, |n| bits::combine(Value::Int(-1), n, i64::bitxor))
    }),
    Operator::new(
        "$hash",
        "The md5, sha256 or xxh64 digest of a string or binary data, as binary data.",
        (r#"{$hash: {input: "a", algorithm: "xxh64"}}"#, r#"BinData(0, "0k7E8amMbls=")"#),
        |c, spec| digest(c, spec, |bytes, arena| Value::Binary(Binary::new(0, bytes, arena))),
    ),
    Operator::new(
        "$hexHash",
        "The md5, sha256 or xxh64 digest of a string or binary data, in hexadecimal.",
        (r#"{$hexHash: {input: "a", algorithm: "xxh64"}}"#, r#""D24EC4F1A98C6E5B""#),
        |c, spec| digest(c, spec, |bytes, arena| Value::String(upper_hex(bytes, arena))),
    ),
    Operator::new(
        "$toHashedIndexKey",
        "The key that a hashed index or shard key gives a value.",
        (r#"{$toHashedIndexKey: "$_id"}"#, r#"NumberLong("5902408780260971510")"#),
        |c, spec| Ok(Expr::strict([c.expr(spec)?], |[value], _| Ok(Value::Long(hash::index_key(value))))),
    ),
    Operator::new(
        "$rand",
        "A random double from 0 up to 1, new each time.",
        ("{$floor: {$rand: {}}}", "0.0"),
        |_, spec| random(spec, |_| Value::Double(fastrand::f64())),
    ),
    Operator::new("$createUUID", "A new random UUID.", ("{$subtype: {$createUUID: {}}}", "4"), |_, spec| {
        random(spec, |arena| Value::Binary(Binary::new(4, &bson::Uuid::new().bytes(), arena)))
    }),
    Operator::new(
        "$createObjectId",
        "A new ObjectId.",
        ("{$type: {$createObjectId: {}}}", r#""objectId""#),
        |_, spec| {
            spec.as_document().ok_or_else(|| spec.expected("{}"))?;
            random(spec, |_| Value::ObjectId(bson::oid::ObjectId::new().bytes()))
        },
    ),
    Operator::new(
        "$similarityCosine",
        "The cosine of the angle between two vectors, or with score a value from 0 to 1.",
        ("{$similarityCosine: [[3, 4], [1, 0]]}", "0.6"),
        |c, spec| Measure::Cosine.compile(c, spec),
    ),
    Operator::new(
        "$similarityDotProduct",
        "The dot product of two vectors, or with score half of one more than that.",
        ("{$similarityDotProduct: [[1, 2], [3, 4]]}", "11.0"),
        |c, spec| Measure::DotProduct.compile(c, spec),
    ),
    Operator::new(
        "$similarityEuclidean",
        "The distance between two vectors, or with score a value from 0 to 1.",
        (r#"{$similarityEuclidean: ["$shelf", [3, 4]]}"#, "5.0"),
        |c, spec| Measure::Euclidean.compile(c, spec),
    ),
];

fn unary(
    compiler: &mut Compiler,
    spec: Spec,
    operation: impl Fn(Value) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, move |[x], _| operation(x)))
}

fn binary(
    compiler: &mut Compiler,
    spec: Spec,
    operation: impl Fn(Value, Value) -> Result<Value<'static>> + Copy + Send + Sync + 'static,
) -> Result<Expr> {
    let call = Expr::strict(compiler.exactly(spec)?, move |[a, b], _| operation(a, b));
    Ok(call.with_kernel(
        #[inline(always)]
        move |args, out| promote::plainly(args, out, operation),
    ))
}

/// Combines any number of arguments from left to right, and stops at the first that is null.
fn fold(
    args: Vec<Expr>,
    identity: i32,
    operation: impl Fn(Value, Value) -> Result<Value<'static>> + Copy + Send + Sync + 'static,
) -> Expr {
    // The identity would change a zero's sign or a decimal's digits, but none of these.
    let needs_no_identity = |first: &Value| {
        matches!(first, Value::Int(_) | Value::Long(_)) || matches!(first, Value::Double(x) if *x != 0.0)
    };
    Expr::lazy(args, move |args, row| {
        let Some((first, rest)) = args.split_first() else { return Ok(Value::Int(identity)) };
        let first = first.eval(row)?;
        match rest {
            [second] if needs_no_identity(&first) => operation(first, second.eval(row)?),
            _ if needs_no_identity(&first) => fold_rest(first, rest, row, &operation),
            _ if first.is_nullish() => Ok(Value::Null),
            _ => fold_rest(operation(Value::Int(identity), first)?, rest, row, &operation),
        }
    })
    .with_kernel(
        #[inline(always)]
        move |args, out| {
            if needs_no_identity(args[0]) {
                promote::plainly(args, out, operation)
            }
        },
    )
}

fn fold_rest<'a>(
    mut total: Value<'a>,
    args: &[Expr],
    row: &Row<'a>,
    operation: &dyn Fn(Value, Value) -> Result<Value<'static>>,
) -> Result<Value<'a>> {
    let mut has_long = matches!(total, Value::Long(_));
    for arg in args {
        let value = arg.eval(row)?;
        if value.is_nullish() {
            return Ok(Value::Null);
        }
        has_long |= matches!(value, Value::Long(_));
        total = operation(total, value)?;
    }
    // Ints give an int if the result fits, whatever happened on the way.
    Ok(match total {
        Value::Long(n) if !has_long => Value::integer(n),
        _ => total,
    })
}

fn real(
    compiler: &mut Compiler,
    spec: Spec,
    domain: Domain,
    double: fn(f64) -> f64,
    decimal: fn(Decimal) -> Decimal,
) -> Result<Expr> {
    unary(compiler, spec, move |x| domain.apply(x, double, decimal))
}

fn places(compiler: &mut Compiler, spec: Spec, rounding: Rounding) -> Result<Expr> {
    let [number, places] = compiler.at_least(1, spec)?;
    let places = if places.is_absent() { Expr::Constant(Value::Int(0)) } else { places };
    Ok(Expr::strict([number, places], move |[number, places], _| round::to_places(number, places, rounding)))
}

fn digest(compiler: &mut Compiler, spec: Spec, present: for<'a> fn(&[u8], &'a Arena) -> Value<'a>) -> Result<Expr> {
    Ok(Expr::strict(compiler.named(spec, ["input", "algorithm"])?, move |[input, algorithm], arena| {
        Ok(hash::digest(input, algorithm, arena)?.map_or(Value::Null, |bytes| present(bytes, arena)))
    }))
}

fn random(spec: Spec, draw: fn(&Arena) -> Value) -> Result<Expr> {
    match spec {
        Value::Document(fields) if fields.is_empty() => {}
        Value::Array(items) if items.is_empty() => {}
        _ => return Err(spec.expected("{}, since it takes no arguments")),
    }
    Ok(Expr::strict([], move |[], arena| Ok(draw(arena))).volatile())
}
