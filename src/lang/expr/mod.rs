//! Aggregation expressions: a tree of closures, compiled once and evaluated per document.
//!
//! An operator is a row in its family's table and a short function that compiles it.

mod args;
pub mod array;
pub mod column;
mod compile;
pub mod convert;
pub mod date;
pub mod logic;
pub mod number;
pub mod object;

pub mod set;
pub mod string;
pub mod variable;

use anyhow::{Result, bail};

pub use args::Prepared;

use crate::base::error::blame_operator;
use crate::lang::plan::Compiler;
use crate::lang::table::{Entry, Kind, Table};
use crate::value::{Arena, Array, Bindings, Builder, Document, Field, Needs, Path, Row, Spec, Value, Variable};

pub type Build = fn(&mut Compiler, Spec) -> Result<Expr>;
pub type Operator = Entry<Build>;

pub static OPERATORS: Table<Build> = Table {
    kind: Kind::Expression,
    families: &[
        ("Logic and comparison", logic::OPERATORS),
        ("Arithmetic", number::ARITHMETIC),
        ("Trigonometry", number::TRIGONOMETRY),
        ("Bits, hashes and vectors", number::OTHERS),
        ("Strings", string::OPERATORS),
        ("Regular expressions", string::PATTERNS),
        ("Dates", date::OPERATORS),
        ("Arrays", array::OPERATORS),
        ("Summaries of arrays", crate::lang::accumulate::EXPRESSIONS),
        ("Sets", set::OPERATORS),
        ("Documents", object::OPERATORS),
        ("Types", convert::OPERATORS),
        ("Variables", variable::OPERATORS),
        ("JavaScript", crate::lang::script::EXPRESSIONS),
    ],
};

// A tag of its own is quicker to test than one hidden in a field.
#[derive(Default)]
#[repr(u8)]
pub enum Expr {
    /// An optional argument that was left out. It evaluates to a missing value.
    #[default]
    Absent,
    Constant(Spec),
    /// A path in the current document; the empty one is `$$ROOT`.
    Field(Path),
    Variable(Variable, Path),
    Array(Vec<Expr>),
    Document(Vec<(&'static [u8], Expr)>),
    Call(Call),
}

pub struct Call {
    /// The operator, for errors. The compiler fills it in.
    pub name: &'static str,
    /// Everything that `run` evaluates, so that the planner can see it.
    pub args: Vec<Expr>,
    run: Box<Run>,
    kernel: Option<Box<column::Kernel>>,
    traits: Traits,
}

/// What an operator tells the compiler and the planner about a call.
#[derive(Default)]
struct Traits {
    /// It may give another value each time, so it is never folded or moved.
    is_volatile: bool,
    /// MongoDB runs it only on documents, so bad constants in a branch that is never taken raise no error.
    is_deferred: bool,
    /// It looks at the types and lengths of its arguments, not into the documents they hold.
    is_shallow: bool,

    /// Several calls in turn, each on the last result, give the same as one call on all the arguments.
    merge: Option<Merge>,
    /// The argument that it reaches into. A stored array has to be walked for that, unless its items are listed.
    reaches_into: Option<usize>,
    /// It searches that argument, and takes a hash table of the items as its last.
    takes_table: bool,
    /// It stands in for a part of a loop's body.
    is_stand_in: bool,
    relation: Option<Relation>,
}

#[derive(Clone, Copy, PartialEq)]
enum Merge {
    Sets,
    /// The fields of the result are those of the arguments.
    Documents,
}

/// What a call tests of its arguments, where a join can find the answers without trying each document.
#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Equals,
    /// The first is an item of the second.
    IsIn,
    /// The first is greater than the second, or else less. Unless it is strict, they may be equal.
    Orders {
        is_greater: bool,
        is_strict: bool,
    },
    All,
    Any,
}

/// It writes the value where it is wanted. A copy of one that has just been written in pieces would stall the processor.
type Run = dyn for<'a> Fn(&Call, &Row<'a>, &mut Value<'a>) -> Result<()> + Send + Sync;

impl Expr {
    /// An operator that evaluates its own arguments, as it needs them.
    pub fn lazy(
        args: impl Into<Vec<Self>>,
        run: impl for<'a> Fn(&[Self], &Row<'a>) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Self {
        let run: Box<Run> = Box::new(move |call, row, out| {
            *out = run(&call.args, row).map_err(|error| blame_operator(error, call.name))?;
            Ok(())
        });
        Self::Call(Call { name: "", args: args.into(), run, kernel: None, traits: Traits::default() })
    }

    /// An operator on the values of a fixed number of arguments.
    pub fn strict<const N: usize>(
        args: [Self; N],
        run: impl for<'a> Fn([Value<'a>; N], &'a Arena) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Self {
        Self::lazy(
            args,
            #[inline(always)]
            move |args, row| {
                let mut values = [Value::Missing; N];
                for (value, arg) in values.iter_mut().zip(args) {
                    arg.put(row, value)?;
                }
                run(values, row.arena)
            },
        )
    }

    fn marked(mut self, mark: impl FnOnce(&mut Traits)) -> Self {
        if let Self::Call(call) = &mut self {
            mark(&mut call.traits);
        }
        self
    }

    // Each of these sets one of a call's `Traits`.

    pub fn volatile(self) -> Self {
        self.marked(|traits| traits.is_volatile = true)
    }

    fn deferred(self) -> Self {
        self.marked(|traits| traits.is_deferred = true)
    }

    pub fn shallow(self) -> Self {
        self.marked(|traits| traits.is_shallow = true)
    }

    fn merging(self, merge: Merge) -> Self {
        self.marked(|traits| traits.merge = Some(merge))
    }

    pub fn reaching_into(self, arg: usize) -> Self {
        self.marked(|traits| traits.reaches_into = Some(arg))
    }

    fn searching(self, arg: usize) -> Self {
        self.reaching_into(arg).marked(|traits| traits.takes_table = true)
    }

    fn testing(self, relation: Option<Relation>) -> Self {
        self.marked(|traits| traits.relation = relation)
    }

    /// What it tests, and of which two expressions.
    pub fn relation(&self) -> Option<(Relation, &Self, &Self)> {
        let Self::Call(Call { args, traits, .. }) = self else { return None };
        Some((traits.relation?, args.first()?, args.get(1)?))
    }

    /// The arguments, if it is a call that tests `relation`.
    pub fn operands_of(&self, relation: Relation) -> Option<&[Self]> {
        let Self::Call(call) = self else { return None };
        (call.traits.relation == Some(relation)).then_some(&call.args)
    }

    #[inline(always)]
    pub fn eval<'a>(&self, row: &Row<'a>) -> Result<Value<'a>> {
        let mut value = Value::Missing;
        self.put(row, &mut value).map(|()| value)
    }

    /// As [`Self::eval`], straight into `out`.
    #[inline(always)]
    pub fn put<'a>(&self, row: &Row<'a>, out: &mut Value<'a>) -> Result<()> {
        match self {
            Self::Field(path) => *out = *path.find(row.document, row.arena),
            Self::Constant(value) => *out = *value,
            Self::Call(call) => return (call.run)(call, row, out),
            _ => return self.put_compound(row, out),
        }
        Ok(())
    }

    /// The value where it already lies, or else in `room`.
    #[inline(always)]
    pub fn lend<'r, 'a>(&'r self, row: &Row<'a>, room: &'r mut Value<'a>) -> Result<&'r Value<'a>> {
        match self {
            Self::Field(path) => Ok(path.find(row.document, row.arena)),
            _ => self.put(row, room).map(|()| &*room),
        }
    }

    #[inline(never)]
    fn put_compound<'a>(&self, row: &Row<'a>, out: &mut Value<'a>) -> Result<()> {
        *out = match self {
            Self::Variable(variable, path) => match row.bindings.get(*variable) {
                Value::Missing if *variable == Variable::SOURCE => bail!("$$SOURCE {}", variable::SOURCE_IS_GONE),
                value => path.read(value, row.arena),
            },
            Self::Array(items) => {
                let values = row.arena.alloc_slice_fill_copy(items.len(), Value::Null);
                for (value, item) in values.iter_mut().zip(items) {
                    item.put(row, value)?;
                    if value.is_missing() {
                        *value = Value::Null;
                    }
                }
                Array::new(values).into()
            }
            Self::Document(fields) => {
                let mut built = Builder::new(fields.len(), row.arena);
                for (name, expr) in fields {
                    expr.put(row, &mut built.push(Field { name, value: Value::Missing }).value)?;
                }
                Document::new(built.finish()).into()
            }
            Self::Absent => Value::Missing,
            Self::Constant(_) | Self::Field(_) | Self::Call(_) => return self.put(row, out),
        };
        Ok(())
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// The value, if it is the same for every document. That of an absent argument is missing.
    pub fn constant(&self) -> Option<Spec> {
        match self {
            Self::Absent => Some(Value::Missing),
            Self::Constant(value) => Some(*value),
            _ => None,
        }
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Array(items) | Self::Call(Call { args: items, .. }) => items.iter().collect(),
            Self::Document(fields) => fields.iter().map(|(_, expr)| expr).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `test` holds for this expression or any inside it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    /// Whether it depends on the current document: its fields, or where it is from.
    pub fn reads_document(&self) -> bool {
        self.any(&|expr| matches!(expr, Self::Field(_) | Self::Variable(Variable::SOURCE, _)))
    }

    /// Whether it reads a variable that does not come with the document.
    pub fn reads_variables(&self) -> bool {
        self.any(&|expr| matches!(expr, Self::Variable(variable, _) if *variable != Variable::SOURCE))
    }

    pub fn is_volatile(&self) -> bool {
        self.any(&|expr| matches!(expr, Self::Call(call) if call.traits.is_volatile))
    }

    /// Whether evaluating it can raise an error.
    pub fn can_fail(&self) -> bool {
        self.any(&|expr| matches!(expr, Self::Call(_)))
    }

    /// Adds the paths that it reads in the current document.
    pub fn add_needs(&self, needs: &mut Needs) {
        if let Self::Field(path) = self {
            return needs.add(&path.0);
        }
        for child in self.children() {
            match (self, child) {
                (Self::Call(call), Self::Field(path)) if call.traits.is_shallow => {
                    needs.add_under(&path.0, Needs::default())
                }
                _ => child.add_needs(needs),
            }
        }
    }

    /// Computes now what is the same for every document.
    pub fn fold(self, arena: &'static Arena) -> Result<Self> {
        let is_leaf = matches!(self, Self::Absent | Self::Constant(_) | Self::Field(_) | Self::Variable(..));
        if is_leaf || self.children().iter().any(|child| child.constant().is_none()) || self.is_volatile() {
            return Ok(self);
        }
        self.eval(&Row::new(Document::EMPTY, arena, Bindings::default())).map(Self::Constant)
    }
}
