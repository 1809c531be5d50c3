//! Runs MongoDB aggregation pipelines directly on dump files.
//!
//! The library exists for the binary, its tests and its fuzz targets. Its interface is not stable.

// The layers, from the bottom up. Each imports only from those before it, which a test checks.

pub mod base;

pub mod value;

pub mod exec;
pub mod syntax;

pub mod input;

pub mod index;

pub mod output;
pub mod scan;

pub mod lang;

pub mod session;

pub mod follow;
pub mod inspect;
pub mod spark;

pub mod cli;
