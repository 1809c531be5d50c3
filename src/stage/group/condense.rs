//! The parallel half of a group: condensing each task's rows, and sending them to their partitions.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

use super::Group;
use super::partition::choose;
use super::table::{INPUTS, Table};
use crate::exec::{Env, Records, Sink, Stream};
use crate::expr::{Row, blame};
use crate::value::{Value, append, bson, key};

/// How many groups a task condenses: what the cache holds, or just the hottest if rows rarely share a group.
const MANY_GROUPS: usize = 1 << 11;
const FEW_GROUPS: usize = 1 << 6;

/// Where the records of each partition go: to this process's tables, or to another machine.
pub trait Partitions: Sync {
    /// A power of two, up to 256.
    fn count(&self) -> usize;

    /// Blocks come one at a time, in input order, and must be folded in that order.
    fn deliver(&self, partition: usize, block: Records) -> Result<()>;

    /// As [`Sink::tidy`].
    fn tidy(&self) -> Result<()> {
        Ok(())
    }
}

impl Group {
    pub fn condense(&self, input: Stream, env: Env, partitions: &dyn Partitions) -> Result<()> {
        let merges = self.fields.iter().all(|(_, field)| field.merges_exactly());
        let room = AtomicUsize::new(if merges { MANY_GROUPS } else { 0 });
        let capacity = 2 * env.runtime.task_limit();
        input.drain(
            &Condenser {
                group: self,
                env,
                room,
                block_size: 0.into(),
                capacity,
                count: partitions.count(),
                is_single: self.id.constant().is_some(),
                partitions,
            },
            env,
        )
    }
}

struct Condenser<'p> {
    group: &'p Group,
    env: Env<'p>,
    /// How many groups the next task may condense.
    room: AtomicUsize,
    /// How much the last task passed on to each partition.
    block_size: AtomicUsize,
    /// The bytes at which a part is full.
    capacity: usize,
    count: usize,
    /// All rows are one group.
    is_single: bool,
    partitions: &'p dyn Partitions,
}

/// The rows of one group are either all in the table or, once that is full, all passed on as they are.
struct Part<'p> {
    table: Table<'p>,
    room: usize,
    key: Vec<u8>,
    /// By partition: the table's states once it is sealed, and the rows passed on.
    states: Vec<Records>,
    passed: Vec<Records>,
    passed_size: usize,
    rows: usize,
    condensed: usize,
}

impl<'p> Sink for Condenser<'p> {
    type Part = Part<'p>;

    fn start(&self) -> Part<'p> {
        let by_partition = |size: usize| (0..self.count).map(|_| Records::with_room_for(size)).collect();
        let (table, room) = (Table::new(self.group, self.env.bindings), self.room.load(Relaxed));
        Part {
            table: if room == FEW_GROUPS { table.sparse(room) } else { table },
            room,
            key: Vec::new(),
            states: by_partition(0),
            passed: by_partition(self.block_size.load(Relaxed)),
            passed_size: 0,
            rows: 0,
            condensed: 0,
        }
    }

    #[inline]
    fn push(&self, part: &mut Part, row: &Row, position: u64) -> Result<bool> {
        let Part { table, key, .. } = part;
        let id = self.group.id_of(row)?;
        let mut hash = 0;
        let found = if self.is_single && table.len() == 1 {
            Some(0)
        } else {
            key.clear();
            key::write(id, self.group.collation, key);
            hash = key::hash(key);
            table.find(hash, key)
        };
        let number = match found {
            None if table.len() < part.room => Some(table.insert(hash, key, id, position)?),
            found => found,
        };
        if let Some(number) = number {
            for (column, (_, field)) in table.columns().iter_mut().zip(&self.group.fields) {
                column
                    .add(number, field.input.lend(row, &mut Value::Missing)?)
                    .map_err(|error| blame(error, field.name))?;
            }
            part.condensed += 1;
        } else {
            let records = &mut part.passed[choose(hash, 0, self.count)];
            let before = records.bytes.len();
            records.push(
                position,
                |out| append(key, out),
                |out| {
                    out.push(INPUTS);
                    bson::write_tagged(id, out);
                    self.group
                        .fields
                        .iter()
                        .try_for_each(|(_, field)| field.input.eval(row).map(|input| bson::write_tagged(input, out)))
                },
            )?;
            part.passed_size += records.bytes.len() - before;
        }
        part.rows += 1;
        Ok(part.rows.is_multiple_of(16) && part.passed_size + part.table.size() > self.capacity)
    }

    fn seal(&self, part: &mut Part<'p>) -> Result<()> {
        if part.room == MANY_GROUPS && part.table.len() == MANY_GROUPS && part.condensed < part.rows / 2 {
            self.room.store(FEW_GROUPS, Relaxed);
        }
        self.block_size.store(part.passed_size / self.count, Relaxed);
        part.table.save(|hash, write| write(&mut part.states[choose(hash, 0, self.count)]))?;
        part.table = Table::new(self.group, self.env.bindings);
        Ok(())
    }

    fn commit(&self, part: Part) -> Result<()> {
        let blocks = part.states.into_iter().enumerate().chain(part.passed.into_iter().enumerate());
        blocks
            .filter(|(_, block)| !block.bytes.is_empty())
            .try_for_each(|(at, block)| self.partitions.deliver(at, block))
    }

    fn tidy(&self) -> Result<()> {
        self.partitions.tidy()
    }
}
