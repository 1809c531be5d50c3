//! Stages that look at a document's neighbours.
//!
//! All of them sort the documents into partitions, then walk each partition once with cursors that only move
//! forward, so a partition need not fit in memory.

mod densify;
mod fill;
mod fold;
mod frame;
mod function;
mod moments;
mod ordered;
mod partition;
mod position;
mod series;
mod set_fields;
mod table;

pub use set_fields::PartitionKey;
pub use table::OPERATORS;

use super::StageEntry;

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$setWindowFields",
        "Sorts the documents within partitions, and computes fields from each one's neighbours.",
        (
            r#"{$setWindowFields: {partitionBy: "$language", sortBy: {pages: -1}, output: {place: {$rank: {}}}}}, {$project: {place: 1}}"#,
            "[{_id: 3, place: 1}, {_id: 1, place: 2}, {_id: 2, place: 1}]",
        ),
        set_fields::build,
    ),
    StageEntry::new(
        "$fill",
        "Fills null and missing fields with a value, the last one seen, or a straight line.",
        (
            "{$fill: {output: {sequelTo: {value: 0}}}}, {$project: {sequelTo: 1}}",
            "[{_id: 1, sequelTo: 0}, {_id: 2, sequelTo: 1}, {_id: 3, sequelTo: 2}]",
        ),
        fill::build,
    ),
    StageEntry::new(
        "$densify",
        "Adds a document for each missing step in a series of numbers or dates.",
        (
            r#"{$project: {_id: 0, pages: 1}}, {$densify: {field: "pages", range: {step: 1000, bounds: "full"}}}"#,
            "[{pages: 218}, {pages: 1088}, {pages: 1218}, {pages: 1440}]",
        ),
        densify::build,
    ),
];
