//! Logic, comparison and choice.

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
