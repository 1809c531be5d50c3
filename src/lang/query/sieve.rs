//! What an index may rule out for a filter: only documents that the filter turns away, and without an error.

use std::cmp::Ordering;

use super::{Condition, Filter, Node};
use crate::index::{Sieve, Test};
use crate::value::{Collation, Regex};

/// What holds of every value that passes a condition.
#[derive(Clone, Copy)]
pub enum Promise {
    Nothing,
    Exists,
    /// It equals one of the constants.
    Equals(Collation),
    /// It lies on this side of the constant, or else is equal, if that is included.
    Beyond(Ordering, bool, Collation),
    Matches(Regex<'static>),
}

impl Filter {
    pub fn sieve(&self) -> Sieve {
        all_of(self.0.iter().map(|conjunct| &conjunct.node))
    }

    /// Whether it may raise an error, or decide otherwise when it is asked again.
    pub fn is_unsure(&self) -> bool {
        self.0.iter().any(|conjunct| conjunct.node.is_unsure())
    }
}

/// A part that follows an unsure one does not spare a document that one.
fn all_of<'n>(nodes: impl Iterator<Item = &'n Node>) -> Sieve {
    let mut is_reached = true;
    let reached = nodes.take_while(|node| {
        let was_reached = is_reached;
        is_reached = !node.is_unsure();
        was_reached
    });
    Sieve::All(reached.map(Node::sieve).collect())
}

impl Node {
    pub(super) fn is_unsure(&self) -> bool {
        self.leaves(true).into_iter().any(|leaf| match leaf {
            Self::Expr(expr) => expr.can_fail() || expr.is_volatile(),
            _ => leaf.as_condition().is_some_and(|condition| condition.can_fail),
        })
    }

    fn sieve(&self) -> Sieve {
        match self {
            Self::All(nodes) => all_of(nodes.iter()),
            Self::Any(nodes) => Sieve::Any(nodes.iter().map(Self::sieve).collect()),
            Self::Not(node) if let Some(Condition { path, promise: Promise::Exists, .. }) = node.as_condition() => {
                Sieve::test(path, Test::exists(false))
            }
            Self::Condition(it) if let Some(test) = it.sieve_test() => Sieve::test(&it.path, test),
            _ => Sieve::OPEN,
        }
    }
}

impl Condition {
    fn sieve_test(&self) -> Option<Test> {
        Some(match self.promise {
            Promise::Nothing => return None,
            Promise::Exists => Test::exists(true),
            Promise::Equals(collation) => Test::one_of(&self.constants, collation),
            Promise::Beyond(side, is_included, collation) => {
                Test::beyond(self.constants[0], side, is_included, collation)
            }
            Promise::Matches(regex) => Test::prefix(prefix(regex).unwrap_or_default()),
        })
    }
}

/// Whether `regex` repeats or groups anything, without which it cannot run out of room.
pub(super) fn may_backtrack(regex: Regex) -> bool {
    regex.pattern().iter().any(|byte| b"*+?{(".contains(byte))
}

/// What every string begins with that `regex` matches.
fn prefix(regex: Regex) -> Option<Vec<u8>> {
    let pattern = str::from_utf8(regex.pattern()).ok()?;
    if pattern.contains('|') || regex.flags().iter().any(|flag| !b"su".contains(flag)) {
        return None;
    }
    let (mut rest, mut start) = (pattern.strip_prefix('^').or(pattern.strip_prefix(r"\A"))?.chars(), String::new());
    loop {
        match rest.next() {
            None | Some('.' | '[' | '$' | '^') => break,
            Some('\\') if let Some(sign) = rest.next().filter(char::is_ascii_punctuation) => start.push(sign),
            // The last character may be optional, even past a comment or an `\E`.
            Some('\\' | '*' | '+' | '?' | '{' | '(' | ')') => {
                start.pop();
                break;
            }
            Some(plain) => start.push(plain),
        }
    }
    Some(start.into_bytes())
}
