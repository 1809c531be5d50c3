//! Telling the planner that only parts of a value are read.

use std::cell::RefCell;

use crate::lang::expr::{Call, Expr, Merge, Traits};
use crate::value::{Needs, Path, Variable};

impl Expr {
    /// As [`Self::add_needs`], where only `wanted` is read of the result.
    pub fn add_needs_for(&self, wanted: &Needs, needs: &mut Needs) {
        match self {
            Self::Field(path) => needs.add_under(&path.0, wanted.clone()),
            Self::Array(parts)
            | Self::Call(Call { args: parts, traits: Traits { merge: Some(Merge::Documents), .. }, .. }) => {
                parts.iter().for_each(|part| part.add_needs_for(wanted, needs));
            }
            Self::Document(fields) => {
                for (name, expr) in fields {
                    match wanted.under(&[name]) {
                        Some(inner) => expr.add_needs_for(inner, needs),
                        None if expr.can_fail() => expr.add_needs(needs),
                        None => {}
                    }
                }
            }
            _ => self.add_needs(needs),
        }
    }

    /// The paths that it reads in `variable`. The empty one is the whole.
    pub(in crate::lang::expr) fn paths_in(&self, variable: Variable) -> Vec<Path> {
        let paths = RefCell::new(Vec::new());
        self.any(&|expr| {
            match expr {
                Self::Variable(other, path) if *other == variable => paths.borrow_mut().push(path.clone()),
                _ => {}
            }
            false
        });
        paths.into_inner()
    }

    /// The same value, of which (or of whose items) only `paths` will be read, so that the scanner can skip the rest.
    pub(in crate::lang::expr) fn read_only_at(self, paths: Vec<Path>) -> Self {
        let Self::Field(base) = &self else { return self };
        if paths.iter().any(|path| path.0.is_empty()) {
            return self;
        }
        let parts = paths.iter().map(|path| Self::Field(Path([&base.0[..], &path.0].concat()))).collect();
        // The second argument is there for the planner alone.
        Self::lazy([self, Self::Array(parts)], |args, row| args[0].eval(row)).shallow()
    }
}
