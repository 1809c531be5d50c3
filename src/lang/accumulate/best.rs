//! The n values at one end of an order: `$minN`, `$maxN`, `$top`, `$bottom`, `$topN` and `$bottomN`.

use std::cell::RefCell;
use std::cmp::Ordering;

use anyhow::Result;
use smallvec::SmallVec;

use super::{Accumulator, how_many};
use crate::base::Shortlist;
use crate::base::bytes::{append, compare_keys};
use crate::base::vector::prefetch;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::value::{Arena, Array, Collation, Needs, Spec, Value, bson, compare, named};

thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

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
    let [n, sort_by, output] = match best.form {
        Form::Output => named(spec, ["sortBy", "output"]).map(|[sort_by, output]| [Value::Int(1), sort_by, output])?,
        _ => named(spec, ["n", "sortBy", "output"])?,
    };
    let (sort_by, mut read) = (c.sort_key(sort_by)?, Needs::default());
    sort_by.add_needs(&mut read);
    // The paths are arguments only so that the planner sees them.
    let args: Vec<_> = [c.expr(output)?].into_iter().chain(read.paths().into_iter().map(Expr::Field)).collect();
    let pair = Expr::lazy(args, move |args, row| {
        let key = BUFFER.with_borrow_mut(|key| {
            key.clear();
            sort_by.write(row.document, key).map(|()| Value::string(key, row.arena))
        });
        Ok(Array::new(row.arena.alloc([key?, args[0].eval(row)?.or_null()])).into())
    });
    Ok([c.expr(n)?, pair])
}

/// The sort key of an input, if it has one, and then its output, tagged. Most need no memory of their own.
pub struct Candidate {
    bytes: SmallVec<[u8; 40]>,
    key_size: u32,
    /// The earlier wins a tie.
    number: u32,
}

impl Candidate {
    #[inline]
    fn parts(&self) -> (&[u8], &[u8]) {
        self.bytes.split_at(self.key_size as usize)
    }

    fn heap_size(&self) -> usize {
        if self.bytes.spilled() { self.bytes.len() } else { 0 }
    }
}

impl Best {
    /// Ranks `candidate` against a key, or for plain values against what `value` gives.
    #[inline(always)]
    fn rank<'v>(self, key: &[u8], value: impl FnOnce() -> Value<'v>, candidate: &Candidate) -> Ordering {
        let (its_key, mut output) = candidate.parts();
        let order = match self.form {
            Form::Values => compare(value(), bson::take_tagged(&mut output), self.collation),
            _ => compare_keys(key, its_key),
        };
        if self.end == End::Low { order } else { order.reverse() }
    }

    #[inline(always)]
    fn order(self) -> impl Fn(&Candidate, &Candidate) -> Ordering {
        move |a, b| self.rank(a.parts().0, || bson::take_tagged(&mut a.parts().1), b).then(a.number.cmp(&b.number))
    }
}

pub struct Candidates {
    kept: Shortlist<Candidate>,
    /// Their bytes on the heap, and how many have had a number.
    size: usize,
    count: u32,
}

impl Candidates {
    /// Leaves only the best, in order, and numbers them anew.
    fn settle(&mut self, best: Best) -> &[Candidate] {
        self.kept.prune(best.order()).for_each(|loser| self.size -= loser.heap_size());
        let kept = self.kept.items_mut();
        kept.sort_unstable_by(best.order());
        kept.iter_mut().zip(0..).for_each(|(candidate, number)| candidate.number = number);
        self.count = kept.len() as u32;
        kept
    }
}

impl Accumulator for Best {
    type State = Candidates;

    fn start(&self, n: Value) -> Result<Self::State> {
        Ok(Candidates { kept: Shortlist::new(how_many(n)?), size: 0, count: 0 })
    }

    fn add(&self, state: &mut Candidates, input: Value) -> Result<()> {
        if state.count == u32::MAX {
            state.settle(*self);
        }
        let Candidates { kept, size, count } = state;
        let mut pair = input.as_array().filter(|_| self.form != Form::Values).into_iter().flatten();
        let key = pair.next().and_then(Value::as_bytes).unwrap_or_default();
        if input.is_nullish() || kept.bar().is_some_and(|bar| self.rank(key, || input, bar).is_ge()) {
            return Ok(());
        }
        let bytes = BUFFER.with_borrow_mut(|bytes| {
            bytes.clear();
            append(key, bytes);
            bson::write_lent(&pair.next().unwrap_or(input), bytes);
            let copy = SmallVec::from_slice(bytes);
            bytes.shrink_to(1 << 16);
            copy
        });
        let candidate = Candidate { bytes, key_size: key.len() as u32, number: *count };
        *count += 1;
        *size += candidate.heap_size();
        kept.push(candidate, self.order()).for_each(|loser| *size -= loser.heap_size());
        Ok(())
    }

    #[inline(always)]
    fn prefetch(&self, Candidates { kept, .. }: &Candidates) {
        prefetch(kept.items(), 3);
    }

    fn save<'a>(&self, state: &'a mut Candidates, arena: &'a Arena) -> Result<Value<'a>> {
        let kept = state.settle(*self);
        let input = |(key, mut output): (&'a [u8], &'a [u8])| match (self.form, bson::take_tagged(&mut output)) {
            (Form::Values, value) => value,
            (_, output) => Array::new(arena.alloc([Value::String(key), output])).into(),
        };
        Ok(Array::new(arena.alloc_slice_fill_iter(kept.iter().map(|it| input(it.parts())))).into())
    }

    fn finish<'a>(&self, state: &'a mut Self::State, arena: &'a Arena) -> Result<Value<'a>> {
        let chosen = self.save(state, arena)?.as_array().unwrap_or(Array::EMPTY).to_slice(arena);
        let chosen = arena.alloc_slice_copy(chosen);
        if self.end == End::High {
            chosen.sort_by(|a, b| self.ascending(*a, *b));
        }
        Ok(self.present(chosen.iter().copied(), arena))
    }

    fn heap_size(&self, Candidates { kept, size, .. }: &Candidates) -> usize {
        size + size_of::<Candidate>() * (2 * kept.items().len()).max(4)
    }
}
