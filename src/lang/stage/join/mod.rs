//! Stages that bring in other collections or pipelines.

mod branch;
mod facet;
mod few;
mod graph;
mod index;
mod joined;
mod lookup;
mod probe;
mod ranges;
mod search;
mod union;

use anyhow::{Result, anyhow};

use super::StageEntry;
use crate::base::error::Mark;
use crate::input::Collection;
use crate::lang::plan::Compiler;
use crate::value::{Path, Spec};

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$lookup",
        "Adds the matching documents of another collection as an array.",
        (
            r#"{$lookup: {from: "books", localField: "sequelTo", foreignField: "_id", as: "after"}}, {$project: {after: "$after.pages"}}"#,
            "[{_id: 1, after: []}, {_id: 2, after: [218]}, {_id: 3, after: [1440]}]",
        ),
        lookup::build,
    ),
    StageEntry::new(
        "$graphLookup",
        "Adds the documents that can be reached by following a field from one to the next.",
        (
            r#"{$graphLookup: {from: "books", startWith: "$sequelTo", connectFromField: "sequelTo", connectToField: "_id", as: "after"}}, {$project: {after: "$after._id"}}"#,
            "[{_id: 1, after: []}, {_id: 2, after: [1]}, {_id: 3, after: [2, 1]}]",
        ),
        graph::build,
    ),
    StageEntry::new(
        "$unionWith",
        "Appends the documents of another collection or pipeline.",
        (
            r#"{$unionWith: {coll: "books", pipeline: [{$limit: 1}]}}, {$project: {_id: 1}}"#,
            "[{_id: 1}, {_id: 2}, {_id: 3}, {_id: 1}]",
        ),
        union::build,
    ),
    StageEntry::new(
        "$facet",
        "Runs several pipelines on one reading of the input, and gives their results in one document.",
        (
            r#"{$facet: {all: [{$count: "n"}], long: [{$match: {pages: {$gt: 1000}}}, {$count: "n"}]}}"#,
            "[{all: [{n: 3}], long: [{n: 2}]}]",
        ),
        facet::build,
    ),
];

/// The collection that a stage names. Without a name, its pipeline has to make its own documents.
fn other_side(c: &mut Compiler, name: Spec, pipeline: Spec) -> Result<Option<Collection>> {
    match name.as_str() {
        _ if name.is_missing() && makes_documents(pipeline) => Ok(None),
        _ if name.is_missing() => Err(anyhow!("it needs a collection, or a pipeline that starts with $documents")),

        Some(name) if !name.is_empty() => c.catalog.find(None, name).map(Some).at(name.as_bytes()),
        _ => Err(name.expected("the name of a collection")),
    }
}

fn makes_documents(pipeline: Spec) -> bool {
    pipeline.as_array().is_some_and(|stages| !stages.get(0).member("$documents").is_missing())
}

fn field_path(spec: Spec) -> Result<Path> {
    Path::parse(spec.as_bytes().ok_or_else(|| spec.expected("a field name"))?)
}

/// The most bytes of documents in the array of a join, which BSON has to be able to hold.
const MOST_JOINED: usize = 1 << 30;
