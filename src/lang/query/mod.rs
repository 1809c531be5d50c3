//! The query language of `$match` and `find`.
//!
//! A query compiles to a tree of [`Node`]s, whose leaves test the values that a path [`reach`]es.

mod array;
mod compare;
mod compile;
mod element;
pub mod geo;
mod logic;
mod node;
pub mod reach;
mod schema;
mod sieve;

use std::cell::RefCell;

use anyhow::Result;

pub use compile::{Build, Operand, Operator};
pub use node::{Condition, Node};

use crate::lang::expr::{Expr, Relation};
use crate::lang::table::{Kind, Table};
use crate::value::{Needs, Path, Row, Spec};

pub static OPERATORS: Table<Build> = Table {
    kind: Kind::Query,
    families: &[
        ("Comparison", compare::OPERATORS),
        ("Logic and expressions", logic::OPERATORS),
        ("Types, patterns and bits", element::OPERATORS),
        ("Arrays", array::OPERATORS),
        ("Schemas", schema::OPERATORS),
        ("Geometry", geo::OPERATORS),
        ("JavaScript", crate::lang::script::QUERIES),
    ],
};

/// A compiled query. The default passes everything.
#[derive(Clone, Default)]
pub struct Filter(Vec<&'static Conjunct>);

/// One part that must pass, and the query that would give it alone.
struct Conjunct {
    node: Node,
    source: Spec,
}

impl Filter {
    #[inline]
    pub fn matches(&self, row: &Row) -> Result<bool> {
        for conjunct in &self.0 {
            if !conjunct.node.holds(row.document.into(), row)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Adds the paths that it reads.
    pub fn add_needs(&self, needs: &mut Needs) {
        self.leaves().for_each(|leaf| match leaf {
            Node::Condition(condition) => condition.add_needs(needs),
            Node::Expr(expr) => expr.add_needs(needs),
            Node::All(_) | Node::Any(_) | Node::Not(_) => {}
        });
    }

    /// The parts that must all pass, in order.
    pub fn parts(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|conjunct| Self(vec![conjunct]))
    }

    /// The inverse of [`Self::parts`].
    pub fn all_of<'f>(parts: impl IntoIterator<Item = &'f Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| &part.0).copied().collect())
    }

    /// The paths on which the outcome depends, or none if it may not be moved, as with `$rand`.
    pub fn paths(&self) -> Option<Vec<Path>> {
        let conditions = self.leaves().filter_map(Node::as_condition);
        let paths = RefCell::new(Vec::from_iter(conditions.map(Condition::unindexed_path)));
        let is_volatile = self.uses(&|expr| {
            if let Expr::Field(path) = expr {
                paths.borrow_mut().push(path.clone());
            }
            expr.is_volatile()
        });
        (!is_volatile).then(|| paths.into_inner())
    }

    /// Whether `test` holds for any expression in it, at any depth.
    pub fn uses(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        self.leaves().any(|leaf| matches!(leaf, Node::Expr(expr) if expr.any(test)))
    }

    /// As [`Expr::relation`], if the filter is one `$expr` and no more.
    pub fn relation(&self) -> Option<(Relation, &Expr, &Expr)> {
        if let [Conjunct { node: Node::Expr(expr), .. }] = self.0[..] { expr.relation() } else { None }
    }

    /// The trees that must all hold.
    pub fn nodes(&self) -> impl Iterator<Item = &'static Node> {
        self.0.iter().map(|conjunct| &conjunct.node)
    }

    /// The path and constant of each `$eq`, `$gt`, `$gte`, `$lt` and `$lte` that is not negated, and of each item
    /// of such an `$in`.
    pub fn comparisons(&self) -> Vec<(Path, Spec)> {
        let leaves = self.0.iter().flat_map(|conjunct| conjunct.node.leaves(false));
        let conditions = leaves.filter_map(Node::as_condition);
        conditions.flat_map(|it| it.constants.iter().map(|constant| (it.path.clone(), *constant))).collect()
    }

    /// The query as text, for `--explain`.
    pub fn explain(&self) -> String {
        let parts: Vec<_> = self.0.iter().map(|conjunct| conjunct.source.to_string()).collect();
        if parts.is_empty() { "{}".to_owned() } else { parts.join(" and ") }
    }

    fn leaves(&self) -> impl Iterator<Item = &Node> {
        self.0.iter().flat_map(|conjunct| conjunct.node.leaves(true))
    }
}
