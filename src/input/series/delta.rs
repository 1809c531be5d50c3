//! One sequence of values in a compressed column: literals, each followed by packed differences.
//!
//! Every type that can differ has a form as a whole number. Times and ids store the difference between differences.

use anyhow::{Context, Result, bail, ensure};

use super::simple8b::Numbers;
use crate::value::bson::{self, Element};
use crate::value::{Arena, Binary, Decimal, Value};

/// What doubles are multiplied by to make them whole, by the high half of a control byte from 9 on.
const SCALES: [f64; 5] = [1.0, 10.0, 100.0, 1e4, 1e8];

/// The bytes of an ObjectId that make its number, least significant first: the counter's and the time's in turn.
const ID_BYTES: [usize; 7] = [11, 3, 10, 2, 9, 1, 0];

pub struct Deltas<'a> {
    /// The last literal, which gives the type. For a double, the last value.
    base: Value<'a>,
    /// Whether the value has moved since the literal, which may have no exact number.
    has_moved: bool,
    number: i128,
    /// The last difference, for the types that store differences between them.
    step: i128,
    /// None if a double's number is its bits.
    scale: Option<f64>,
    numbers: Numbers<'a>,
}

impl<'a> Deltas<'a> {
    pub fn after(base: Value<'a>) -> Self {
        Self { base, has_moved: false, number: number_of(base), step: 0, scale: None, numbers: Numbers::new() }
    }

    /// Whether its next value needs a control byte.
    pub fn is_spent(&self) -> bool {
        self.numbers.is_spent()
    }

    /// The next value, which is missing for a gap. Once spent, it takes its next literal or words from `rest`.
    pub fn next<'s>(&mut self, rest: &mut &'a [u8], arena: &'s Arena) -> Result<Value<'s>>
    where
        'a: 's,
    {
        if self.is_spent() {
            let (&control, after) = rest.split_first().context("it is cut short")?;
            if !(0x80..0xe0).contains(&control) {
                let split = after.strip_prefix(&[0]).and_then(|value| bson::split_value(control, value));
                let (bytes, after) =
                    split.with_context(|| format!("the control byte {control:#04x} begins no value"))?;
                let literal = Element { head: 0, code: control, name: &[], bytes };
                literal.check(1)?;
                (*self, *rest) = (Self::after(literal.field().value), after);
                return Ok(self.base);
            }
            let (words, after) =
                after.split_at_checked(8 * (usize::from(control & 15) + 1)).context("it is cut short")?;
            *rest = after;
            self.numbers.refill(words.as_chunks().0);
            self.rescale(usize::from(control >> 4).checked_sub(9).map(|index| SCALES[index]))?;
        }
        let Some(packed) = self.numbers.next()? else { return Ok(Value::Missing) };
        // The sign is in the lowest bit.
        let mut delta = (packed >> 1) as i128 ^ -((packed & 1) as i128);
        if matches!(self.base, Value::Date(_) | Value::Timestamp(_) | Value::ObjectId(_)) {
            self.step = self.step.wrapping_add(delta);
            delta = self.step;
        }
        self.number = self.number.wrapping_add(delta);
        self.has_moved |= delta != 0;
        if self.has_moved { self.value(arena) } else { Ok(self.base) }
    }

    fn rescale(&mut self, scale: Option<f64>) -> Result<()> {
        self.scale = scale;
        match self.base {
            Value::Double(x) => self.number = scale.map_or(x.to_bits().into(), |scale| (x * scale).round() as i128),
            _ => ensure!(scale.is_none(), "it scales values that are not doubles"),
        }
        Ok(())
    }

    fn value<'s>(&mut self, arena: &'s Arena) -> Result<Value<'s>> {
        let (wide, number) = (self.number, self.number as i64);
        let text = || &*arena.alloc_slice_copy(&wide.to_be_bytes()[wide.leading_zeros() as usize / 8..]);
        Ok(match self.base {
            Value::Missing => Value::Missing,
            Value::Bool(_) => Value::Bool(number != 0),
            Value::Int(_) => Value::Int(number as i32),
            Value::Long(_) => Value::Long(number),
            Value::Date(_) => Value::Date(number),
            Value::Timestamp(_) => Value::Timestamp(number as u64),
            Value::Decimal(_) => Value::Decimal(Decimal::from_bytes(wide.to_le_bytes())),
            Value::String(_) => Value::String(text()),
            Value::Code(_) => Value::Code(text()),
            Value::Double(_) => {
                let x = self.scale.map_or(f64::from_bits(number as u64), |scale| number as f64 / scale);
                self.base = Value::Double(x);
                Value::Double(x)
            }
            Value::ObjectId(mut id) => {
                ID_BYTES.iter().zip(number.to_le_bytes()).for_each(|(at, byte)| id[*at] = byte);
                Value::ObjectId(id)
            }
            Value::Binary(binary) if binary.data().len() <= 16 => {
                Value::Binary(Binary::new(binary.subtype(), &wide.to_le_bytes()[..binary.data().len()], arena))
            }
            other => bail!("it holds a difference from {}", other.describe()),
        })
    }
}

/// Zero for a value that has no such form. A double's depends on the scale.
fn number_of(value: Value) -> i128 {
    let append = |number: i128, byte: &u8| number << 8 | i128::from(*byte);
    match value {
        Value::Bool(truth) => truth.into(),
        Value::Int(n) => n.into(),
        Value::Long(n) | Value::Date(n) => n.into(),
        Value::Timestamp(n) => n.into(),
        Value::Decimal(x) => i128::from_le_bytes(x.to_bytes()),
        Value::ObjectId(id) => ID_BYTES.iter().rev().map(|at| &id[*at]).fold(0, append),
        Value::String(text) | Value::Code(text) if text.len() <= 16 && text.first() != Some(&0) => {
            text.iter().fold(0, append)
        }
        Value::Binary(binary) if binary.data().len() <= 16 => binary.data().iter().rev().fold(0, append),
        _ => 0,
    }
}
