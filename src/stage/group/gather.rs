//! The parallel half of a group: condensing each task's rows, and sending them to their partitions.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

use super::Group;
use super::partition::{Partition, choose};
use super::table::{INPUTS, Table};
use crate::exec::{Env, Records, Sink, Stream, lock};
use crate::expr::{Row, blame};
use crate::value::{bson, key};

/// How many groups a task condenses: what the cache holds, or just the hottest if rows rarely share a group.
const MANY_GROUPS: usize = 1 << 15;
const FEW_GROUPS: usize = 1 << 8;

/// How much may wait for a partition. Folding more at a time makes better use of the cache.
const FOLD_SIZE: usize = 256 << 10;

pub fn gather<'p>(group: &'p Group, input: Stream, env: Env<'p>) -> Result<Vec<Partition<'p>>> {
    let is_small = group.id.constant().is_some() || env.is_nested;
    let count = if is_small { 1 } else { (2 * env.threads).next_power_of_two().clamp(64, 256) };
    let merges = group.fields.iter().all(|(_, field)| field.merges_exactly());
    let sink = Gather {
        group,
        env,
        room: AtomicUsize::new(if merges { MANY_GROUPS } else { 0 }),
        fold_size: FOLD_SIZE.min(env.runtime.task_limit() / 16),
        partitions: (0..count).map(|_| (Mutex::default(), Mutex::new(Partition::new(group, 0, env)))).collect(),
    };
    input.drain(&sink, env)?;
    let unlocked = sink.partitions.into_iter().map(|(inbox, partition)| {
        let mut partition = partition.into_inner().unwrap_or_else(|poison| poison.into_inner());
        partition.pending = std::mem::take(&mut lock(&inbox).blocks);
        partition
    });
    Ok(unlocked.collect())
}

struct Gather<'p> {
    group: &'p Group,
    env: Env<'p>,
    /// How many groups the next task may condense.
    room: AtomicUsize,
    fold_size: usize,
    partitions: Vec<(Mutex<Inbox>, Mutex<Partition<'p>>)>,
}

#[derive(Default)]
struct Inbox {
    blocks: Vec<Records>,
    size: usize,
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

impl<'p> Sink for Gather<'p> {
    type Part = Part<'p>;

    fn start(&self) -> Part<'p> {
        let by_partition = || self.partitions.iter().map(|_| Records::default()).collect();
        Part {
            table: Table::new(self.group, self.env.bindings),
            room: self.room.load(Relaxed),
            key: Vec::new(),
            states: by_partition(),
            passed: by_partition(),
            passed_size: 0,
            rows: 0,
            condensed: 0,
        }
    }

    fn push(&self, part: &mut Part, row: &Row, position: u64) -> Result<bool> {
        let Part { table, key, .. } = part;
        let id = self.group.id_of(row)?;
        key.clear();
        key::write(id, self.group.collation, key);
        let hash = key::hash(key);
        let number = match table.find(hash, key) {
            None if table.len() < part.room => Some(table.insert(hash, key, id, position)?),
            found => found,
        };
        if let Some(number) = number {
            for (column, (_, field)) in table.columns().iter_mut().zip(&self.group.fields) {
                column.add(number, &field.input.eval(row)?).map_err(|error| blame(error, field.name))?;
            }
            part.condensed += 1;
        } else {
            let records = &mut part.passed[choose(hash, 0, self.partitions.len())];
            let before = records.bytes.len();
            records.push(
                position,
                |out| out.extend_from_slice(key),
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
        Ok(part.rows.is_multiple_of(16) && part.passed_size + part.table.size() > 2 * self.env.runtime.task_limit())
    }

    fn seal(&self, part: &mut Part<'p>) -> Result<()> {
        // A task too small to fill the table says little about the larger ones to come.
        if part.room == MANY_GROUPS
            && part.rows >= MANY_GROUPS / 2
            && part.rows < 2 * part.table.len() + (part.rows - part.condensed)
        {
            self.room.store(FEW_GROUPS, Relaxed);
        }
        let count = self.partitions.len();
        part.table.save(|hash, write| write(&mut part.states[choose(hash, 0, count)]))?;
        part.table = Table::new(self.group, self.env.bindings);
        Ok(())
    }

    fn commit(&self, part: Part) -> Result<()> {
        for ((inbox, _), blocks) in self.partitions.iter().zip(part.states.into_iter().zip(part.passed)) {
            for block in <[_; 2]>::from(blocks).into_iter().filter(|block| !block.bytes.is_empty()) {
                let mut inbox = lock(inbox);
                inbox.size += block.bytes.capacity();
                inbox.blocks.push(block);
            }
        }
        Ok(())
    }

    fn tidy(&self) -> Result<()> {
        for (inbox, partition) in &self.partitions {
            let size = lock(inbox).size;
            // Waiting for a partition that lags keeps its inbox from growing without bound.
            let partition = match size {
                _ if size <= self.fold_size => None,
                _ if size <= self.env.runtime.task_limit() => partition.try_lock().ok(),
                _ => Some(lock(partition)),
            };
            if let Some(mut partition) = partition {
                let blocks = std::mem::take(&mut *lock(inbox)).blocks;
                blocks.into_iter().try_for_each(|block| partition.take(block))?;
            }
        }
        Ok(())
    }
}
