//! `$convert` and its shorthands: the options, and which conversion a pair of types takes.

use std::borrow::Cow;

use anyhow::{Error, Result, anyhow};

use super::binary::{self, Format};
use super::{json, numeric, text, vector};
use crate::base::error::{message, suggestion};
use crate::lang::expr::{Expr, Prepared, date};
use crate::lang::plan::Compiler;
use crate::value::bson::TYPES;
use crate::value::{Arena, Spec, Value, extended};

/// BSON's codes for the types that a value can be converted to.
pub mod code {
    pub use crate::value::bson::{ARRAY, DOCUMENT};

    pub const DOUBLE: u8 = 1;
    pub const STRING: u8 = 2;
    pub const BINARY: u8 = 5;
    pub const OBJECT_ID: u8 = 7;
    pub const BOOL: u8 = 8;
    pub const DATE: u8 = 9;
    pub const INT: u8 = 16;
    pub const LONG: u8 = 18;
    pub const DECIMAL: u8 = 19;
}

pub enum Failure {
    /// The value does not convert, for this reason. `onError` takes its place, so it is cheap to make.
    Unfit(Cow<'static, str>),
    /// An error even with `onError`.
    Fatal(Error),
}

pub type Converted<T> = Result<T, Failure>;

pub const UNSUPPORTED: Failure = Failure::Unfit(Cow::Borrowed("there is no such conversion"));

impl From<&'static str> for Failure {
    fn from(reason: &'static str) -> Self {
        Self::Unfit(reason.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unfit(reason) => anyhow!(reason),
            Failure::Fatal(error) => error,
        }
    }
}

impl Failure {
    pub fn unfit(error: Error) -> Self {
        Self::Unfit(message(&error).into())
    }

    #[cold]
    fn explain(self, input: Value, target: Target) -> Error {
        let name = TYPES.iter().find(|(code, _)| *code == target.code).map_or("missing", |(_, name)| name);
        Error::from(self).context(format!("cannot convert {} to {name}", input.describe()))
    }
}

#[derive(Clone, Copy)]
struct Target {
    code: u8,
    /// For binary data.
    subtype: u8,
}

impl Target {
    /// The code in a type's name or number, or in `{type, subtype}`. Null gives `None`.
    fn parse_code(to: Value) -> Result<Option<u8>> {
        let kind = to.as_document().map_or(to, |to| to.get("type"));
        Ok(Some(match (kind, kind.as_i64()) {
            _ if to.is_nullish() => return Ok(None),
            (Value::String(b"missing"), _) => 0,
            (Value::String(name), _) => match TYPES.iter().find(|(_, known)| known.as_bytes() == name) {
                Some((code, _)) => *code,
                None => return Err(anyhow!("unknown type {kind}{}", suggestion(name, TYPES.iter().map(|row| row.1)))),
            },
            (_, Some(code @ (-1..=19 | 127))) => code as u8,
            _ => return Err(kind.expected("the name or number of a type")),
        }))
    }

    fn new(code: u8, to: Value) -> Result<Self> {
        let subtype = to.as_document().filter(|_| code == code::BINARY).map_or(Value::Missing, |to| to.get("subtype"));
        match subtype.as_i64() {
            None if subtype.is_missing() => Ok(Self { code, subtype: 0 }),
            Some(subtype @ (0..=6 | 8 | 9 | 128..=255)) => Ok(Self { code, subtype: subtype as u8 }),
            _ => Err(subtype.expected("a binary subtype: 0 to 6, 8, 9, or 128 to 255")),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Between integers and text.
    pub base: Option<u32>,
    /// Between binary data and text.
    pub format: Option<Format>,
    /// Between binary data and numbers.
    pub big_endian: bool,
}

impl Options {
    fn parse(base: Value, format: Value, byte_order: Value) -> Result<Self> {
        let base = match base.as_i64() {
            Some(base @ (2 | 8 | 10 | 16)) => Some(base as u32),
            _ if base.is_nullish() => None,
            _ => return Err(base.expected("the base 2, 8, 10 or 16")),
        };
        let big_endian = match byte_order {
            Value::String(order @ (b"big" | b"little")) => order == b"big",
            _ if byte_order.is_nullish() => false,
            _ => return Err(byte_order.expected(r#"the byte order "big" or "little""#)),
        };
        Ok(Self { base, format: (!format.is_nullish()).then(|| Format::parse(format)).transpose()?, big_endian })
    }
}

pub fn compile(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    let args = compiler.named(spec, ["input", "to", "base?", "format?", "byteOrder?", "onError?", "onNull?"])?;
    let code = Prepared::deferred(&args[1], Target::parse_code);
    Ok(Expr::lazy(args, move |args, row| {
        let [input, to, base, format, byte_order, on_error, on_null] = args else { unreachable!("seven were named") };
        let (input, to) = (input.eval(row)?, to.eval(row)?);
        let code = *code.get(to)?;
        if input.is_nullish() {
            return if on_null.is_absent() { Ok(Value::Null) } else { on_null.eval(row) };
        }
        let Some(code) = code else { return Ok(Value::Null) };
        let target = Target::new(code, to)?;
        let options = Options::parse(base.eval(row)?, format.eval(row)?, byte_order.eval(row)?)?;
        match convert(input, target, options, row.arena) {
            Err(Failure::Unfit(_)) if !on_error.is_absent() => on_error.eval(row),
            result => result.map_err(|failure| failure.explain(input, target)),
        }
    }))
}

/// `$toInt` and its kin. The one for binary data is `$toUUID`.
pub fn shorthand<const CODE: u8>(compiler: &mut Compiler, spec: Spec) -> Result<Expr> {
    Ok(Expr::strict(compiler.exactly(spec)?, |[input], arena| {
        if input.is_nullish() {
            return Ok(Value::Null);
        }
        let target = Target { code: CODE, subtype: binary::UUID };
        let format = Some(if CODE == code::BINARY { Format::Uuid } else { Format::Auto });
        convert(input, target, Options { format, ..Options::default() }, arena)
            .map_err(|failure| failure.explain(input, target))
    }))
}

#[inline(always)]
fn convert<'a>(input: Value<'a>, target: Target, options: Options, arena: &'a Arena) -> Converted<Value<'a>> {
    Ok(match (target.code, input) {
        (code::BOOL, _) => Value::Bool(input.is_true()),
        (code::INT, _) => Value::Int(numeric::to_int(input, options)?),
        (code::LONG, _) => Value::Long(numeric::to_long(input, options)?),
        (code::DOUBLE, _) => Value::Double(numeric::to_double(input, options)?),
        (code::DECIMAL, _) => Value::Decimal(numeric::to_decimal(input, options)?),
        (code::STRING, _) => Value::String(text::to_string(input, options, arena)?),
        (code::DATE, _) => Value::Date(to_date(input)?),
        (code::OBJECT_ID, Value::ObjectId(_)) => input,
        (code::OBJECT_ID, Value::String(text)) => {
            Value::ObjectId(extended::object_id(text).map_err(|_| "it is not 24 hexadecimal digits")?)
        }
        (code::BINARY, Value::Array(items)) => Value::Binary(vector::pack(items, options.big_endian, arena)?),
        (code::BINARY, _) => Value::Binary(binary::to_binary(input, target.subtype, options, arena)?),
        (code::ARRAY, Value::Binary(binary)) => {
            vector::unpack_vector(binary, options.big_endian, arena)?.ok_or("it is not a vector, of subtype 9")?.into()
        }
        (code::ARRAY, Value::String(text)) => json::parse(text, arena)?.as_array().ok_or("it holds no array")?.into(),
        (code::DOCUMENT, Value::String(text)) => {
            json::parse(text, arena)?.as_document().ok_or("it holds no object")?.into()
        }
        _ => return Err(UNSUPPORTED),
    })
}

#[inline]
fn to_date(input: Value) -> Converted<i64> {
    match input {
        Value::Date(_) | Value::Long(_) | Value::Double(_) | Value::Decimal(_) => {
            numeric::to_long(input, Options::default())
        }
        Value::String(text) => date::parse_text(text).map_err(Failure::unfit),
        Value::ObjectId(_) | Value::Timestamp(_) => date::millis(input).map_err(Failure::unfit),
        Value::Int(_) => Err("an int does not count as milliseconds; apply $toLong first".into()),
        _ => Err(UNSUPPORTED),
    }
}
