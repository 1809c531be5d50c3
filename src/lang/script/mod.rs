//! JavaScript, on an embedded QuickJS: map-reduce, `$function`, `$accumulator`, `$where`, and scripts that build a query.
//!
//! A thread makes its own engine when it first calls a function, and compiles each function once. Only BSON values
//! pass between threads, so scripts are stages, expressions and accumulators like any other.

mod build;
mod class;
mod convert;
mod counts;
mod document;
mod engine;
mod environment;
mod map_reduce;
mod operators;
mod reducer;
mod source;

pub use build::build;

pub use map_reduce::STAGES;
pub use operators::{ACCUMULATORS, EXPRESSIONS, QUERIES};

/// A value in this thread's engine, which lives as long as the process.
type Js = rquickjs::Value<'static>;

/// An error is an exception that is pending in the engine.
type Thrown<T> = rquickjs::Result<T>;
