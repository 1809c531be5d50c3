//! The parallel half of a group: condensing each task's rows, and sending them to their partitions.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

use super::Group;
use super::partition::choose;
use super::table::Table;
use crate::exec::{Env, Records, Sink, Stream};
use crate::value::{Row, Value, Variable, hash};

/// How many groups a task condenses: what the cache holds, or just the hottest if rows rarely share a group, or none
/// if no group is hot.
const MANY_GROUPS: usize = 1 << 11;
const FEW_GROUPS: usize = 1 << 6;

/// One task in this many tries the most again, since the input may change.
const RETRY: usize = 32;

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
        let capacity = 2 * env.runtime.task_limit();
        input.drain(
            &Condenser {
                group: self,
                env,
                merges: self.fields.iter().all(|(_, field)| field.merges_exactly()),
                room: MANY_GROUPS.into(),
                started: 0.into(),
                block_size: 0.into(),
                capacity,
                count: partitions.count(),
                is_single: self.id.constant().is_some() && !self.replaces_sort,
                partitions,
            },
            env,
        )
    }
}

struct Condenser<'p> {
    group: &'p Group,
    env: Env<'p>,
    /// Condensing does not change the result.
    merges: bool,
    /// How many groups the next task may condense.
    room: AtomicUsize,
    started: AtomicUsize,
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
    /// By partition: the table's states whenever it is emptied, and the rows passed on.
    blocks: Vec<Records>,
    blocks_size: usize,
    /// The rows since the table was last emptied: all, those passed on, and those of the newest group at the time.
    rows: usize,
    passed: usize,
    in_runs: usize,
    /// Its groups came one after another, so a small table would have done.
    is_clustered: bool,
}

impl Part<'_> {
    #[inline(always)]
    fn add(&mut self, number: usize, row: &Row) -> Result<()> {
        self.in_runs += usize::from(number + 1 == self.table.len());
        self.table.add(number, row)
    }
}

impl Condenser<'_> {
    /// Takes a row whose group is not in the table, or whose accumulators must know more of it.
    #[inline(never)]
    fn push_slowly<'a>(
        &self,
        part: &mut Part,
        row: &Row<'a>,
        id: &Value<'a>,
        (found, hash, position): (Option<usize>, u64, u64),
    ) -> Result<()> {
        let marked;
        let row = match self.group.replaces_sort {
            true => {
                marked =
                    Row { position: row.position.or(position.try_into().ok()), ..row.bind(Variable::GROUP_ID, *id) };
                &marked
            }
            false => row,
        };
        if let Some(number) = found {
            return part.add(number, row);
        }
        // Input that is sorted or clustered by its key is done with its earlier groups, so they can stream out.
        if part.table.len() == part.room && part.passed == 0 && part.in_runs > part.rows / 2 && part.room > 0 {
            self.empty_table(part)?;
            part.is_clustered = true;
        }
        if part.table.len() < part.room {
            let number = part.table.insert(hash, id, position)?;
            return part.table.add(number, row);
        }
        let records = &mut part.blocks[choose(hash, 0, self.count)];
        let before = records.bytes.len();
        self.group.write_inputs(row, id, (hash, position), records)?;
        (part.blocks_size, part.passed) = (part.blocks_size + records.bytes.len() - before, part.passed + 1);
        Ok(())
    }

    #[cold]
    fn empty_table(&self, part: &mut Part) -> Result<()> {
        part.table.save(|hash, write| write(&mut part.blocks[choose(hash, 0, self.count)]))?;
        part.table.clear();
        part.blocks_size = part.blocks.iter().map(|block| block.bytes.len()).sum();
        (part.rows, part.in_runs) = (0, 0);
        Ok(())
    }
}

impl<'p> Sink for Condenser<'p> {
    type Part = Part<'p>;

    fn start(&self) -> Part<'p> {
        let room = match self.started.fetch_add(1, Relaxed) % RETRY {
            _ if !self.merges => 0,
            0 => MANY_GROUPS,
            _ => self.room.load(Relaxed),
        };
        let block_size = self.block_size.load(Relaxed);
        Part {
            table: Table::new(self.group, self.env.bindings).sparse(),
            room,
            blocks: (0..self.count).map(|_| Records::with_room_for(block_size)).collect(),
            blocks_size: 0,
            rows: 0,
            passed: 0,
            in_runs: 0,
            is_clustered: false,
        }
    }

    #[inline(always)]
    fn push(&self, part: &mut Part, row: &Row, position: u64) -> Result<bool> {
        if self.is_single && part.table.len() == 1 {
            part.table.add(0, row)?;
        } else {
            let room = &mut [Value::Missing; 2];
            let id = self.group.id_of(row, room)?;
            let hash = hash::of(id, self.group.collation);
            match part.table.find(hash, id) {
                Some(number) if !self.group.replaces_sort => part.add(number, row)?,
                found => self.push_slowly(part, row, id, (found, hash, position))?,
            }
        }
        part.rows += 1;
        Ok(part.rows.is_multiple_of(16) && part.blocks_size + part.table.size() > self.capacity)
    }

    fn seal(&self, part: &mut Part<'p>) -> Result<()> {
        match part.room {
            0 => {}
            _ if part.passed > part.rows / 8 * 7 && !part.is_clustered => self.room.store(0, Relaxed),
            _ if part.passed > part.rows / 2 || part.is_clustered => self.room.store(FEW_GROUPS, Relaxed),
            room => self.room.store(room, Relaxed),
        }
        self.empty_table(part)?;
        self.block_size.store(part.blocks_size / self.count, Relaxed);
        part.table = Table::new(self.group, self.env.bindings);
        Ok(())
    }

    fn commit(&self, part: Part) -> Result<()> {
        let mut blocks = part.blocks.into_iter().enumerate().filter(|(_, block)| !block.bytes.is_empty());
        blocks.try_for_each(|(at, block)| self.partitions.deliver(at, block))
    }

    fn tidy(&self) -> Result<()> {
        self.partitions.tidy()
    }
}
