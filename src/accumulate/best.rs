//! The n values at one end of an order: `$minN`, `$maxN`, `$top`, `$bottom`, `$topN` and `$bottomN`.

use std::cell::RefCell;
use std::cmp::Ordering;

use anyhow::Result;

use super::pick::Slot;
use super::{Accumulator, how_many};
use crate::expr::{Expr, named};
use crate::plan::{Compiler, Needs};
use crate::stage::sort::SortKey;
use crate::value::{Arena, Collation, Spec, Value, compare};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Low,
    High,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// Plain values give an array, best first.
    Values,
    /// What [`keyed_output`] makes gives an array of outputs, in sorted order.
    Outputs,
    /// The same gives one output.
    Output,
}

#[derive(Clone, Copy)]
pub struct Best {
    pub end: End,
    pub collation: Collation,
    form: Form,
}

impl Best {
    pub fn values(end: End, collation: Collation) -> Self {
        Self { end, collation, form: Form::Values }
    }

    pub fn outputs(end: End) -> Self {
        Self { end, collation: Collation::BINARY, form: Form::Outputs }
    }

    pub fn output(end: End) -> Self {
        Self { form: Form::Output, ..Self::outputs(end) }
    }

    /// What an input is ranked by. Inputs for which this is null do not count.
    #[inline]
    pub fn key(self, input: Value) -> Value {
        if self.form == Form::Values { input } else { item(input, 0) }
    }

    #[inline]
    pub fn ascending(self, a: Value, b: Value) -> Ordering {
        compare(self.key(a), self.key(b), self.collation)
    }

    #[inline]
    pub fn best_first(self, a: Value, b: Value) -> Ordering {
        if self.end == End::Low { self.ascending(a, b) } else { self.ascending(b, a) }
    }

    /// The result for the chosen inputs, which are in ascending order.
    pub fn present<'a>(self, chosen: impl DoubleEndedIterator<Item = Value<'a>>, arena: &'a Arena) -> Value<'a> {
        match (self.form, self.end) {
            (Form::Values, End::Low) => Value::array(chosen, arena),
            (Form::Values, End::High) => Value::array(chosen.rev(), arena),
            (Form::Outputs, _) => Value::array(chosen.map(|input| item(input, 1)), arena),
            (Form::Output, _) => chosen.last().map_or(Value::Null, |input| item(input, 1)),
        }
    }
}

#[inline(always)]
fn item(pair: Value, at: usize) -> Value {
    pair.as_array().map_or(Value::Missing, |pair| pair.get(at))
}

/// Compiles the arguments of `$top` and its kin into `n`, and a pair of the document's sort key and its output.
pub fn keyed_output(c: &mut Compiler, spec: Spec, best: Best) -> Result<[Expr; 2]> {
    thread_local!(static KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let [n, sort_by, output] = match best.form {
        Form::Output => named(spec, ["sortBy", "output"]).map(|[sort_by, output]| [Value::Int(1), sort_by, output])?,
        _ => named(spec, ["n", "sortBy", "output"])?,
    };
    let (sort_by, mut read) = (SortKey::parse(c, sort_by)?, Needs::default());
    sort_by.add_needs(&mut read);
    // The paths are arguments only so that the planner sees them.
    let args: Vec<_> = [c.expr(output)?].into_iter().chain(read.paths().into_iter().map(Expr::Field)).collect();
    let pair = Expr::lazy(args, move |args, row| {
        let key = KEY.with_borrow_mut(|key| {
            key.clear();
            sort_by.write(row.document, key).map(|()| Value::string(key, row.arena))
        });
        Ok(Value::array([key?, args[0].eval(row)?], row.arena))
    });
    Ok([c.expr(n)?, pair])
}

/// Up to twice `n` inputs, so that sorting out the losers costs little for each.
pub struct Candidates {
    n: usize,
    /// Those from `count` on are spare.
    slots: Vec<Slot>,
    count: usize,
    /// Whether the first `n` are in order, so that a newcomer must beat the last of them.
    has_bar: bool,
    size: usize,
}

impl Candidates {
    /// Leaves the best `n`, best first, with ties in input order.
    fn prune(&mut self, best: Best) -> &[Slot] {
        self.slots[..self.count].sort_by(|a, b| best.best_first(a.get(), b.get()));
        self.has_bar = self.count >= self.n;
        self.count = self.count.min(self.n);
        &self.slots[..self.count]
    }
}

impl Accumulator for Best {
    type State = Candidates;

    fn start(&self, n: Value) -> Result<Candidates> {
        let n = how_many(n)?;
        Ok(Candidates { n, slots: Vec::with_capacity(2 * n.min(2)), count: 0, has_bar: false, size: 0 })
    }

    fn add(&self, kept: &mut Candidates, input: Value) -> Result<()> {
        if self.key(input).is_nullish() || kept.has_bar && self.best_first(input, kept.slots[kept.n - 1].get()).is_ge()
        {
            return Ok(());
        }
        if kept.count == kept.slots.len() {
            kept.slots.push(Slot::default());
        }
        kept.slots[kept.count].set_counting(input, &mut kept.size);
        kept.count += 1;
        if kept.count / 2 >= kept.n {
            kept.prune(*self);
        }
        Ok(())
    }

    fn save<'a>(&self, kept: &'a mut Candidates, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(Value::array(kept.prune(*self).iter().map(Slot::get), arena))
    }

    fn finish<'a>(&self, kept: &'a mut Candidates, arena: &'a Arena) -> Result<Value<'a>> {
        let chosen = arena.alloc_slice_fill_iter(kept.prune(*self).iter().map(Slot::get));
        chosen.sort_by(|a, b| self.ascending(*a, *b));
        Ok(self.present(chosen.iter().copied(), arena))
    }

    fn heap_size(&self, kept: &Candidates) -> usize {
        kept.size + kept.slots.capacity() * size_of::<Slot>()
    }
}
