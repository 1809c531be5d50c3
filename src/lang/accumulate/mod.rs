//! Accumulators. One implementation of each serves `$group`, `$bucket`, windows and expressions.

pub mod best;
pub mod collect;
mod column;
pub mod deviation;
mod digest;
pub mod ends;
mod expression;
pub mod pick;
pub mod quantile;
pub mod running;
pub mod set;
mod sum;
mod table;

use anyhow::{Result, ensure};

pub use column::Column;
pub use expression::EXPRESSIONS;
pub use table::ACCUMULATORS;

use self::column::AnyAccumulator;
use crate::base::error::blame_operator;
use crate::lang::expr::Expr;
use crate::lang::plan::Compiler;
use crate::lang::table::Entry;
use crate::value::{Arena, Bindings, Spec, Value};

pub type Build = fn(&mut Compiler, Spec) -> Result<Accumulation>;

/// Folds values, which always arrive in input order, into one.
pub trait Accumulator: Send + Sync + 'static {
    type State: Send;

    fn role(&self) -> Role {
        Role::Checks
    }

    /// Whether merging the saved states of consecutive runs of input gives exactly the state of the whole.
    /// If not, [`Self::merge`] is only ever called on a fresh state, to restore a spilled one.
    fn merges_exactly(&self) -> bool {
        true
    }

    /// `parameter` is the value of [`Accumulation::parameter`] for this group.
    fn start(&self, parameter: Value) -> Result<Self::State>;

    fn add(&self, state: &mut Self::State, value: Value) -> Result<()>;

    /// As [`Self::add`], if that is plain work which can neither fail nor take memory. False if it did nothing.
    #[inline(always)]
    fn add_plainly(&self, _state: &mut Self::State, _value: &Value) -> bool {
        false
    }

    /// Asks for the part of the heap that [`Self::add`] will look at.
    #[inline(always)]
    fn prefetch(&self, _state: &Self::State) {}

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

/// What an accumulator does with its inputs, as far as the planner cares.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It may refuse one.
    Checks,
    /// It takes any value.
    Summarises,
    KeepsAll,
    KeepsFirst,
    KeepsLast,
}

/// One use of an accumulator in a pipeline, such as `{$sum: "$pages"}`.
pub struct Accumulation {
    /// The operator, for errors. The compiler fills it in.
    pub name: &'static str,
    /// Evaluated on each document.
    pub input: Expr,
    /// Evaluated once per group, on the group's `_id`: the `n` of `$firstN`.
    pub parameter: Expr,
    pub role: Role,
    accumulator: Box<dyn AnyAccumulator>,
}

impl Accumulation {
    pub fn new(input: Expr, accumulator: impl Accumulator) -> Self {
        Self { name: "", input, parameter: Expr::Absent, role: accumulator.role(), accumulator: Box::new(accumulator) }
    }

    pub fn count() -> Self {
        Self::new(Expr::Constant(Value::Null), sum::Count)
    }

    pub fn merges_exactly(&self) -> bool {
        self.accumulator.merges_exactly()
    }

    pub fn can_fail(&self) -> bool {
        self.role == Role::Checks || self.input.can_fail()
    }

    /// Whether its result is made of inputs as they came, so that only what is read of the result is needed of them.
    pub fn hands_input_on(&self) -> bool {
        matches!(self.role, Role::KeepsAll | Role::KeepsFirst | Role::KeepsLast)
    }

    /// An empty set of states.
    pub fn column(&self) -> Box<dyn Column + '_> {
        self.accumulator.column()
    }

    /// The value of the parameter for the group with this `id`.
    #[inline]
    pub fn parameter_for<'a>(&self, id: Value<'a>, arena: &'a Arena, bindings: Bindings<'a>) -> Result<Value<'a>> {
        let document = id.as_document().unwrap_or(crate::value::Document::EMPTY);
        self.parameter.eval(&crate::value::Row::new(document, arena, bindings))
    }
}

impl Compiler {
    /// Compiles `{$operator: argument}`.
    pub fn accumulation(&mut self, spec: Spec) -> Result<Accumulation> {
        use crate::base::error::Mark;
        let only = spec.as_document().filter(|spec| spec.len() == 1).and_then(|spec| spec.iter().next());
        let field = only.ok_or_else(|| spec.expected("one accumulator, such as {$sum: 1}"))?;
        let Entry { about, build } = ACCUMULATORS.find(field.name)?;
        let built = build(self, field.value).map_err(|error| blame_operator(error, about.name));
        built.map(|built| Accumulation { name: about.name, ..built }).at(field.name)
    }
}

/// Compiles an accumulator of one argument.
fn unary(c: &mut Compiler, spec: Spec, accumulator: impl Accumulator) -> Result<Accumulation> {
    ensure!(spec.as_array().is_none(), "expected one argument, found an array of them");
    Ok(Accumulation::new(c.expr(spec)?, accumulator))
}

/// Compiles an accumulator that keeps `n` values.
fn counted([n, input]: [Expr; 2], accumulator: impl Accumulator) -> Result<Accumulation> {
    n.constant().map(how_many).transpose()?;
    Ok(Accumulation { parameter: n, ..Accumulation::new(input, accumulator) })
}

/// The `n` of `$firstN` and its kin.
#[inline]
pub fn how_many(n: Value) -> Result<usize> {
    let count = n.as_i64().and_then(|n| usize::try_from(n).ok()).filter(|n| *n > 0);
    count.ok_or_else(|| n.expected("n to be a whole number, 1 or more"))
}

/// Checks the `{}` of an operator that takes nothing.
pub fn no_arguments(spec: Spec) -> Result<()> {
    spec.as_document().filter(|spec| spec.is_empty()).map(drop).ok_or_else(|| spec.expected("{}"))
}
