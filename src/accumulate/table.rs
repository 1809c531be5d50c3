//! The accumulators by name.

use super::collect::{AddToSet, Push};
use super::pick::{Extreme, First, Last};
use super::sum::{Count, Sum};
use super::{Accumulation, Build, unary};
use crate::expr::{Expr, named};
use crate::table::{Entry, Kind, Table};

pub static ACCUMULATORS: Table<Build> = Table {
    kind: Kind::Accumulator,
    families: &[("Statistics", STATISTICS), ("Picking", PICKING), ("Collecting", COLLECTING)],
};

const STATISTICS: &[Entry<Build>] = &[
    Entry::new("$sum", "Adds up the numbers.", (r#"{$sum: "$pages"}"#, "2746"), |c, spec| unary(c, spec, Sum::TOTAL)),
    Entry::new("$avg", "The mean of the numbers.", (r#"{$avg: "$sequelTo"}"#, "1.5"), |c, spec| {
        unary(c, spec, Sum::MEAN)
    }),
    Entry::new("$count", "Counts the documents.", ("{$count: {}}", "3"), |_, spec| {
        named(spec, []).map(|[]| Accumulation::new(Expr::Absent, Count))
    }),
];

const PICKING: &[Entry<Build>] = &[
    Entry::new("$min", "The least value that is not null.", (r#"{$min: "$pages"}"#, "218"), |c, spec| {
        unary(c, spec, Extreme::least(c.collation).preferring_later())
    }),
    Entry::new("$max", "The greatest value that is not null.", (r#"{$max: "$pages"}"#, "1440"), |c, spec| {
        unary(c, spec, Extreme::greatest(c.collation).preferring_later())
    }),
    Entry::new("$first", "The value in the first document.", (r#"{$first: "$pages"}"#, "218"), |c, spec| {
        unary(c, spec, First)
    }),
    Entry::new("$last", "The value in the last document.", (r#"{$last: "$pages"}"#, "1088"), |c, spec| {
        unary(c, spec, Last)
    }),
];

const COLLECTING: &[Entry<Build>] = &[
    Entry::new("$push", "An array of the values.", (r#"{$push: "$pages"}"#, "[218, 1440, 1088]"), |c, spec| {
        unary(c, spec, Push)
    }),
    Entry::new(
        "$addToSet",
        "An array of the distinct values, in the order first seen.",
        (r#"{$addToSet: "$language"}"#, r#"["English", "Russian"]"#),
        |c, spec| unary(c, spec, AddToSet(c.collation)),
    ),
];
