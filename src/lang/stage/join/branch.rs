//! What keys can tell of the `$match` in a join's pipeline.
//!
//! The query is spread out into branches, one for each way through its `$or`s. Each branch files a document under one
//! hash of all its equalities, with the values that its ranges compare. Keys find at least the documents that pass,
//! and the query itself has the last word.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use smallvec::{SmallVec, smallvec};

use super::index::{Key, Keys};
use super::ranges::write_limit;
use crate::lang::expr::{Expr, Relation};
use crate::lang::query::{Filter, Node};
use crate::value::{Collation, Row, Value, Variable, hash};

/// Each branch files every document again, so an `$or` that would make more is left to the query.
const MOST_BRANCHES: usize = 64;

/// Two lists in one document are filed by every pair of their items, if one of them is no longer than this.
const SHORT_LIST: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// A document of the other collection.
    Foreign,
    /// The variables that an outer document binds.
    Local,
}

/// A part of a query, at any depth.
#[derive(Clone, Copy)]
enum Test {
    Node(&'static Node),
    Expr(&'static Expr),
}

/// Something that holds for every pair that passes a branch. Its expressions are indexed by [`Side`].
#[derive(Clone, Copy)]
enum Term {
    /// A test of one side alone.
    Guard(Side, Test),
    /// An `$eq`, or an `$in` with its list on one side.
    Equal { exprs: [&'static Expr; 2], list: Option<Side> },
    /// The foreign value is greater than the local one, or else less.
    Bound { exprs: [&'static Expr; 2], is_greater: bool, is_strict: bool },
}

pub struct Branch {
    /// The guards come first.
    terms: Vec<Term>,
    /// It sets the keys of this branch apart. Alone, it is the key of the foreign documents on which a term fails.
    seed: u64,
    has_failures: AtomicBool,
    collation: Collation,
}

impl Branch {
    /// The branches of `filter`, or none if they tell nothing. The variables up to `outer` are bound outside it.
    pub fn all(filter: &Filter, outer: Variable, collation: Collation) -> Vec<Self> {
        let ways = Planner { outer }.all(filter.nodes().map(Test::Node));
        let branch = |(terms, number): (Vec<Term>, u64)| {
            let seed = hash::chain(number, number);
            Self { terms: in_order(&terms), seed, has_failures: false.into(), collation }
        };
        ways.into_iter().filter(|terms| !terms.is_empty()).zip(1..).map(branch).collect()
    }

    /// Adds the keys of `row`, given those of its `localField` or `foreignField`.
    pub fn add_keys<'a>(&self, side: Side, of_fields: &[Key<'a>], row: &Row<'a>, keys: &mut Keys<'a>) {
        let rules_out = |term: &Term| matches!(*term, Term::Guard(its, test) if its == side && test.is_false(row));
        if self.terms.iter().any(rules_out) {
            return;
        }
        let failures = of_fields.iter().map(|key| key.refined(self.seed, &[]));
        // Whether a failure matters is for the query to say, so such a document meets all those of the other side.
        match (self.try_keys(side, of_fields, row, keys), side) {
            (Ok(()), Side::Foreign) => {}
            (Ok(()), Side::Local) => keys.extend(failures.filter(|_| self.has_failures.load(Relaxed))),
            (Err(_), Side::Foreign) => {
                self.has_failures.store(true, Relaxed);
                keys.extend(failures);
            }
            (Err(_), Side::Local) => keys.extend(of_fields.iter().map(|key| Key { hash: None, ..*key })),
        }
    }

    fn try_keys<'a>(&self, side: Side, of_fields: &[Key<'a>], row: &Row<'a>, keys: &mut Keys<'a>) -> Result<()> {
        let (mut digests, mut limits): (SmallVec<[u64; 4]>, _) = (smallvec![!self.seed], Vec::new());
        for term in &self.terms {
            match *term {
                Term::Guard(..) => {}
                Term::Equal { exprs, list } => match exprs[side as usize].eval(row)? {
                    value if list != Some(side) => {
                        let hash = hash::of(&value, self.collation);
                        digests.iter_mut().for_each(|digest| *digest = hash::chain(*digest, hash));
                    }
                    Value::Array(items) => {
                        let hashes = items.iter().map(|item| hash::of(&item, self.collation));
                        digests = hashes.map(|hash| hash::chain(digests[0], hash)).collect();
                    }
                    other => return Err(other.expected("an array for $in")),
                },
                Term::Bound { exprs, is_greater, is_strict } => {
                    let (value, is_past) = (exprs[side as usize].eval(row)?, is_strict && side == Side::Local);
                    write_limit(&value, !is_greater, is_past, self.collation, &mut limits);
                }
            }
        }
        ensure!(digests.len().min(of_fields.len()) <= SHORT_LIST, "the lists have too many pairs");
        let limits = row.arena.alloc_slice_copy(&limits);
        for digest in digests {
            of_fields.iter().for_each(|key| keys.push(key.refined(digest, limits)));
        }
        Ok(())
    }

    /// For `--explain`. `field` is the `foreignField`.
    pub fn explain(&self, field: Option<&str>) -> String {
        let (mut hashed, mut ordered) = (Vec::from_iter(field.map(str::to_owned)), Vec::new());
        for term in &self.terms {
            let (names, [foreign, _]) = match *term {
                Term::Guard(..) => continue,
                Term::Equal { exprs, .. } => (&mut hashed, exprs),
                Term::Bound { exprs, .. } => (&mut ordered, exprs),
            };
            names.push(if let Expr::Field(path) = foreign { path.to_string() } else { "an expression".to_owned() });
        }
        ordered.dedup();
        let ways = [("hashed", hashed), ("ordered", ordered)].into_iter().filter(|(_, names)| !names.is_empty());
        let ways = Vec::from_iter(ways.map(|(way, names)| format!("{way} by {}", names.join(", "))));
        if ways.is_empty() { "filtered".to_owned() } else { ways.join(" and ") }
    }
}

/// Guards come first. Each side keeps one list. The first bound orders the index, so a field with two goes ahead.
fn in_order(terms: &[Term]) -> Vec<Term> {
    let bounded = |term: &Term| match *term {
        Term::Bound { exprs: [Expr::Field(path), _], .. } => Some(path),
        _ => None,
    };
    let (mut ordered, mut has_list) = (terms.to_vec(), [false; 2]);
    ordered.retain(|term| match term {
        Term::Equal { list: Some(side), .. } => !std::mem::replace(&mut has_list[*side as usize], true),
        _ => true,
    });
    ordered.sort_by_key(|term| match term {
        Term::Guard(..) => 0,
        _ if bounded(term).is_some() && terms.iter().filter(|other| bounded(other) == bounded(term)).count() > 1 => 1,
        _ => 2,
    });
    ordered
}

impl Test {
    /// A test that fails rules nothing out.
    fn is_false(self, row: &Row) -> bool {
        let outcome = match self {
            Self::Node(node) => node.holds(row.document.into(), row),
            Self::Expr(expr) => expr.eval(row).map(Value::is_true),
        };
        matches!(outcome, Ok(false))
    }
}

/// The terms of each way to pass a test. One way without terms says nothing.
type Ways = Vec<Vec<Term>>;

struct Planner {
    outer: Variable,
}

impl Planner {
    fn ways(&self, test: Test) -> Ways {
        if let Some(side) = self.only_side(test) {
            return vec![vec![Term::Guard(side, test)]];
        }
        match test {
            Test::Node(Node::All(nodes)) => self.all(nodes.iter().map(Test::Node)),
            Test::Node(Node::Any(nodes)) => self.any(nodes.iter().map(Test::Node)),
            Test::Node(Node::Expr(expr)) => self.ways(Test::Expr(expr)),
            Test::Node(_) => vec![Vec::new()],
            Test::Expr(expr) if let Some(args) = expr.operands_of(Relation::All) => {
                self.all(args.iter().map(Test::Expr))
            }
            Test::Expr(expr) if let Some(args) = expr.operands_of(Relation::Any) => {
                self.any(args.iter().map(Test::Expr))
            }
            Test::Expr(expr) => vec![Vec::from_iter(self.comparison(expr))],
        }
    }

    fn all(&self, tests: impl Iterator<Item = Test>) -> Ways {
        tests.map(|test| self.ways(test)).fold(vec![Vec::new()], |earlier, next| {
            if earlier.len() * next.len() > MOST_BRANCHES {
                return earlier;
            }
            earlier.iter().flat_map(|start| next.iter().map(move |rest| [&start[..], rest].concat())).collect()
        })
    }

    fn any(&self, tests: impl Iterator<Item = Test>) -> Ways {
        let ways = Vec::from_iter(tests.flat_map(|test| self.ways(test)));
        if ways.len() > MOST_BRANCHES || ways.iter().any(Vec::is_empty) { vec![Vec::new()] } else { ways }
    }

    fn comparison(&self, expr: &'static Expr) -> Option<Term> {
        let (relation, a, b) = expr.relation()?;
        let [first, second] = [self.only_side(Test::Expr(a))?, self.only_side(Test::Expr(b))?];
        let exprs = if first == Side::Foreign { [a, b] } else { [b, a] };
        match relation {
            Relation::Equals => Some(Term::Equal { exprs, list: None }),
            Relation::IsIn => Some(Term::Equal { exprs, list: Some(second) }),
            Relation::Orders { is_greater, is_strict } => {
                Some(Term::Bound { exprs, is_greater: is_greater == (first == Side::Foreign), is_strict })
            }
            _ => None,
        }
        .filter(|_| first != second)
    }

    /// The side on which `test` depends, if it gives the same each time and the other side has no say.
    fn only_side(&self, test: Test) -> Option<Side> {
        let (mut exprs, mut has_conditions) = (Vec::new(), false);
        match test {
            Test::Expr(expr) => exprs.push(expr),
            Test::Node(node) => node.leaves(true).into_iter().for_each(|leaf| match leaf {
                Node::Expr(expr) => exprs.push(expr),
                _ => has_conditions = true,
            }),
        }
        let is_outer = |expr: &Expr| matches!(expr, Expr::Variable(it, _) if (1..=self.outer.0).contains(&it.0));
        let is_foreign = has_conditions || exprs.iter().any(|expr| expr.reads_document());
        match (is_foreign, exprs.iter().any(|expr| expr.any(&is_outer))) {
            _ if exprs.iter().any(|expr| expr.is_volatile()) => None,
            (true, true) => None,
            (true, false) => Some(Side::Foreign),
            (false, _) => Some(Side::Local),
        }
    }
}
