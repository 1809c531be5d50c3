//! Operators on documents.

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
