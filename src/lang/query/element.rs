//! Operators that test one value: its presence, type, text, remainder or bits.

use anyhow::{Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use super::sieve::{Promise, may_backtrack};
use super::{Build, Condition, Node, Operand, Operator};
use crate::base::error::{Mark, suggestion};
use crate::lang::expr::string::Pattern;
use crate::lang::plan::Compiler;
use crate::value::decimal::Rounding;
use crate::value::{Path, Regex, Spec, Value, bson};

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$exists",
        "Matches if the field is there, even as null, or with false if it is not.",
        ("{sequelTo: {$exists: false}}", "[1]"),
        Build::Field(exists),
    ),
    Operator::new(
        "$type",
        "Matches values of a BSON type, or of any in a list, given by name or code.",
        (r#"{sequelTo: {$type: "number"}}"#, "[2, 3]"),
        Build::Field(of_type),
    ),
    Operator::new(
        "$regex",
        "Matches strings against a regular expression.",
        (r#"{title: {$regex: "^War"}}"#, "[2]"),
        Build::Field(regex),
    ),
    Operator::new(
        "$options",
        "Gives the flags of the $regex beside it: i, m, s, u and x.",
        (r#"{title: {$regex: "^war", $options: "i"}}"#, "[2]"),
        Build::Field(options),
    ),
    Operator::new(
        "$mod",
        "Matches numbers that leave a remainder, given [divisor, remainder].",
        ("{pages: {$mod: [10, 8]}}", "[1, 3]"),
        Build::Field(modulo),
    ),
    Operator::new(
        "$bitsAllSet",
        "Matches whole numbers and binary data in which all the bits of a mask, or at listed places, are 1.",
        ("{_id: {$bitsAllSet: [0, 1]}}", "[3]"),
        Build::Field(|_, it| bits(it, true, true)),
    ),
    Operator::new(
        "$bitsAnySet",
        "Matches if any of the bits is 1.",
        ("{_id: {$bitsAnySet: 2}}", "[2, 3]"),
        Build::Field(|_, it| bits(it, false, true)),
    ),
    Operator::new(
        "$bitsAllClear",
        "Matches if all the bits are 0.",
        ("{_id: {$bitsAllClear: 1}}", "[2]"),
        Build::Field(|_, it| bits(it, true, false)),
    ),
    Operator::new(
        "$bitsAnyClear",
        "Matches if any of the bits is 0.",
        ("{_id: {$bitsAnyClear: [0, 1]}}", "[1, 2]"),
        Build::Field(|_, it| bits(it, false, false)),
    ),
];

fn exists(_: &mut Compiler, it: &Operand) -> Result<Node> {
    let present = Condition::plain(it.path, |value| !value.is_missing()).on_whole().shallow();
    let present = Node::from(present.promising(Promise::Exists));
    Ok(if it.value.is_true() { present } else { present.negated() })
}

/// A set of BSON types.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Types(u32);

impl Types {
    /// The codes of MaxKey and MinKey, 127 and 255, fold onto the free bits 27 and 30.
    fn of_code(code: u8) -> Self {
        Self(1 << if code < 20 { code } else { 24 + code / 40 })
    }

    pub fn named(name: &[u8]) -> Result<Self> {
        if name == b"number" {
            return Ok([1, 16, 18, 19].into_iter().map(Self::of_code).fold(Self::default(), Self::union));
        }
        let known = bson::TYPES.iter().find(|(_, known)| known.as_bytes() == name);
        let hint = || match name {
            b"missing" => "; use {$exists: false}".to_owned(),
            _ => suggestion(name, bson::TYPES.iter().map(|(_, known)| *known).chain(["number"])),
        };
        known
            .map(|(code, _)| Self::of_code(*code))
            .ok_or_else(|| anyhow!("unknown type {:?}{}", name.as_bstr(), hint()))
    }

    fn parse(spec: Spec) -> Result<Self> {
        if let Value::String(name) = spec {
            return Self::named(name).at(name);
        }
        let known = bson::TYPES.iter().find(|(code, _)| spec.as_i32() == Some(code.cast_signed().into()));
        known.map(|(code, _)| Self::of_code(*code)).ok_or_else(|| spec.expected("the name or code of a BSON type"))
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn includes(self, value: Value) -> bool {
        self.includes_code(bson::type_code(value))
    }

    #[inline]
    pub fn includes_code(self, code: u8) -> bool {
        self.0 & Self::of_code(code).0 != 0
    }
}

fn of_type(_: &mut Compiler, it: &Operand) -> Result<Node> {
    let types = match it.value {
        Value::Array(list) => {
            list.iter().try_fold(Types::default(), |all, it| Types::parse(it).map(|it| all.union(it)))
        }
        one => Types::parse(one),
    }?;
    ensure!(types != Types::default(), "expected at least one type");
    Ok(Condition::plain(it.path, move |value| types.includes(value)).shallow().into())
}

/// Matches the strings that `regex` finds something in, and a stored copy of `regex` itself.
pub(super) fn pattern(path: &Path, regex: Regex<'static>) -> Result<Node> {
    let pattern = Pattern::new(regex.pattern(), regex.flags())?;
    let condition = Condition::new(path, move |value, _| match value {
        Value::String(text) | Value::Symbol(text) => pattern.is_match(text),
        Value::Regex(other) => Ok(other.pattern() == regex.pattern() && other.flags() == regex.flags()),
        _ => Ok(false),
    });
    Ok(condition.failing(may_backtrack(regex)).promising(Promise::Matches(regex)).into())
}

fn regex(c: &mut Compiler, it: &Operand) -> Result<Node> {
    let (text, own_flags) = match it.value {
        Value::String(text) => (text, &[][..]),
        Value::Regex(regex) => (regex.pattern(), regex.flags()),
        other => return Err(other.expected("a string or a regular expression")),
    };
    let flags = match it.siblings.get("$options") {
        Value::Missing => own_flags,
        Value::String(flags) if own_flags.is_empty() => flags,
        Value::String(_) => bail!("flags are given both on the regular expression and in $options"),
        other => return Err(other.expected("a string of flags in $options")),
    };
    pattern(it.path, Regex::new(text, flags, c.arena)?)
}

fn options(_: &mut Compiler, it: &Operand) -> Result<Node> {
    ensure!(!it.siblings.get("$regex").is_missing(), "it needs a $regex beside it");
    Ok(Node::constant(true))
}

/// A number without its fraction, if that fits 64 bits.
#[inline]
fn truncated(value: Value) -> Option<i64> {
    match value {
        Value::Double(x) => Value::Double(x.trunc()).as_i64(),
        Value::Decimal(x) => x.to_i64(Rounding::TowardZero),
        _ => value.as_i64(),
    }
}

fn modulo(c: &mut Compiler, it: &Operand) -> Result<Node> {
    let Some(&[divisor, remainder]) = it.value.as_array().map(|pair| pair.to_slice(c.arena)) else {
        return Err(it.value.expected("[divisor, remainder]"));
    };
    let whole = |value: Spec| truncated(value).ok_or_else(|| value.expected("a number that fits 64 bits"));
    let (divisor, remainder) = (whole(divisor)?, whole(remainder)?);
    ensure!(divisor != 0, "the divisor cannot be 0");
    let leaves_remainder = move |value: Value| truncated(value).is_some_and(|n| n.wrapping_rem(divisor) == remainder);
    Ok(Condition::plain(it.path, leaves_remainder).into())
}

/// Matches if `every` one, or else any one, of the operand's bits is `set`.
fn bits(it: &Operand, every: bool, set: bool) -> Result<Node> {
    let places = bit_places(it.value)?;
    // A negative number has ones in all the places above its 64.
    let mask = places.iter().fold(0i64, |mask, place| mask | 1 << place.min(&63));
    let condition = Condition::plain(it.path, move |value| match value {
        Value::Binary(binary) => {
            let mut agreeing = places.iter().map(|place| bit(binary.data(), *place) == set);
            if every { agreeing.all(|agrees| agrees) } else { agreeing.any(|agrees| agrees) }
        }
        _ => value.as_i64().map(|n| mask & if set { n } else { !n }).is_some_and(|agreeing| match every {
            true => agreeing == mask,
            false => agreeing != 0,
        }),
    });
    Ok(condition.into())
}

fn bit(bytes: &[u8], place: usize) -> bool {
    bytes.get(place / 8).is_some_and(|byte| byte >> (place % 8) & 1 == 1)
}

fn bit_places(spec: Spec) -> Result<Vec<usize>> {
    let ones = |bytes: &[u8]| (0..bytes.len() * 8).filter(|place| bit(bytes, *place)).collect();
    let place = |item: Spec| {
        let place = item.as_i32().and_then(|place| place.try_into().ok());
        place.ok_or_else(|| item.expected("a bit's place from 0 to 2147483647"))
    };
    match (spec, spec.as_i64()) {
        (Value::Array(places), _) => places.iter().map(place).collect(),
        (Value::Binary(mask), _) => Ok(ones(mask.data())),
        (_, Some(mask @ 0..)) => Ok(ones(&mask.to_le_bytes())),
        _ => Err(spec.expected("a whole number from 0 up, binary data or an array of places")),
    }
}
