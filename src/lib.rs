//! Runs MongoDB aggregation pipelines directly on dump files.
//!
//! ```text
//! text ── syntax ─▶ plan (stage, query, expr, accumulate) ─▶ exec ─▶ output
//! files ─ input ──▶ scan ─▶ value ────────────────────────────┘
//! ```
//!
//! The library exists for the binary, its tests and its fuzz targets. Its interface is not stable.

pub mod accumulate;
pub mod base;
pub mod cli;
pub mod error;
pub mod exec;
pub mod expr;
pub mod follow;
pub mod input;
pub mod inspect;
pub mod output;
pub mod plan;
pub mod query;
pub mod scan;
pub mod script;
pub mod spark;
pub mod stage;
pub mod syntax;
pub mod table;
pub mod value;
