//! `$median` and `$percentile`. Groups estimate them from a [`Digest`]; arrays and sliding windows are exact.

use anyhow::{Result, ensure};

use super::Accumulator;
use super::digest::Digest;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Arena, Spec, Value, named};

#[derive(Clone)]
pub enum Quantiles {
    Median,
    /// Fractions from 0 to 1.
    Percentiles(Vec<f64>),
}

impl Quantiles {
    /// Compiles the arguments of `$median` into its input and what it asks for.
    pub fn median(c: &mut Compiler, spec: Spec) -> Result<(Expr, Self)> {
        let [input, method] = named(spec, ["input", "method"])?;
        check_method(method)?;
        Ok((c.expr(input)?, Self::Median))
    }

    pub fn percentile(c: &mut Compiler, spec: Spec) -> Result<(Expr, Self)> {
        let [input, p, method] = named(spec, ["input", "p", "method"])?;
        check_method(method)?;
        let given = c.expr(p)?.constant().and_then(Value::as_array).filter(|given| !given.is_empty());
        let fraction = |item: Value| item.as_f64().filter(|x| (0.0..=1.0).contains(x));
        let fractions = given.and_then(|given| given.iter().map(fraction).collect());
        let fractions = fractions.ok_or_else(|| p.expected("p to be a constant array of numbers from 0 to 1"))?;
        Ok((c.expr(input)?, Self::Percentiles(fractions)))
    }

    /// The result, given the number at each fraction of the way up.
    pub fn present<'a>(&self, mut find: impl FnMut(f64) -> Option<f64>, arena: &'a Arena) -> Value<'a> {
        let mut at = |fraction: &f64| find(*fraction).map_or(Value::Null, Value::Double);
        match self {
            Self::Median => at(&0.5),
            Self::Percentiles(fractions) => Value::array(fractions.iter().map(at), arena),
        }
    }
}

fn check_method(method: Spec) -> Result<()> {
    ensure!(method.as_str() == Some("approximate"), method.expected(r#"the method "approximate""#));
    Ok(())
}

/// The index, among `count` sorted numbers, of the first that `fraction` of them do not exceed.
pub fn rank(fraction: f64, count: usize) -> Option<usize> {
    (count > 0).then(|| ((count as f64 * fraction).ceil() as usize).clamp(1, count) - 1)
}

impl Accumulator for Quantiles {
    type State = Digest;

    fn merges_exactly(&self) -> bool {
        false
    }

    fn start(&self, _: Value) -> Result<Digest> {
        Ok(Digest::default())
    }

    fn add(&self, digest: &mut Digest, value: Value) -> Result<()> {
        value.as_f64().into_iter().for_each(|x| digest.add(x));
        Ok(())
    }

    fn save<'a>(&self, digest: &'a mut Digest, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::array(digest.save().map(Value::Double), arena))
    }

    fn merge(&self, digest: &mut Digest, saved: Value) -> Result<()> {
        *digest = Digest::restore(saved.as_array().into_iter().flatten().filter_map(Value::as_f64));
        Ok(())
    }

    fn finish<'a>(&self, digest: &'a mut Digest, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(self.present(|fraction| digest.quantile(fraction), arena))
    }

    fn heap_size(&self, digest: &Digest) -> usize {
        digest.heap_size()
    }
}
