//! The bits of JavaScript's and Python's libraries, and of their arithmetic, that pipelines are built with.

use anyhow::{Error, Result, bail};
use bstr::ByteSlice;

use super::argument::{self, Argument, Use};
use super::constructor::{self, Call, Functions, TYPES, double, number, regex, text, whole};
use super::driver::Evaluation;
use super::language::Ambiguous;
use super::lexer::{Dialect, fault};
use super::{date, lexer};
use crate::base::error::suggestion;
use crate::value::{Arena, Spec, Value, join};

const FUNCTIONS: Functions = &[
    (&["Date.UTC", "Date.parse"], |call| date::javascript(call).map(Value::integer)),
    (&["datetime"], |call| date::python(call).map(Value::Date)),
    (&["datetime.fromisoformat", "isoparse", "parser.parse"], |call| date::parse(text(call.only()?)?).map(Value::Date)),
    (&["datetime.fromtimestamp", "datetime.utcfromtimestamp"], |call| {
        let [seconds, _] = call.bind(["timestamp", "tz?"])?;
        whole(Value::Double((double(seconds)? * 1e3).round())).map(Value::Date)
    }),
    (&["timedelta"], |call| date::duration(call).map(Value::Double)),
    (&["re.compile"], python_regex),
    (&["timezone"], |call| call.only()),
    (&["ObjectId.createFromTime", "ObjectId.fromDate", "ObjectId.from_datetime"], first_object_id),
    (&["Number"], |call| match call.only()? {
        Value::Date(date) => Ok(Value::integer(date)),
        other => number(other),
    }),
    (&["int", "parseInt"], |call| match call.bind(["value", "base?"])? {
        [value, Value::Missing | Value::Int(10)] => whole(value).map(Value::integer),
        [_, base] => Err(base.expected("the base 10")),
    }),
    (&["String", "str"], |call| as_text(call.only()?, call.arena).map(Value::String)),
    (&["Math.floor", "math.floor"], |call| maths(call, f64::floor)),
    (&["Math.ceil", "math.ceil"], |call| maths(call, f64::ceil)),
    (&["Math.round"], |call| maths(call, |x| (x + 0.5).floor())),
    (&["Math.abs", "abs"], |call| maths(call, f64::abs)),
    (&["Math.sqrt", "math.sqrt"], |call| maths(call, f64::sqrt)),
    (&["Math.pow", "pow"], |call| {
        call.bind(["base", "exp"]).and_then(|[base, exp]| arithmetic(base, "**", exp, Dialect::Either))
    }),
];

impl Evaluation {
    /// What the constructor or function `name` gives, if there is one. What it makes of an argument stays data.
    pub fn construct(&self, name: &[u8], call: &Call<'static>) -> Result<Option<Spec>> {
        if matches!((name, call.args), (b"Date" | b"ISODate", [])) {
            return Ok(Some(Value::Date(self.now)));
        }
        let Some(build) = constructor::find(TYPES, name).or_else(|| constructor::find(FUNCTIONS, name)) else {
            return Ok(None);
        };
        let all = Value::array(call.args.iter().copied().chain([call.keywords.into()]), self.arena);
        let plain = argument::resolve(all, Use::Data, self.arena)?.as_array().map(|it| it.to_slice(self.arena));
        let Some([args @ .., Value::Document(keywords)]) = plain else { return Ok(None) };
        Ok(Some(match (Call { args, keywords: *keywords, ..*call }).run(build)? {
            // The author has asked for a pattern.
            regex @ Value::Regex(_) => regex,
            value => Argument::within(all).map_or(value, |it| it.mark(value, self.arena)),
        }))
    }
}

pub fn function_names() -> impl Iterator<Item = &'static str> {
    [TYPES, FUNCTIONS].into_iter().flatten().flat_map(|row| row.0).copied()
}

#[cold]
pub fn unknown_function(name: &[u8]) -> Error {
    fault(name, format!("unknown function {}{}", name.as_bstr(), suggestion(name, function_names())))
}

#[cold]
pub fn unknown_name(name: &[u8], mut known: Vec<&str>) -> Error {
    known.sort_unstable();
    let (near, shown) = (suggestion(name, known.into_iter().chain(["true", "false", "null"])), name.as_bstr());
    let hint = match name {
        _ if !near.is_empty() => near,
        [b'$', ..] => format!("; a field path needs quotes: \"{shown}\""),
        _ => format!("; put text in quotes, or give it a value with --arg {shown}=TEXT"),
    };
    fault(name, format!("unknown name {shown}{hint}"))
}

pub fn constant(name: &[u8]) -> Option<Spec> {
    Some(match name {
        b"True" => Value::Bool(true),
        b"False" => Value::Bool(false),
        // Drivers send undefined as null.
        b"None" | b"undefined" => Value::Null,
        b"ASCENDING" => Value::Int(1),
        b"DESCENDING" => Value::Int(-1),
        b"re.I" | b"re.IGNORECASE" => Value::Int(2),
        b"re.M" | b"re.MULTILINE" => Value::Int(8),
        b"re.S" | b"re.DOTALL" => Value::Int(16),
        b"re.U" | b"re.UNICODE" => Value::Int(32),
        b"re.X" | b"re.VERBOSE" => Value::Int(64),
        b"Math.PI" | b"math.pi" => Value::Double(std::f64::consts::PI),
        b"Math.E" | b"math.e" => Value::Double(std::f64::consts::E),
        b"math.inf" => Value::Double(f64::INFINITY),
        b"Number.MAX_VALUE" => Value::Double(f64::MAX),
        b"Number.MAX_SAFE_INTEGER" => Value::Long((1 << 53) - 1),
        b"Number.MIN_SAFE_INTEGER" => Value::Long(1 - (1 << 53)),
        _ => return super::constructor::constant(name),
    })
}

/// Python applies flags such as `(?i)` to the whole pattern wherever they stand, and Compass puts them last.
fn python_regex<'a>(call: &Call<'a>) -> Result<Value<'a>> {
    let Value::Regex(compiled) = regex(call)? else { bail!("expected a pattern") };
    let (pattern, mut flags) = (compiled.pattern(), compiled.flags().to_vec());
    for at in pattern.find_iter("(?") {
        let is_escaped = pattern[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        let letters = pattern[at + 2..].split_once_str(")").map_or(&b""[..], |(letters, _)| letters);
        if !is_escaped && letters.iter().all(|letter| b"imsux".contains(letter)) {
            flags.extend(letters);
        }
    }
    flags.sort_unstable();
    flags.dedup();
    lexer::regex(pattern, &flags, call.arena)
}

/// The least ObjectId that was made at a time.
fn first_object_id<'a>(call: &Call<'a>) -> Result<Value<'a>> {
    let time = call.only()?;
    let seconds = if let Value::Date(date) = time { date.div_euclid(1000) } else { whole(time)? };
    let seconds = u32::try_from(seconds).map_err(|_| time.expected("a time from 1970 to 2106"))?.to_be_bytes();
    Ok(Value::ObjectId(std::array::from_fn(|at| seconds.get(at).copied().unwrap_or(0))))
}

fn maths<'a>(call: &Call<'a>, function: fn(f64) -> f64) -> Result<Value<'a>> {
    let result = Value::Double(function(double(call.only()?)?));
    Ok(result.as_i64().map_or(result, Value::integer))
}

fn as_text<'a>(value: Value<'a>, arena: &'a Arena) -> Result<&'a [u8]> {
    let text = match value {
        Value::String(text) => return Ok(text),
        Value::Int(n) => n.to_string(),
        Value::Long(n) => n.to_string(),
        // The languages spell whole, tiny and huge doubles differently.
        Value::Double(x) if x.fract() != 0.0 && (1e-4..1e15).contains(&x.abs()) => x.to_string(),
        Value::ObjectId(id) => hex::encode(id),
        _ => return Err(value.expected("a string or a number")),
    };
    Ok(arena.alloc_slice_copy(text.as_bytes()))
}

/// `left operator right`.
pub fn operate(left: Spec, operator: &str, right: Spec, dialect: Dialect, arena: &'static Arena) -> Result<Spec> {
    match (left, operator, right) {
        (Value::String(_), "+", _) | (_, "+", Value::String(_)) => {
            Ok(Value::String(join(&[as_text(left, arena)?, as_text(right, arena)?], arena)))
        }
        (Value::Array(left), "+", Value::Array(right)) => Ok(Value::array(left.iter().chain(right), arena)),
        (Value::Date(date), "-", _) => operate(Value::Long(date), operator, right, dialect, arena),
        (_, "-", Value::Date(date)) => arithmetic(left, operator, Value::Long(date), dialect),
        _ => arithmetic(left, operator, right, dialect),
    }
}

/// Whole numbers stay exact for as long as the result is whole and fits.
pub fn arithmetic(left: Value, operator: &str, right: Value, dialect: Dialect) -> Result<Spec> {
    let operand = |value: Value| match value {
        Value::Int(n) => Ok((Some(n.into()), n.into())),
        Value::Long(n) => Ok((Some(n), n as f64)),
        Value::Double(x) => Ok((None, x)),
        _ => Err(value.expected(&format!("a plain number beside {operator}"))),
    };
    let ((a, x), (b, y)) = (operand(left)?, operand(right)?);
    let is_python = dialect == Dialect::Python;
    // Python rounds a quotient down, and JavaScript towards zero.
    let is_rounded_apart =
        (x < 0.0) != (y < 0.0) && a.zip(b).map_or(x % y != 0.0, |(a, b)| a.checked_rem(b) != Some(0));
    match operator {
        "%" if is_rounded_apart && dialect == Dialect::Either => bail!(Ambiguous("they differ on % with mixed signs")),
        "/" | "//" | "%" if is_python && y == 0.0 => bail!("division by zero"),
        _ => {}
    }
    let borrow = i32::from(is_python && is_rounded_apart);
    let exact = a.zip(b).and_then(|(a, b): (i64, i64)| match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b).filter(|quotient| quotient * b == a && !is_python),
        "//" => a.checked_div(b).map(|quotient| quotient - i64::from(borrow)),
        "%" => a.checked_rem(b).map(|rest| rest + b * i64::from(borrow)),
        "**" => a.checked_pow(b.try_into().ok()?),
        _ => i32::try_from(a | b).ok().map(i64::from),
    });
    Ok(match (exact, operator) {
        (Some(exact), _) => Value::integer(exact),
        (_, "+") => Value::Double(x + y),
        (_, "-") => Value::Double(x - y),
        (_, "*") => Value::Double(x * y),
        (_, "/") => Value::Double(x / y),
        (_, "//") => Value::Double(((x - x % y) / y).round() - f64::from(borrow)),
        (_, "%") => Value::Double(if borrow == 0 { x % y } else { x % y + y }),
        (_, "**") => Value::Double(x.powf(y)),
        _ => bail!("{operator} takes whole numbers of 32 bits"),
    })
}
