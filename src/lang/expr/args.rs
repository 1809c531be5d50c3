//! The shapes that the arguments of operators and stages take.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use super::Expr;

use crate::lang::plan::Compiler;
use crate::value::{Spec, Value, named};

impl Compiler {
    /// The items of an array, or anything else as the only argument.
    pub fn list(&mut self, spec: Spec) -> Result<Vec<Expr>> {
        match spec {
            Value::Array(items) => items.iter().map(|item| self.expr(item)).collect(),
            _ => Ok(vec![self.expr(spec)?]),
        }
    }

    pub fn exactly<const N: usize>(&mut self, spec: Spec) -> Result<[Expr; N]> {
        self.at_least(N, spec)
    }

    /// From `least` to `N` arguments. Those left out are [`Expr::Absent`].
    pub fn at_least<const N: usize>(&mut self, least: usize, spec: Spec) -> Result<[Expr; N]> {
        let args = self.list(spec)?;
        let count = if least == N { N.to_string() } else { format!("{least} to {N}") };
        let noun = if N == 1 { "argument" } else { "arguments" };
        ensure!((least..=N).contains(&args.len()), "expected {count} {noun}, found {}", args.len());
        let mut args = args.into_iter();
        Ok(std::array::from_fn(|_| args.next().unwrap_or_default()))
    }

    /// As [`named`], with each argument compiled. Those left out are [`Expr::Absent`].
    pub fn named<const N: usize>(&mut self, spec: Spec, names: [&'static str; N]) -> Result<[Expr; N]> {
        let mut args = std::array::from_fn(|_| Expr::Absent);
        for (arg, value) in args.iter_mut().zip(named(spec, names)?) {
            *arg = self.optional(value)?;
        }
        Ok(args)
    }

    /// [`Expr::Absent`] for a missing `spec`.
    pub fn optional(&mut self, spec: Spec) -> Result<Expr> {
        if spec.is_missing() { Ok(Expr::Absent) } else { self.expr(spec) }
    }
}

/// What an operator makes of an argument (a zone, a format, a set): made once if the argument is constant.
pub struct Prepared<T> {
    ready: Option<T>,
    prepare: Box<Prepare<T>>,
}

type Prepare<T> = dyn Fn(Value) -> Result<T> + Send + Sync;

impl<T: Clone> Prepared<T> {
    /// A bad constant is an error now, before any data is read.
    pub fn new(arg: &Expr, prepare: impl Fn(Value) -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        Ok(Self { ready: arg.constant().map(&prepare).transpose()?, prepare: Box::new(prepare) })
    }

    /// A bad constant is an error only once a document needs it.
    pub fn deferred(arg: &Expr, prepare: impl Fn(Value) -> Result<T> + Send + Sync + 'static) -> Self {
        Self { ready: arg.constant().and_then(|value| prepare(value).ok()), prepare: Box::new(prepare) }
    }

    /// `value` is that of the argument for the current document.
    #[inline]
    pub fn get(&self, value: Value) -> Result<Cow<'_, T>> {
        self.ready.as_ref().map_or_else(|| (self.prepare)(value).map(Cow::Owned), |ready| Ok(Cow::Borrowed(ready)))
    }
}
