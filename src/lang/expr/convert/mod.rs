//! Operators that tell and change a value's type.

mod binary;
mod cast;
mod ejson;
mod json;
mod numeric;
mod text;
mod vector;

use anyhow::Result;

pub use binary::upper_hex;
use cast::{code, shorthand};
pub use text::coerce_to_text;
pub use vector::unpack_vector;

use super::{Expr, Operator};
use crate::lang::plan::Compiler;
use crate::value::{Spec, Value, bson};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$convert",
        "Converts a value to a type, with onError, onNull, base, format and byteOrder as options.",
        (r#"{$convert: {input: "$title", to: "int", onError: -1}}"#, "-1"),
        cast::compile,
    ),
    Operator::new(
        "$toBool",
        "Converts to a boolean: false for zero, true for any string.",
        (r#"{$toBool: "$pages"}"#, "true"),
        shorthand::<{ code::BOOL }>,
    ),
    Operator::new(
        "$toInt",
        "Converts to a 32-bit integer, dropping any fraction.",
        (r#"{$toInt: "42"}"#, "42"),
        shorthand::<{ code::INT }>,
    ),
    Operator::new(
        "$toLong",
        "Converts to a 64-bit integer, dropping any fraction; a date gives its milliseconds.",
        ("{$toLong: 2.9}", "NumberLong(2)"),
        shorthand::<{ code::LONG }>,
    ),
    Operator::new(
        "$toDouble",
        "Converts to a double.",
        (r#"{$toDouble: "2.5e3"}"#, "2500.0"),
        shorthand::<{ code::DOUBLE }>,
    ),
    Operator::new(
        "$toDecimal",
        "Converts to a decimal; a double gets 15 digits.",
        (r#"{$toDecimal: "19.90"}"#, r#"NumberDecimal("19.90")"#),
        shorthand::<{ code::DECIMAL }>,
    ),
    Operator::new(
        "$toString",
        "Converts to a string; documents and arrays become JSON.",
        (r#"{$toString: "$pages"}"#, r#""218""#),
        shorthand::<{ code::STRING }>,
    ),
    Operator::new(
        "$toDate",
        "Converts text, milliseconds, an ObjectId or a timestamp to a date.",
        (r#"{$toDate: "2024-03-01"}"#, r#"ISODate("2024-03-01T00:00:00Z")"#),
        shorthand::<{ code::DATE }>,
    ),
    Operator::new(
        "$toObjectId",
        "Converts 24 hexadecimal digits to an ObjectId.",
        (r#"{$toObjectId: "65e1990000000000000000ff"}"#, r#"ObjectId("65e1990000000000000000ff")"#),
        shorthand::<{ code::OBJECT_ID }>,
    ),
    Operator::new(
        "$toUUID",
        "Converts a string to a UUID.",
        (r#"{$toUUID: "3b241101-e2bb-4255-8caf-4136c566a962"}"#, r#"UUID("3b241101-e2bb-4255-8caf-4136c566a962")"#),
        shorthand::<{ code::BINARY }>,
    ),
    Operator::new(
        "$toArray",
        "Converts JSON text or a binary vector to an array.",
        (r#"{$toArray: "[1, 2]"}"#, "[1, 2]"),
        shorthand::<{ code::ARRAY }>,
    ),
    Operator::new(
        "$toObject",
        "Converts JSON text to a document.",
        (r#"{$toObject: '{"a": 1}'}"#, "{a: 1}"),
        shorthand::<{ code::DOCUMENT }>,
    ),
    Operator::new(
        "$type",
        "The name of a value's type, or missing.",
        (r#"{$type: "$pages"}"#, r#""int""#),
        |c, spec| Ok(Expr::strict(c.exactly(spec)?, |[value], _| Ok(value.type_name().into())).shallow()),
    ),
    Operator::new(
        "$isNumber",
        "Whether a value is an int, a long, a double or a decimal.",
        (r#"{$isNumber: "$title"}"#, "false"),
        |c, spec| Ok(Expr::strict(c.exactly(spec)?, |[value], _| Ok(Value::Bool(value.is_number()))).shallow()),
    ),
    Operator::new(
        "$subtype",
        "The subtype of binary data.",
        (r#"{$subtype: BinData(128, "AA==")}"#, "128"),
        |c, spec| {
            property(c, spec, "binary data", |value| match value {
                Value::Binary(binary) => Some(Value::Int(binary.subtype().into())),
                _ => None,
            })
        },
    ),
    Operator::new(
        "$binarySize",
        "The size in bytes of a string or binary data.",
        (r#"{$binarySize: "$title"}"#, "16"),
        |c, spec| {
            property(c, spec, "a string or binary data", |value| match value {
                Value::String(text) => Some(size(text.len())),
                Value::Binary(binary) => Some(size(binary.data().len())),
                _ => None,
            })
        },
    ),
    Operator::new("$bsonSize", "The size in bytes of a document as BSON.", ("{$bsonSize: {a: 1}}", "12"), |c, spec| {
        property(c, spec, "a document", |value| value.as_document().map(|_| size(bson::size(value))))
    }),
    Operator::new(
        "$tsSecond",
        "The seconds of a timestamp.",
        ("{$tsSecond: Timestamp(1700000000, 3)}", "NumberLong(1700000000)"),
        |c, spec| property(c, spec, "a timestamp", |value| timestamp_half(value, 32)),
    ),
    Operator::new(
        "$tsIncrement",
        "The increment of a timestamp.",
        ("{$tsIncrement: Timestamp(1700000000, 3)}", "NumberLong(3)"),
        |c, spec| property(c, spec, "a timestamp", |value| timestamp_half(value, 0)),
    ),
    Operator::new(
        "$serializeEJSON",
        "Rewrites a value with the wrappers of Extended JSON, relaxed unless told otherwise.",
        ("{$toString: {$serializeEJSON: {input: '$pages', relaxed: false}}}", r#"'{"$numberInt":"218"}'"#),
        ejson::compile_serialize,
    ),
    Operator::new(
        "$deserializeEJSON",
        "Replaces the wrappers of Extended JSON in a value by what they stand for.",
        (r#"{$deserializeEJSON: {input: {$toObject: '{"$numberLong": "5"}'}}}"#, "NumberLong(5)"),
        ejson::compile_deserialize,
    ),
];

/// An operator that reads something off a value of the `expected` kind, and gives null for null.
fn property(
    compiler: &mut Compiler,
    spec: Spec,
    expected: &'static str,
    read: fn(Value) -> Option<Value<'static>>,
) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, move |[value], _| {
        if value.is_nullish() { Ok(Value::Null) } else { read(value).ok_or_else(|| value.expected(expected)) }
    }))
}

fn size(bytes: usize) -> Value<'static> {
    Value::integer(bytes as i64)
}

fn timestamp_half(value: Value, shift: u32) -> Option<Value<'static>> {
    if let Value::Timestamp(time) = value { Some(Value::Long(((time >> shift) as u32).into())) } else { None }
}
