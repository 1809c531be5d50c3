//! The tree that a query compiles to, and how it is decided for a document.

use anyhow::Result;

use super::reach::{self, Leaf};
use super::sieve::Promise;
use crate::lang::expr::Expr;
use crate::value::{Needs, Path, Row, Spec, Value};

pub enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
    Condition(Condition),
    Expr(Expr),
}

/// Holds if any value that the path reaches passes the test. The empty path reaches the subject itself.
pub struct Condition {
    pub path: Path,
    pub leaf: Leaf,
    /// The test looks at types and lengths, not into documents.
    pub shallow: bool,
    /// What the values are compared with, if this is a comparison.
    pub constants: Vec<Spec>,
    pub(super) promise: Promise,
    pub(super) can_fail: bool,
    test: Box<Test>,
}

type Test = dyn for<'a> Fn(&Value<'a>, &Row<'a>) -> Result<bool> + Send + Sync;

impl Node {
    pub fn constant(truth: bool) -> Self {
        if truth { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    pub fn is_constant(&self, truth: bool) -> bool {
        matches!((self, truth), (Self::All(nodes), true) | (Self::Any(nodes), false) if nodes.is_empty())
    }

    pub fn all(nodes: Vec<Self>) -> Self {
        Self::combine(nodes, false, Self::All)
    }

    pub fn any(nodes: Vec<Self>) -> Self {
        Self::combine(nodes, true, Self::Any)
    }

    /// One node with the value `decisive` settles the whole.
    fn combine(mut nodes: Vec<Self>, decisive: bool, join: fn(Vec<Self>) -> Self) -> Self {
        if nodes.iter().any(|node| node.is_constant(decisive)) {
            return Self::constant(decisive);
        }
        nodes.retain(|node| !node.is_constant(!decisive));
        nodes.sort_by_key(Self::is_costly);
        if nodes.len() == 1 { nodes.remove(0) } else { join(nodes) }
    }

    /// Expressions are decided last, as in MongoDB: they are slower, and other conditions may guard them from errors.
    pub(super) fn is_costly(&self) -> bool {
        matches!(self, Self::Expr(_))
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// `subject` is the row's document, or an item under `$elemMatch`.
    #[inline(always)]
    pub fn holds<'a>(&self, subject: Value<'a>, row: &Row<'a>) -> Result<bool> {
        if let (Self::Condition(it), Value::Document(document)) = (self, subject)
            && let Some(value) = it.path.lend(document).filter(|value| !matches!(value, Value::Array(_)))
        {
            return (it.test)(value, row);
        }
        self.compound_holds(subject, row)
    }

    #[inline(never)]
    fn compound_holds<'a>(&self, subject: Value<'a>, row: &Row<'a>) -> Result<bool> {
        match self {
            Self::All(nodes) => reach::try_all(nodes, |node| node.holds(subject, row)),
            Self::Any(nodes) => reach::try_any(nodes, |node| node.holds(subject, row)),
            Self::Not(node) => Ok(!node.holds(subject, row)?),
            Self::Expr(expr) => Ok(expr.eval(row)?.is_true()),
            Self::Condition(it) => reach::any(&it.path.0, subject, it.leaf, &mut |value| (it.test)(&value, row)),
        }
    }

    /// The conditions and expressions in it, with or without the negated ones.
    pub fn leaves(&self, with_negated: bool) -> Vec<&Self> {
        match self {
            Self::All(nodes) | Self::Any(nodes) => nodes.iter().flat_map(|node| node.leaves(with_negated)).collect(),
            Self::Not(node) if with_negated => node.leaves(with_negated),
            Self::Not(_) => Vec::new(),
            Self::Condition(_) | Self::Expr(_) => vec![self],
        }
    }

    pub(super) fn as_condition(&self) -> Option<&Condition> {
        if let Self::Condition(condition) = self { Some(condition) } else { None }
    }
}

impl Condition {
    pub fn new(
        path: &Path,
        test: impl for<'a> Fn(Value<'a>, &Row<'a>) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        let test: Box<Test> = Box::new(move |value, row| test(*value, row));
        let (path, constants) = (path.clone(), Vec::new());
        Self { path, leaf: Leaf::Items, shallow: false, constants, promise: Promise::Nothing, can_fail: true, test }
    }

    /// A condition whose test cannot fail.
    pub fn plain(path: &Path, test: impl Fn(Value) -> bool + Send + Sync + 'static) -> Self {
        Self::new(path, move |value, _| Ok(test(value))).failing(false)
    }

    pub(super) fn failing(self, can_fail: bool) -> Self {
        Self { can_fail, ..self }
    }

    pub(super) fn promising(self, promise: Promise) -> Self {
        Self { promise, ..self }
    }

    /// An array at the end of the path is tested as it is, not item by item.
    pub fn on_whole(self) -> Self {
        Self { leaf: Leaf::Whole, ..self }
    }

    pub fn shallow(self) -> Self {
        Self { shallow: true, ..self }
    }

    pub fn comparing(self, constants: Vec<Spec>) -> Self {
        Self { constants, ..self }
    }

    pub(super) fn add_needs(&self, needs: &mut Needs) {
        if self.shallow && self.unindexed_path() == self.path {
            needs.add_under(&self.path.0, Needs::default());
        } else {
            needs.add_indexed(&self.path.0);
        }
    }

    /// The path up to the first name that may be a place in an array.
    pub(super) fn unindexed_path(&self) -> Path {
        let mut needs = Needs::default();
        needs.add_indexed(&self.path.0);
        needs.paths().pop().unwrap_or_default()
    }
}

impl From<Condition> for Node {
    fn from(condition: Condition) -> Self {
        Self::Condition(condition)
    }
}
