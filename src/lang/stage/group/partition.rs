//! One share of the groups, which folds in memory or puts its records on disk to fold later.

use anyhow::{Error, Result};

use super::Group;
use super::table::{Table, hash_of};
use crate::exec::{Env, Held, Record, Records, Spool};
use crate::value::{Arena, Document};

/// How many ways, and how often, a spilled partition is split if it still does not fit.
const FAN_OUT: usize = 16;
const MAX_LEVEL: u32 = 4;

/// One of `count` partitions, by bits that neither the table nor another level uses.
#[inline(always)]
pub fn choose(hash: u64, level: u32, count: usize) -> usize {
    (hash >> (48 - 4 * level)) as usize & (count - 1)
}

pub struct Partition<'p> {
    group: &'p Group,
    env: Env<'p>,
    level: u32,
    table: Table<'p>,
    held: Held,
    /// Once it has spilled: the table's states, then every later record.
    spilled: Option<Spool>,
    /// The first fault in folding. It waits for the end, so that which is reported never depends on timing.
    fault: Option<Error>,
}

impl<'p> Partition<'p> {
    pub fn new(group: &'p Group, level: u32, env: Env<'p>) -> Self {
        let (table, held) = (Table::new(group, env.bindings), env.runtime.budget.hold(0));
        Self { group, env, level, table, held, spilled: None, fault: None }
    }

    pub fn take(&mut self, block: Records) -> Result<()> {
        if let Some(spool) = &mut self.spilled {
            return spool.push(block.bytes);
        }
        if self.fault.is_none() {
            self.fault = self.table.fold(&block.bytes).err();
        }
        self.held.set(self.table.size());
        let budget = &self.env.runtime.budget;
        // One group cannot be split, and its result has to be in memory in the end.
        let can_spill = self.table.len() > 1 && self.level < MAX_LEVEL && self.fault.is_none();
        let share = budget.for_stages() / if self.level == 0 { 512 } else { 2 * FAN_OUT * self.env.runtime.threads };
        if can_spill && budget.is_exceeded() && self.held.bytes() > share { self.spill() } else { Ok(()) }
    }

    /// The bytes that it holds in memory.
    pub fn size(&self) -> usize {
        self.held.bytes()
    }

    pub fn has_spilled(&self) -> bool {
        self.spilled.is_some()
    }

    fn spill(&mut self) -> Result<()> {
        let (mut spool, mut block) = (Spool::new(self.env.runtime), Records::default());
        spool.spill()?;
        self.table.save(|_, write| {
            write(&mut block)?;
            let is_full = block.bytes.len() > self.env.runtime.task_size();
            if is_full { spool.push(std::mem::take(&mut block).bytes) } else { Ok(()) }
        })?;
        spool.push(block.bytes)?;
        (self.table, self.spilled) = (Table::new(self.group, self.env.bindings), Some(spool));
        self.held.set(0);
        Ok(())
    }

    /// Gives the result of each group, with an arena for more, and its first position.
    pub fn finish(&mut self, take: &mut dyn FnMut(Document, &Arena, u64) -> Result<()>) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)?;
        let Some(spool) = &self.spilled else { return self.table.finish(take) };
        let runtime = self.env.runtime;
        if spool.size() <= runtime.budget.for_stages() / (4 * runtime.threads) {
            let mut whole = Self::new(self.group, MAX_LEVEL, self.env);
            (0..spool.block_count()).try_for_each(|at| whole.take(Records { bytes: spool.block(at)?.into_owned() }))?;
            return whole.finish(take);
        }
        let level = self.level + 1;
        let mut parts: Vec<_> =
            (0..FAN_OUT).map(|_| (Self::new(self.group, level, self.env), Records::default())).collect();
        let block_size = self.env.runtime.task_size() / 4;
        for at in 0..spool.block_count() {
            for record in Record::all_in(&spool.block(at)?) {
                let (part, block) = &mut parts[choose(hash_of(record), level, FAN_OUT)];
                block.bytes.extend_from_slice(record.bytes);
                if block.bytes.len() > block_size {
                    part.take(std::mem::take(block))?;
                }
            }
        }
        // Those in memory go first, to make room for the others.
        parts.sort_by_key(|(part, _)| part.spilled.is_some());
        parts.into_iter().try_for_each(|(mut part, block)| part.take(block).and_then(|()| part.finish(take)))
    }
}
