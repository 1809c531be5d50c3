//! What a window operator is, and what it knows while it is compiled.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::frame::{Bounds, Frame};
use super::partition::{Entry, Input, Layout, Rows};
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Arena, Path, Spec, Value};

/// The document whose value is wanted.
pub struct Spot<'a> {
    pub rows: &'a Rows,
    pub partition: Range<usize>,
    pub index: usize,
    pub entry: Entry<'a>,
}

impl Spot<'_> {
    #[inline]
    pub fn is_first(&self) -> bool {
        self.index == self.partition.start
    }
}

/// A window operator at work. It is asked about each document of one [`Rows`], in order.
pub trait Walker: Send {
    fn value<'a>(&'a mut self, place: &Spot<'a>, arena: &'a Arena) -> Result<Value<'a>>;
}

/// A compiled window operator, which starts walkers.
pub type Function = Box<dyn Fn() -> Box<dyn Walker> + Send + Sync>;

/// The function whose walkers are copies of this one.
pub fn function(walker: impl Walker + Clone + Sync + 'static) -> Result<Function> {
    Ok(Box::new(move || Box::new(walker.clone())))
}

pub type Build = fn(&mut Builder, Spec) -> Result<Function>;

pub struct Builder<'b> {
    pub c: &'b mut Compiler,
    pub layout: &'b mut Layout,
    /// The paths of `sortBy`, and whether each descends.
    pub sort_by: &'b [(Path, bool)],
    /// The operator's `window` argument, which may be missing.
    pub window: Spec,
}

impl Builder<'_> {
    pub fn input(&mut self, spec: Spec) -> Result<Input> {
        Ok(self.layout.add(self.c.expr(spec)?))
    }

    /// An input that must be a number in every document.
    pub fn numeric_input(&mut self, spec: Spec) -> Result<Input> {
        let checked = Expr::strict([self.c.expr(spec)?], |[value], _| match value.is_number() {
            true => Ok(value),
            false => Err(value.expected("the input to be a number")),
        });
        Ok(self.layout.add(checked))
    }

    pub fn frame(&mut self) -> Result<Frame> {
        Bounds::parse(self).map(Frame::new)
    }

    pub fn refuse_window(&self) -> Result<()> {
        ensure!(self.window.is_missing(), "it takes no window");
        Ok(())
    }

    pub fn require_sort(&self) -> Result<()> {
        self.sort_by.first().map(drop).context("it needs a sortBy")
    }

    pub fn only_sort_field(&self) -> Result<&(Path, bool)> {
        let [only] = self.sort_by else { bail!("it needs a sortBy of exactly one field") };
        Ok(only)
    }

    /// The value of the one field of `sortBy`.
    pub fn sort_value(&mut self) -> Result<Input> {
        Ok(self.layout.add(Expr::Field(self.only_sort_field()?.0.clone())))
    }

    pub fn constant(&mut self, spec: Spec) -> Result<Spec> {
        self.c.optional(spec)?.constant().ok_or_else(|| spec.expected("a constant"))
    }
}
