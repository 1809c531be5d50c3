//! MongoDB's language, and the compiler that makes a plan of it.
//!
//! These are one layer because they nest: a stage holds expressions and queries, a query holds expressions, and a join
//! holds a whole plan.

pub mod accumulate;
pub mod expr;
pub mod plan;
pub mod query;
pub mod script;
pub mod stage;
pub mod table;
