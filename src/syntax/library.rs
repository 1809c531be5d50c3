//! The bits of JavaScript's and Python's libraries, and of their arithmetic, that pipelines are built with.

use anyhow::{Result, ensure};

use super::constructor::{Call, Functions, double, number, text, whole};
use super::date;
use crate::value::{Arena, Spec, Value, join};

pub const FUNCTIONS: Functions = &[
    (&["Date.UTC", "Date.parse"], |call| date::javascript(call).map(Value::integer)),
    (&["datetime"], |call| date::python(call).map(Value::Date)),
    (&["datetime.fromisoformat", "isoparse", "parser.parse"], |call| date::parse(text(call.only()?)?).map(Value::Date)),
    (&["datetime.fromtimestamp", "datetime.utcfromtimestamp"], |call| {
        let [seconds, _] = call.bind(["timestamp", "tz?"])?;
        whole(Value::Double((double(seconds)? * 1e3).round())).map(Value::Date)
    }),
    (&["timedelta"], |call| date::duration(call).map(Value::Double)),
    (&["timezone"], |call| call.only()),
    (&["ObjectId.createFromTime", "ObjectId.fromDate", "ObjectId.from_datetime"], first_object_id),
    (&["Number"], |call| match call.only()? {
        Value::Date(date) => Ok(Value::integer(date)),
        other => number(other),
    }),
    (&["parseInt", "int"], |call| match call.bind(["value", "base?"])? {
        [value, Value::Missing | Value::Int(10)] => whole(value).map(Value::integer),
        [_, base] => Err(base.expected("the base 10")),
    }),
    (&["String", "str"], |call| as_text(call.only()?, call.arena).map(Value::String)),
    (&["Math.floor", "math.floor"], |call| maths(call, f64::floor)),
    (&["Math.ceil", "math.ceil"], |call| maths(call, f64::ceil)),
    (&["Math.round"], |call| maths(call, |x| (x + 0.5).floor())),
    (&["Math.abs", "abs"], |call| maths(call, f64::abs)),
    (&["Math.sqrt", "math.sqrt"], |call| maths(call, f64::sqrt)),
    (&["Math.pow", "pow"], |call| call.bind(["base", "exp"]).and_then(|[base, exp]| arithmetic(base, "**", exp))),
];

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
        Value::Double(x) => x.to_string(),
        Value::ObjectId(id) => hex::encode(id),
        _ => return Err(value.expected("a string or a number")),
    };
    Ok(arena.alloc_slice_copy(text.as_bytes()))
}

/// `left operator right`.
pub fn operate(left: Spec, operator: &str, right: Spec, arena: &'static Arena) -> Result<Spec> {
    match (left, operator, right) {
        (Value::String(_), "+", _) | (_, "+", Value::String(_)) => {
            Ok(Value::String(join(&[as_text(left, arena)?, as_text(right, arena)?], arena)))
        }
        (Value::Array(left), "+", Value::Array(right)) => Ok(Value::array(left.iter().chain(right), arena)),
        (Value::Date(date), "-", _) => operate(Value::Long(date), operator, right, arena),
        (_, "-", Value::Date(date)) => arithmetic(left, operator, Value::Long(date)),
        _ => arithmetic(left, operator, right),
    }
}

/// Whole numbers stay exact for as long as the result is whole and fits.
pub fn arithmetic(left: Value, operator: &str, right: Value) -> Result<Spec> {
    let operand = |value: Value| match value {
        Value::Int(n) => Ok((Some(n.into()), n.into())),
        Value::Long(n) => Ok((Some(n), n as f64)),
        Value::Double(x) => Ok((None, x)),
        _ => Err(value.expected(&format!("a plain number beside {operator}"))),
    };
    let ((a, x), (b, y)) = (operand(left)?, operand(right)?);
    ensure!(operator != "%" || (x < 0.0) == (y < 0.0), "JavaScript and Python differ on % with mixed signs");
    let exact = a.zip(b).and_then(|(a, b): (i64, i64)| match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b).filter(|quotient| quotient * b == a),
        "%" => a.checked_rem(b),
        "**" => a.checked_pow(b.try_into().ok()?),
        _ => Some(a | b),
    });
    Ok(match (exact, operator) {
        (Some(exact), _) => Value::integer(exact),
        (_, "+") => Value::Double(x + y),
        (_, "-") => Value::Double(x - y),
        (_, "*") => Value::Double(x * y),
        (_, "/") => Value::Double(x / y),
        (_, "%") => Value::Double(x % y),
        (_, "**") => Value::Double(x.powf(y)),
        _ => anyhow::bail!("{operator} takes whole numbers"),
    })
}
