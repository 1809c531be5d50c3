//! BSON's order of values. [`super::key`] gives bytes that sort the same way.

use std::cmp::Ordering;

use super::{Collation, Decimal, Field, Value};
use crate::base::bytes::same_bytes;

impl Value<'_> {
    /// The place of the value's type in the order. All numbers share one, as do strings and symbols.
    #[inline]
    pub fn rank(self) -> u8 {
        match self {
            Self::MinKey => 1,
            Self::Missing | Self::Undefined => 2,
            Self::Null => 3,
            Self::Int(_) | Self::Long(_) | Self::Double(_) | Self::Decimal(_) => 4,
            Self::String(_) | Self::Symbol(_) => 5,
            Self::Document(_) => 6,
            Self::Array(_) => 7,
            Self::Binary(_) => 8,
            Self::ObjectId(_) => 9,
            Self::Bool(_) => 10,
            Self::Date(_) => 11,
            Self::Timestamp(_) => 12,
            Self::Regex(_) => 13,
            Self::DbPointer(_) => 14,
            Self::Code(_) => 15,
            Self::CodeWithScope(_) => 16,
            Self::MaxKey => 17,
        }
    }
}

#[inline(always)]
pub fn equal(a: Value, b: Value, collation: Collation) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) if collation.is_binary() => same_bytes(a, b),
        (Value::Int(a), Value::Int(b)) => a == b,
        _ => equal_otherwise(&a, &b, collation),
    }
}

#[inline(never)]
fn equal_otherwise(a: &Value, b: &Value, collation: Collation) -> bool {
    compare(*a, *b, collation).is_eq()
}

/// A total order, in which NaN is the least number and equal to itself.
#[inline]
pub fn compare(a: Value, b: Value, collation: Collation) -> Ordering {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.cmp(&b),
        (Value::Long(a), Value::Long(b)) | (Value::Date(a), Value::Date(b)) => a.cmp(&b),
        (Value::Double(a), Value::Double(b)) => compare_doubles(a, b),
        (Value::Double(a), Value::Int(b)) => compare_doubles(a, b.into()),
        _ => a.rank().cmp(&b.rank()).then_with(|| compare_same_rank(a, b, collation)),
    }
}

fn compare_same_rank(a: Value, b: Value, collation: Collation) -> Ordering {
    use Value::*;
    match (a, b) {
        (String(a) | Symbol(a), String(b) | Symbol(b)) => collation.compare(a, b),
        (Document(a), Document(b)) => compare_sequences(a, b, |a: Field, b: Field| {
            let by_name = (a.value.rank(), a.name).cmp(&(b.value.rank(), b.name));
            by_name.then_with(|| compare(a.value, b.value, collation))
        }),
        (Array(a), Array(b)) => compare_sequences(a, b, |a, b| compare(a, b, collation)),
        (Binary(a), Binary(b)) => (a.0.len(), a.0).cmp(&(b.0.len(), b.0)),
        (DbPointer(a), DbPointer(b)) => (a.0.len(), a.0).cmp(&(b.0.len(), b.0)),
        (ObjectId(a), ObjectId(b)) => a.cmp(&b),
        (Bool(a), Bool(b)) => a.cmp(&b),
        (Date(a), Date(b)) => a.cmp(&b),
        (Timestamp(a), Timestamp(b)) => a.cmp(&b),
        (Regex(a), Regex(b)) => a.0.cmp(b.0),
        (Code(a), Code(b)) => a.cmp(b),
        (CodeWithScope(a), CodeWithScope(b)) => {
            a.code().cmp(b.code()).then_with(|| compare(a.scope().into(), b.scope().into(), Collation::BINARY))
        }
        _ => compare_numbers(a, b),
    }
}

fn compare_sequences<A: IntoIterator, B: IntoIterator>(
    a: A,
    b: B,
    compare: impl Fn(A::Item, B::Item) -> Ordering,
) -> Ordering {
    let (mut a, mut b) = (a.into_iter(), b.into_iter());
    loop {
        match (a.next(), b.next()) {
            (Some(a), Some(b)) => match compare(a, b) {
                Ordering::Equal => {}
                unequal => return unequal,
            },
            (a, b) => return a.is_some().cmp(&b.is_some()),
        }
    }
}

/// Exact across the number types: 2^53 + 1 is not the double 2^53. Anything else compares equal.
pub fn compare_numbers(a: Value, b: Value) -> Ordering {
    use Value::{Double, Int, Long};
    match (a, b) {
        (Int(a), _) => compare_numbers(Long(a.into()), b),
        (_, Int(b)) => compare_numbers(a, Long(b.into())),
        (Long(a), Long(b)) => a.cmp(&b),
        (Double(a), Double(b)) => compare_doubles(a, b),
        (Long(a), Double(b)) => compare_doubles(a as f64, b).then_with(|| i128::from(a).cmp(&(b as i128))),
        (Value::Decimal(a), Double(b)) => a.compare_to_double(b),
        (Double(_), Long(_) | Value::Decimal(_)) => compare_numbers(b, a).reverse(),
        _ => Decimal::for_comparison(a).zip(Decimal::for_comparison(b)).map_or(Ordering::Equal, |(a, b)| a.compare(b)),
    }
}

#[inline]
fn compare_doubles(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| b.is_nan().cmp(&a.is_nan()))
}
