//! The n values at one end of an order: `$minN`, `$maxN`, `$top`, `$bottom`, `$topN` and `$bottomN`.

use std::cell::RefCell;
use std::cmp::Ordering;

use anyhow::Result;

use super::{Accumulator, how_many};
use crate::base::Shortlist;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Arena, ArenaVec, Collation, Needs, OwnedValue, Spec, Value, compare, named};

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
    let (sort_by, mut read) = (c.sort_key(sort_by)?, Needs::default());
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

impl Accumulator for Best {
    /// The candidates, and their bytes.
    type State = (Shortlist<OwnedValue>, usize);

    fn start(&self, n: Value) -> Result<Self::State> {
        Ok((Shortlist::new(how_many(n)?), 0))
    }

    fn add(&self, (kept, size): &mut Self::State, input: Value) -> Result<()> {
        if !self.key(input).is_nullish() && kept.bar().is_none_or(|bar| self.best_first(input, bar.get()).is_lt()) {
            let input = OwnedValue::new(input);
            *size += input.heap_size();
            kept.push(input, |a, b| self.best_first(a.get(), b.get())).for_each(|loser| *size -= loser.heap_size());
        }
        Ok(())
    }

    fn save<'a>(&self, (kept, size): &'a mut Self::State, arena: &'a Arena) -> Result<Value<'a>> {
        kept.prune(|a, b| self.best_first(a.get(), b.get())).for_each(|loser| *size -= loser.heap_size());
        Ok(Value::array(kept.items().iter().map(OwnedValue::get), arena))
    }

    fn finish<'a>(&self, state: &'a mut Self::State, arena: &'a Arena) -> Result<Value<'a>> {
        let mut chosen = ArenaVec::from_iter_in(self.save(state, arena)?.as_array().into_iter().flatten(), arena);
        chosen.sort_by(|a, b| self.ascending(*a, *b));
        Ok(self.present(chosen.into_iter(), arena))
    }

    fn heap_size(&self, (kept, size): &Self::State) -> usize {
        size + 2 * size_of_val(kept.items())
    }
}
