//! Operators on dates.

mod calendar;
mod format;
mod parse;
mod unit;
mod zone;

pub use format::iso_text;
pub use parse::parse_text;
pub use unit::{Unit, add_utc};

use super::Operator;

pub const OPERATORS: &[Operator] = &[];
