//! Accumulators. One implementation of each serves `$group`, `$bucket`, windows and expressions.

use anyhow::Result;

use crate::expr::{Bindings, Expr, Operator};
use crate::plan::Compiler;
use crate::table::{Entry, Kind, Table};
use crate::value::{Arena, Spec, Value};

pub type Build = fn(&mut Compiler, Spec) -> Result<Accumulation>;

pub static ACCUMULATORS: Table<Build> = Table { kind: Kind::Accumulator, families: &[] };

/// The accumulators that are also expression operators.
pub const EXPRESSIONS: &[Operator] = &[];

/// Folds values, which always arrive in input order, into one.
pub trait Accumulator: Send + Sync + 'static {
    type State: Send;

    /// Whether merging the saved states of consecutive runs of input gives exactly the state of the whole.
    /// If not, [`Self::merge`] is only ever called on a fresh state, to restore a spilled one.
    fn merges_exactly(&self) -> bool {
        true
    }

    /// `parameter` is the value of [`Accumulation::parameter`] for this group.
    fn start(&self, parameter: Value) -> Result<Self::State>;

    fn add(&self, state: &mut Self::State, value: Value) -> Result<()>;

    /// The state as a value, to hand on to another thread, a spill file or another machine.
    fn save<'a>(&self, state: &'a mut Self::State, arena: &'a Arena) -> Result<Value<'a>>;

    /// Takes in what [`Self::save`] gave for later input. By default that is an array of values to add.
    fn merge(&self, state: &mut Self::State, saved: Value) -> Result<()> {
        saved.as_array().into_iter().flatten().try_for_each(|value| self.add(state, value))
    }

    /// The result so far. More may be added afterwards.
    fn finish<'a>(&self, state: &'a mut Self::State, arena: &'a Arena) -> Result<Value<'a>>;

    /// The bytes that the state holds on the heap, in constant time.
    fn heap_size(&self, _state: &Self::State) -> usize {
        0
    }
}

/// One use of an accumulator in a pipeline, such as `{$sum: "$pages"}`.
pub struct Accumulation {
    /// The operator, for errors. The compiler fills it in.
    pub name: &'static str,
    /// Evaluated on each document.
    pub input: Expr,
    /// Evaluated once per group, on the group's `_id`: the `n` of `$firstN`.
    pub parameter: Expr,
    accumulator: Box<dyn AnyAccumulator>,
}

impl Accumulation {
    pub fn new(input: Expr, accumulator: impl Accumulator) -> Self {
        Self { name: "", input, parameter: Expr::Absent, accumulator: Box::new(accumulator) }
    }

    pub fn merges_exactly(&self) -> bool {
        self.accumulator.merges_exactly()
    }

    /// An empty set of states.
    pub fn column(&self) -> Box<dyn Column + '_> {
        self.accumulator.column()
    }

    /// The value of the parameter for the group with this `id`.
    #[inline]
    pub fn parameter_for<'a>(&self, id: Value<'a>, arena: &'a Arena, bindings: Bindings<'a>) -> Result<Value<'a>> {
        let document = id.as_document().unwrap_or(crate::value::Document::EMPTY);
        self.parameter.eval(&crate::expr::Row::new(document, arena, bindings))
    }
}

impl Compiler {
    /// Compiles `{$operator: argument}`.
    pub fn accumulation(&mut self, spec: Spec) -> Result<Accumulation> {
        use crate::error::Mark;
        let only = spec.as_document().filter(|spec| spec.len() == 1).and_then(|spec| spec.iter().next());
        let field = only.ok_or_else(|| spec.expected("one accumulator, such as {$sum: 1}"))?;
        let Entry { about, build } = ACCUMULATORS.find(field.name)?;
        let built = build(self, field.value).map_err(|error| crate::expr::blame(error, about.name));
        built.map(|built| Accumulation { name: about.name, ..built }).at(field.name)
    }
}

/// The states of one accumulator for many groups, side by side and numbered from zero.
pub trait Column: Send {
    /// Starts the next group.
    fn push(&mut self, parameter: Value) -> Result<()>;
    fn add(&mut self, group: usize, value: &Value) -> Result<()>;
    fn merge(&mut self, group: usize, saved: &Value) -> Result<()>;
    fn save<'a>(&'a mut self, group: usize, arena: &'a Arena) -> Result<Value<'a>>;
    fn finish<'a>(&'a mut self, group: usize, arena: &'a Arena) -> Result<Value<'a>>;
    /// Forgets every group.
    fn clear(&mut self);
    /// The bytes held.
    fn size(&self) -> usize;
}

trait AnyAccumulator: Send + Sync {
    fn merges_exactly(&self) -> bool;
    fn column(&self) -> Box<dyn Column + '_>;
}

impl<A: Accumulator> AnyAccumulator for A {
    fn merges_exactly(&self) -> bool {
        Accumulator::merges_exactly(self)
    }

    fn column(&self) -> Box<dyn Column + '_> {
        Box::new(States { accumulator: self, states: Vec::new(), heap_size: 0 })
    }
}

struct States<'p, A: Accumulator> {
    accumulator: &'p A,
    states: Vec<A::State>,
    heap_size: isize,
}

impl<A: Accumulator> States<'_, A> {
    #[inline(always)]
    fn update(&mut self, group: usize, change: impl FnOnce(&A, &mut A::State) -> Result<()>) -> Result<()> {
        let state = &mut self.states[group];
        let before = self.accumulator.heap_size(state);
        change(self.accumulator, state)?;
        self.heap_size += self.accumulator.heap_size(state) as isize - before as isize;
        Ok(())
    }
}

impl<A: Accumulator> Column for States<'_, A> {
    fn push(&mut self, parameter: Value) -> Result<()> {
        let state = self.accumulator.start(parameter)?;
        self.heap_size += self.accumulator.heap_size(&state) as isize;
        self.states.push(state);
        Ok(())
    }

    fn add(&mut self, group: usize, value: &Value) -> Result<()> {
        self.update(group, |accumulator, state| accumulator.add(state, *value))
    }

    fn merge(&mut self, group: usize, saved: &Value) -> Result<()> {
        self.update(group, |accumulator, state| accumulator.merge(state, *saved))
    }

    fn save<'a>(&'a mut self, group: usize, arena: &'a Arena) -> Result<Value<'a>> {
        self.accumulator.save(&mut self.states[group], arena)
    }

    fn finish<'a>(&'a mut self, group: usize, arena: &'a Arena) -> Result<Value<'a>> {
        self.accumulator.finish(&mut self.states[group], arena)
    }

    fn clear(&mut self) {
        self.states.clear();
        self.heap_size = 0;
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<A::State>() + self.heap_size.max(0) as usize
    }
}
