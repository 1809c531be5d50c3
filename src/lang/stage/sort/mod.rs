//! `$sort`, which is stable and spills when it must.

mod key;
mod sample;
mod top;

use anyhow::Result;

use super::{Changes, Distribution, Order, Stage, StageEntry, one};
use crate::exec::{Env, Sorter, Stream};
use crate::value::{Needs, Packing, Path, SortKey};

pub const STAGES: &[StageEntry] = &[
    StageEntry::new(
        "$sort",
        "Orders documents by some fields, keeping ties in their order.",
        (
            "{$sort: {pages: -1}}, {$project: {pages: 1}}",
            "[{_id: 2, pages: 1440}, {_id: 3, pages: 1088}, {_id: 1, pages: 218}]",
        ),
        |c, spec| one(Sort::new(c.sort_key(spec)?)),
    ),
    StageEntry::new(
        "$sample",
        "Keeps N documents chosen at random, in random order.",
        (r#"{$sample: {size: 2}}, {$count: "n"}"#, "[{n: 2}]"),
        sample::build,
    ),
];

pub struct Sort {
    key: SortKey,
    /// How many documents a later `$limit` takes.
    limit: Option<u64>,
    packing: Packing,
}

impl Sort {
    pub fn new(key: SortKey) -> Self {
        Self { key, limit: None, packing: Packing::default() }
    }
}

impl Stage for Sort {
    fn run<'p>(&'p self, input: Stream<'p>, env: Env<'p>) -> Result<Stream<'p>> {
        let sorted = match self.limit {
            Some(limit) => top::sort(input, |document, out| self.key.write(document, out), &self.packing, limit, env),
            None => Sorter::sort(input, env, |row, position, records| {
                records.push(
                    row.position.map_or(position, u64::from),
                    |out| self.key.write(row.document, out),
                    |out| self.packing.write(row.document, out),
                )
            }),
        };
        Ok(sorted?.unpack(&self.packing, env))
    }

    fn changes(&self) -> Changes {
        Changes::Nothing
    }

    fn distribution(&self) -> Distribution<'_> {
        Distribution::Sorted { key: &self.key, limit: self.limit }
    }

    fn needs_order(&mut self, _: Order) -> Order {
        Order::ForTies
    }

    fn needs(&mut self, mut after: Needs) -> Needs {
        self.key.add_needs(&mut after);
        self.packing = Packing::new(&after);
        after
    }

    fn preserves(&self, _: &Path) -> bool {
        self.limit.is_none()
    }

    /// The slice stays, to cut what this then gives.
    fn absorb(&mut self, next: &dyn Stage) -> bool {
        self.limit = next.slice().and_then(|slice| slice.end()).or(self.limit);
        false
    }

    fn explain(&self) -> Vec<String> {
        Vec::from_iter(self.limit.map(|limit| format!("keeps only the top {limit} while it reads")))
    }
}
