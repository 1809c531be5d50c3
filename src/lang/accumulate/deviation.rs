//! `$stdDevPop` and `$stdDevSamp`, by Welford's method.

use anyhow::Result;

use super::Accumulator;
use crate::value::{Arena, Value};

/// What the numbers are taken to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deviation {
    Population,
    Sample,
}

impl Deviation {
    /// What the sum of squares of `count` numbers is divided by, unless they are too few.
    pub fn divisor(self, count: f64) -> Option<f64> {
        Some(if self == Self::Sample { count - 1.0 } else { count }).filter(|divisor| *divisor > 0.0)
    }
}

#[derive(Default)]
pub struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    #[inline]
    pub fn add(&mut self, value: Value) {
        let Some(x) = value.as_f64() else { return };
        self.count += 1.0;
        let distance = x - self.mean;
        if distance != 0.0 {
            self.mean += distance / self.count;
            self.squares += distance * (x - self.mean);
        }
    }

    pub fn deviation(&self, kind: Deviation) -> Value<'static> {
        kind.divisor(self.count).map_or(Value::Null, |divisor| Value::Double((self.squares / divisor).sqrt()))
    }
}

impl Accumulator for Deviation {
    type State = Moments;

    fn merges_exactly(&self) -> bool {
        false
    }

    fn start(&self, _: Value) -> Result<Moments> {
        Ok(Moments::default())
    }

    fn add(&self, moments: &mut Moments, value: Value) -> Result<()> {
        moments.add(value);
        Ok(())
    }

    fn save<'a>(&self, moments: &'a mut Moments, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::array([moments.count, moments.mean, moments.squares].map(Value::Double), arena))
    }

    fn merge(&self, moments: &mut Moments, saved: Value) -> Result<()> {
        let numbers = saved.as_array().into_iter().flatten().filter_map(Value::as_f64);
        let Moments { count, mean, squares } = moments;
        [count, mean, squares].into_iter().zip(numbers).for_each(|(field, x)| *field = x);
        Ok(())
    }

    fn finish<'a>(&self, moments: &'a mut Moments, _: &'a Arena) -> Result<Value<'a>> {
        Ok(moments.deviation(*self))
    }
}
