//! All tests, in one binary so that it is linked once. They drive dumpq through its command line.

mod cases;
mod cli;
mod examples;
mod faults;
mod find;
mod follow;
mod hints;
mod inputs;
mod inspect;
mod layers;
mod limits;
mod numbers;
mod order;
mod outputs;
mod predictions;
mod properties;
mod provenance;
mod recipes;
mod reported;
mod saved;
mod scale;
mod scanners;
mod script;
mod spark;
pub mod support;
mod syntax;
mod write;
