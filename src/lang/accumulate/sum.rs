//! `$sum`, `$avg` and `$count` over groups, with the same bits however the input is cut.
//!
//! Integers and doubles are added exactly and rounded once. Decimals round at each step, and the largest doubles
//! overflow or not by their order, so those wait in a list until they can be added in input order.

use anyhow::Result;

use super::running::{RunningSum, Width, halves, two_sum};
use super::{Accumulator, Role};
use crate::value::{Arena, Decimal, Value, bson, join};

/// No count of doubles below this can overflow.
const HUGE: f64 = 1e288;

pub struct Sum<const IS_MEAN: bool>;

impl Sum<false> {
    pub const TOTAL: Self = Self;
}

impl Sum<true> {
    pub const MEAN: Self = Self;
}

#[derive(Default)]
pub struct ExactSum {
    high: f64,
    low: f64,
    tally: Tally,
    rare: Option<Box<Rare>>,
}

/// How many numbers there were and the widest of their types, in one word so that a state is half a cache line.
#[derive(Clone, Copy, Default)]
struct Tally(i64);

impl Tally {
    /// The low bits have a flag for each type above the narrowest.
    const FLAGS: u32 = 3;

    #[inline(always)]
    fn add(&mut self, count: i64, width: Width) {
        self.0 = (self.0 + (count << Self::FLAGS)) | 1 << width as u8 >> 1;
    }

    #[inline(always)]
    fn count(self) -> i64 {
        self.0 >> Self::FLAGS
    }

    #[inline(always)]
    fn width(self) -> Width {
        Width::ALL[(i64::BITS - (self.0 % (1 << Self::FLAGS)).leading_zeros()) as usize]
    }
}

#[derive(Default)]
struct Rare {
    /// What `high` and `low` could not hold.
    residue: Expansion,
    /// The numbers whose order matters, tagged, unless they are in `folded`.
    waiting: Vec<u8>,
    /// Only a state that begins at its group's first document folds, and a merge into it shows that it does.
    folded: Option<RunningSum>,
}

impl Rare {
    fn take(&mut self, number: Value) {
        match &mut self.folded {
            Some(folded) => folded.add(number),
            None => bson::write_tagged(number, &mut self.waiting),
        }
    }

    fn fold(&mut self) -> &mut RunningSum {
        let folded = self.folded.get_or_insert_default();
        tagged(&std::mem::take(&mut self.waiting)).for_each(|number| folded.add(number));
        folded
    }
}

/// A number that one double holds and that can be added in any order.
#[inline(always)]
fn plain(value: &Value) -> Option<(f64, Width)> {
    match *value {
        Value::Int(n) => Some((n.into(), Width::Int)),
        Value::Long(n) if n.unsigned_abs() <= 1 << 53 => Some((n as f64, Width::Long)),
        Value::Double(x) if x.abs() < HUGE => Some((x, Width::Double)),
        _ => None,
    }
}

impl ExactSum {
    #[inline(always)]
    fn add(&mut self, value: Value) {
        match (plain(&value), value) {
            (Some((x, width)), _) => {
                self.tally.add(1, width);
                self.add_exactly(x);
            }
            (_, Value::Long(n)) => {
                self.tally.add(1, Width::Long);
                halves(n).into_iter().for_each(|half| self.add_exactly(half));
            }
            _ => self.add_in_order(value),
        }
    }

    /// The two doubles with `x` added, and what they could not hold.
    #[inline(always)]
    fn plus(&self, x: f64) -> ((f64, f64), f64) {
        let (high, error) = two_sum(self.high, x);
        let (low, lost) = two_sum(self.low, error);
        ((high, low), lost)
    }

    #[inline(always)]
    fn add_exactly(&mut self, x: f64) {
        let lost;
        ((self.high, self.low), lost) = self.plus(x);
        if lost != 0.0 {
            self.keep_residue(lost);
        }
    }

    #[cold]
    fn keep_residue(&mut self, lost: f64) {
        self.rare.get_or_insert_default().residue.add(lost);
    }

    #[inline(never)]
    fn add_in_order(&mut self, value: Value) {
        if let Some(width) = Width::of(value) {
            self.tally.add(1, width);
            self.rare.get_or_insert_default().take(value);
        }
    }

    #[inline]
    fn rounded(&mut self) -> RunningSum {
        let (high, low) = two_sum(self.high, self.low);
        let (width, count) = (self.tally.width(), self.tally.count());
        let sum = RunningSum { high, low, plain: high, decimal: Decimal::ZERO, width, count };
        let Some(rare) = &mut self.rare else { return sum };
        let (folded, mut all) = (*rare.fold(), rare.residue.clone());
        [high, low, folded.high, folded.low].into_iter().for_each(|x| all.add(x));
        let nearest = all.nearest();
        all.add(-nearest);
        let (high, low) = if nearest.is_finite() { (nearest, all.nearest()) } else { (folded.double() + high, 0.0) };
        RunningSum { high, low, plain: high, decimal: folded.decimal, ..sum }
    }
}

impl<const IS_MEAN: bool> Accumulator for Sum<IS_MEAN> {
    type State = ExactSum;

    fn start(&self, _: Value) -> Result<ExactSum> {
        Ok(ExactSum::default())
    }

    #[inline(always)]
    fn add(&self, state: &mut ExactSum, value: Value) -> Result<()> {
        state.add(value);
        Ok(())
    }

    #[inline(always)]
    fn add_plainly(&self, state: &mut ExactSum, value: &Value) -> bool {
        let Some((x, width)) = plain(value) else { return value.is_nullish() };
        let (sum, 0.0) = state.plus(x) else { return false };
        (state.high, state.low) = sum;
        state.tally.add(1, width);
        true
    }

    /// One number where that says it all. Otherwise bytes: the width, count and two doubles, then tagged numbers.
    fn save<'a>(&self, state: &'a mut ExactSum, arena: &'a Arena) -> Result<Value<'a>> {
        let (high, low, count, width) = (state.high, state.low, state.tally.count(), state.tally.width());
        if state.rare.is_none() && low == 0.0 && (count == 1 || !IS_MEAN) {
            match width {
                Width::Int if high.abs() <= i32::MAX.into() => return Ok(Value::Int(high as i32)),
                Width::Double if high.abs() < HUGE => return Ok(Value::Double(high)),
                _ => {}
            }
        }
        let (mut rest, mut waiting) = (Vec::new(), &[][..]);
        if let Some(rare) = &state.rare {
            let residue = rare.residue.0.iter().map(|x| Value::Double(*x));
            bson::write_tagged(Value::array(residue, arena), &mut rest);
            let folded = rare.folded.map(|sum| {
                let [high, low, plain] = [sum.high, sum.low, sum.plain].map(Value::Double);
                Value::array([high, low, plain, Value::Decimal(sum.decimal)], arena)
            });
            bson::write_tagged(folded.unwrap_or_default(), &mut rest);
            waiting = &rare.waiting;
        }
        let words = [count.to_le_bytes(), high.to_le_bytes(), low.to_le_bytes()];
        Ok(Value::String(join(&[&[width as u8], words.as_flattened(), &rest, waiting], arena)))
    }

    #[inline]
    fn merge(&self, state: &mut ExactSum, saved: Value) -> Result<()> {
        let Value::String([width, bytes @ ..]) = saved else { return self.add(state, saved) };
        let (words, rest) = (bytes.as_chunks().0, &bytes[24..]);
        state.tally.add(i64::from_le_bytes(words[0]), Width::ALL[usize::from(*width)]);
        words[1..3].iter().for_each(|word| state.add_exactly(f64::from_le_bytes(*word)));

        let mut rest = tagged(rest);
        let (Some(Value::Array(residue)), Some(earlier)) = (rest.next(), rest.next()) else { return Ok(()) };
        residue.iter().filter_map(Value::as_f64).for_each(|x| state.add_exactly(x));
        let folded = state.rare.get_or_insert_default().fold();
        if let Value::Array(parts) = earlier {
            let [high, low, plain] = [0, 1, 2].map(|at| parts.get(at).as_f64().unwrap_or_default());
            (folded.high, folded.low, folded.plain) = (folded.high + high, folded.low + low, folded.plain + plain);
            folded.add(parts.get(3));
        }
        rest.for_each(|number| folded.add(number));
        Ok(())
    }

    #[inline]
    fn finish<'a>(&self, state: &'a mut ExactSum, _: &'a Arena) -> Result<Value<'a>> {
        Ok(if IS_MEAN { state.rounded().mean() } else { state.rounded().total() })
    }

    #[inline(always)]
    fn heap_size(&self, state: &ExactSum) -> usize {
        state.rare.as_ref().map_or(0, |rare| size_of::<Rare>() + rare.waiting.capacity())
    }
}

pub(super) fn tagged(mut bytes: &[u8]) -> impl Iterator<Item = Value<'_>> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| bson::take_tagged(&mut bytes)))
}

/// Shewchuk's exact sum: doubles whose bits do not overlap, smallest first.
#[derive(Clone, Default)]
struct Expansion(Vec<f64>);

impl Expansion {
    fn add(&mut self, mut x: f64) {
        self.0.retain_mut(|part| {
            (x, *part) = two_sum(x, *part);
            *part != 0.0
        });
        self.0.push(x);
    }

    fn nearest(&self) -> f64 {
        let (mut parts, mut sum, mut lost) = (self.0.iter().rev(), 0.0, 0.0);
        while lost == 0.0
            && let Some(part) = parts.next()
        {
            (sum, lost) = two_sum(sum, *part);
        }
        // What looked like a tie is none if smaller parts lie on the same side.
        let beyond = sum + 2.0 * lost;
        let leans = parts.next().is_some_and(|part| (*part < 0.0) == (lost < 0.0));
        if leans && beyond - sum == 2.0 * lost { beyond } else { sum }
    }
}

pub struct Count;

impl Accumulator for Count {
    type State = i64;

    fn role(&self) -> Role {
        Role::Summarises
    }

    fn start(&self, _: Value) -> Result<i64> {
        Ok(0)
    }

    fn add(&self, count: &mut i64, value: Value) -> Result<()> {
        self.add_plainly(count, &value);
        Ok(())
    }

    #[inline(always)]
    fn add_plainly(&self, count: &mut i64, _: &Value) -> bool {
        *count += 1;
        true
    }

    fn save<'a>(&self, count: &'a mut i64, arena: &'a Arena) -> Result<Value<'a>> {
        self.finish(count, arena)
    }

    fn merge(&self, count: &mut i64, saved: Value) -> Result<()> {
        *count += saved.as_i64().unwrap_or_default();
        Ok(())
    }

    fn finish<'a>(&self, count: &'a mut i64, _: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::integer(*count))
    }
}
