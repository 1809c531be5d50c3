//! The parallel half of a group: condensing each task's rows, and sending them to their partitions.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

use super::Group;
use super::key::Keys;
use super::partition::choose;
use super::table::{NONE, Table, write_inputs};
use crate::exec::{Env, Records, Sink, Stream};
use crate::lang::accumulate::Accumulation;
use crate::lang::expr::column::by_rows;
use crate::value::{Batch, Row, Value, Variable};

/// How many groups a task condenses: what the caches hold, or just the hottest if rows rarely share a group, or none
/// if no group is hot.
const MANY_GROUPS: usize = 1 << 15;
const FEW_GROUPS: usize = 1 << 8;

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
    /// The rows since the table was last emptied: all, those passed on, and those in the group of the row before.
    rows: usize,
    passed: usize,
    in_runs: usize,
    last: u32,
    /// Its groups came one after another, so a small table would have done.
    is_clustered: bool,
}

impl Group {
    /// A column for each accumulator, for the documents that are left in `batch` afterwards.
    fn inputs<'a>(&self, keys: Keys<'a>, batch: &mut Batch<'a>, first: u64) -> &'a [&'a [&'a Value<'a>]] {
        let arena = batch.shared.arena;
        arena.alloc_slice_fill_iter(self.fields.iter().map(|(_, Accumulation { input, .. })| {
            if !self.replaces_sort || input.constant().is_some() {
                return &*input.column(batch);
            }
            by_rows(batch, |at, row, out| {
                let position = row.position.or(NonZero::new(first + at as u64));
                let row = Row { position, ..row.bind(Variable::GROUP_ID, self.id(keys.at(at), arena)) };
                input.put(&row, out)
            })
        }))
    }
}

impl Condenser<'_> {
    /// Takes a row whose group is not in the table. Gives the number of its group, unless it is passed on.
    #[inline(always)]
    fn take_new(&self, part: &mut Part, columns: (Keys, &[&[&Value]]), at: usize, place: (u64, u64)) -> Result<u32> {
        if part.table.len() < part.room {
            return part.table.insert(place.0, place.1, |out| columns.0.write(at, out));
        }
        let records = &mut part.blocks[choose(place.0, 0, self.count)];
        let before = records.bytes.len();
        write_inputs(columns, at, place, records)?;
        (part.blocks_size, part.passed) = (part.blocks_size + records.bytes.len() - before, part.passed + 1);
        Ok(NONE)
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
            last: NONE,
            is_clustered: false,
        }
    }

    fn push(&self, part: &mut Part<'p>, row: &Row, position: u64) -> Result<bool> {
        let mut is_full = false;
        Batch::offer_row(row, &mut |batch| is_full = self.push_batch(part, batch, position)).map(|()| is_full)
    }

    fn push_batch(&self, part: &mut Part<'p>, batch: &mut Batch, first: u64) -> bool {
        // Input that is sorted or clustered by its key is done with its earlier groups, so they can stream out.
        let is_crowded = part.table.len() + Batch::MOST > part.room.min(4 * FEW_GROUPS);
        if is_crowded && part.passed == 0 && part.in_runs > part.rows / 2 {
            self.empty_table(part).unwrap_or_else(|error| batch.fail(0, error));
            part.is_clustered = true;
        }
        let keys = self.group.keys(batch);
        let inputs = self.group.inputs(keys, batch, first);
        let mut numbers = [0; Batch::MOST];
        if !self.is_single || part.table.len() == 0 {
            let hashes = batch.shared.arena.alloc_slice_fill_copy(batch.len(), 0);
            keys.hash(hashes, self.group.collation);
            part.table.prefetch(hashes);
            for (at, (hash, number)) in hashes.iter().zip(&mut numbers).enumerate() {
                *number = match part.table.find(*hash, keys, at) {
                    Some(number) => number,
                    None => match self.take_new(part, (keys, inputs), at, (*hash, first + at as u64)) {
                        Ok(number) => number,
                        Err(error) => {
                            batch.fail(at, error);
                            break;
                        }
                    },
                };
            }
        }
        let numbers = &numbers[..batch.len()];
        if part.room > 0 {
            part.table.add_all(numbers, inputs, batch);
            let earlier = std::iter::once(&part.last).chain(numbers);
            part.in_runs += earlier.zip(numbers).filter(|(earlier, number)| earlier == number).count();
            part.last = numbers.last().copied().unwrap_or(NONE);
        }
        part.rows += numbers.len();
        let is_due = part.rows % 16 < numbers.len();
        is_due && part.blocks_size + part.table.size() > self.capacity
    }

    fn seal(&self, part: &mut Part<'p>) -> Result<()> {
        // To start a group, save it and merge it costs about as much as to pass on three rows.
        let cost = part.passed + 3 * part.table.len();
        match part.room {
            0 => {}
            _ if part.is_clustered => self.room.store(FEW_GROUPS, Relaxed),
            FEW_GROUPS if part.passed > part.rows / 8 * 7 => self.room.store(0, Relaxed),
            _ if cost > part.rows => self.room.store(FEW_GROUPS, Relaxed),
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
