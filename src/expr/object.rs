//! Operators on documents.

use super::{Call, Expr, Operator};
use crate::plan::Needs;

pub const OPERATORS: &[Operator] = &[];

impl Expr {
    /// As [`Self::add_needs`], where only `wanted` is read of the result.
    pub fn add_needs_for(&self, wanted: &Needs, needs: &mut Needs) {
        match self {
            Self::Field(path) => needs.add_under(&path.0, wanted.clone()),
            Self::Array(parts) | Self::Call(Call { name: "$mergeObjects", args: parts, .. }) => {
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
}
